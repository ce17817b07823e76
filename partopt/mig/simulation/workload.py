"""Streams of queries: Poisson arrivals, or a trace."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partopt.mig.problem.problem import Problem
from partopt.problem.errors import InputError, check_count, check_positive

MAX_QUERIES = 5_000_000


@dataclass(frozen=True, eq=False)
class Workload:
    arrival_ms: NDArray[np.float64]  # In order.
    batches: NDArray[np.int64]


def poisson(problem: Problem, rate_qps: float, queries: int, rng: np.random.Generator) -> Workload:
    """Return Poisson arrivals, with batch sizes drawn from the problem's mix."""
    check_positive("the rate", rate_qps)
    check_count("the number of queries (rate x duration)", queries, 2, MAX_QUERIES)
    arrival_ms = rng.exponential(1000 / rate_qps, queries).cumsum()
    return Workload(arrival_ms, _draw_batches(problem, queries, rng))


def replay(
    problem: Problem,
    arrival_ms: NDArray[np.float64],
    batches: NDArray[np.int64] | None,
    rate_qps: float | None,
    rng: np.random.Generator,
) -> Workload:
    """Return a trace, sped up to a mean rate if one is given.

    Absent batch sizes are drawn from the mix; others are padded to a size that the table has.
    """
    if rate_qps is not None:
        check_positive("the rate", rate_qps)
        arrival_ms = arrival_ms * (1000 * len(arrival_ms) / rate_qps / arrival_ms[-1])
    if batches is None:
        return Workload(arrival_ms, _draw_batches(problem, len(arrival_ms), rng))
    known = np.array(problem.table.batches)
    if batches.max() > known[-1]:
        raise InputError(f"the trace has batch {batches.max()}; the table ends at {known[-1]}.")
    return Workload(arrival_ms, known[known.searchsorted(batches)])


def _draw_batches(problem: Problem, queries: int, rng: np.random.Generator) -> NDArray[np.int64]:
    return rng.choice(np.array(list(problem.shares)), queries, p=list(problem.shares.values()))
