"""Estimate latencies from operation counts, for use where no GPU is at hand.

Each operator takes the longer of its arithmetic and its memory traffic, at the instance's share
of the GPU; a pass takes at least the time to launch its operators.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from partopt.mig.measure.networks import Classifier
from partopt.mig.problem.gpus import Profile, find_gpu

GPU = find_gpu("A100-80GB")
# The A100 80 GB's peaks (TF32 tensor cores, SXM memory), times round assumed efficiencies.
_FLOPS_PER_MS = 156e9 * 0.4
_BYTES_PER_MS = 2039e6 * 0.6
_LAUNCH_MS = 0.02
_KERNEL_MS = 0.004


@dataclass(frozen=True)
class Operator:
    """The work of one operator on one image."""

    flops: float
    activation_bytes: float
    weight_bytes: float


class _Recorder(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self, counter: FlopCounterMode, weights: set[int]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._counter, self._weights = counter, weights
        self.operators: list[Operator] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before = self._counter.get_total_flops()
        output = func(*args, **(kwargs or {}))
        if not func.is_view and "empty" not in func.name():
            tensors = [t for t in tree_leaves((args, output)) if isinstance(t, torch.Tensor)]
            weights = sum(t.nbytes for t in tensors if t.data_ptr() in self._weights)
            flops = self._counter.get_total_flops() - before
            self.operators.append(
                Operator(flops, sum(t.nbytes for t in tensors) - weights, weights)
            )
        return output


def count_operators(network: Classifier) -> list[Operator]:
    weights = {tensor.data_ptr() for tensor in network.state_dict().values()}
    images = torch.rand(1, 3, network.pixels, network.pixels)
    counter = FlopCounterMode(display=False)
    with torch.no_grad(), counter, _Recorder(counter, weights) as recorder:
        network(images)
    operators: list[Operator] = recorder.operators
    return operators


def estimate_ms(operators: list[Operator], profile: Profile, batch: int) -> float:
    flops_per_ms = _FLOPS_PER_MS * profile.slices / GPU.whole.slices
    bytes_per_ms = _BYTES_PER_MS * profile.memory_slices / GPU.whole.memory_slices
    device_ms = sum(
        _KERNEL_MS
        + max(
            batch * op.flops / flops_per_ms,
            (batch * op.activation_bytes + op.weight_bytes) / bytes_per_ms,
        )
        for op in operators
    )
    return max(device_ms, _LAUNCH_MS * len(operators))
