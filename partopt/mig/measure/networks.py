"""Load pretrained image classifiers behind one interface: pixels in [0, 1] to logits."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch

from partopt.problem.errors import InputError

IMAGE_PIXELS = 224


class Classifier(torch.nn.Module):
    """A network together with the resizing and normalisation that it was trained with."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, network: torch.nn.Module, mean: Any, std: Any, pixels: int) -> None:
        super().__init__()
        self.network = network
        self.pixels = pixels
        self.dtype = torch.float32
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, -1, 1, 1))

    def place(self, device: torch.device, precision: str) -> Classifier:
        """Move to a device. Pixels stay float32, so that small perturbations survive."""
        self.dtype = getattr(torch, precision)
        self.to(device).eval().requires_grad_(False)
        self.network.to(self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if images.shape[-1] != self.pixels:
            images = torch.nn.functional.interpolate(images, self.pixels, mode="bilinear")
        images = (images - self.mean) / self.std
        output = self.network(images.to(self.dtype, memory_format=torch.channels_last))
        logits: torch.Tensor = getattr(output, "logits", output)
        return logits.float()


def load_classifier(source: str, pretrained: bool = True) -> Classifier:
    """Load a timm architecture, or a timm or Transformers model from the hub or a folder."""
    try:
        if Path(source).is_dir():
            config = json.loads((Path(source) / "config.json").read_bytes())
            if "architecture" in config:
                return _from_timm(f"local-dir:{source}", pretrained)
        elif source.startswith("timm/"):
            return _from_timm(f"hf-hub:{source}", pretrained)
        elif "/" not in source:
            return _from_timm(source, pretrained)
        return _from_transformers(source)
    except (OSError, RuntimeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot load the network {source!r}: {reason} "
            "Give a timm name, a Hugging Face repository or a folder."
        ) from error


def find_device(name: str) -> torch.device:
    """Return a device that works, or say why it does not."""
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"--device {name}: {reason}") from error


def _from_timm(name: str, pretrained: bool) -> Classifier:
    import timm

    network: Any = timm.create_model(name, pretrained=pretrained)
    config = network.pretrained_cfg
    return Classifier(network, config["mean"], config["std"], config["input_size"][-1])


def _from_transformers(source: str) -> Classifier:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    network = AutoModelForImageClassification.from_pretrained(source)
    processor = AutoImageProcessor.from_pretrained(source)
    pixels = getattr(network.config, "image_size", IMAGE_PIXELS)
    return Classifier(network, processor.image_mean, processor.image_std, pixels)
