"""Putting a solver's schedule of one stretch into a whole plan."""

import itertools
import random

import numpy as np

from partopt.heuristics.search.polishing import Polisher, Timed
from partopt.heuristics.search.rows import JOIN, LAYER, MAIN, PART, SERVER
from partopt.relaxation.compiled import Ints
from partopt.relaxation.tables import Tables

_BUDGET = 1e6


def splice(t: Tables, rows: Ints, stretch: Ints) -> Timed:
    """Return the best plan found that runs `stretch` in place of the same layers of `rows`.

    The stretch names its servers in its own way, so it and the rest are also tried relabelled.
    """
    first, last = stretch[:, LAYER].min(), stretch[:, LAYER].max()
    before, after = rows[rows[:, LAYER] < first], rows[rows[:, LAYER] > last]
    polisher, tried = Polisher(t, random.Random(0)), []
    entry = _server(rows, first - 1) if first else 0
    for other, join in itertools.product(range(len(t.speed)), (0, 1)):
        middle = _exchanged(stretch, entry, other)
        middle[np.argmax(middle[:, SERVER] == entry), JOIN] = join
        for rest in (after, _exchanged(after, _server(rows, last), _server(middle, last))):
            tried.append(polisher.timed(np.concatenate([before, middle, rest])))
    best = min(tried, key=lambda timed: timed.latency_ms)
    return polisher.polish(best, _BUDGET, 0.0, 0.2, lambda: False)


def _server(rows: Ints, layer: int) -> int:
    return int(rows[(rows[:, LAYER] == layer) & (rows[:, PART] == MAIN), SERVER][0])


def _exchanged(rows: Ints, a: int, b: int) -> Ints:
    exchanged = rows.copy()
    exchanged[rows[:, SERVER] == a, SERVER], exchanged[rows[:, SERVER] == b, SERVER] = b, a
    return exchanged
