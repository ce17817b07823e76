"""The stages of `search`, which the exact solve goes on using."""

import itertools
import random
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from partopt.heuristics.search.balancing import balanced
from partopt.heuristics.search.fleets import fleets
from partopt.heuristics.search.grouping import groupings
from partopt.heuristics.search.hopping import hopping_rows
from partopt.heuristics.search.layerwise import BUDGET, LayerwisePlanner, solo_rows
from partopt.heuristics.search.polishing import Polisher, Timed
from partopt.heuristics.search.rows import SERVER, from_schedule, to_plan
from partopt.heuristics.search.streaming import priced_starts
from partopt.heuristics.search.timing import time_layerwise, workspace
from partopt.problem.evaluator import Schedule
from partopt.problem.gap import TOLERANCE
from partopt.problem.graph import MB
from partopt.problem.plan import Plan
from partopt.relaxation.compiled import Ints
from partopt.relaxation.segments import blocks
from partopt.relaxation.tables import Relaxation

POLISH_BUDGET = 1.6e7
"""Rows timed at an effort of 1, which takes under a second."""
_WORTHWHILE = 0.002
_FLEET_EFFORT = 0.25
_FLEET_MISSES = 2


class Planner:
    """Holds the best real plan of each family of starts, and improves them on request."""

    def __init__(
        self,
        relaxation: Relaxation,
        seed: int,
        stopped: Callable[[], bool] = lambda: False,
        threads: int = 1,
    ) -> None:
        self.relaxation = relaxation
        self._stopped, self._threads = stopped, threads
        self._rng = random.Random(seed)
        self._blocks = blocks(relaxation.problem.graph)
        self.layerwise = LayerwisePlanner(relaxation, relaxation.tables, self._blocks, self._rng)
        self.relaxed_ms = np.inf
        """The latency, in the relaxation, of the best schedule of it."""
        self._polisher = Polisher(relaxation.tables, self._rng)
        self._workspace = workspace(relaxation.tables)
        self._pool: dict[str, Timed] = {}

    @property
    def best(self) -> Timed:
        """The best plan so far."""
        return min(self._pool.values(), key=lambda timed: timed.latency_ms)

    @property
    def plan(self) -> Plan:
        """The best plan so far, by layer names."""
        return to_plan(self.relaxation, self.best.rows)

    @property
    def lossless(self) -> bool:
        """Whether the best real plan is as good as the best schedule of the relaxation."""
        return self.best.latency_ms <= self.relaxed_ms * (1 + 1e-9)

    def search(self, effort: float, report: Callable[[], object] = lambda: None) -> None:
        """Run every stage once, and call `report` whenever `best` may have improved."""
        rules = self.relaxation.tables.rules
        pays_for_servers = rules.enclave_ms + rules.handshake_ms > 0
        share = _FLEET_EFFORT if pays_for_servers else 1.0
        if self._start(share * effort, report):
            if pays_for_servers:
                self._try_fleets(share * effort, report)
            self.polish(effort)
            report()

    def _start(self, effort: float, report: Callable[[], object]) -> bool:
        """Fill the pool, and return whether there is more to gain."""
        t, needless = self.relaxation.tables, threading.Event()
        starts: Iterable[tuple[str, Ints]] = priced_starts(
            self.relaxation,
            self._blocks,
            random.Random(self._rng.getrandbits(31)),
            effort,
            lambda: needless.is_set() or self._stopped(),
        )
        with ThreadPoolExecutor(1) as pool:
            # Where those will probably be needed, a second core finds the same ones meanwhile.
            heavy = t.weight[:, 1].sum() / MB > t.epc.max()
            ahead = pool.submit(list, starts) if heavy and self._threads > 1 else None
            try:
                if not self._start_plainly(effort, report):
                    return False
                if self.best.latency_ms > self.relaxed_ms * (1 + _WORTHWHILE):
                    self._keep_all(starts if ahead is None else ahead.result())
            finally:
                needless.set()
        report()
        return True

    def _start_plainly(self, effort: float, report: Callable[[], object]) -> bool:
        self.realise(self.layerwise.sweep_twice(effort * BUDGET, self._stopped, effort))
        report()
        if self.lossless or self._stopped():
            return False
        relaxation, t = self.relaxation, self.relaxation.tables
        self._keep("hopping", hopping_rows(relaxation, np.arange(len(t.speed))))
        alone = solo_rows(np.arange(len(t.most)), int(t.task_ms[:, 1].sum(axis=0).argmin()))
        self._keep_all(("solo", rows) for rows in groupings(relaxation, alone))
        return True

    def _keep_all(self, starts: Iterable[tuple[str, Ints]]) -> None:
        for name, rows in itertools.takewhile(lambda _: not self._stopped(), starts):
            self._keep(name, rows)

    def _try_fleets(self, effort: float, report: Callable[[], object]) -> None:
        """Plan on ever more of the servers, for as long as that pays."""
        rules, servers = self.relaxation.tables.rules, self.relaxation.servers
        best_ms, misses = self._pool.get("solo", self.best).latency_ms, 0
        for ways in fleets(self.relaxation):
            size, misses = len(ways[0].servers), misses + 1
            setup_ms = size * rules.enclave_ms + (size - 1) * rules.handshake_ms
            if misses > _FLEET_MISSES or self.layerwise.path_ms + setup_ms >= self.best.latency_ms:
                return
            for fleet in itertools.takewhile(lambda _: not self._stopped(), ways):
                planner = Planner(fleet, self._rng.getrandbits(31), self._stopped, self._threads)
                if planner._start(effort, lambda: None):
                    planner.polish(effort)
                rows, latency_ms = planner.best
                rows[:, SERVER] = np.take([*map(servers.index, fleet.servers)], rows[:, SERVER])
                self._keep(f"fleet {size}", rows)
                report()
                if latency_ms < best_ms:
                    best_ms, misses = latency_ms, 0

    def realise(self, rows: Ints) -> None:
        """Make real plans of a schedule of the relaxation."""
        t = self.relaxation.tables
        relaxed_ms = time_layerwise(t, self._workspace, rows, len(rows))[0] + t.rules.entry_ms
        if relaxed_ms < self.relaxed_ms * (1 - 1e-12):
            self.relaxed_ms = relaxed_ms
            # A start that is worse for now may polish into a better plan than its forerunner.
            for stale in [name for name in self._pool if name.startswith("relaxed")]:
                self._keep("earlier", self._pool.pop(stale).rows)
            even = balanced(self.relaxation, self._blocks, rows)
            for name, grouped in enumerate(groupings(self.relaxation, even)):
                self._keep(f"relaxed {name % 2}", grouped)
                if name and self._stopped():
                    break

    def adopt(self, schedule: Schedule) -> None:
        """Take up a plan from elsewhere."""
        if (rows := from_schedule(self.relaxation, schedule)) is not None:
            self._keep("adopted", rows)

    def polish(self, effort: float) -> None:
        """Anneal the best plan and a rival, then settle the better one."""
        ranked = self._ranked()
        self._anneal(ranked[0], 0.2 * effort, 0.0)
        self._anneal(ranked[0], 0.3 * effort, 0.3)
        self._anneal(self._rng.choice(ranked[1:3] or ranked), 0.3 * effort, 0.3)
        self._anneal(self._ranked()[0], 0.2 * effort, 0.0)

    def settle(self, effort: float) -> None:
        """Descend from the best plan made of the relaxation's, mostly to save entries."""
        self._anneal(
            next(name for name in self._ranked() if name.startswith("relaxed")), effort, 0.0
        )

    def _ranked(self) -> list[str]:
        return sorted(self._pool, key=lambda name: self._pool[name].latency_ms)

    def _anneal(self, name: str, effort: float, heat: float) -> None:
        if self.best.latency_ms > self.relaxed_ms * (1 + TOLERANCE / 4):
            budget = effort * POLISH_BUDGET
            self._pool[name] = self._polisher.polish(
                self._pool[name], budget, heat, effort, self._stopped
            )

    def _keep(self, name: str, rows: Ints) -> None:
        timed = self._polisher.timed(rows)
        if name not in self._pool or timed.latency_ms < self._pool[name].latency_ms * (1 - 1e-12):
            self._pool[name] = timed
