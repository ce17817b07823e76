"""The query rate that one model's instances sustain, with its batches divided at best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partopt.mig.problem.problem import Problem

_EPSILON = 1e-12


@dataclass(frozen=True)
class Capacity:
    rate_qps: float  # Queries to the whole pool, of which this model sees its share.
    routes: dict[tuple[int, int], float]  # The share of a batch size sent to a profile index.
    prices: tuple[float, ...]  # Of an instance of each profile: the dual solution, in any unit.


def capacity(problem: Problem, model: str, counts: Sequence[int]) -> Capacity:
    """Solve the linear programme (E) of `formulations/mig.md` for one model."""
    cells = problem.usable_ms[model]
    rows = {batch: row for row, batch in enumerate(problem.shares)}
    work_ms = {cell: ms * problem.shares[cell[0]] for cell, ms in cells.items()}
    # Time is counted in the least work that a query needs, so that the rate is near 1.
    unit_ms = sum(min(ms for (b, _), ms in work_ms.items() if b == batch) for batch in rows)
    matrix = np.zeros((len(rows) + len(counts), 1 + len(cells)))
    matrix[: len(rows), 0] = 1
    for column, ((batch, profile), ms) in enumerate(work_ms.items(), start=1):
        matrix[rows[batch], column] = -1
        matrix[len(rows) + profile, column] = ms / unit_ms
    values, duals = _maximise_first(matrix, [0] * len(rows) + list(counts))
    prices = tuple(duals[len(rows) :].tolist())
    if unserved_batches(problem, model, counts):
        return Capacity(0.0, {}, prices)
    rate, *flows = values.tolist()
    routes = {
        cell: flow / rate for cell, flow in zip(cells, flows, strict=True) if flow > rate * 1e-9
    }
    return Capacity(1000 * rate / unit_ms / problem.sampling[model], routes, prices)


def priced_rates(problem: Problem, model: str, prices: Sequence[float]) -> list[float] | None:
    """Return a rate for each profile whose sum over any instances bounds the model's capacity.

    This holds for all prices of 0 or more; those that make every query free give no bound.
    """
    cells = problem.usable_ms[model]
    cost = sum(
        share * min(prices[index] * ms for (b, index), ms in cells.items() if b == batch)
        for batch, share in problem.shares.items()
    )
    return [1000 * p / (cost * problem.sampling[model]) for p in prices] if cost > 0 else None


def slice_bound_qps(problem: Problem) -> float:
    """Return a bound on the rate of one GPU: every request on its most frugal size, no waste."""
    slices = [profile.slices for profile in problem.gpu.profiles]
    rates = [priced_rates(problem, model, slices) for model in problem.models]
    return 1 / sum(1 / by_profile[-1] for by_profile in rates if by_profile)


def unserved_batches(problem: Problem, model: str, counts: Sequence[int]) -> list[int]:
    """Return the batch sizes that none of the model's instances serves within the objective."""
    served = {batch for batch, profile in problem.usable_ms[model] if counts[profile]}
    return [batch for batch in problem.shares if batch not in served]


def _maximise_first(
    matrix: NDArray[np.float64], limits: Sequence[float]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Maximise x[0] subject to matrix @ x <= limits and x >= 0; return x and the duals.

    The simplex method with Bland's rule. The programmes have a dozen rows, and solving them
    here keeps the evaluator independent of the solver whose answers it checks.
    """
    rows, columns = matrix.shape
    tableau = np.zeros((rows + 1, columns + rows + 1))
    tableau[:-1] = np.column_stack([matrix, np.eye(rows), limits])
    tableau[-1, 0] = -1
    basis = np.arange(columns, columns + rows)
    while (improving := np.flatnonzero(tableau[-1, :-1] < -_EPSILON)).size:
        column = improving[0]
        blocking = np.flatnonzero(tableau[:-1, column] > _EPSILON)
        ratios = tableau[blocking, -1].clip(0) / tableau[blocking, column]
        tied = blocking[ratios <= ratios.min() * (1 + _EPSILON)]
        row = tied[basis[tied].argmin()]
        pivot = tableau[row] / tableau[row, column]
        tableau -= np.outer(tableau[:, column], pivot)
        tableau[row] = pivot
        basis[row] = column
    values = np.zeros(columns + rows)
    values[basis] = tableau[:-1, -1]
    return values[:columns], tableau[-1, columns:-1].clip(0)
