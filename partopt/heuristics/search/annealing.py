"""Simulated annealing on a window of rows."""

import math
from typing import NamedTuple

import numpy as np

from partopt.heuristics.search.moves import mutate, shift
from partopt.heuristics.search.rows import COLUMNS, LAYER, MAIN, PART, SERVER
from partopt.heuristics.search.timing import Workspace, time_fully, time_layerwise
from partopt.relaxation.compiled import Ints, compiled, inlined
from partopt.relaxation.tables import Tables


class Course(NamedTuple):
    """How one run goes."""

    steps: int
    hot_ms: float
    cold_ms: float
    enough_ms: float
    """A latency at which to stop, since nothing beats it."""
    tie_ms: float
    """The weight of the timing's second figure, which leads the search across plateaus."""
    seed: int
    fixed: int = 0
    base: int = -1
    """The number of partitions before the window; -1 times the relaxation instead."""


@inlined
def _copy(source: Ints, target: Ints, count: int, servers: int) -> None:
    for row in range(count):
        for column in range(COLUMNS):
            target[row, column] = source[row, column]
    for row in range(len(source) - servers, len(source)):
        target[row, SERVER] = source[row, SERVER]


@inlined
def _sort_by_start(w: Workspace, rows: Ints, count: int) -> None:
    """Keep the schedule, but let a task that changes server land at about the same time."""
    for row in range(1, count):
        start_ms, target = w.start[row], row
        while target and w.start[target - 1] > start_ms:
            w.start[target] = w.start[target - 1]
            target -= 1
        if target < row:
            w.start[target] = start_ms
            shift(rows, row, target)


@compiled
def _anneal(
    t: Tables, w: Workspace, course: Course, best: Ints, rows: Ints, trial: Ints, count: int
) -> tuple[int, float]:
    np.random.seed(course.seed)
    servers, fully = len(t.speed), course.base >= 0
    _copy(best, rows, count, servers)
    best_count, best_ms, best_energy, energy = count, np.inf, np.inf, np.inf
    heat_ms, cooling = course.hot_ms, (course.cold_ms / course.hot_ms) ** (1 / course.steps)
    for step in range(course.steps):
        _copy(rows, trial, count, servers)
        size = count
        for _ in range(0 if step == 0 else 1 if np.random.random() < 0.8 else 2):
            size = mutate(t, w, trial, size, course.fixed, fully)
        if fully:
            latency_ms, tie = time_fully(t, w, trial, size, course.base)
        else:
            latency_ms, tie = time_layerwise(t, w, trial, size)
        tried = latency_ms + course.tie_ms * tie
        heat_ms *= cooling
        if tried > energy and tried - energy > -heat_ms * math.log(1 - np.random.random()):
            continue
        if not fully:
            _sort_by_start(w, trial, size)
        rows, trial, count, energy = trial, rows, size, tried
        if latency_ms < best_ms or (latency_ms == best_ms and energy < best_energy):
            _copy(rows, best, count, servers)
            best_count, best_ms, best_energy = count, latency_ms, energy
            if best_ms <= course.enough_ms:
                break
    return best_count, best_ms


def anneal(t: Tables, w: Workspace, rows: Ints, course: Course) -> tuple[Ints, float, Ints]:
    """Return the best rows met, their latency, and what each server was renamed to in them."""
    servers = len(t.speed)
    room = int(t.most[rows[rows[:, PART] == MAIN, LAYER]].sum()) + len(rows)
    best, current, trial = np.zeros((3, room + servers, COLUMNS), np.int64)
    best[: len(rows)] = rows
    best[room:, SERVER] = range(servers)
    count, latency_ms = _anneal(t, w, course, best, current, trial, len(rows))
    return best[:count].copy(), latency_ms, best[room:, SERVER].copy()
