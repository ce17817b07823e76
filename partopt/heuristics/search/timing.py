"""The evaluator, compiled, for a window of rows. Tests hold it equal to the real one."""

from typing import NamedTuple

import numpy as np

from partopt.heuristics.search.rows import DEGREE, JOIN, LAYER, MAIN, PART, SERVER, STREAM
from partopt.relaxation.compiled import Floats, Ints, compiled, inlined
from partopt.relaxation.tables import Tables, memory_mb, penalty

# The columns of `Workspace.parts`, `Workspace.prices` and the servers' states.
HOST, STREAMS, LAST, VISIT = range(4)
DURATION, MEMORY, PEAK, RESIDENT, END, SWAP, INBOX = range(7)
FREE, EVICTION, USED, SHARE_PEAK, SHARE_RESIDENT, SHARE_STREAMS = range(6)


class Workspace(NamedTuple):
    """What the timing of a window reads from the rows before it, and its scratch space."""

    place: Ints
    """By layer and part: the server, or in a full timing the partition."""
    end: Floats
    """By layer and part, in a layerwise timing."""
    tail: Floats
    """By layer and server: the time still to come, for layers at the window's far edge."""
    outside: Floats
    """By server: its state where the window starts, and its share outside the window."""
    state: Floats
    start: Floats
    """By row, in a layerwise timing."""
    parts: Ints
    prices: Floats
    link: Ints
    """By row: the next member of its partition, going backwards through the canonical order."""
    listing: Ints
    """Partitions in plan order."""
    open: Ints
    senders: Ints
    seen: Ints
    """By tensor or layer: the stamp of its last visit. The last cell is the newest stamp."""
    waiting: Floats
    talks: Ints


def workspace(t: Tables) -> Workspace:
    """Return a workspace for a window that starts at the first row."""
    layers, width, servers = t.task_ms.shape
    tasks = layers + int(t.most[t.most > 1].sum())
    return Workspace(
        np.zeros((layers, width), np.int64),
        np.zeros((layers, width)),
        np.zeros((layers, servers)),
        np.zeros((servers, 6)),
        np.zeros((servers, 6)),
        np.zeros(tasks),
        np.zeros((tasks, 4), np.int64),
        np.zeros((tasks, 7)),
        np.zeros(tasks, np.int64),
        np.zeros(tasks, np.int64),
        np.zeros(servers, np.int64),
        np.zeros(tasks, np.int64),
        np.zeros(max(layers, len(t.producer)) + 1, np.int64),
        np.zeros(layers),
        np.zeros((servers, servers), np.int64),
    )


@inlined
def stamp(w: Workspace) -> int:
    """Return a number that no cell of `seen` holds yet."""
    w.seen[-1] += 1
    return int(w.seen[-1])


@compiled
def time_layerwise(t: Tables, w: Workspace, rows: Ints, count: int) -> tuple[float, float]:
    """Return the relaxation's latency, and the sum of the layers' ends."""
    for server in range(len(t.speed)):
        w.state[server, FREE] = w.outside[server, FREE]
    latency_ms = total_ms = 0.0
    for row in range(count):
        layer, part, degree = rows[row, LAYER], rows[row, PART], rows[row, DEGREE]
        server = rows[row, SERVER]
        time_ms = w.state[server, FREE]
        if part == MAIN and degree > 1:
            beside = False
            for shard in range(1, degree + 1):
                host = w.place[layer, shard]
                beside |= host == server
                delay_ms = (
                    t.hop_ms[host, server] + t.gather[layer, degree] * t.byte_ms[host, server]
                )
                time_ms = max(time_ms, w.end[layer, shard] + delay_ms)
            if not beside:
                return np.inf, 0.0
            w.start[row] = time_ms
        else:
            for edge in range(t.before.start[layer], t.before.start[layer + 1]):
                source = t.before.other[edge]
                host = w.place[source, MAIN]
                delay_ms = t.hop_ms[host, server] + t.before.size[edge] * t.byte_ms[host, server]
                time_ms = max(time_ms, w.end[source, MAIN] + delay_ms)
            w.start[row] = time_ms
            time_ms += t.task_ms[layer, degree, server]
        w.place[layer, part] = server
        w.end[layer, part] = w.state[server, FREE] = time_ms
        latency_ms = max(latency_ms, time_ms + (w.tail[layer, server] if part == MAIN else 0.0))
        if part == MAIN:
            total_ms += time_ms
    return latency_ms, total_ms


