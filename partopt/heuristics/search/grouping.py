"""From a schedule of the relaxation to real plans: weight modes, and partitions."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from partopt.heuristics.search.rows import DEGREE, JOIN, LAYER, MAIN, PART, SERVER, STREAM
from partopt.relaxation.compiled import Floats, Ints, compiled
from partopt.relaxation.tables import Relaxation, Tables, alone_ms

_EITHER = -1


@compiled
def _fill_gains(t: Tables, rows: Ints, gains: Floats) -> None:
    """Note what each task saves by being resident."""
    for row in range(len(rows)):
        for mode in range(2):
            time_ms = alone_ms(t, rows[row, LAYER], rows[row, DEGREE], rows[row, SERVER], mode == 1)
            gains[row] += time_ms if mode else -time_ms


def groupings(relaxation: Relaxation, rows: Ints) -> Iterator[Ints]:
    """Yield the rows with several choices of modes and partitions."""
    t = relaxation.tables
    layers, degrees = rows[:, LAYER], rows[:, DEGREE]
    barrier = (rows[:, PART] == MAIN) & (degrees > 1)
    weights = np.where(barrier, 0.0, t.weight[layers, degrees])
    sizes = np.where(barrier, t.output[layers], t.activation[layers, degrees])
    gains = np.zeros(len(rows))
    _fill_gains(t, rows, gains)
    gains[barrier] = 0.0
    cheaper = np.where(gains == 0, _EITHER, gains < 0)
    for modes in (cheaper, _within_epc(relaxation, rows, cheaper, gains, weights, sizes)):
        yield _joined(relaxation, rows, modes, weights, sizes)
    apart = rows.copy()
    apart[:, JOIN], apart[:, STREAM] = 0, cheaper == 1
    yield apart


def _within_epc(
    relaxation: Relaxation, rows: Ints, cheaper: Ints, gains: Floats, weights: Floats, sizes: Floats
) -> Ints:
    """Return modes under which no server overflows: those that gain most a byte stay resident."""
    costs = relaxation.problem.costs
    modes = np.where(weights > 0, 1, cheaper)
    for server, epc_mb in enumerate(relaxation.tables.epc):
        mine = np.flatnonzero(rows[:, SERVER] == server)
        peak_bytes = 1.25 * sizes[mine].max(initial=0.0)  # Room for tensors that wait.
        if costs.memory_mb(peak_bytes, weights[mine].sum(), False) <= epc_mb:
            modes[mine] = 0
            continue
        mine = mine[(gains[mine] > 0) & (weights[mine] > 0)]
        resident_bytes = 0.0
        for row in mine[np.argsort(-gains[mine] / weights[mine], kind="stable")].tolist():
            if costs.memory_mb(peak_bytes, resident_bytes + weights[row], True) <= epc_mb:
                resident_bytes += weights[row]
                modes[row] = 0
    return modes


def _joined(
    relaxation: Relaxation, rows: Ints, modes: Ints, weights: Floats, sizes: Floats
) -> Ints:
    """Join each task to the one before it on its server, where that can delay no message."""
    graph, costs = relaxation.problem.graph, relaxation.problem.costs
    tasks = rows[:, :JOIN].tolist()
    main: dict[int, int] = {}
    shards: dict[int, list[int]] = defaultdict(list)
    receives, sends = [False] * len(tasks), [False] * len(tasks)
    last_use = list(range(len(tasks)))
    for row, (layer, part, degree, server) in enumerate(tasks):
        gathers = part == MAIN and degree > 1
        for source in (
            shards[layer] if gathers else map(main.__getitem__, graph.predecessors[layer])
        ):
            if tasks[source][SERVER] != server:
                receives[row] = sends[source] = True
            else:
                last_use[source] = row
        if part == MAIN:
            main[layer] = row
        else:
            shards[layer].append(row)

    grouped = rows.copy()
    outputs = relaxation.tables.output[rows[:, LAYER]].tolist()
    for server, epc_mb in enumerate(relaxation.tables.epc):
        groups: list[tuple[list[int], int]] = []
        waiting: dict[int, float] = {}
        peak = weight = live = 0.0
        for row in np.flatnonzero(rows[:, SERVER] == server).tolist():
            live -= waiting.pop(row, 0.0)
            peak, weight = max(peak, sizes[row] + live), weight + weights[row]
            members, mode = groups[-1] if groups else ([], _EITHER)
            merged = max(mode, modes[row])
            open_modes = (0, 1) if merged == _EITHER else (merged,)
            fitting = [m for m in open_modes if costs.partition_mb(peak, weight, m == 1) <= epc_mb]
            clash = {mode, modes[row]} == {0, 1}
            if members and fitting and not (clash or receives[row] or sends[members[-1]]):
                members.append(row)
                groups[-1] = members, fitting[0] if len(fitting) == 1 else merged
            else:
                groups.append(([row], modes[row]))
                peak, weight, live, waiting = sizes[row], weights[row], 0.0, {}
            if last_use[row] > row:
                live += outputs[row]
                waiting[last_use[row]] = waiting.get(last_use[row], 0.0) + outputs[row]
        for members, mode in groups:
            grouped[members, JOIN], grouped[members, STREAM] = 1, mode == 1
            grouped[members[0], JOIN] = 0
    return grouped
