"""The rate that each way of serving sustains with 1% of deadlines missed."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import numpy as np

from partopt.mig.planning import EXACT, Limits, Result, solve
from partopt.mig.problem.problem import NoPlanError, Problem
from partopt.mig.simulation.run import simulate
from partopt.mig.simulation.workload import poisson
from partopt.mig.study.intervals import estimate
from partopt.reporting.markdown import table

MOST_MISSED = 0.01
_HALVINGS = 8
_LIMITS = Limits(keep_on_interrupt=False)


def sustained_qps(problem: Problem, result: Result, router: str, queries: int, seed: int) -> float:
    """Bisect for the highest Poisson rate, up to the plan's, that misses at most 1%."""
    low, high = 0.0, result.rate_qps
    for _ in range(_HALVINGS):
        rate_qps, rng = (low + high) / 2, np.random.default_rng(seed)
        workload = poisson(problem, rate_qps, queries, rng)
        run = simulate(problem, result.plan, workload, rng, router=router)
        low, high = (rate_qps, high) if run.missed <= MOST_MISSED else (low, rate_qps)
    return low


def rate_section(problem: Problem, gpus: int, queries: int, seeds: int) -> tuple[str, str]:
    """Return the finding and the section."""
    whole = replace(problem, ensemble=len(problem.models))
    systems = [
        (whole, "equal", ["fcfs"]),
        (whole, EXACT, ["planned"]),
        (problem, "equal", ["fcfs"]),
        (problem, "garrison", ["fcfs", "aware", "planned"]),
        (problem, EXACT, ["fcfs", "aware", "planned"]),
    ]
    rates, equal_size = {}, ""
    for served, method, routers in systems:
        with contextlib.suppress(NoPlanError):
            result = solve(served, method, gpus=gpus, limits=_LIMITS)
            if method == "equal":
                equal_size = result.plan.gpus[0][0].profile.name
            for router in routers:
                found = [sustained_qps(served, result, router, queries, s) for s in range(seeds)]
                rates[served.ensemble_size, method, router] = result.rate_qps, np.array(found)
    _, baseline = rates.get((whole.ensemble_size, "equal", "fcfs"), (0, np.zeros(1)))
    if not baseline.all():
        raise NoPlanError("equal instances cannot serve the whole pool; raise --gpus or --slo.")
    ratios = {key: estimate(found / baseline) for key, (_, found) in rates.items()}
    rows = [
        [*key, f"{stated:,.0f}", f"{estimate(found):,.0f}", f"{ratios[key]:.2f}"]
        for key, (stated, found) in rates.items()
    ]
    size = problem.ensemble_size
    finding = (
        f"At 1% missed deadlines, Garrison (Algorithm 1, its router, {size} models to a query) "
        f"sustains {ratios[size, 'garrison', 'aware']:.2f} times the rate of whole-pool, "
        "first-come serving on equal instances, and the exact plan "
        f"{ratios[size, EXACT, 'planned']:.2f} times. Asking fewer models, on equal instances, "
        f"alone gives {ratios[size, 'equal', 'fcfs']:.2f} times."
    )
    header = ["models to a query", "plan", "router", "stated rate", "sustained", "times the first"]
    section = [
        "## The rate sustained at 1% missed deadlines",
        f"{gpus} GPUs and the full pool. Rates are queries a second, found by bisection on runs "
        f"of {queries:,} Poisson arrivals, for each of {seeds} seeds. The equal plan takes its "
        f"best share of instances, in the best size that serves every model: {equal_size}.",
        table(header, rows, 3),
    ]
    return finding, "\n\n".join(section)