@inlined
def _close(w: Workspace, server: int, closed: int) -> int:
    if w.open[server] >= 0:
        w.listing[closed] = w.open[server]
        w.open[server] = -1
        closed += 1
    return closed


@inlined
def _canonical(rows: Ints, row: int) -> int:
    return int(rows[row, LAYER] * 2048 + (rows[row, PART] - 1) % 2048)


@inlined
def _group(t: Tables, w: Workspace, rows: Ints, count: int, base: int) -> int:
    """Form the partitions, numbered from `base`, and return one past the last; -1 if invalid."""
    for server in range(len(t.speed)):
        w.open[server] = -1
    made = closed = base
    for row in range(count):
        layer, degree, server = rows[row, LAYER], rows[row, DEGREE], rows[row, SERVER]
        gathers = rows[row, PART] == MAIN and degree > 1
        beside = not gathers
        for edge in range(degree if gathers else t.before.start[layer + 1] - t.before.start[layer]):
            if gathers:
                source = w.place[layer, edge + 1]
            else:
                source = w.place[t.before.other[t.before.start[layer] + edge], MAIN]
            host = w.parts[source, HOST]
            beside |= host == server
            if host != server and w.open[host] == source:
                closed = _close(w, host, closed)
        if not beside:
            return -1
        index = w.open[server]
        if index < 0 or not rows[row, JOIN] or w.parts[index, STREAMS] != rows[row, STREAM]:
            closed = _close(w, server, closed)
            index = w.open[server] = made
            made += 1
            w.parts[index, HOST], w.parts[index, STREAMS] = server, rows[row, STREAM]
            w.parts[index, LAST] = -1
        w.place[layer, rows[row, PART]] = index
        later, earlier = -1, w.parts[index, LAST]
        while earlier >= 0 and _canonical(rows, earlier) > _canonical(rows, row):
            later, earlier = earlier, w.link[earlier]
        w.link[row] = earlier
        if later < 0:
            w.parts[index, LAST] = row
        else:
            w.link[later] = row
    for server in range(len(t.speed)):
        closed = _close(w, server, closed)
    return made


@inlined
def _peak(t: Tables, w: Workspace, rows: Ints, index: int) -> float:
    visit = stamp(w)
    peak = live = 0.0
    row = w.parts[index, LAST]
    while row >= 0:
        layer, degree = rows[row, LAYER], rows[row, DEGREE]
        if rows[row, PART] == MAIN:
            live -= w.waiting[layer]
            w.waiting[layer] = 0.0
        elif w.place[layer, MAIN] == index:
            live -= t.gather[layer, degree]
        if rows[row, PART] == MAIN and degree > 1:
            peak = max(peak, t.output[layer] + live)
            for shard in range(1, degree + 1):
                live += t.gather[layer, degree] * (w.place[layer, shard] == index)
        else:
            bystanders = live
            for edge in range(t.inputs.start[layer], t.inputs.start[layer + 1]):
                tensor = t.inputs.other[edge]
                if w.seen[tensor] == visit:
                    bystanders -= t.inputs.size[edge]
                elif w.place[t.producer[tensor], MAIN] == index:
                    w.seen[tensor] = visit
                    live += t.inputs.size[edge]
                    w.waiting[t.producer[tensor]] += t.inputs.size[edge]
            peak = max(peak, t.activation[layer, degree] + bystanders)
        row = w.link[row]
    return peak


@inlined
def _price(t: Tables, w: Workspace, rows: Ints, index: int) -> None:
    server, streamed = w.parts[index, HOST], w.parts[index, STREAMS] == 1
    peak, resident = _peak(t, w, rows, index), 0.0
    row = w.parts[index, LAST]
    while row >= 0 and not streamed:
        if rows[row, PART] != MAIN or rows[row, DEGREE] == 1:
            resident += t.weight[rows[row, LAYER], rows[row, DEGREE]]
        row = w.link[row]
    memory = memory_mb(t.rules, peak, resident, streamed)
    pace = penalty(t.rules, memory, t.epc[server]) / t.speed[server]
    duration_ms = t.rules.entry_ms
    row = w.parts[index, LAST]
    while row >= 0:
        layer, degree = rows[row, LAYER], rows[row, DEGREE]
        if rows[row, PART] != MAIN or degree == 1:
            duration_ms += max(t.work[layer, degree] * pace, t.stream_ms[layer, degree] * streamed)
        row = w.link[row]
    w.prices[index, DURATION], w.prices[index, MEMORY] = duration_ms, memory
    w.prices[index, PEAK], w.prices[index, RESIDENT] = peak, resident
    w.state[server, SHARE_PEAK] = max(w.state[server, SHARE_PEAK], peak)
    w.state[server, SHARE_RESIDENT] += resident
    w.state[server, SHARE_STREAMS] += streamed


