"""Several methods on one problem, and each one's gap."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from partopt.datasets.results import result_data
from partopt.formulations.incumbent import Progress
from partopt.methods import DEFAULT_TIME_LIMIT_S, SOLVERS, solve
from partopt.problem.errors import InputError, check_positive, unknown_name
from partopt.problem.gap import Gap, is_proven
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting.entrants import HeuristicLike, covers_built_ins, entrants


@dataclass(frozen=True)
class Comparison:
    """The results of several methods on one problem: the heuristics, then the solver."""

    results: tuple[Result, ...]
    interrupted: bool = False
    """Whether Ctrl-C stopped a method, or kept one from running."""

    @property
    def problem(self) -> Problem:
        """The problem that they all answer."""
        return self.results[0].schedule.problem

    @property
    def best(self) -> Result:
        """The result with the least latency; of equals, the solver's."""
        return min(self.results, key=lambda r: (r.latency_ms, r.lower_bound_ms is None))

    @property
    def lower_bound_ms(self) -> float | None:
        """The best bound, if a solver ran."""
        bounds = [r.lower_bound_ms for r in self.results if r.lower_bound_ms is not None]
        return max(bounds, default=None)

    @property
    def proven(self) -> bool:
        """Whether the best plan is proven optimal."""
        bound_ms = self.lower_bound_ms
        return bound_ms is not None and is_proven(self.best.latency_ms, bound_ms)

    def gap(self, result: Result) -> Gap:
        """Return a result's gap. With no bound, the interval has no upper end."""
        return Gap.of(result.latency_ms, self.best.latency_ms, self.lower_bound_ms or 0.0)

    def records(self) -> list[dict[str, Any]]:
        """Return the results as they are stored, each with its gap if a solver ran."""
        records = [result_data(result) for result in self.results]
        if self.lower_bound_ms is not None:
            for record, gap in zip(records, map(self.gap, self.results), strict=True):
                record["gap"] = {k: v if math.isfinite(v) else None for k, v in vars(gap).items()}
        return records


def compare(
    problem: Problem,
    heuristics: Iterable[HeuristicLike] | None = None,
    solver: str | None = "auto",
    *,
    time_limit_s: float = DEFAULT_TIME_LIMIT_S,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Run heuristics, by default all, and then a solver that starts from their plans.

    A heuristic is a name such as `media` or `dina:parts=3`, a function from a problem to a plan,
    `FILE.py:FUNCTION` or a plan file. Ctrl-C returns what was found until then.
    """
    chosen = entrants(heuristics)
    check_positive("--time-limit", time_limit_s)
    if solver is not None and solver not in SOLVERS:
        raise unknown_name("solver", solver, SOLVERS)
    if solver is None and not chosen:
        raise InputError("nothing to compare; name a heuristic or a solver.")
    results: list[Result] = []
    try:
        for entrant in chosen:
            results.append(entrant.run(problem, seed))
        if solver is not None:
            exact = solve(
                problem,
                solver,
                time_limit_s=time_limit_s,
                seed=seed,
                threads=threads,
                warm_starts=[result.plan for result in results],
                run_heuristics=not covers_built_ins(chosen),
                progress=progress,
            )
            results.append(exact)
    except KeyboardInterrupt:
        if not results:
            raise
        return Comparison(tuple(results), interrupted=True)
    return Comparison(tuple(results), results[-1].interrupted)
