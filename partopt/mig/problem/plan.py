"""A plan: the instances of each GPU, and the model that each one serves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from partopt.mig.problem.gpus import Counts, Gpu, Profile


@dataclass(frozen=True)
class Instance:
    profile: Profile
    start: int  # Its first memory slice.
    model: str

    @property
    def mask(self) -> int:
        return self.profile.mask(self.start)


Placed = tuple[int, Instance]
"""An instance, after the number of its GPU."""


@dataclass(frozen=True)
class Plan:
    gpus: tuple[tuple[Instance, ...], ...]

    def __iter__(self) -> Iterator[Placed]:
        return ((number, instance) for number, gpu in enumerate(self.gpus) for instance in gpu)

    def counts(self, gpu: Gpu) -> dict[str, Counts]:
        """Return each model's instances of each size."""
        profiles = defaultdict(list)
        for _, instance in self:
            profiles[instance.model].append(instance.profile)
        return {model: gpu.count(held) for model, held in profiles.items()}

    def without(self, other: Plan) -> list[Placed]:
        """Return the instances that the other plan lacks, in place, size or model."""
        shared = set(other)
        return [placed for placed in self if placed not in shared]
