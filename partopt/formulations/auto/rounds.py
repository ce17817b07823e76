"""Sharing the cores and the time between the plan and the bounds, round by round."""

import functools
import itertools
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from partopt.formulations.auto.decomposition import Decomposition
from partopt.formulations.auto.jobs import Job
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.warm_start import offer_best, warm_start
from partopt.heuristics.search.layerwise import BUDGET
from partopt.heuristics.search.planner import Planner
from partopt.relaxation.tables import Relaxation

if TYPE_CHECKING:
    from partopt.formulations.auto.beyond import Beyond

_GLANCE_LAYERS = 32
_GLANCE_EFFORT = 0.1
_GLANCE_S = 0.3
_GROWTH = 4.0
_FIRST_ROUND = 0.3
"""The part of the time left that the first attempts at a set of jobs share."""
_REPLAN_SHARE = 0.2
_REPLAN_PAYS = 0.02
"""Once a round closes less of the gap than this by planning, the bounds get most of that share."""


def solve(incumbent: Incumbent) -> None:
    """Improve the plan and the bound until they meet or time ends."""
    problem = incumbent.problem
    relaxation = Relaxation.of(problem)
    if len(problem.graph) <= _GLANCE_LAYERS and relaxation.exact:
        _Rounds(incumbent, warm_start(incumbent, relaxation, _GLANCE_EFFORT)).glance()
    if not incumbent.done:
        next(spells(incumbent, relaxation))


def spells(incumbent: Incumbent, relaxation: Relaxation) -> Iterator[None]:
    """Work until the incumbent is done, and go on from there each time its deadline is put off."""
    planner = warm_start(incumbent, relaxation)
    while incumbent.done:
        yield
    planner.adopt(incumbent.schedule)
    rounds = _Rounds(incumbent, planner)
    while True:
        rounds.run()
        yield


