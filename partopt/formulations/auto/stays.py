"""The stay bound (B6), which prices weights that do not fit: a DP over runs on one server."""

import functools
from typing import NamedTuple

import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.cpsat.placement import Scope
from partopt.formulations.cpsat.solving import Effort, solve_relaxed
from partopt.formulations.cpsat.spreading import Debt, spread
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.work_bound import overhead_ms
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Floats, Ints, compiled
from partopt.relaxation.paths import entered_on
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation, Tables, charged, memory_mb, penalty

_PRICES = (0.1, 0.25, 0.5, 0.75, 1.0)
"""Lagrangian prices of a resident byte, as fractions of the time to load it."""
_EVICTIONS = (0.0, 0.15, 0.3, 0.6)
"""Evictions that get a bound of their own, as fractions of the time to evict a full EPC."""
_PAYING = len(_PRICES) - 1
_WORK, _WEIGHT, _PEAK, _SOLO = range(4)


class _Walk(NamedTuple):
    """The cheapest way through the segments, for one number of servers that do not overflow."""

    bound_ms: float
    spread: list[tuple[int, int]]
    """Each segment that it spreads, with the debt."""


@compiled
def _walk(
    t: Tables,
    figures: Floats,
    spreads: Floats,
    evictions: Floats,
    price: int,
    overflow: bool,
    best: Floats,
    back: Ints,
) -> None:
    """`best[i]` is the least time to a stay that starts with segment `i`; the last is the end."""
    count, speed, epc = len(figures), 0.0, 0.0
    for server in range(len(t.speed)):
        speed, epc = max(speed, t.speed[server]), max(epc, t.epc[server])
    for start in range(count + 1):
        work = weight = peak = paying = priced = 0.0
        for end in range(start, count + 1):
            for kind in range(3):
                if (price < 0) if kind == 2 else not overflow:
                    continue
                if kind == 0:  # The stay is part of one resident partition, loaded beforehand.
                    memory = memory_mb(t.rules, peak, weight, False)
                    time_ms = work * penalty(t.rules, memory, epc) / speed
                    owed_ms = t.rules.swap_ms_per_mb * memory + t.rules.swap_ms_per_byte * weight
                    debt = len(_PRICES)
                    while debt + 1 < spreads.shape[1] and evictions[debt + 1 - len(_PRICES)] <= owed_ms:
                        debt += 1
                    if not end and end < count:
                        debt = len(_PRICES)
                elif end == start:
                    continue
                else:
                    time_ms, debt = (paying, _PAYING) if kind == 1 else (priced, price)
                time_ms += best[start] + (spreads[end, debt] if end < count else 0.0)
                if time_ms < best[end + 1]:
                    best[end + 1], back[end + 1, 0], back[end + 1, 1] = time_ms, start, debt
            if end == start and not overflow:
                time_ms = best[start] + (spreads[end, len(_PRICES)] if end < count else 0.0)
                if time_ms < best[end + 1]:
                    best[end + 1], back[end + 1, 0], back[end + 1, 1] = time_ms, start, len(_PRICES)
            if end < count:
                work, weight = work + figures[end, _WORK], weight + figures[end, _WEIGHT]
                peak = max(peak, figures[end, _PEAK])
                paying += figures[end, _SOLO + _PAYING]
                priced += figures[end, _SOLO + max(price, 0)]


