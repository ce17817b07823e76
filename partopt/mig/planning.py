"""Plan by any method, for a number of GPUs or a rate, afresh or from a running plan."""

from __future__ import annotations

import bisect
import math
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from partopt.mig.heuristics import HEURISTICS, Heuristic
from partopt.mig.problem.capacity import slice_bound_qps
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import MAX_GPUS, NoPlanError, Problem
from partopt.problem.errors import (
    InputError,
    check_count,
    check_number,
    check_positive,
    unknown_name,
)
from partopt.problem.gap import Gap, is_proven

if TYPE_CHECKING:
    from partopt.mig.formulations.pool_model import Budget

EXACT = "exact"
DEFAULT_SLACK = 0.05
_SPARE_RATE_GAP = 0.02  # Once the GPUs are settled, the rate to spare needs no proof.
_DIP_GPUS = 8


@dataclass(frozen=True)
class Limits:
    time_limit_s: float = 30.0
    gap: float = 0.0  # Stop once the rate is proven within this fraction of the optimum.
    seed: int = 0
    threads: int = 1
    keep_on_interrupt: bool = True  # Otherwise Ctrl-C raises, as a longer job needs it to.

    def __post_init__(self) -> None:
        check_positive("--time-limit", self.time_limit_s)
        check_number("--gap", self.gap, most=1)
        check_count("--seed", self.seed, 0, 2**31 - 1)
        check_count("--threads", self.threads, 1, 1024)

    def budget(self) -> Budget:
        deadline = time.monotonic() + self.time_limit_s
        from partopt.mig.formulations.pool_model import Budget

        return Budget(deadline, self.seed, self.threads, self.keep_on_interrupt)


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class Change:
    """What a re-plan does to the running instances."""

    kept: int
    stopped: int
    started: int
    proven_fewest: bool


@dataclass(frozen=True)
class Result:
    method: str
    plan: Plan
    rate_qps: float
    runtime_s: float
    target_qps: float | None = None  # The rate asked for, where GPUs were minimised.
    upper_bound_qps: float | None = None  # Heuristics prove no bound.
    lower_bound_gpus: int | None = None
    change: Change | None = None

    @property
    def status(self) -> str:
        if self.lower_bound_gpus is not None:
            proven = len(self.plan.gpus) == self.lower_bound_gpus
        else:
            proven = is_proven(self.upper_bound_qps or math.inf, self.rate_qps)
        return "optimal" if proven else "feasible"

    def gap(self, exact: Result) -> Gap:
        """Return the excess over the optimum in GPUs, or in time a query: optimum / rate - 1."""
        if exact.lower_bound_gpus is not None:
            return Gap.of(len(self.plan.gpus), len(exact.plan.gpus), exact.lower_bound_gpus)
        bound_qps = exact.upper_bound_qps or math.inf
        return Gap.of(1 / self.rate_qps, 1 / exact.rate_qps, 1 / bound_qps)


def solve(
    problem: Problem,
    method: str = EXACT,
    *,
    gpus: int | None = None,
    rate_qps: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Result:
    """Maximise the rate on ``gpus``, or minimise the GPUs for ``rate_qps``."""
    if (gpus is None) == (rate_qps is None):
        raise InputError("give --gpus, for the highest rate, or --rate, for the fewest GPUs.")
    if method != EXACT and method not in HEURISTICS:
        raise unknown_name("method", method, [*HEURISTICS, EXACT])
    if gpus is None:
        check_positive("--rate", rate_qps)
    else:
        check_count("--gpus", gpus, 1, MAX_GPUS)
    began = time.monotonic()
    budget = limits.budget() if method == EXACT else None
    plan = _best_heuristic(problem, list(HEURISTICS) if budget else [method], gpus, rate_qps)
    bound_qps = least_gpus = None
    if budget:
        from partopt.mig.formulations.exact import fewest_gpus, highest_rate

        if rate_qps is None:
            plan, bound_qps = highest_rate(problem, plan, budget, limits.gap)
        else:
            plan, least_gpus = fewest_gpus(problem, rate_qps, plan, budget)
            plan, _ = highest_rate(problem, plan, budget, _SPARE_RATE_GAP)
    rate = evaluate(problem, plan).rate_qps
    return Result(method, plan, rate, time.monotonic() - began, rate_qps, bound_qps, least_gpus)


def replan(
    problem: Problem,
    old: Plan,
    method: str = EXACT,
    *,
    gpus: int | None = None,
    rate_qps: float | None = None,
    slack: float = DEFAULT_SLACK,
    limits: Limits = DEFAULT_LIMITS,
) -> Result:
    """Change the fewest instances of ``old``, on its GPUs unless ``gpus`` says otherwise.

    The new plan sustains ``rate_qps`` or, without it, all but ``slack`` of the rate that the
    method reaches afresh.
    """
    from partopt.mig.formulations.replan import least_change, touched

    check_number("--slack", slack, most=0.99)
    began, budget = time.monotonic(), limits.budget()
    first = replace(limits, time_limit_s=limits.time_limit_s / 2, gap=max(limits.gap, slack / 5))
    fresh = solve(problem, method, gpus=len(old.gpus) if gpus is None else gpus, limits=first)
    if rate_qps is None:
        rate_qps = fresh.rate_qps * (1 - slack)
    check_positive("--rate", rate_qps)
    if not evaluate(problem, fresh.plan).sustains(rate_qps):
        raise NoPlanError(
            f"{method} reaches {fresh.rate_qps:.1f} queries/s on {len(fresh.plan.gpus)} GPUs, "
            f"not {rate_qps:g}; raise --gpus or lower --rate."
        )
    plan, proven = least_change(problem, old, fresh.plan, rate_qps, budget)
    stopped, started = touched(old, plan)
    return replace(
        fresh,
        plan=plan,
        rate_qps=evaluate(problem, plan).rate_qps,
        runtime_s=time.monotonic() - began,
        change=Change(len(list(old)) - stopped, stopped, started, proven),
    )


def _best_heuristic(
    problem: Problem, names: list[str], gpus: int | None, rate_qps: float | None
) -> Plan:
    plans, errors = [], []
    for name in names:
        heuristic = HEURISTICS[name]
        try:
            plans.append(
                heuristic(problem, gpus) if gpus else _size(problem, heuristic, rate_qps or 0)
            )
        except NoPlanError as error:
            errors.append(error)
    if not plans:
        raise errors[0]
    return min(plans, key=lambda plan: (len(plan.gpus), -evaluate(problem, plan).rate_qps))


def _size(problem: Problem, heuristic: Heuristic, rate_qps: float) -> Plan:
    """Return a heuristic's plan on the fewest GPUs with which it sustains the rate."""

    def enough(gpus: int) -> bool:
        try:
            return evaluate(problem, heuristic(problem, gpus)).sustains(rate_qps)
        except NoPlanError:
            return False

    least = max(1, math.floor(rate_qps / slice_bound_qps(problem)))
    high = least
    while high <= MAX_GPUS and not enough(high):
        high = min(2 * high, MAX_GPUS) if high < MAX_GPUS else high + 1
    if high > MAX_GPUS:
        raise NoPlanError(f"no plan found for {rate_qps:g} queries/s on up to {MAX_GPUS:,} GPUs.")
    found = bisect.bisect_left(range(high), True, lo=least, key=enough)
    # Rounding makes a heuristic's rate dip now and then, which bisection can step over.
    return heuristic(problem, next(filter(enough, range(max(least, found - _DIP_GPUS), high + 1))))
