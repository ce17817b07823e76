"""The least that serves every model: whether any plan exists on so many GPUs."""

from __future__ import annotations

from itertools import product
from operator import add, le

from partopt.mig.problem.capacity import unserved_batches
from partopt.mig.problem.gpus import Counts
from partopt.mig.problem.packing import fits
from partopt.mig.problem.problem import NoPlanError, Problem


def smallest_covers(problem: Problem, gpus: int) -> dict[str, Counts]:
    """Return instances that serve every batch of every model and pack, with the fewest slices.

    Raises `NoPlanError`, with what the models need, only if there are none.
    """
    gpu = problem.gpu
    options = {model: _minimal_covers(problem, model) for model in problem.models}
    choices: dict[Counts, dict[str, Counts]] = {(0,) * len(gpu.profiles): {}}
    for model, covers in options.items():
        grown = {
            tuple(map(add, total, cover)): {**chosen, model: cover}
            for total, chosen in choices.items()
            for cover in covers
        }
        choices = {total: grown[total] for total in _undominated(list(grown))}
        choices = {total: chosen for total, chosen in choices.items() if fits(gpu, gpus, [total])}
    if not choices:
        needs = "; ".join(_describe(problem, model, covers[0]) for model, covers in options.items())
        raise NoPlanError(
            f"{gpus} x {gpu.name} cannot serve every model within {problem.slo_ms:g} ms: {needs}. "
            "Add GPUs, raise --slo, or shrink the pool."
        )
    slices = [profile.slices for profile in gpu.profiles]
    return choices[min(choices, key=lambda total: sum(map(int.__mul__, total, slices)))]


def _minimal_covers(problem: Problem, model: str) -> list[Counts]:
    subsets = product((0, 1), repeat=len(problem.gpu.profiles))
    return _undominated([held for held in subsets if not unserved_batches(problem, model, held)])


def _undominated(candidates: list[Counts]) -> list[Counts]:
    """Drop the counts that need more room than another: a size fits wherever a larger one does."""
    at_least = {c: [sum(c[index:]) for index in range(len(c))] for c in candidates}
    kept: list[Counts] = []
    for counts in sorted(candidates, key=lambda c: sum(at_least[c])):
        if not any(all(map(le, at_least[other], at_least[counts])) for other in kept):
            kept.append(counts)
    return kept


def _describe(problem: Problem, model: str, cover: Counts) -> str:
    sizes = " and ".join(p.name for p, n in zip(problem.gpu.profiles, cover, strict=True) if n)
    largest = max(index for index, held in enumerate(cover) if held)
    smaller = [int(index < largest) for index in range(len(cover))]
    batches = unserved_batches(problem, model, smaller)
    return f"{model} needs {sizes}" + (f" for batch {batches[-1]}" if largest and batches else "")
