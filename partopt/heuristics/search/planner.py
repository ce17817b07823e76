"""The stages of `search`, which the exact solve goes on using."""

import itertools
import random
from collections.abc import Callable, Iterator

import numpy as np

from partopt.heuristics.search.balancing import balanced
from partopt.heuristics.search.fleets import fleets
from partopt.heuristics.search.grouping import groupings
from partopt.heuristics.search.hopping import hopping_rows
from partopt.heuristics.search.layerwise import LayerwisePlanner, solo_rows
from partopt.heuristics.search.polishing import Polisher, Timed
from partopt.heuristics.search.reserving import reserving_rows
from partopt.heuristics.search.rows import SERVER, from_schedule, to_plan
from partopt.heuristics.search.timing import time_layerwise, workspace
from partopt.heuristics.search.touring import tour
from partopt.problem.evaluator import Schedule
from partopt.problem.gap import TOLERANCE
from partopt.problem.plan import Plan
from partopt.relaxation.compiled import Ints
from partopt.relaxation.segments import blocks
from partopt.relaxation.tables import Relaxation, charged

# Rows timed at an effort of 1; each takes under a second on one core.
LAYERWISE_BUDGET = 3e7
POLISH_BUDGET = 1.6e7
_WORTHWHILE = 0.002
_FLEET_EFFORT = 0.25
_FLEET_MISSES = 2


class Planner:
    """Holds the best real plan of each family of starts, and improves them on request."""

    def __init__(
        self, relaxation: Relaxation, seed: int, stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.relaxation = relaxation
        self._stopped = stopped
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
        self.realise(self._sweep_twice(self.layerwise, effort, effort))
        report()
        if self.lossless or self._stopped():
            return False
        for name, rows in self._starts(effort):
            self._keep(name, rows)
            if self._stopped():
                break
        report()
        return True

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
                planner = Planner(fleet, self._rng.getrandbits(31), self._stopped)
                if planner._start(effort, lambda: None):
                    planner.polish(effort)
                rows, latency_ms = planner.best
                rows[:, SERVER] = np.take([*map(servers.index, fleet.servers)], rows[:, SERVER])
                self._keep(f"fleet {size}", rows)
                report()
                if latency_ms < best_ms:
                    best_ms, misses = latency_ms, 0

    def _starts(self, effort: float) -> Iterator[tuple[str, Ints]]:
        """Yield plans that heed what the relaxation ignores, each with the name of its family."""
        relaxation, t = self.relaxation, self.relaxation.tables
        yield "hopping", hopping_rows(relaxation, np.arange(len(t.speed)))
        host = int(t.task_ms[:, 1].sum(axis=0).argmin())
        for rows in groupings(relaxation, solo_rows(np.arange(len(t.most)), host)):
            yield "solo", rows
        per_byte_ms = t.rules.swap_ms_per_byte + t.rules.cold_ms_per_byte
        if not per_byte_ms or self.best.latency_ms <= self.relaxed_ms * (1 + _WORTHWHILE):
            return
        # Weights that do not fit are streamed, which moves the balance between servers.
        tables = charged(t, 2 * per_byte_ms)
        streaming = LayerwisePlanner(relaxation, tables, self._blocks, self._rng)
        swept = self._sweep_twice(streaming, effort / 2, effort)
        for rows in () if self._stopped() else self._grouped(swept):
            yield "streaming", rows
        if not self._stopped() and (exits := tour(streaming, relaxation)):
            for rows in groupings(relaxation, streaming.sweep(0, self._stopped, 0, exits)):
                yield "touring", rows
        budget = effort * LAYERWISE_BUDGET / 6
        for rows in reserving_rows(relaxation, self._rng, budget, self._stopped):
            yield "reserving", rows

    def _sweep_twice(self, planner: LayerwisePlanner, effort: float, depth: float) -> Ints:
        """The second sweep lets early blocks learn from the like ones that follow them."""
        rows = planner.sweep(effort * LAYERWISE_BUDGET, self._stopped, depth)
        if planner.repeats and not self._stopped():
            rows = planner.sweep(effort * LAYERWISE_BUDGET / 2, self._stopped, depth / 2)
        return rows

    def _grouped(self, swept: Ints) -> Iterator[Ints]:
        return groupings(self.relaxation, balanced(self.relaxation, self._blocks, swept))

    def realise(self, rows: Ints) -> None:
        """Make real plans of a schedule of the relaxation."""
        t = self.relaxation.tables
        relaxed_ms = time_layerwise(t, self._workspace, rows, len(rows))[0] + t.rules.entry_ms
        if relaxed_ms < self.relaxed_ms * (1 - 1e-12):
            self.relaxed_ms = relaxed_ms
            # A start that is worse for now may polish into a better plan than its forerunner.
            for stale in [name for name in self._pool if name.startswith("relaxed")]:
                self._keep("earlier", self._pool.pop(stale).rows)
            for name, grouped in enumerate(self._grouped(rows)):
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
