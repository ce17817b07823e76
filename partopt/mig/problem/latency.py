"""Latencies by model, instance size and batch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from partopt.mig.problem.gpus import Gpu, Profile


@dataclass(frozen=True)
class LatencyTable:
    """The usable cells of a table; one that is missing or ran out of memory is absent."""

    gpu: Gpu
    cells_ms: Mapping[str, Mapping[str, Mapping[int, float]]]  # By model, profile name, batch.
    source: str = ""  # How the figures were obtained, where the file says.

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(sorted(self.cells_ms))

    @cached_property
    def batches(self) -> tuple[int, ...]:
        curves = [curve for by_profile in self.cells_ms.values() for curve in by_profile.values()]
        return tuple(sorted({batch for curve in curves for batch in curve}))

    def curve_ms(self, model: str, profile: Profile) -> Mapping[int, float]:
        """Return the latency at each batch size."""
        return self.cells_ms[model].get(profile.name, {})
