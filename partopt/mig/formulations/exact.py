"""The highest rate on so many GPUs, and the fewest GPUs for a rate, with bounds."""

from __future__ import annotations

import math
from itertools import pairwise

from ortools.sat.python import cp_model

from partopt.formulations.cpsat_run import Values
from partopt.mig.formulations.pool_model import Budget, Cuts, PoolModel
from partopt.mig.problem.capacity import slice_bound_qps
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.packing import pack
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem
from partopt.problem.gap import TOLERANCE

_PROBE_SHARE = 0.2  # Of the time left, so that one hard rate does not use it all.


def highest_rate(
    problem: Problem, start: Plan, budget: Budget, gap: float = 0.0
) -> tuple[Plan, float]:
    """Return a plan no worse than ``start``, on as many GPUs, and a bound on any plan's rate.

    Bisects on the rate: a feasible one gives a better plan, an infeasible one a better bound.
    """
    gpus = len(start.gpus)
    best, best_qps = start, evaluate(problem, start).rate_qps
    bound_qps = gpus * slice_bound_qps(problem)
    undecided: list[float] = []
    gap, refuted = max(gap, TOLERANCE / 2), False

    def keep(values: Values) -> None:
        nonlocal best, best_qps
        plan = pack(problem.gpu, gpus, pool.counts(values))
        if (rate_qps := evaluate(problem, plan).rate_qps) > best_qps:
            best, best_qps = plan, rate_qps

    try:
        cuts = Cuts(problem)
        while budget.left_s and bound_qps > best_qps * (1 + gap):
            rate_qps = _next_rate(best_qps, bound_qps, undecided)
            if refuted and not undecided:  # The plan may be optimal; one probe would show it.
                rate_qps = best_qps * (1 + 0.99 * gap)
            pool = PoolModel(cuts, gpus, rate_qps, budget)
            pool.model.add(sum(_choose_layouts(pool, gpus)) == gpus)
            outcome = pool.solve(keep, max(_PROBE_SHARE * budget.left_s, 0.5))
            if refuted := outcome.verdict == "infeasible":
                bound_qps = rate_qps
            elif best_qps < rate_qps:
                undecided.append(rate_qps)
    except KeyboardInterrupt:
        budget.interrupt()
    if bound_qps < best_qps * (1 - 1e-7):
        raise RuntimeError(f"partopt derived a bound below a real plan's {best_qps} queries/s.")
    return best, max(bound_qps, best_qps)


def _next_rate(best_qps: float, bound_qps: float, undecided: list[float]) -> float:
    """Halve the widest stretch between the plan, the bound and the rates left undecided."""
    marks = sorted([best_qps, bound_qps, *(r for r in undecided if best_qps < r < bound_qps)])
    return sum(max(pairwise(marks), key=lambda pair: pair[1] - pair[0])) / 2


def fewest_gpus(problem: Problem, rate_qps: float, start: Plan, budget: Budget) -> tuple[Plan, int]:
    """Return a plan for the rate on no more GPUs than ``start``, and a bound on their number."""
    best = start
    pool = PoolModel(Cuts(problem), len(start.gpus), rate_qps, budget)
    columns = _choose_layouts(pool, len(start.gpus))
    pool.model.minimize(sum(columns))

    def keep(values: Values) -> None:
        nonlocal best
        plan = pack(problem.gpu, sum(map(values, columns)), pool.counts(values))
        if len(plan.gpus) < len(best.gpus) and evaluate(problem, plan).sustains(rate_qps):
            best = plan

    outcome = pool.solve(keep)
    least = math.ceil(max(rate_qps / slice_bound_qps(problem), outcome.bound or 1) - 1e-6)
    if outcome.verdict == "infeasible" or least > len(best.gpus):
        raise RuntimeError(f"partopt derived a bound above a real plan's {len(best.gpus)} GPUs.")
    return best, least


def _choose_layouts(pool: PoolModel, gpus: int) -> list[cp_model.IntVar]:
    """(M1, M2) A column counts the GPUs with one mix, and the models share their instances."""
    gpu = pool.problem.gpu
    columns = [pool.model.new_int_var(0, gpus, "") for _ in gpu.mixes]
    for index in range(len(gpu.profiles)):
        offered = cp_model.LinearExpr.weighted_sum(columns, [mix[index] for mix in gpu.mixes])
        pool.model.add(pool.total(index) <= offered)
    return columns
