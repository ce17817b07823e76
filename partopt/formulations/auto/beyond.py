"""The bounds that go beyond the relaxation, to price entries, switches and start-up."""

import functools

import numpy as np

from partopt.formulations.auto.decomposition import Decomposition
from partopt.formulations.auto.fleets import Fleets, Spells
from partopt.formulations.auto.jobs import Job
from partopt.formulations.auto.stays import Stays
from partopt.formulations.auto.stretches import Stretches
from partopt.formulations.cpsat.whole import solve_whole
from partopt.formulations.incumbent import Incumbent
from partopt.problem.graph import MB
from partopt.relaxation.segments import SKIP_SPAN, segments
from partopt.relaxation.tables import Relaxation

_UNDISTURBED_S = 60.0


class Beyond:
    """Chooses among the whole model and the stretch, stay and fleet bounds."""

    def __init__(
        self,
        incumbent: Incumbent,
        relaxation: Relaxation,
        decomposition: Decomposition,
        spells: Spells,
    ) -> None:
        self._incumbent, self._relaxation = incumbent, relaxation
        self._decomposition = decomposition
        self._parts = segments(incumbent.problem.graph, SKIP_SPAN)
        self._stretches = Stretches(incumbent, relaxation, self._parts)
        cold, switches = incumbent.problem.cold_start, incumbent.problem.costs.switch != "never"
        self._fleets = Fleets(incumbent, relaxation, spells) if cold else None
        worthwhile = switches and not cold and 1 < len(self._parts) <= Stays.MOST_SEGMENTS
        self._stays = Stays(incumbent, relaxation, self._parts) if worthwhile else None
        self._whole_fits = not solve_whole(incumbent, relaxation, 0.0, 1)
        self._calls = 0

    def jobs(self, lost_ms: float, urgent: bool) -> list[Job]:
        """Prove what the last jobs found, and return the next; fewer unless `urgent`.

        `lost_ms` is what the best plan loses to the best schedule of the relaxation.
        """
        incumbent = self._incumbent
        spans_ms = np.array([self._decomposition.span_ms(part) for part in self._parts])
        self._stretches.prove(spans_ms)
        if incumbent.done:
            return []
        if self._stays is not None:
            self._stays.prove(spans_ms)
        self._calls += urgent
        jobs = self._stays.jobs() if self._stays is not None and self._overfull(lost_ms) else []
        if self._fleets is not None:
            jobs = self._fleets.jobs(self._decomposition.bound_ms)
        elif urgent and (self._calls > 1 if self._whole_fits else not jobs):
            jobs += self._stretches.jobs(spans_ms)
        elif urgent and not self._whole_fits:  # The end of a round would only cut a solve short.
            jobs = [job._replace(least_s=_UNDISTURBED_S) for job in jobs]
        if urgent and self._whole_fits:
            floors = self._stretches.floors(spans_ms, 0, len(self._parts) - 1)
            whole = functools.partial(solve_whole, incumbent, self._relaxation, floors=floors)
            jobs.insert(0, Job("whole", whole, max(1, len(jobs))))
        return jobs

    def _overfull(self, lost_ms: float) -> bool:
        """Return whether weights outgrow an EPC at a real cost."""
        t = self._relaxation.tables
        crowded = bool(t.weight[:, 1].sum() / MB > t.epc.min() / 2)
        return crowded and lost_ms > 0.005 * self._incumbent.latency_ms
