"""The stay bound (B6), which prices weights that do not fit: choosing what to solve next."""

import functools
import math
import threading
import time
from collections import defaultdict

import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.auto.spreads import Case, Spreads
from partopt.formulations.auto.walks import PRICES, WEIGHT, Walk, walk
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.work_bound import overhead_ms
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Floats
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation

_JOB_WEIGHT = 16
_NEAR = 0.03
_HORIZON = 0.005
"""A walk this much longer than the shortest counts 1/e as much."""


class Stays:
    """Raises the bounds on the spread segments of the walks that hold the bound down."""

    MOST_SEGMENTS = 3000

    def __init__(self, incumbent: Incumbent, relaxation: Relaxation, parts: list[Segment]) -> None:
        self._incumbent, self._t = incumbent, relaxation.tables
        self._spreads = Spreads(incumbent, relaxation, parts)
        t, weight_bytes = self._t, self._spreads.figures[:, WEIGHT].sum()
        rooms_mb = np.sort(np.maximum(t.epc - t.rules.runtime_mb, 0.0))[::-1]
        rooms_mb = np.r_[0.0, rooms_mb if t.rules.swap_ms_per_byte else []]
        self._rooms_bytes = np.minimum(rooms_mb.cumsum() * MB, weight_bytes)
        """By the number of servers that do not overflow: the most that they keep resident."""
        self._walks: list[Walk] = []
        self._busy: set[Case] = set()
        self._changed = threading.Condition()
        self._due = 0.0

    def prove(self, spans_ms: Floats) -> None:
        """Prove the bound, given one on each segment in the relaxation."""
        self._spreads.start_from(spans_ms)
        self._walk()

    def jobs(self) -> list[Job]:
        """Return a job for each core, unless nothing is left to solve."""
        cores = 0 if self._next_case() is None else self._incumbent.threads
        return [Job(("stays", core), self._work, _JOB_WEIGHT) for core in range(cores)]

    def _by_price(self, spreads_ms: Floats) -> list[list[Walk]]:
        """Return the walks, less their refunds, by the number of servers that fit and the price."""
        spreads, servers = self._spreads, len(self._t.speed)
        cheapest = functools.cache(
            functools.partial(walk, self._t, spreads.figures, spreads_ms, spreads.level_ms)
        )
        table = [[cheapest(None, servers)]]
        for fitting, room_bytes in enumerate(self._rooms_bytes[1:].tolist(), 1):
            table.append([])
            for index, price in enumerate(PRICES):
                bound_ms, spread = cheapest(index, min(servers - fitting, 2))
                table[-1].append(Walk(bound_ms - price * spreads.ms_per_byte * room_bytes, spread))
        return table

    def _walk(self) -> None:
        """Prove the bound, and keep the walks to lengthen, each at the price that promises most."""
        started = time.monotonic()
        known, hoped = map(self._by_price, (self._spreads.bounds_ms, self._spreads.hopes()))
        least_ms = min(max(walks).bound_ms for walks in known)
        self._incumbent.prove(least_ms + overhead_ms(self._incumbent.problem), "stays")
        self._walks = []
        for walks, hopes in zip(known, hoped, strict=True):
            if (bound_ms := max(walks).bound_ms) <= least_ms + _NEAR * self._incumbent.latency_ms:
                # Once a walk is solved, only another price can gain much.
                price = hopes.index(max(hopes))
                solved = self._spreads.solved(walks[price].spread)
                chosen = walks[price : price + 1 + solved]
                self._walks += (one._replace(bound_ms=bound_ms) for one in chosen)
        self._walks.sort()
        self._due = time.monotonic() + 10 * (time.monotonic() - started)

    def _next_case(self) -> Case | None:
        """Return the case that promises most for its cost, and that no running one covers."""
        least_ms = self._walks[0].bound_ms
        merits: dict[Case, float] = defaultdict(float)
        for chosen in self._walks:
            share = math.exp(
                (least_ms - chosen.bound_ms) / (_HORIZON * self._incumbent.latency_ms or 1)
            )
            for case, merit in self._spreads.merits(chosen.spread).items():
                merits[case] += share * merit
        running = [case.question for case in self._busy]
        free = (case for case in merits if not any(q.covers(case.question) for q in running))
        return max(free, key=merits.__getitem__, default=None)

    def _work(self, seconds: float, threads: int) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._incumbent.done:
            with self._changed:
                if (case := self._next_case()) is None:
                    self._walk()
                    case = self._next_case()
                if case is None:
                    if not self._busy:
                        break
                    self._changed.wait(deadline - time.monotonic())
                    continue
                self._busy.add(case)
            found = self._spreads.raise_bound(case, deadline - time.monotonic(), threads)
            with self._changed:
                self._busy.remove(case)
                self._spreads.record(case, found)
                if time.monotonic() > self._due:
                    self._walk()
                self._changed.notify_all()
        return False