class Stays:
    """Keeps a bound on each segment, spread over several servers, under each debt."""

    MOST_SEGMENTS = 3000

    def __init__(self, incumbent: Incumbent, relaxation: Relaxation, parts: list[Segment]) -> None:
        self._incumbent, self._relaxation, self._parts = incumbent, relaxation, parts
        self._t = t = relaxation.tables
        load_ms = t.rules.swap_ms_per_byte + t.rules.swap_ms_per_mb / MB
        self._evictions = np.array(_EVICTIONS) * load_ms * t.epc.max() * MB
        self._debts = [Debt(per_byte_ms=price * load_ms) for price in _PRICES]
        self._debts += (Debt(eviction_ms=float(eviction_ms)) for eviction_ms in self._evictions)
        self._charged = [charged(t, debt.per_byte_ms).task_ms for debt in self._debts[: len(_PRICES)]]
        self._spreads = np.zeros((len(parts), len(self._debts)))
        self._settled = np.zeros(self._spreads.shape, np.bool_)
        self._found: dict[tuple[int, int], dict[int, float]] = {}
        self._walks: list[_Walk] = []

        degrees = np.maximum(np.arange(t.work.shape[1]), 1)
        exists = np.isfinite(t.task_ms[:, :, 0])
        firsts = [part.first for part in parts]
        solo = [(times.min(axis=2) * degrees).min(axis=1) for times in self._charged]
        self._figures = np.column_stack(
            [
                np.add.reduceat(np.where(exists, t.work * degrees, np.inf).min(axis=1), firsts),
                np.add.reduceat(t.weight[:, 1], firsts),
                np.maximum.reduceat(np.where(exists, t.activation, np.inf).min(axis=1), firsts),
                *(np.add.reduceat(times, firsts) for times in solo),
            ]
        )
        for index, part in enumerate(parts):
            if part.first and len(part.layers) == 1:
                self._spreads[index] = self._one_layer(part.first)
                self._settled[index] = True

    def _one_layer(self, layer: int) -> float:
        """Some task of the layer runs away from its input, and either gathers or is gathered."""
        t = self._t
        others = ~np.eye(len(t.speed), dtype=np.bool_)
        size_bytes = self._relaxation.problem.graph.predecessors[layer][layer - 1]
        send_ms = self._relaxation.message_ms(size_bytes)[others].min(initial=np.inf)
        least_ms = np.inf
        for degree in range(1, t.most[layer] + 1):
            task_ms = t.task_ms[layer, degree].min()
            gather_ms = self._relaxation.message_ms(t.gather[layer, degree])[others].min(initial=np.inf)
            least_ms = min(least_ms, degree * task_ms, task_ms + max(0.0, gather_ms - send_ms))
        return float(send_ms + least_ms)

    def prove(self, spans_ms: Floats) -> float:
        """Prove and return the bound, given one on each segment in the relaxation."""
        t, count = self._t, len(self._parts)
        np.maximum(self._spreads, spans_ms[:, None], out=self._spreads)
        spreads = self._spreads.copy()
        split = len(_PRICES)
        spreads[:, split:] = np.maximum.accumulate(spreads[:, split:], axis=1)
        spreads[:, :split] = np.maximum.accumulate(np.maximum(spreads[:, :split], spreads[:, [split]]), axis=1)

        @functools.cache
        def walk(price: int, overflow: bool) -> _Walk:
            best, back = np.full(count + 2, np.inf), np.zeros((count + 2, 2), np.int64)
            best[0] = 0.0
            _walk(t, self._figures, spreads, self._evictions, price, overflow, best, back)
            used, position = [], count + 1
            while position:
                used.append((position - 1, int(back[position, 1])))
                position = int(back[position, 0])
            return _Walk(float(best[-1]), used[1:])

        self._walks = [walk(-1, True)]
        rooms_bytes = np.sort(np.maximum(t.epc - t.rules.runtime_mb, 0.0))[::-1].cumsum() * MB
        for fitting, room_bytes in enumerate(rooms_bytes if t.rules.swap_ms_per_byte else (), 1):
            room_bytes = min(room_bytes, self._figures[:, _WEIGHT].sum())
            walks = [walk(price, fitting < len(t.speed)) for price in range(split)]
            rebates = [debt.per_byte_ms * room_bytes for debt in self._debts]
            priced = (w._replace(bound_ms=w.bound_ms - ms) for w, ms in zip(walks, rebates, strict=False))
            self._walks.append(max(priced))
        bound_ms = min(self._walks).bound_ms + overhead_ms(self._incumbent.problem)
        self._incumbent.prove(bound_ms, "stays")
        return bound_ms

    def jobs(self) -> list[Job]:
        """Return a job for each spread segment of the walk that holds the bound down."""
        return [
            Job(("stay", index, debt, group[0]), functools.partial(self._solve, index, debt, group[0]))
            for index, debt in min(self._walks).spread
            if index and not self._settled[index, debt]
            for group in self._relaxation.classes
        ]

    def _solve(self, index: int, debt: int, home: int, seconds: float, threads: int) -> bool:
        t, classes, owed = self._t, self._relaxation.classes, self._debts[debt]
        # Past the solo time and a generous margin, the walk has better ways.
        solo_ms = self._figures[index, _SOLO + _PAYING]
        cutoff_ms = max(solo_ms, self._spreads[index, debt]) + owed.eviction_ms + 0.1 * solo_ms
        scope = Scope(t, classes, self._parts[index], entered_on(t, home), np.zeros(len(t.speed)), cutoff_ms)
        charged_ms = self._charged[min(debt, _PAYING)]
        found = solve_relaxed(
            self._incumbent,
            scope,
            Effort(seconds, threads, 0.01 * cutoff_ms),
            lambda placement: spread(placement, home, owed, charged_ms),
        )
        homes = self._found.setdefault((index, debt), {})
        homes[home] = max(homes.get(home, 0.0), found.bound_ms)
        if len(homes) == len(classes):
            self._spreads[index, debt] = max(self._spreads[index, debt], min(homes.values()))
        return found.finished
