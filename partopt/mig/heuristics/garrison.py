"""Algorithm 1 of Garrison (Wang et al., DAC 2024), reconstructed from a prose account.

`heuristics/garrison.md` gives the formulas, and the rounding, which is ours.
"""

from __future__ import annotations

import heapq
from collections import defaultdict

from partopt.mig.heuristics.sweet_intervals import sweet_sizes
from partopt.mig.problem.capacity import unserved_batches
from partopt.mig.problem.cover import smallest_covers
from partopt.mig.problem.packing import fits, pack
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem

Quotas = dict[tuple[str, int], float]
"""A fractional number of instances, by model and profile index."""


def garrison(problem: Problem, gpus: int) -> Plan:
    """Share the slices by Algorithm 1, and round to instances that pack."""
    wanted = quotas(problem, gpus)
    counts = {model: list(cover) for model, cover in smallest_covers(problem, gpus).items()}
    _prefer_sweet_covers(problem, gpus, counts, wanted)
    _add_while_room(problem, gpus, counts, wanted)
    _fill_leftover_slices(problem, gpus, counts, wanted)
    return pack(problem.gpu, gpus, {model: tuple(held) for model, held in counts.items()})


def quotas(problem: Problem, gpus: int) -> Quotas:
    """Return ``N`` of Algorithm 1, summed over the batch sizes that share an instance size."""
    profiles = problem.gpu.profiles
    total_slices = gpus * problem.gpu.whole.slices
    sweet = {model: sweet_sizes(problem, model) for model in problem.models}
    wanted: Quotas = defaultdict(float)
    for batch, share in problem.shares.items():
        size = {model: sweet[model][batch] for model in problem.models}
        intermediate = {
            model: profiles[index].slices
            * problem.usable_ms[model][batch, index]
            * problem.sampling[model]
            for model, index in size.items()
        }
        for model, index in size.items():
            absolute = intermediate[model] / sum(intermediate.values()) * share
            wanted[model, index] += total_slices * absolute / profiles[index].slices
    return dict(wanted)


def _prefer_sweet_covers(
    problem: Problem, gpus: int, counts: dict[str, list[int]], wanted: Quotas
) -> None:
    """Swap a model's first instance for a sweet size that also serves all of its batches."""
    settled = set()
    for model, index in sorted(wanted, key=lambda key: -wanted[key]):
        single = [int(other == index) for other in range(len(problem.gpu.profiles))]
        if (
            model not in settled
            and wanted[model, index] >= 0.5
            and not unserved_batches(problem, model, single)
            and fits(problem.gpu, gpus, {**counts, model: single}.values())
        ):
            counts[model] = single
            settled.add(model)


def _add_while_room(
    problem: Problem, gpus: int, counts: dict[str, list[int]], wanted: Quotas
) -> None:
    """Add the instance furthest below its quota, as long as that is above 0 and it packs."""
    queue = [(counts[model][i] - quota, model, i) for (model, i), quota in wanted.items()]
    heapq.heapify(queue)
    while queue:
        surplus, model, index = heapq.heappop(queue)
        if surplus < 0 and _try_adding(problem, gpus, counts, model, index):
            heapq.heappush(queue, (surplus + 1, model, index))


def _fill_leftover_slices(
    problem: Problem, gpus: int, counts: dict[str, list[int]], wanted: Quotas
) -> None:
    """Give what is left, in the smallest usable sizes, to the models shortest of their share."""
    slices = [profile.slices for profile in problem.gpu.profiles]
    due = {m: sum(wanted.get((m, i), 0) * size for i, size in enumerate(slices)) for m in counts}
    while due:
        model = min(due, key=lambda m: sum(map(int.__mul__, counts[m], slices)) / due[m])
        sizes = sorted({index for _, index in problem.usable_ms[model]})
        if not any(_try_adding(problem, gpus, counts, model, index) for index in sizes):
            del due[model]


def _try_adding(
    problem: Problem, gpus: int, counts: dict[str, list[int]], model: str, index: int
) -> bool:
    counts[model][index] += 1
    packs = fits(problem.gpu, gpus, counts.values())
    counts[model][index] -= not packs
    return packs
