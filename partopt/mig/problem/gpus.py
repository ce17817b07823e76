"""The GPUs that support MIG, and the layouts that each accepts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from partopt.problem.errors import unknown_name


@dataclass(frozen=True)
class Profile:
    """A size of MIG instance, and the memory slices at which it may start."""

    name: str
    slices: int
    memory_slices: int
    starts: tuple[int, ...]  # Those that leave most room for other instances come first.

    def mask(self, start: int) -> int:
        """Return the memory slices that an instance covers, a bit to each."""
        return ((1 << self.memory_slices) - 1) << start


Slot = tuple[Profile, int]
Layout = tuple[Slot, ...]
Counts = tuple[int, ...]
"""A number of instances for each profile of a GPU, smallest profile first."""


@dataclass(frozen=True)
class Gpu:
    name: str
    profiles: tuple[Profile, ...]  # Smallest first; the last is the whole GPU.

    @property
    def whole(self) -> Profile:
        return self.profiles[-1]

    def profile(self, name: str) -> Profile:
        for profile in self.profiles:
            if profile.name == name:
                return profile
        raise unknown_name(f"{self.name} profile", name, [p.name for p in self.profiles])

    def count(self, profiles: Iterable[Profile]) -> Counts:
        listed = list(profiles)
        return tuple(listed.count(profile) for profile in self.profiles)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple((profile, start) for profile in self.profiles for start in profile.starts)

    @cached_property
    def layouts(self) -> dict[Layout, int]:
        """Every legal layout, the empty one included, with the memory slices that it covers."""
        layouts: dict[Layout, int] = {(): 0}
        for profile, start in self.slots:
            mask = profile.mask(start)
            layouts |= {
                (*layout, (profile, start)): used | mask
                for layout, used in layouts.items()
                if not used & mask
            }
        return layouts

    @cached_property
    def maximal_layouts(self) -> tuple[Layout, ...]:
        """The layouts that have room for no further instance."""
        return tuple(
            layout
            for layout, used in self.layouts.items()
            if all(used & profile.mask(start) for profile, start in self.slots)
        )

    @cached_property
    def mixes(self) -> tuple[Counts, ...]:
        """The distinct instance counts of the maximal layouts."""
        return tuple(sorted({self.count(p for p, _ in layout) for layout in self.maximal_layouts}))


def _seven_slices(name: str, memory_gb: int) -> Gpu:
    return Gpu(
        name,
        (
            Profile(f"1g.{memory_gb // 8}gb", 1, 1, (0, 1, 2, 3, 4, 5, 6)),
            Profile(f"2g.{memory_gb // 4}gb", 2, 2, (0, 2, 4)),
            Profile(f"3g.{memory_gb // 2}gb", 3, 4, (4, 0)),
            Profile(f"4g.{memory_gb // 2}gb", 4, 4, (0,)),
            Profile(f"7g.{memory_gb}gb", 7, 8, (0,)),
        ),
    )


_A30_PROFILES = (
    Profile("1g.6gb", 1, 1, (0, 1, 2, 3)),
    Profile("2g.12gb", 2, 2, (0, 2)),
    Profile("4g.24gb", 4, 4, (0,)),
)
GPUS = {
    gpu.name: gpu
    for gpu in (
        _seven_slices("A100-80GB", 80),
        _seven_slices("A100-40GB", 40),
        _seven_slices("H100-80GB", 80),
        Gpu("A30-24GB", _A30_PROFILES),
    )
}


def find_gpu(name: str) -> Gpu:
    """Return the GPU called ``A100-80GB``, ``a30`` or, by the driver, ``NVIDIA A100-SXM4-40GB``.

    With no memory size, an A100 or H100 is the 80 GB one.
    """
    # A MIG instance's name ends in its own memory size, which is not the GPU's.
    text = name.upper().partition(" MIG ")[0]
    words = re.findall(r"[A-Z0-9]+", text)
    memory = re.search(r"(\d+) ?GB", text)
    for gpu in GPUS.values():
        family, size = gpu.name.split("-")
        if family in words and "NVL" not in words and (not memory or f"{memory[1]}GB" == size):
            return gpu
    raise unknown_name("GPU", name, list(GPUS))