class _Rounds:
    def __init__(self, incumbent: Incumbent, planner: Planner) -> None:
        self._incumbent, self._planner = incumbent, planner
        complete = planner.relaxation.complete
        self._decomposition = Decomposition(incumbent, planner) if complete else None
        self._slices: dict[Hashable, float] = {}
        self._finished: set[Hashable] = set()
        self._idle_rounds = 0
        self._replan_share = _REPLAN_SHARE

    @functools.cached_property
    def _beyond(self) -> "Beyond":
        from partopt.formulations.auto.beyond import Beyond  # OR-Tools is slow to import.

        assert self._decomposition is not None
        return Beyond(self._incumbent, self._planner.relaxation, self._decomposition, spells)

    def run(self) -> None:
        incumbent = self._incumbent
        for number in itertools.count():
            self._explore()
            if incumbent.done:
                return
            before_ms = incumbent.latency_ms
            jobs = self._proofs()
            replan = not jobs or (number > 0 and self._idle_rounds < 2) or number % 4 == 3
            self._run(jobs, replan)
            if replan:
                gain_ms = before_ms - incumbent.latency_ms
                self._idle_rounds = 0 if gain_ms > 0 else self._idle_rounds + 1
                pays = not jobs or gain_ms > _REPLAN_PAYS * (before_ms - incumbent.bound_ms)
                self._replan_share = _REPLAN_SHARE if pays else _REPLAN_SHARE / 10

    def glance(self) -> None:
        """Try for a moment to settle a small problem, which often takes less than `search` does."""
        incumbent, deadline = self._incumbent, time.monotonic() + _GLANCE_S
        while self._decomposition is not None and not incumbent.done:
            self._explore()
            jobs = (
                [] if incumbent.done else self._open(self._decomposition.jobs(incumbent.slack_ms))
            )
            if not jobs or time.monotonic() > deadline:
                return
            self._attempt(jobs, lambda _: deadline - time.monotonic())

    def _explore(self) -> None:
        """Stitch the blocks' best schedules, until the load bounds stop changing the route."""
        decomposition = self._decomposition
        if decomposition is None:
            return
        decomposition.chain()
        spare_s = 0.8 * self._incumbent.remaining_s  # Many unequal servers make endless cases.

        def stopped() -> bool:
            return self._incumbent.done or self._incumbent.remaining_s < spare_s

        for _ in range(2 * len(self._planner.relaxation.classes)):
            if not self._incumbent.done:
                self._sweep(0.0)
            if not decomposition.narrow_new(stopped) or stopped():
                return

    def _sweep(self, effort: float) -> None:
        planner, decomposition = self._planner, self._decomposition
        guides = (decomposition.exits_ms, decomposition.floors_ms) if decomposition else ()
        relaxed_ms = planner.relaxed_ms
        budget = effort * BUDGET
        planner.realise(
            planner.layerwise.sweep(budget, lambda: self._incumbent.done, effort, *guides)
        )
        offer_best(self._incumbent, planner)
        if planner.relaxed_ms < relaxed_ms and self._lost_ms() < 0.002 * planner.relaxed_ms:
            planner.settle(0.3)
            offer_best(self._incumbent, planner)

    def _lost_ms(self) -> float:
        """Return what the best plan loses to the best schedule of the relaxation."""
        return self._incumbent.latency_ms - self._planner.relaxed_ms

    def _proofs(self) -> list[Job]:
        """Return the jobs that could raise the bound."""
        incumbent, decomposition = self._incumbent, self._decomposition
        if decomposition is None:
            return []
        lost_ms, slack_ms = self._lost_ms(), incumbent.slack_ms
        jobs = []
        if incumbent.bound_ms < self._planner.relaxed_ms + slack_ms:
            jobs = self._open(
                decomposition.jobs(max(slack_ms - lost_ms, slack_ms / 5, lost_ms / 20))
            )
        short_ms = self._planner.relaxed_ms - decomposition.bound_ms
        if lost_ms > 0.8 * slack_ms or not jobs:
            others = self._open(self._beyond.jobs(lost_ms, lost_ms > short_ms or not jobs))
            if not others or lost_ms < 2 * short_ms:
                return others + jobs
            # The relaxation's bounds on whole families are where the others start from.
            return [job for job in jobs if job.weight > 1] or others
        return jobs

    def _open(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if job.key not in self._finished]

    def _run(self, jobs: list[Job], replan: bool) -> None:
        incumbent = self._incumbent
        room_s = incumbent.remaining_s * incumbent.threads
        weights = sum(job.weight for job in jobs)
        for job in jobs:
            first_s = min(max(_FIRST_ROUND * room_s * job.weight / weights, 0.1), 3.0 * job.weight)
            first_s = max(first_s, job.least_s)
            self._slices[job.key] = self._slices.get(job.key, first_s / _GROWTH) * _GROWTH
        if len(jobs) <= incumbent.threads:  # A core would only stand idle until the longest ends.
            keys = [job.key for job in jobs]
            self._slices |= dict.fromkeys(keys, max(map(self._slices.__getitem__, keys), default=0))
        wanted_s = sum(self._slices[job.key] for job in jobs)
        # A round that would leave too little for a longer one takes all that is left.
        scale = 0.95 * room_s / wanted_s if wanted_s > room_s / 3 else 1.0
        threads = max(1, incumbent.threads // max(len(jobs), 1))
        self._attempt(
            jobs,
            lambda job: max(scale * self._slices[job.key] / threads, job.least_s),
            functools.partial(self._replan, self._replan_share * scale * wanted_s)
            if replan
            else None,
        )

    def _attempt(
        self,
        jobs: list[Job],
        slice_s: Callable[[Job], float],
        beside: Callable[[], None] | None = None,
    ) -> None:
        incumbent = self._incumbent
        threads = max(1, incumbent.threads // max(len(jobs), 1))
        reserve_s = min(0.05 * incumbent.remaining_s, 1.0)  # To put the round's findings together.

        def attempt(job: Job) -> None:
            seconds = min(slice_s(job), incumbent.remaining_s - reserve_s)
            if seconds > 0 and not incumbent.done and job.run(seconds, threads):
                self._finished.add(job.key)

        with ThreadPoolExecutor(incumbent.threads) as pool:
            running = [] if beside is None else [pool.submit(beside)]
            running += (pool.submit(attempt, job) for job in jobs)
        for future in running:
            future.result()

    def _replan(self, seconds: float) -> None:
        """Spend about this long on the plan, where it has more to gain."""
        incumbent, planner = self._incumbent, self._planner
        effort = min(max(seconds, 0.5), incumbent.remaining_s / 2, 8.0)
        bound_ms = self._decomposition.bound_ms if self._decomposition else 0.0
        lost_ms, short_ms = self._lost_ms(), planner.relaxed_ms - bound_ms
        if short_ms > max(lost_ms / 3, incumbent.slack_ms / 2):
            self._sweep(effort)
        if self._lost_ms() > max(short_ms / 10, incumbent.slack_ms / 2):
            planner.adopt(incumbent.schedule)
            planner.polish(effort)
            offer_best(incumbent, planner)
