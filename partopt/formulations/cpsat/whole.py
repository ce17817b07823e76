"""One model for the whole problem."""

from collections.abc import Sequence

import numpy as np

from partopt.formulations.cpsat.solving import solve_fully
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Scope
from partopt.formulations.work_bound import overhead_ms
from partopt.heuristics.search.rows import to_plan
from partopt.relaxation.paths import only_on
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation


def solve(incumbent: Incumbent) -> None:
    """Improve the plan and the bound until they meet or time ends."""
    relaxation = Relaxation.of(incumbent.problem)
    finished = not relaxation.complete
    while not finished and not incumbent.done:
        finished = solve_whole(incumbent, relaxation, incumbent.remaining_s, incumbent.threads)


def solve_whole(
    incumbent: Incumbent,
    relaxation: Relaxation,
    seconds: float,
    threads: int,
    floors: Sequence[tuple[Segment, float]] = (),
) -> bool:
    """Look for a plan that beats the incumbent. Return whether more time would not help."""
    problem = incumbent.problem
    extra_ms, free = overhead_ms(problem), np.zeros(len(relaxation.servers))
    everything = Segment(0, len(problem.graph) - 1)
    cutoff_ms = incumbent.latency_ms - extra_ms
    # Where all servers are alike, any of them may as well be the last layer's.
    exit_ms = only_on(relaxation.tables, 0) if len(relaxation.classes) == 1 else free
    scope = Scope(
        relaxation.tables, relaxation.classes, everything, free, exit_ms, cutoff_ms, floors
    )
    found = solve_fully(
        incumbent,
        scope,
        Effort(seconds, threads, incumbent.slack_ms),
        problem.cold_start,
        on_rows=lambda rows: incumbent.offer(to_plan(relaxation, rows)),
        on_bound=lambda bound_ms: incumbent.prove(bound_ms + extra_ms, "cpsat"),
    )
    incumbent.prove(found.bound_ms + extra_ms, found.argument)
    # A much better plan needs finer ticks than the one that this model was scaled to.
    return found.finished and incumbent.latency_ms - extra_ms >= cutoff_ms
