"""Attack a pool's networks, alone and in groups, and record what every member predicts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from partopt.mig.measure.networks import IMAGE_PIXELS, Classifier
from partopt.problem.errors import InputError

_BATCH = 4


def load_image(path: Path) -> torch.Tensor:
    """Return a picture's central square as 3 x 224 x 224 pixels in [0, 1]."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image ({error}).") from error
    square = ImageOps.fit(upright, (IMAGE_PIXELS, IMAGE_PIXELS))
    return torch.from_numpy(np.array(square)).permute(2, 0, 1) / 255


def check_samples(pool: Mapping[str, Classifier], samples: Sequence[tuple[Path, int]]) -> None:
    """Refuse, before the long work, an unreadable image or a label that is no class."""
    for path, _ in samples:
        image = load_image(path)
    with torch.inference_mode():
        classes = {
            name: net(image[None].to(net.mean.device)).shape[1] for name, net in pool.items()
        }
    if len(set(classes.values())) > 1:
        raise InputError(f"the networks have different numbers of classes: {classes}.")
    for path, label in samples:
        if label >= (count := min(classes.values())):
            raise InputError(
                f"{path}: label {label} is not a class; they run from 0 to {count - 1}."
            )


def mi_fgsm(
    targets: Sequence[Classifier],
    images: torch.Tensor,
    labels: torch.Tensor,
    epsilon: float,
    steps: int,
) -> torch.Tensor:
    """Return 8-bit images within ``epsilon`` of the given ones that raise the targets' loss.

    This is the momentum iterative method (Dong et al., CVPR 2018) with a decay of 1;
    several targets are attacked through their mean logits.
    """
    attacked = images.clone()
    momentum = torch.zeros_like(images)
    for _ in range(steps):
        attacked.requires_grad_()
        logits = torch.stack([target(attacked) for target in targets]).mean(0)
        loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, attacked)
        momentum += gradient / gradient.abs().mean((1, 2, 3), keepdim=True).clamp_min(1e-30)
        attacked = (attacked.detach() + epsilon / steps * momentum.sign()).clamp(0, 1)
    # An attacker sends a picture file; round towards the original to stay within epsilon.
    levels = (attacked - images) * 255
    return images + (levels + 1e-3 * levels.sign()).trunc() / 255


def predict_under_attacks(
    pool: Mapping[str, Classifier],
    samples: Sequence[tuple[Path, int]],
    attacks: Sequence[tuple[str, ...]],
    epsilon: float,
    steps: int,
) -> Iterator[tuple[int, int, tuple[str, ...], str, int]]:
    """Yield (image number, label, attacked models, model, prediction).

    An attack on no model gives the clean predictions.
    """
    device = next(iter(pool.values())).mean.device
    for first in range(0, len(samples), _BATCH):
        batch = samples[first : first + _BATCH]
        clean = torch.stack([load_image(path) for path, _ in batch]).to(device)
        labels = torch.tensor([label for _, label in batch], device=device)
        for attack in attacks:
            targets = [pool[name] for name in attack]
            images = mi_fgsm(targets, clean, labels, epsilon, steps) if attack else clean
            for name, network in pool.items():
                with torch.inference_mode():
                    predictions = network(images).argmax(1).tolist()
                for offset, prediction in enumerate(predictions):
                    yield first + offset, batch[offset][1], attack, name, prediction
