"""Time a network on the device that it is given. Nothing here changes a GPU's settings."""

from __future__ import annotations

import statistics
import time

import torch

from partopt.mig.measure.networks import Classifier
from partopt.mig.problem.gpus import Gpu, Profile, find_gpu
from partopt.problem.errors import InputError

_WARM_UP = 5


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def identify(name: str, gpu: str | None, profile: str | None) -> tuple[Gpu, Profile]:
    """Return the GPU and size of a device named like ``NVIDIA A100-SXM4-80GB MIG 1g.10gb``."""
    if not name.startswith(("NVIDIA", "A100", "A30", "H100")) and not (gpu and profile):
        raise InputError(f"{name} is no MIG GPU; give --gpu and --profile to label its rows.")
    found = find_gpu(gpu or name)
    size = profile or name.partition(" MIG ")[2].strip()
    return found, found.profile(size) if size else found.whole


def measure_ms(network: Classifier, batch: int, repeats: int) -> float | None:
    """Return the median latency, with copies to and from the device; `None` if out of memory."""
    images = torch.rand(batch, 3, network.pixels, network.pixels)
    times_ms = []
    try:
        with torch.inference_mode():
            for _ in range(_WARM_UP + repeats):
                began = time.perf_counter()
                network(images.to(network.mean.device)).cpu()  # The copy waits for the device.
                times_ms.append(1000 * (time.perf_counter() - began))
    except torch.OutOfMemoryError:
        return None
    return statistics.median(times_ms[_WARM_UP:])
