"""Several methods on one problem, and each one's gap."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from partopt.datasets.results import result_data
from partopt.formulations.incumbent import Progress
from partopt.methods import DEFAULT_TIME_LIMIT_S, SOLVERS, solve
from partopt.problem.errors import InputError, check_positive, unknown_name
from partopt.problem.gap import Gap
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting.entrants import HeuristicLike, covers_built_ins, entrants
from partopt.reporting.scores import Score, Scoreboard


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

    @cached_property
    def board(self) -> Scoreboard:
        """The results' figures, under the model's name."""
        return Scoreboard(self.problem.graph.name, tuple(map(Score.of, self._stored)))

    @property
    def best(self) -> Result:
        """The result with the least latency; of equals, the solver's."""
        return self.results[self.board.scores.index(self.board.best)]

    @property
    def lower_bound_ms(self) -> float | None:
        """The best bound, if a solver ran."""
        return self.board.lower_bound_ms

    @property
    def proven(self) -> bool:
        """Whether the best plan is proven optimal."""
        return self.board.proven

    def gap(self, result: Result) -> Gap:
        """Return a result's gap. With no bound, the interval has no upper end."""
        return self.board.gap(result.latency_ms)

    def records(self) -> list[dict[str, Any]]:
        """Return the results as they are stored, each with its gap if a solver ran."""
        if self.lower_bound_ms is None:
            return list(self._stored)
        return [
            {**record, "gap": {k: v if math.isfinite(v) else None for k, v in vars(gap).items()}}
            for record, gap in zip(self._stored, map(self.gap, self.results), strict=True)
        ]

    @cached_property
    def _stored(self) -> list[dict[str, Any]]:
        return [result_data(result) for result in self.results]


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
