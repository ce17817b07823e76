"""Plans that keep some servers within their EPC for the first layers, and hop over the rest."""

import random
from collections.abc import Callable, Iterator

import numpy as np

from partopt.heuristics.search.grouping import groupings
from partopt.heuristics.search.hopping import hopping_rows
from partopt.heuristics.search.layerwise import LayerwisePlanner
from partopt.heuristics.search.rows import LAYER
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Ints
from partopt.relaxation.segments import blocks, cut_layers
from partopt.relaxation.tables import Relaxation

_HOPPERS = 2
_FILLS = (0.65, 0.75, 0.85, 0.95, 1.05, 1.15, 1.25, 1.35)
"""The weights of the first layers, as fractions of the reserved servers' room."""
_DETERRENT = 4.0


def reserving_rows(
    relaxation: Relaxation, rng: random.Random, budget: float, stopped: Callable[[], bool]
) -> Iterator[Ints]:
    """Yield such plans. Two servers can hop for ever, and the others then never pay a switch."""
    t, graph = relaxation.tables, relaxation.problem.graph
    hoppers, reserved = np.split(np.argsort(-t.speed, kind="stable"), [_HOPPERS])
    room_bytes = np.maximum(t.epc[reserved] - t.rules.runtime_mb, 0.0).sum() * MB
    cuts = np.array(cut_layers(graph)[:-1], np.int64)
    weights = np.cumsum(t.weight[:, 1])
    if not room_bytes or weights[-1] < 2 * room_bytes or stopped():
        return
    places = np.searchsorted(weights[cuts], np.array(_FILLS) * room_bytes, side="right")
    lasts = sorted({int(cuts[place - 1]) for place in places if place})
    if not lasts:
        return
    task_ms = t.task_ms.copy()
    task_ms[np.ix_(t.weight[:, 1] > 0, np.arange(task_ms.shape[1]), hoppers)] *= _DETERRENT
    early = [block for block in blocks(graph) if block.first <= lasts[-1]]
    planner = LayerwisePlanner(relaxation, t._replace(task_ms=task_ms), early, rng)
    planner.sweep(budget / 2, stopped)
    swept = planner.sweep(budget / 2, stopped)
    for last in lasts:
        if not stopped():
            rest = hopping_rows(relaxation, hoppers, last + 1)
            for rows in groupings(relaxation, swept[swept[:, LAYER] <= last]):
                yield np.concatenate([rows, rest])