@inlined
def _arrival(t: Tables, w: Workspace, rows: Ints, index: int) -> float:
    """Return when the last message from another server reaches a partition."""
    server, visit, senders = w.parts[index, HOST], stamp(w), 0
    row = w.parts[index, LAST]
    while row >= 0:
        layer, degree = rows[row, LAYER], rows[row, DEGREE]
        gathers = rows[row, PART] == MAIN and degree > 1
        for edge in range(degree if gathers else t.inputs.start[layer + 1] - t.inputs.start[layer]):
            if gathers:
                source, size = w.place[layer, edge + 1], t.gather[layer, degree]
            else:
                tensor = t.inputs.other[t.inputs.start[layer] + edge]
                source = w.place[t.producer[tensor], MAIN]
                size = t.inputs.size[t.inputs.start[layer] + edge] * (w.seen[tensor] != visit)
                w.seen[tensor] = visit
            if w.parts[source, HOST] != server:
                if w.parts[source, VISIT] != visit:
                    w.parts[source, VISIT], w.prices[source, INBOX] = visit, 0.0
                    w.senders[senders] = source
                    senders += 1
                w.prices[source, INBOX] += size
        row = w.link[row]
    arrival_ms = 0.0
    for sender in range(senders):
        source = w.senders[sender]
        host = w.parts[source, HOST]
        w.talks[min(host, server), max(host, server)] = 1
        delay_ms = t.hop_ms[host, server] + w.prices[source, INBOX] * t.byte_ms[host, server]
        arrival_ms = max(arrival_ms, w.prices[source, END] + delay_ms - t.rules.entry_ms)
    return arrival_ms


@compiled
def time_fully(t: Tables, w: Workspace, rows: Ints, count: int, base: int) -> tuple[float, float]:
    """Return the latency under every rule, and the number of partitions."""
    made = _group(t, w, rows, count, base)
    if made < 0:
        return np.inf, 0.0
    for server in range(len(t.speed)):
        for column in range(w.state.shape[1]):
            w.state[server, column] = w.outside[server, column]
        for other in range(len(t.speed)):
            w.talks[server, other] = 0
    for index in range(base, made):
        _price(t, w, rows, index)
    latency_ms = 0.0
    for position in range(base, made):
        index = w.listing[position]
        server = w.parts[index, HOST]
        state = w.state[server]
        share_mb = memory_mb(
            t.rules, state[SHARE_PEAK], state[SHARE_RESIDENT], state[SHARE_STREAMS] > 0
        )
        overflows = share_mb > t.epc[server]
        resident = w.prices[index, RESIDENT]
        swap_ms = t.rules.swap_ms_per_mb * w.prices[index, MEMORY]
        swap_ms += t.rules.swap_ms_per_byte * resident * overflows
        if state[USED]:
            start_ms = state[FREE] + state[EVICTION] + swap_ms
        else:
            start_ms = t.rules.cold_ms_per_byte * (resident if overflows else state[SHARE_RESIDENT])
        end_ms = max(start_ms, _arrival(t, w, rows, index)) + w.prices[index, DURATION]
        w.prices[index, END], w.prices[index, SWAP] = end_ms, swap_ms
        state[FREE], state[EVICTION], state[USED] = end_ms, swap_ms, 1.0
        latency_ms = max(latency_ms, end_ms)
    for server in range(len(t.speed)):
        latency_ms += t.rules.enclave_ms * w.state[server, USED]
        for other in range(len(t.speed)):
            latency_ms += t.rules.handshake_ms * w.talks[server, other]
    return latency_ms, float(made - base)
