"""Place instances on GPUs: largest first, each at the start that leaves most room.

On the supported GPUs this succeeds whenever any legal placement exists; see
`formulations/mig.md`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from partopt.mig.problem.gpus import Counts, Gpu, Layout
from partopt.mig.problem.plan import Instance, Plan


def fits(gpu: Gpu, gpus: int, counts: Iterable[Sequence[int]]) -> bool:
    """Say whether the instances of several models fit on so many GPUs together."""
    return _layouts(gpu, gpus, counts) is not None


def pack(gpu: Gpu, gpus: int, counts: Mapping[str, Counts]) -> Plan:
    """Return a plan with each model's instances, which must fit."""
    layouts = _layouts(gpu, gpus, counts.values())
    if layouts is None:
        raise RuntimeError(f"partopt chose instances that do not fit on {gpus} GPUs: {counts}")
    waiting = {
        profile: iter([model for model, held in counts.items() for _ in range(held[index])])
        for index, profile in enumerate(gpu.profiles)
    }
    return Plan(
        tuple(
            tuple(
                Instance(profile, start, next(waiting[profile]))
                for profile, start in sorted(layout, key=lambda slot: slot[1])
            )
            for layout in layouts
        )
    )


def _layouts(gpu: Gpu, gpus: int, counts: Iterable[Sequence[int]]) -> Iterable[Layout] | None:
    totals = [sum(column) for column in zip(*counts, strict=True)]
    # GPUs with one layout move together, so the time does not grow with their number.
    groups: Counter[tuple[int, Layout]] = Counter({(0, ()): gpus})
    for profile, left in zip(reversed(gpu.profiles), reversed(totals), strict=True):
        for start in profile.starts:
            mask = profile.mask(start)
            for (used, layout), size in list(groups.items()):
                if left and size and not used & mask:
                    moved = min(left, size)
                    groups[used, layout] -= moved
                    groups[used | mask, (*layout, (profile, start))] += moved
                    left -= moved
        if left:
            return None
    return (layout for (_, layout), size in reversed(groups.items()) for _ in range(size))
