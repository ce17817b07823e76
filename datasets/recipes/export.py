"""Export the bundled networks, with random weights: python datasets/recipes/export.py DIR [NAME...]

Needs torch, torchvision, timm, transformers and onnx. Nothing is downloaded.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from architectures import MultiColumn, YoloV5L
from torch import Tensor, nn

Example = tuple[nn.Module, dict[str, Tensor]]
LARGE = {
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
}


class Encoder(nn.Module):
    """A text encoder over one unpadded sequence."""

    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_config(config, attn_implementation="eager")

    def forward(self, input_ids: Tensor, token_type_ids: Tensor) -> tuple[Tensor, ...]:
        return self.model(input_ids=input_ids, token_type_ids=token_type_ids).to_tuple()


def vision(network: nn.Module, pixels: int = 224) -> Example:
    """Pair a network with one square image."""
    return network, {"image": torch.randn(1, 3, pixels, pixels)}


def text(config: transformers.PretrainedConfig) -> Example:
    """Pair an encoder with 128 tokens."""
    names = "input_ids", "token_type_ids"
    return Encoder(config), {name: torch.randint(2, (1, 128)) for name in names}


NETWORKS: dict[str, Callable[[], Example]] = {
    "alexnet": lambda: vision(torchvision.models.alexnet()),
    "mcnn": lambda: vision(MultiColumn(), 512),
    "resnet10t": lambda: vision(timm.create_model("resnet10t")),
    "resnet50": lambda: vision(torchvision.models.resnet50()),
    "vgg16": lambda: vision(torchvision.models.vgg16()),
    "inception_v3": lambda: vision(timm.create_model("inception_v3"), 299),
    "yolov5": lambda: vision(YoloV5L(), 640),
    "bert_base": lambda: text(transformers.BertConfig()),
    "albert_large": lambda: text(transformers.AlbertConfig(**LARGE)),
    "bert_large": lambda: text(transformers.BertConfig(**LARGE)),
    "vit_large": lambda: vision(timm.create_model("vit_large_patch16_224")),
}


def export(name: str, folder: Path) -> None:
    """Write one network. Batch normalisation is folded into the convolutions."""
    torch.manual_seed(0)
    network, inputs = NETWORKS[name]()
    with torch.no_grad():
        # The exporter merges equal tensors, such as fresh biases, which would lose parameters.
        for parameter in network.parameters():
            if parameter.min() == parameter.max():
                parameter += 0.02 * torch.randn_like(parameter)
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            folder / f"{name}.onnx",
            input_names=list(inputs),
            opset_version=20,
            dynamo=False,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(NETWORKS))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        export(name, args.folder)
        print(name, flush=True)
