"""The stretch bound (B5): the full model on the runs of segments where the plan loses most."""

import functools
import itertools

import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.cpsat.solving import solve_fully
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Scope
from partopt.formulations.work_bound import overhead_ms
from partopt.heuristics.search.rows import from_schedule, to_plan
from partopt.heuristics.search.splicing import splice
from partopt.problem.evaluator import Schedule
from partopt.relaxation.compiled import Floats
from partopt.relaxation.paths import only_on
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation

_MOST_JOBS = 16
_PAIRS_A_SECOND = 1000
"""A model has a Boolean for each pair of tasks, and rarely ends sooner than this says."""
_SIZES = (16, 30, 44, 58, 72, 100)
"""In tasks, counting those of every degree."""


class Stretches:
    """Keeps bounds on runs of segments, by the positions of their first and last."""

    def __init__(self, incumbent: Incumbent, relaxation: Relaxation, parts: list[Segment]) -> None:
        self._incumbent, self._relaxation, self._parts = incumbent, relaxation, parts
        most = relaxation.tables.most
        tasks = np.where(most > 1, most * (most + 3) // 2 - 1, 1)
        self._tasks = np.cumsum([0, *(tasks[p.first : p.last + 1].sum() for p in parts)])
        self._bounds: dict[tuple[int, int], float] = {}
        self._finished: set[tuple[int, int]] = set()

    def prove(self, spans_ms: Floats) -> None:
        """Prove the best sum of stretches, with `spans_ms` for the segments outside them."""
        best = [0.0]
        ending: dict[int, list[tuple[int, float]]] = {}
        for (first, last), bound_ms in list(self._bounds.items()):
            ending.setdefault(last, []).append((first, bound_ms))
        for last, span_ms in enumerate(spans_ms):
            best.append(
                max(best[first] + ms for first, ms in [(last, span_ms), *ending.get(last, [])])
            )
        if self._bounds:
            self._incumbent.prove(
                float(best[-1]) + overhead_ms(self._incumbent.problem), "stretches"
            )

    def floors(self, spans_ms: Floats, first: int, last: int) -> list[tuple[Segment, float]]:
        """Return every bound on a part of a stretch."""
        parts, single = self._parts, {(i, i): spans_ms[i] for i in range(first, last + 1)}
        return [
            (Segment(parts[a].first, parts[b].last), float(bound_ms))
            for (a, b), bound_ms in [*single.items(), *self._bounds.copy().items()]
            if first <= a and b <= last
        ]

    def jobs(self, spans_ms: Floats) -> list[Job]:
        """Return jobs for the shortest stretches that are still open."""
        return next(filter(None, (self._jobs(spans_ms, size) for size in _SIZES)), [])

    def _jobs(self, spans_ms: Floats, size: int) -> list[Job]:
        """Return jobs for disjoint stretches, of about `size` tasks each."""
        slack_ms = self._incumbent.slack_ms
        ends_ms = cut_ends(self._incumbent.schedule, self._parts)
        losses = np.diff(ends_ms) - spans_ms
        lasts = np.searchsorted(self._tasks, self._tasks[:-1] + size, side="right") - 2
        lasts = np.maximum(lasts, np.arange(len(lasts)))
        sums = np.cumsum([0.0, *losses])
        gains = sums[lasts + 1] - sums[:-1]
        taken = np.zeros(len(lasts), np.bool_)
        chosen: list[tuple[int, int]] = []
        # Of stretches with the same loss, that with the most room on both sides of it goes first.
        moments = np.cumsum([0.0, *(losses * (self._tasks[:-1] + self._tasks[1:]) / 2)])
        centres = (moments[lasts + 1] - moments[:-1]) / np.maximum(gains, 1e-300)
        skews = np.abs(centres - (self._tasks[:-1] + self._tasks[lasts + 1]) / 2)
        for first in np.lexsort((skews, -(gains / slack_ms * 10).round())).tolist():
            last = int(lasts[first])
            if (
                gains[first] > slack_ms / 10
                and len(chosen) < _MOST_JOBS
                and not taken[first : last + 1].any()
            ):
                taken[first : last + 1] = True
                chosen.append((first, last))
        share_ms = slack_ms / max(len(chosen), 1) / 2
        least_s = {
            (a, b): float(self._tasks[b + 1] - self._tasks[a]) ** 2 / _PAIRS_A_SECOND
            for a, b in chosen
        }
        chosen.sort(key=lambda pair: -gains[pair[0]] / least_s[pair])
        return [
            Job(
                ("stretch", a, b),
                functools.partial(
                    self._solve, spans_ms, a, b, ends_ms[b + 1] - ends_ms[a], share_ms
                ),
                least_s=min(least_s[a, b], 10.0),
            )
            for a, b in chosen
            if (a, b) not in self._finished
            and b - a + 1 < len(self._parts)
            and self._bounds.get((a, b), 0.0) < ends_ms[b + 1] - ends_ms[a] - share_ms
        ]

    def _solve(
        self,
        spans_ms: Floats,
        first: int,
        last: int,
        cutoff_ms: float,
        slack_ms: float,
        seconds: float,
        threads: int,
    ) -> bool:
        t, classes = self._relaxation.tables, self._relaxation.classes
        segment = Segment(self._parts[first].first, self._parts[last].last)
        entry_ms = np.min([only_on(t, group[0]) for group in classes], axis=0)
        scope = Scope(t, classes, segment, entry_ms, np.zeros(len(t.speed)), float(cutoff_ms))
        scope = scope._replace(floors=self.floors(spans_ms, first, last))
        found = solve_fully(self._incumbent, scope, Effort(seconds, threads, slack_ms), False)
        self._bounds[first, last] = max(self._bounds.get((first, last), 0.0), found.bound_ms)
        if found.finished:
            self._finished.add((first, last))
        self.prove(spans_ms)
        rows = from_schedule(self._relaxation, self._incumbent.schedule)
        if found.rows is not None and rows is not None and not self._incumbent.done:
            self._incumbent.offer(to_plan(self._relaxation, splice(t, rows, found.rows).rows))
        return found.finished


def cut_ends(schedule: Schedule, parts: list[Segment]) -> Floats:
    """Return the time of the first entry, then when each segment ends in a plan."""
    problem, costs = schedule.problem, schedule.problem.costs
    ends: dict[str, float] = {}
    for run in schedule.runs:
        layers = [schedule.graph.layers[member] for member in run.members]
        speed, price = problem.cluster.servers[run.server].speed, run.price
        times = (costs.layer_ms(layer, speed, price.penalty, price.streamed) for layer in layers)
        done = itertools.accumulate(times, initial=run.start_ms + costs.entry_ms)
        ends.update(zip((layer.name for layer in layers), list(done)[1:], strict=True))
    cuts = [ends[problem.graph.layers[part.last].name] for part in parts[:-1]]
    return np.array([costs.entry_ms, *cuts, max(ends.values())])
