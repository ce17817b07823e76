"""Annealing a real plan under every rule, a window of partitions at a time."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from partopt.heuristics.search import timing
from partopt.heuristics.search.annealing import Course, anneal
from partopt.heuristics.search.rows import DEGREE, JOIN, LAYER, MAIN, PART, SERVER
from partopt.relaxation.compiled import Ints
from partopt.relaxation.tables import Tables

_WINDOW_ROWS = 70
_LOOKAHEAD_ROWS = 25
_FEWEST_STEPS = 300


class Timed(NamedTuple):
    """Rows listed partition by partition, and their latency."""

    rows: Ints
    latency_ms: float


class Polisher:
    """Times and improves whole plans."""

    def __init__(self, tables: Tables, rng: random.Random) -> None:
        self._t, self._w, self._rng = tables, timing.workspace(tables), rng

    def timed(self, rows: Ints) -> Timed:
        """Return any valid rows in plan order, with their latency."""
        w = self._w
        w.outside[:] = 0.0
        latency_ms, count = timing.time_fully(self._t, w, rows, len(rows), 0)
        position = np.argsort(w.listing[: int(count)])[w.place[rows[:, LAYER], rows[:, PART]]]
        part = np.where(rows[:, PART] == MAIN, rows[:, DEGREE] + 1, rows[:, PART])
        order = np.lexsort((part, rows[:, LAYER], position))
        listed = rows[order]
        listed[:, JOIN] = np.diff(position[order], prepend=-1) == 0
        return Timed(listed, latency_ms)

    def polish(
        self, best: Timed, budget: float, heat: float, depth: float, stopped: Callable[[], bool]
    ) -> Timed:
        """Return a plan no worse than `best`, after timing about `budget` rows at most."""
        total = len(best.rows)
        whole = (
            total <= 2 * _WINDOW_ROWS or self._t.rules.enclave_ms + self._t.rules.handshake_ms > 0
        )
        # Each window costs two timings of the whole plan, so a huge plan gets few, wide windows.
        width = total if whole else max(_WINDOW_ROWS, int(8 * total * total / max(budget, 1.0)))
        low = 0
        while low < len(best.rows) and not stopped():
            rows = best.rows
            edges = _boundaries(rows)
            reach = width if whole else int(width * self._rng.uniform(0.7, 1.3))
            middle = _next_boundary(edges, low + reach)
            high = _next_boundary(edges, middle + _LOOKAHEAD_ROWS)
            share = budget * (middle - low) / total / (high - low)
            steps = min(share, depth * 100 * (middle - low) * min(middle - low + 10, 100))
            if steps >= min(_FEWEST_STEPS, middle - low):
                tried = self.timed(self._anneal(rows, low, middle, high, int(steps), heat))
                if tried.latency_ms <= best.latency_ms:
                    best = tried
            if middle == len(rows):
                break
            grown = len(best.rows) - len(rows)
            low = _next_boundary(_boundaries(best.rows), max(low + 1, middle + grown))
        return best

    def _anneal(
        self, rows: Ints, low: int, middle: int, high: int, steps: int, heat: float
    ) -> Ints:
        t, w = self._t, self._w
        w.outside[:] = 0.0
        count = int(timing.time_fully(t, w, rows, len(rows), 0)[1])
        starts = np.flatnonzero(rows[:, JOIN] == 0)
        base, beyond = np.searchsorted(starts, [low, high])
        hosts, prices = w.parts[:count, timing.HOST], w.prices[:count]
        away = np.r_[:base, beyond:count]
        np.maximum.at(w.outside[:, timing.SHARE_PEAK], hosts[away], prices[away, timing.PEAK])
        np.add.at(w.outside[:, timing.SHARE_RESIDENT], hosts[away], prices[away, timing.RESIDENT])
        np.add.at(w.outside[:, timing.SHARE_STREAMS], hosts[away], w.parts[away, timing.STREAMS])
        # Of the partitions that one server has before the window, the last is assigned last.
        w.outside[hosts[:base], timing.FREE] = prices[:base, timing.END]
        w.outside[hosts[:base], timing.EVICTION] = prices[:base, timing.SWAP]
        w.outside[hosts[:base], timing.USED] = 1.0

        typical_ms = float(prices[base:beyond, timing.DURATION].sum()) / (high - low) + 1e-300
        grain_ms = min(1e-3 * typical_ms, t.rules.entry_ms / 10 or np.inf)
        hot_ms = max(heat * typical_ms * self._rng.uniform(0.5, 2), grain_ms)
        seed = self._rng.getrandbits(31)
        course = Course(steps, hot_ms, grain_ms, 0.0, grain_ms, seed, high - middle, int(base))
        window, _, names = anneal(t, w, rows[low:high], course)
        rest = rows[high:].copy()
        rest[:, SERVER] = names[rest[:, SERVER]]
        return np.concatenate([rows[:low], window, rest])


def _boundaries(rows: Ints) -> Ints:
    """Return the positions between partitions that part no shard from its barrier."""
    split = rows[:, DEGREE] > 1
    pending = np.cumsum(np.where(rows[:, PART] == MAIN, -rows[:, DEGREE], 1) * split)
    return np.flatnonzero(np.r_[True, (pending[:-1] == 0) & (rows[1:, JOIN] == 0), True])


def _next_boundary(edges: Ints, position: int) -> int:
    return int(edges[min(int(np.searchsorted(edges, position)), len(edges) - 1)])
