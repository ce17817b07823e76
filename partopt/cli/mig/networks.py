"""The options that name real networks, for `mig profile` and `mig attack`."""

import argparse

from partopt.cli.mig.options import names
from partopt.problem.errors import InputError, require_extra

BUNDLED_POOL = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "densenet121": "timm/densenet121.tv_in1k",
    "mobilenetv2": "timm/mobilenetv2_100.ra_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "vit_base": "google/vit-base-patch16-224",
}


def add_network_options(parser: argparse.ArgumentParser, device: str) -> None:
    add = parser.add_argument
    add(
        "--models",
        type=names,
        default=tuple(BUNDLED_POOL),
        metavar="NAME[=SOURCE],...",
        help="timm names, Hugging Face repositories or folders (default: the bundled pool)",
    )
    add("--device", default=device, help="a PyTorch device (%(default)s)")
    add("--precision", choices=["float32", "bfloat16", "float16"], default="float32")
    add("-o", "--output", required=True, metavar="FILE.csv")


def sources(args: argparse.Namespace) -> dict[str, str]:
    """Return where each model comes from, once PyTorch is known to be installed."""
    require_extra("torch", "torch", "timm", "transformers")
    pairs = [item.partition("=") for item in args.models]
    found = {name: source or BUNDLED_POOL.get(name, name) for name, _, source in pairs}
    if (
        not found
        or len(found) < len(pairs)
        or any("+" in n or n.lower() in ("", "clean") for n in found)
    ):
        raise InputError("--models needs distinct names, without '+' and other than 'clean'.")
    return found
