"""Plans that visit every server once, to use all of the cluster's EPC."""

import numpy as np

from partopt.heuristics.search.layerwise import LayerwisePlanner
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Floats
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation


def tour(planner: LayerwisePlanner, relaxation: Relaxation) -> dict[Segment, Floats]:
    """Return exits that lead through each fast server in turn, so that every EPC holds weights.

    Each move is made at the block of its stretch whose last layer has the smallest inputs.
    """
    t, graph = relaxation.tables, relaxation.problem.graph
    hosts = [s for s in np.argsort(-t.speed, kind="stable") if t.speed[s] >= 0.85 * t.speed.max()]
    weights = np.cumsum(t.weight[:, 1])
    stops = min(len(hosts), int(weights[-1] / MB / t.epc.max()) + 1)
    stretches: dict[int, list[Segment]] = {}
    for block in planner.blocks[:-1]:
        stretches.setdefault(round(stops * weights[block.last] / (weights[-1] or 1)), []).append(
            block
        )
    moves = [
        min(stretches[stop], key=lambda b: max(graph.predecessors[b.last].values(), default=0))
        for stop in range(1, stops)
        if stop in stretches
    ]
    exits, stop = {}, 0
    for block in planner.blocks if moves else ():
        stop += block in moves
        tail_ms = planner.tail_ms(block.last)
        forced = block is not planner.blocks[-1]
        exits[block] = tail_ms + forced * tail_ms.max() * (np.arange(len(t.speed)) != hosts[stop])
    return exits
