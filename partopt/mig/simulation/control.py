"""The batch monitor and pool rotation, which re-plan while the fleet serves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partopt.mig.planning import EXACT, Limits, Result, replan
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem
from partopt.mig.simulation.fleet import Fleet
from partopt.mig.simulation.workload import Workload
from partopt.problem.errors import InputError, check_number, check_positive

MAX_ROTATIONS = 1000
_LEAST_SAMPLE = 200
_LIMITS = Limits(time_limit_s=20, keep_on_interrupt=False)


@dataclass(frozen=True)
class Control:
    monitor_s: float | None = 10.0  # How often the batch mix is checked; `None` for never.
    drift: float = 0.15  # The total variation distance from the planned mix that re-plans.
    rotate_s: float | None = None
    reserve: tuple[str, ...] = ()  # Models that wait their turn in the pool.
    outage_s: float = 6.0
    method: str = EXACT

    def __post_init__(self) -> None:
        check_number("--outage", self.outage_s)
        check_number("--drift", self.drift, most=1)
        for name, period_s in (("--monitor", self.monitor_s), ("--rotate", self.rotate_s)):
            if period_s is not None:
                check_positive(name, period_s)
        if (self.rotate_s is None) != (not self.reserve):
            raise InputError("--rotate and --reserve go together; give both.")


@dataclass(frozen=True)
class Event:
    time_s: float
    cause: str
    stopped: int
    started: int
    rate_qps: float | None  # `None` where no plan was found, and the old one stayed.


def rotated(problem: Problem, reserve: Sequence[str]) -> tuple[Problem, tuple[str, ...]]:
    """Swap the pool's longest-serving model for the one that has waited longest."""
    pool = replace(problem, models=(*problem.models[1:], reserve[0]))
    return pool, (*reserve[1:], problem.models[0])


def change_plan(problem: Problem, plan: Plan, method: str) -> Result:
    return replan(problem, plan, method, limits=_LIMITS)


class Controller:
    """Call `act` before serving any query that arrives at or after `due_ms`."""

    def __init__(self, control: Control, fleet: Fleet, workload: Workload) -> None:
        self._control, self._fleet, self._workload = control, fleet, workload
        self._reserve = control.reserve
        # Making the problem refuses, before the run, a reserve that could never serve.
        replace(fleet.problem, models=(*fleet.problem.models, *control.reserve))
        self._rotate_ms = 1000 * (control.rotate_s or math.inf)
        if workload.arrival_ms[-1] / self._rotate_ms > MAX_ROTATIONS:
            raise InputError(f"more than {MAX_ROTATIONS:,} rotations; raise --rotate.")
        self._monitor_ms = 1000 * (control.monitor_s or math.inf)
        self._sizes = np.unique(workload.batches).tolist()
        self._watched_from = 0
        self.events: list[Event] = []

    @property
    def due_ms(self) -> float:
        return min(self._monitor_ms, self._rotate_ms, self._fleet.changes_at_ms)

    def act(self, now_ms: float, arrived: int) -> None:
        """Handle, in order, every event up to now; ``arrived`` queries have been seen."""
        while (due_ms := self.due_ms) <= now_ms:
            if due_ms == self._fleet.changes_at_ms:
                self._fleet.refresh(due_ms)
            elif due_ms == self._rotate_ms:
                self._rotate_ms += 1000 * (self._control.rotate_s or 0)
                self._rotate(due_ms)
            else:
                # Until the next query comes, later checks would have nothing new to see.
                period_ms = 1000 * (self._control.monitor_s or 0)
                self._monitor_ms = now_ms + period_ms - (now_ms - due_ms) % period_ms
                self._monitor_ms = max(self._monitor_ms, math.nextafter(now_ms, math.inf))
                self._check_mix(due_ms, arrived)

    def _rotate(self, now_ms: float) -> None:
        problem, reserve = rotated(self._fleet.problem, self._reserve)
        if self._replan(problem, now_ms, f"{problem.models[-1]} replaces {reserve[-1]}"):
            self._reserve = reserve

    def _check_mix(self, now_ms: float, arrived: int) -> None:
        window = self._workload.batches[self._watched_from : arrived]
        if len(window) < _LEAST_SAMPLE:
            return
        self._watched_from = arrived
        # One extra count keeps an instance able to run the sizes that this window lacks.
        total = len(window) + len(self._sizes)
        mix = {size: (int((window == size).sum()) + 1) / total for size in self._sizes}
        planned = self._fleet.problem.shares
        distance = sum(abs(mix.get(b, 0) - planned.get(b, 0)) for b in {*mix, *planned}) / 2
        if distance > self._control.drift:
            try:
                problem = replace(self._fleet.problem, mix=mix)
            except InputError as error:
                self.events.append(Event(now_ms / 1000, f"batch mix: {error}", 0, 0, None))
            else:
                self._replan(problem, now_ms, "batch mix")

    def _replan(self, problem: Problem, now_ms: float, cause: str) -> bool:
        old = self._fleet.plan
        try:
            unplanned = {size: 1e-6 for size in self._sizes if size not in problem.shares}
            problem = replace(problem, mix={**problem.shares, **unplanned})
            new = change_plan(problem, old, self._control.method)
        except InputError as error:
            self.events.append(Event(now_ms / 1000, f"{cause}: {error}", 0, 0, None))
            return False
        self._fleet.deploy(problem, new.plan, now_ms, 1000 * self._control.outage_s)
        stopped, started = len(old.without(new.plan)), len(new.plan.without(old))
        self.events.append(Event(now_ms / 1000, cause, stopped, started, new.rate_qps))
        return True
