"""The path bound (B2): the earliest end of each task, and the least time that must follow it."""

from typing import NamedTuple

import numpy as np

from partopt.relaxation.compiled import Floats, Ints, compiled, inlined
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Tables


class Windows(NamedTuple):
    """Bounds for a segment's layers, indexed from its first. Time 0 is the entry's end."""

    ready: Floats
    """By layer and server: when all its inputs can be there."""
    finish: Floats
    """By layer, degree and server: when it, or its barrier, can end there."""
    tail: Floats
    """By layer and server: the least time from that end to the end of the segment and beyond."""
    path_ms: float


@inlined
def gathered(t: Tables, layer: int, degree: int, ready: Floats, at: int, counts: Ints) -> float:
    """Return the earliest end of a layer on server `at`, and put its shards a server in `counts`.

    Giving each further shard to the server that would deliver it first is optimal, since the
    shards are equal.
    """
    for server in range(len(ready)):
        counts[server] = 0
    counts[at] = 1
    end_ms = ready[at] + t.task_ms[layer, degree, at]
    for _ in range(degree - 1):
        best, best_ms = at, np.inf
        for server in range(len(ready)):
            done_ms = ready[server] + (counts[server] + 1) * t.task_ms[layer, degree, server]
            done_ms += t.hop_ms[server, at] + t.gather[layer, degree] * t.byte_ms[server, at]
            if done_ms < best_ms:
                best, best_ms = server, done_ms
        counts[best] += 1
        end_ms = max(end_ms, best_ms)
    return float(end_ms)


@inlined
def may_end_by(t: Tables, layer: int, degree: int, ready: Floats, at: int, limit_ms: float) -> bool:
    """Return False only if `gathered` cannot beat the limit. It takes one pass, not `degree`."""
    if ready[at] + t.task_ms[layer, degree, at] >= limit_ms:
        return False
    shards = 0.0
    for server in range(len(ready) if degree > 2 else 0):
        room_ms = limit_ms - ready[server] - t.hop_ms[server, at]
        room_ms -= t.gather[layer, degree] * t.byte_ms[server, at]
        if room_ms > 0:
            shards += np.floor(room_ms / t.task_ms[layer, degree, server] + 1e-9)
    return degree <= 2 or shards >= degree


@inlined
def _onward(
    t: Tables, sender: int, size: float, layer: int, tail: Floats, ready: Floats, counts: Ints
) -> float:
    """Return the least time from sending a tensor to `layer` until the end."""
    for server in range(len(ready)):
        ready[server] = t.hop_ms[sender, server] + size * t.byte_ms[sender, server]
    least = np.inf
    for degree in range(1, t.most[layer] + 1):
        for at in range(len(ready)):
            if tail[at] < least and may_end_by(t, layer, degree, ready, at, least - tail[at]):
                least = min(least, gathered(t, layer, degree, ready, at, counts) + tail[at])
    return least


@compiled
def _fill_tails(t: Tables, first: int, tail: Floats, ready: Floats, counts: Ints) -> None:
    """Row 0 is layer `first`, which is the entry if there is one."""
    for row in range(len(tail) - 2, -1, -1):
        for edge in range(t.after.start[first + row], t.after.start[first + row + 1]):
            layer = t.after.other[edge]
            if layer - first < len(tail):
                for server in range(len(ready)):
                    size, later = t.after.size[edge], tail[layer - first]
                    onward_ms = _onward(t, server, size, layer, later, ready, counts)
                    tail[row, server] = max(tail[row, server], onward_ms)


@compiled
def _fill_heads(
    t: Tables, first: int, end: Floats, ready: Floats, finish: Floats, scratch: Floats, counts: Ints
) -> None:
    """Row 0 of `end` is the entry; its other rows, like those of the rest, start at `first`."""
    sent, least = scratch[0], scratch[1]
    servers = len(sent)
    for row in range(len(ready)):
        layer = first + row
        for degree in range(1, t.most[layer] + 1):
            for at in range(servers):
                finish[row, degree, at] = 0.0
            for edge in range(t.before.start[layer], t.before.start[layer + 1]):
                source = t.before.other[edge] - first + 1
                if source < 0:
                    continue
                for at in range(servers):
                    least[at] = np.inf
                for sender in range(servers):
                    for at in range(servers):
                        delay_ms = (
                            t.hop_ms[sender, at] + t.before.size[edge] * t.byte_ms[sender, at]
                        )
                        sent[at] = end[source, sender] + delay_ms
                    for at in range(servers):
                        if may_end_by(t, layer, degree, sent, at, least[at]):
                            least[at] = min(least[at], gathered(t, layer, degree, sent, at, counts))
                for at in range(servers):
                    finish[row, degree, at] = max(finish[row, degree, at], least[at])
                    if degree == 1:
                        ready[row, at] = max(ready[row, at], least[at] - t.task_ms[layer, 1, at])
            for at in range(servers):
                joint_ms = gathered(t, layer, degree, ready[row], at, counts)
                finish[row, degree, at] = max(finish[row, degree, at], joint_ms)
                end[row + 1, at] = min(end[row + 1, at], finish[row, degree, at])


def tails(t: Tables, segment: Segment, exit_ms: Floats, least: Floats | float = 0.0) -> Floats:
    """Return the tails of the entry, if there is one, and of each layer of the segment.

    `exit_ms` is the time that follows the last layer, by its server.
    """
    first = max(segment.first - 1, 0)
    tail = np.zeros((segment.last - first + 1, len(t.speed)))
    tail[-len(segment.layers) :] = least
    tail[-1] = np.maximum(tail[-1], exit_ms)
    _fill_tails(t, first, tail, np.empty(len(t.speed)), np.empty(len(t.speed), np.int64))
    return tail


def windows(
    t: Tables,
    segment: Segment,
    entry_ms: Floats,
    exit_ms: Floats,
    least_ready: Floats | float = 0.0,
    least_tail: Floats | float = 0.0,
) -> Windows:
    """Return the windows when the entry ends at `entry_ms`, by its server; infinity bars one."""
    count, servers = len(segment.layers), len(t.speed)
    end = np.full((count + 1, servers), np.inf)
    end[0] = entry_ms
    ready = np.zeros((count, servers)) + least_ready
    finish = np.full((count, *t.task_ms.shape[1:]), np.inf)
    scratch, counts = np.empty((2, servers)), np.empty(servers, np.int64)
    _fill_heads(t, segment.first, end, ready, finish, scratch, counts)
    tail = tails(t, segment, exit_ms, least_tail)
    path_ms = (end[-len(tail) :] + tail).min(axis=1).max()
    return Windows(ready, finish, tail[-count:], float(path_ms))


def only_on(t: Tables, server: int) -> Floats:
    """Return the `entry_ms` or `exit_ms` that bars every other server."""
    return np.where(np.arange(len(t.speed)) == server, 0.0, np.inf)


def shard_tails(t: Tables, layers: slice, tail: Floats) -> Floats:
    """Return, by layer, degree and server, the tail of a shard: its gather, then the barrier's."""
    gather = t.gather[layers]
    least = np.broadcast_to(tail[:, None, :], (*gather.shape, len(t.speed))).copy()
    for at in range(len(t.speed)):
        delay_ms = t.hop_ms[:, at] + gather[:, 2:, None] * t.byte_ms[:, at]
        np.minimum(least[:, 2:], delay_ms + tail[:, at, None, None], out=least[:, 2:])
    return least
