"""The stay bound (B6), which prices weights that do not fit: a DP over runs on one server."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.cpsat.solving import bound_coarsely
from partopt.formulations.cpsat.spreading import Debt
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Found, Scope, exit_cases
from partopt.formulations.work_bound import overhead_ms
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Floats, Ints, compiled
from partopt.relaxation.families import envelope, families
from partopt.relaxation.paths import only_on
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation, Tables, charged, memory_mb, penalty

_PRICES = (0.1, 0.25, 0.5, 0.75, 1.0)
"""Lagrangian prices of a resident byte, as fractions of the time to load it."""
_EVICTIONS = (0.0, 0.15, 0.3, 0.6)
"""Evictions that get a bound of their own, as fractions of the time to evict a full EPC."""
# The debts, in order: each price, paying for loads, each eviction.
_PAYING = len(_PRICES)
_PRELOADED = _PAYING + 1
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
            memory = memory_mb(t.rules, peak, weight, False)
            owed_ms = t.rules.swap_ms_per_mb * memory + t.rules.swap_ms_per_byte * weight
            for kind in range(3):
                time_ms, debt = work * penalty(t.rules, memory, epc) / speed, _PRELOADED
                if end == start:  # An empty stay owes nothing that we know of.
                    time_ms = 0.0
                elif kind == 0 and overflow:
                    for level in range(len(evictions)):
                        debt = _PRELOADED + level if evictions[level] <= owed_ms else debt
                elif kind == 1 and overflow:
                    time_ms, debt = paying, _PAYING
                elif kind == 2 and price >= 0:
                    time_ms, debt = priced, price
                else:
                    continue
                time_ms += best[start] + (spreads[end, debt] if end < count else 0.0)
                if time_ms < best[end + 1]:
                    best[end + 1], back[end + 1, 0], back[end + 1, 1] = time_ms, start, debt
            if end < count:
                work, weight = work + figures[end, _WORK], weight + figures[end, _WEIGHT]
                peak = max(peak, figures[end, _PEAK])
                paying += figures[end, -1]
                priced += figures[end, _SOLO + max(price, 0)]


class Stays:
    """Keeps a bound on each segment, spread over several servers, under each debt."""

    MOST_SEGMENTS = 3000

    def __init__(self, incumbent: Incumbent, relaxation: Relaxation, parts: list[Segment]) -> None:
        self._incumbent, self._relaxation, self._parts = incumbent, relaxation, parts
        self._t = t = relaxation.tables
        load_ms = t.rules.swap_ms_per_byte + t.rules.swap_ms_per_mb / MB
        self._evictions = np.array(_EVICTIONS) * load_ms * t.epc.max() * MB
        self._prices = [price * load_ms for price in _PRICES]
        self._charged = [charged(t, price).task_ms for price in self._prices]
        self._spreads = np.zeros((len(parts), _PRELOADED + len(_EVICTIONS)))
        self._index = {part: index for index, part in enumerate(parts)}
        self._families = families(t, (part for part in parts[1:] if len(part.layers) > 1))
        self._settled: set[tuple[tuple[Segment, ...], int]] = set()
        self._cases: dict[tuple[tuple[Segment, ...], int], dict[tuple[int, int], Found]] = {}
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

    def _one_layer(self, layer: int) -> float:
        """Some task of the layer runs away from its input, and either gathers or is gathered."""
        t = self._t
        if len(t.speed) == 1:
            return np.inf
        others = ~np.eye(len(t.speed), dtype=np.bool_)
        size_bytes = self._relaxation.problem.graph.predecessors[layer][layer - 1]
        send_ms = self._relaxation.message_ms(size_bytes)[others].min(initial=np.inf)
        least_ms = np.inf
        for degree in range(1, t.most[layer] + 1):
            task_ms = t.task_ms[layer, degree].min()
            gather_ms = self._relaxation.message_ms(t.gather[layer, degree])[others].min(
                initial=np.inf
            )
            least_ms = min(least_ms, degree * task_ms, task_ms + max(0.0, gather_ms - send_ms))
        return float(send_ms + least_ms)

    def prove(self, spans_ms: Floats) -> float:
        """Prove and return the bound, given one on each segment in the relaxation."""
        t, count = self._t, len(self._parts)
        spreads = np.maximum(self._spreads, spans_ms[:, None], out=self._spreads)
        for debts in (
            spreads[:, _PRELOADED:],
            spreads[:, :_PAYING],
            spreads[:, _PAYING:_PRELOADED],
        ):
            debts[:] = np.maximum.accumulate(np.maximum(debts, spreads[:, [_PRELOADED]]), axis=1)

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
            walks = [walk(price, fitting < len(t.speed)) for price in range(_PAYING)]
            rebates = [price * room_bytes for price in self._prices]
            priced = (
                w._replace(bound_ms=w.bound_ms - ms) for w, ms in zip(walks, rebates, strict=True)
            )
            self._walks.append(max(priced))
        bound_ms = min(self._walks).bound_ms + overhead_ms(self._incumbent.problem)
        self._incumbent.prove(bound_ms, "stays")
        return bound_ms

    def jobs(self) -> list[Job]:
        """Return jobs for the spread segments of the walks that hold the bound down.

        Segments of one shape are first bounded all at once, and only then one by one.
        """
        least_ms = min(self._walks).bound_ms
        wanted: Counter[tuple[tuple[Segment, ...], int]] = Counter()
        for walk in (walk for walk in self._walks if walk.bound_ms < 1.03 * least_ms):
            for index, debt in walk.spread:
                part = self._parts[index]
                if part in self._families:
                    family = self._families[part]
                    wanted[(part,) if (family, debt) in self._settled else family, debt] += 1
        open_ = {key: count for key, count in wanted.items() if key not in self._settled}
        shared = {key: count for key, count in open_.items() if len(key[0]) > 1 and count > 1}
        return [
            Job(("stay", family, debt), functools.partial(self._solve, family, debt), count)
            for (family, debt), count in (shared or open_).items()
        ]

    def _solve(self, family: tuple[Segment, ...], debt: int, seconds: float, threads: int) -> bool:
        classes = self._relaxation.classes
        rows = [self._index[part] for part in family]
        charged_ms = envelope(self._charged[min(debt, _PAYING - 1)], family)
        eviction_ms = float(self._evictions[debt - _PRELOADED]) if debt > _PRELOADED else 0.0
        # Past the time on one server and the debt, the walk has better ways.
        cutoff_ms = float(self._figures[rows, -1].min()) * 1.05 + eviction_ms
        cases = [(group[0], end) for group in classes for end in exit_cases(classes, group[0])]
        known = self._cases.setdefault(
            (family, debt), dict.fromkeys(cases, Found(0.0, None, False))
        )
        effort = Effort(seconds / sum(not found.finished for found in known.values()), threads, 0.0)
        for (home, end), found in known.items():
            t = self._t._replace(task_ms=envelope(self._t.task_ms, family))
            if debt < _PAYING:
                t.task_ms[:, :, home] = charged_ms[:, :, home]
            # Only the least case counts, so none need be raised past one that is settled.
            cutoff_ms = min([cutoff_ms, *(f.bound_ms for f in known.values() if f.finished)])
            scope = Scope(t, classes, family[0], only_on(t, home), only_on(t, end), cutoff_ms)
            owed = Debt(home, charged_ms if debt == _PAYING else None, eviction_ms)
            known_ms = max(found.bound_ms, float(self._spreads[rows, debt].min()))
            if not found.finished:
                known[home, end] = bound_coarsely(self._incumbent, scope, effort, known_ms, owed)
        least_ms = min(found.bound_ms for found in known.values())
        self._spreads[rows, debt] = np.maximum(self._spreads[rows, debt], least_ms)
        if finished := all(found.finished for found in known.values()):
            self._settled.add((family, debt))
        return finished
