"""What a time to beat rules out (D1), and the load bound (B3) that follows from it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partopt.relaxation.compiled import Floats
from partopt.relaxation.paths import Windows, shard_tails, windows
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Tables

_ROUNDS = 4
_MAX_PAIRED_LAYERS = 400


class Narrowed(NamedTuple):
    """A segment, less the choices that cannot lead below a cutoff."""

    windows: Windows
    ends: NDArray[np.bool_]
    """By layer, degree and server: the layer, or its barrier, may end there."""
    works: NDArray[np.bool_]
    """Likewise: the layer, or one of its shards, may run there."""
    tail: Floats
    """Likewise: the tail of that layer or shard."""
    bound_ms: float
    """A bound on the segment, of at most the cutoff."""


def ancestry(t: Tables, segment: Segment) -> NDArray[np.bool_]:
    """Return the matrix that says, at `[v, u]`, whether a path leads from `u` to `v`."""
    matrix = np.zeros((len(segment.layers),) * 2, np.bool_)
    for row, layer in enumerate(segment.layers):
        for source in t.before.other[t.before.start[layer] : t.before.start[layer + 1]].tolist():
            if source >= segment.first:
                matrix[row] |= matrix[source - segment.first]
                matrix[row, source - segment.first] = True
    return matrix


def narrow(
    t: Tables, segment: Segment, entry_ms: Floats, exit_ms: Floats, cutoff_ms: float
) -> Narrowed:
    """Drop choices and widen heads and tails by turns, until nothing more follows."""
    layers = slice(segment.first, segment.last + 1)
    degrees = np.maximum(np.arange(t.task_ms.shape[1]), 1)[:, None]
    limit_ms = cutoff_ms * (1 + 1e-12)
    bounds = windows(t, segment, entry_ms, exit_ms)
    before, left, bound_ms = None, -1, 0.0
    for remaining in reversed(range(_ROUNDS)):
        ends = bounds.finish + bounds.tail[:, None, :] <= limit_ms
        tail = shard_tails(t, layers, bounds.tail)
        works = bounds.ready[:, None, :] + t.task_ms[layers] + tail <= limit_ms
        works &= ends.any(axis=2, keepdims=True)
        works[:, 1] = ends[:, 1]
        ends &= works
        possible = works.any(axis=1)
        if bounds.path_ms >= cutoff_ms or not ends.any(axis=(1, 2)).all():
            return Narrowed(bounds, ends, works, tail, cutoff_ms)

        busy = np.where(works, t.task_ms[layers] * degrees, np.inf).min(axis=1)
        heads = np.where(possible, bounds.ready, np.inf)
        tails = np.where(works, tail, np.inf).min(axis=1)
        forced = possible & (possible.sum(axis=1, keepdims=True) == 1)
        work = (busy * t.speed).min(axis=1)
        loads = [
            _one_server(heads.min(axis=1), work / t.speed.sum(), tails.min(axis=1)),
            _all_servers(heads.min(axis=0) + tails.min(axis=0), t.speed, work.sum()),
        ]
        for server in np.flatnonzero(forced.any(axis=0)):
            loads.append(_one_server(*(x[forced[:, server], server] for x in (heads, busy, tails))))
        bound_ms = min(cutoff_ms, max(bound_ms, bounds.path_ms, *loads))
        settled = bound_ms * (1 + 1e-12) >= cutoff_ms or left == works.sum()
        if settled or not remaining or len(heads) > _MAX_PAIRED_LAYERS:
            break

        left = int(works.sum())
        before = ancestry(t, segment) if before is None else before
        least_tail = np.where(ends.any(axis=1), bounds.tail, np.inf)
        later_ms, earlier_ms = (
            _queued(before.T, forced, tails, busy),
            _queued(before, forced, heads, busy),
        )
        least_ready, least_tail = np.maximum(heads, earlier_ms), np.maximum(least_tail, later_ms)
        bounds = windows(t, segment, entry_ms, exit_ms, least_ready, least_tail)
    return Narrowed(bounds, ends, works, tail, bound_ms)


def _queued(
    related: NDArray[np.bool_], forced: NDArray[np.bool_], ends: Floats, busy: Floats
) -> Floats:
    """Return, as a column, the time that each layer's relatives need who share one server."""
    longest = np.zeros(len(related))
    for server in np.flatnonzero(forced.any(axis=0)):
        mine = related[:, forced[:, server]]
        least = np.where(mine, ends[forced[:, server], server], np.inf).min(axis=1)
        load = np.where(mine, busy[forced[:, server], server], 0.0).sum(axis=1)
        longest = np.maximum(longest, np.where(mine.any(axis=1), least + load, 0.0))
    return longest[:, None]


def _one_server(heads: Floats, busy: Floats, tails: Floats) -> float:
    """Return the most that head + load + tail comes to, over the tasks with the longest ends."""
    bound_ms = 0.0
    for near, far in ((heads, tails), (tails, heads)):
        order = np.argsort(-near, kind="stable")
        spans = near[order] + np.cumsum(busy[order]) + np.minimum.accumulate(far[order])
        bound_ms = max(bound_ms, spans.max(initial=0.0))
    return float(bound_ms)


def _all_servers(idle: Floats, speeds: Floats, work: float) -> float:
    """Return the least span in which servers that each stand idle this long get the work done."""
    order = np.argsort(idle)
    return float(((work + np.cumsum((idle * speeds)[order])) / np.cumsum(speeds[order])).min())
