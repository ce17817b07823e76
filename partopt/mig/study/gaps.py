"""The heuristics' gaps over random pools."""

from __future__ import annotations

import contextlib
import random
from dataclasses import replace

from partopt.mig.heuristics import HEURISTICS
from partopt.mig.planning import Limits, solve
from partopt.mig.problem.problem import NoPlanError, Problem
from partopt.mig.study.intervals import estimate
from partopt.reporting.markdown import table

_LIMITS = Limits(time_limit_s=3, keep_on_interrupt=False)


def gap_section(problem: Problem, gpus: int, pools: int) -> tuple[str, str]:
    """Return the finding and the section."""
    size = (len(problem.models) + 1) // 2
    draws = random.Random(0)
    rows, findings = [], []
    for count in sorted({max(1, gpus // 2), gpus, 2 * gpus}):
        gaps: dict[str, list[float]] = {name: [] for name in HEURISTICS}
        proofs = []
        for _ in range(pools):
            pool = replace(problem, models=tuple(draws.sample(problem.models, size)), ensemble=None)
            with contextlib.suppress(NoPlanError):
                exact = solve(pool, gpus=count, limits=_LIMITS)
                proofs.append(exact.gap(exact).high)
                for name, found in gaps.items():
                    with contextlib.suppress(NoPlanError):
                        found.append(solve(pool, name, gpus=count).gap(exact).low)
        if proofs:
            cells = [_cell(found, pools) for found in gaps.values()]
            rows.append([count, *cells, f"{proofs.count(0)} of {pools}", f"{max(proofs):.2%}"])
            findings.append(f"{estimate(gaps['garrison']):.1%} on {count} GPUs")
    section = [
        "## The heuristics' gaps",
        f"Each row has {pools} random pools of {size} models. A gap is the exact plan's rate over "
        "the heuristic's, less 1. Where the exact plan is not proven optimal within "
        f"{_LIMITS.time_limit_s:g} s, the true gap may be larger by the last column.",
        table(["GPUs", *HEURISTICS, "proven optimal", "widest proof"], rows),
    ]
    return f"Algorithm 1's mean gap is {', '.join(findings)}.", "\n\n".join(section)


def _cell(gaps: list[float], pools: int) -> str:
    if not gaps:
        return "no plan"
    return f"{estimate(gaps):.1%}" + (f", {len(gaps)} pools" if len(gaps) < pools else "")
