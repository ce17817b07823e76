"""Plans that run one partition at a time, and hop between servers so that idle ones preload."""

import numpy as np

from partopt.heuristics.search.layerwise import solo_rows
from partopt.heuristics.search.rows import JOIN, SERVER, STREAM
from partopt.relaxation.compiled import Floats, Ints, compiled, inlined
from partopt.relaxation.segments import segments
from partopt.relaxation.tables import Relaxation, Tables, memory_mb, penalty

_HOSTS = 6
_LONGEST_STEP = 48
_LABELS = 30_000
# A label is a partial plan: its last step, then when each host has finished evicting.
_SCORE, _TIME, _HOST, _MODE, _FROM, _PARENT, _IDLE = range(7)
_WORK, _WEIGHT, _PEAK, _INPUT, _STREAMED = range(5)


@inlined
def _vacancy(beam: Floats, score: float, alike_ms: float) -> int:
    """Return the label that one with this score should replace, or -1."""
    worst = 0
    for slot in range(len(beam)):
        if score - alike_ms < beam[slot, _SCORE] <= score:
            return -1
        if beam[slot, _SCORE] > beam[worst, _SCORE]:
            worst = slot
    return worst if score < beam[worst, _SCORE] else -1


@inlined
def _branch(
    t: Tables,
    hosts: Ints,
    steps: Floats,
    old: Floats,
    beams: Floats,
    move: tuple[int, int, int, int],
) -> None:
    """Follow a label with one partition, of each length, on one host in one mode."""
    low, parent, host, mode = move
    here, there = hosts[int(old[_HOST])], hosts[host]
    arrival_ms = old[_TIME]
    if low:
        arrival_ms += t.hop_ms[here, there] + steps[low, _INPUT] * t.byte_ms[here, there]
    continues = low > 0 and here == there and mode == 1 and old[_MODE] == 1
    work = resident = peak = 0.0
    for step in range(low, min(len(steps), low + (1 if mode else _LONGEST_STEP))):
        work += steps[step, _WORK]
        resident += steps[step, _WEIGHT] * (1 - mode)
        peak = max(peak, steps[step, _PEAK])
        memory = memory_mb(t.rules, peak, resident, mode == 1)
        busy_ms = work * penalty(t.rules, memory, t.epc[there]) / t.speed[there]
        busy_ms = max(busy_ms, steps[low, _STREAMED + host] * mode)
        swap_ms = t.rules.swap_ms_per_mb * memory + t.rules.swap_ms_per_byte * resident
        if old[_IDLE + host] < 0:
            start_ms = max(arrival_ms, t.rules.cold_ms_per_byte * resident)
            start_ms += t.rules.enclave_ms + t.rules.handshake_ms * (low > 0)
        elif continues:
            start_ms = arrival_ms
        else:
            start_ms = max(arrival_ms, old[_IDLE + host] + swap_ms) + t.rules.entry_ms
        end_ms = start_ms + busy_ms
        # Among labels of about one time, prefer those with few hosts in use or still evicting.
        score = end_ms + 0.02 * swap_ms
        for other in range(len(hosts)):
            if other != host and old[_IDLE + other] >= 0:
                score += 0.02 * max(0.0, old[_IDLE + other] - end_ms) + 1e-4
        slot = _vacancy(beams[step + 1], score, 0.004 * busy_ms + 1e-9)
        if slot >= 0:
            new = beams[step + 1, slot]
            for other in range(len(hosts)):
                new[_IDLE + other] = old[_IDLE + other]
            new[_SCORE], new[_TIME], new[_IDLE + host] = score, end_ms, end_ms + swap_ms
            new[_HOST], new[_MODE], new[_FROM], new[_PARENT] = host, mode, low, parent
        if memory > 1.5 * t.epc[there]:
            break


@compiled
def _extend(t: Tables, hosts: Ints, kinds: Ints, beam: int, steps: Floats, labels: Floats) -> None:
    """Beam search, with a beam for each kind of host. Every server is taken to overflow."""
    for low in range(len(steps)):
        for parent in range(labels.shape[1]):
            old = labels[low, parent]
            for choice in range(2 * len(hosts) if old[_SCORE] < np.inf else 0):
                host, mode = choice // 2, choice % 2
                beams = labels[:, kinds[host] * beam : (kinds[host] + 1) * beam]
                _branch(t, hosts, steps, old, beams, (low, parent, host, mode))


def hopping_rows(relaxation: Relaxation, servers: Ints, start: int = 0) -> Ints:
    """Return the best such plan that a beam search finds, from the layer after a cut layer on."""
    t, graph, costs = relaxation.tables, relaxation.problem.graph, relaxation.problem.costs
    hosts = servers[np.argsort(-t.speed[servers], kind="stable")[:_HOSTS]]
    group = {server: index for index, group in enumerate(relaxation.classes) for server in group}
    kinds = np.unique([group[host] for host in hosts], return_inverse=True)[1]
    firsts: list[int] = []
    for segment in (segment for segment in segments(graph) if segment.first >= start):
        weight_bytes = t.weight[segment.first : segment.last + 1, 1].sum()
        heavy = costs.memory_mb(0.0, 2 * weight_bytes, False) > t.epc.max()
        firsts += [
            v for v in segment.layers if v == segment.first or (heavy and t.weight[v, 1] > 0)
        ]
    crossing = np.zeros(len(graph) + 1)
    for tensor in graph.tensors:
        crossing[tensor.producer + 1] += tensor.size_bytes
        crossing[max(tensor.consumers, default=tensor.producer) + 1] -= tensor.size_bytes
    ends = [*firsts[1:], len(graph)]
    streamed_ms = np.maximum(t.work[:, 1, None] / t.speed[hosts], t.stream_ms[:, 1, None])
    steps = np.column_stack(
        [
            np.add.reduceat(t.work[:, 1], firsts),
            np.add.reduceat(t.weight[:, 1], firsts),
            [graph.peak_bytes(range(first, end)) for first, end in zip(firsts, ends, strict=True)],
            np.maximum(np.cumsum(crossing)[firsts], 0.0),
            np.add.reduceat(streamed_ms, firsts),
        ]
    )
    count = int(kinds.max()) + 1
    beam = min(max(_LABELS // (len(steps) * count), 1), 32)
    labels = np.full((len(steps) + 1, beam * count, _IDLE + len(hosts)), np.inf)
    labels[0, 0] = [0.0] * _IDLE + [-1.0] * len(hosts)
    _extend(t, hosts, kinds, beam, steps, labels)

    rows = solo_rows(np.arange(len(graph)), 0)
    rows[:, JOIN] = 1
    high, slot = len(steps), int(labels[-1, :, _TIME].argmin())
    while high:
        host, mode, low, slot = labels[high, slot, _HOST:_IDLE].astype(int)
        rows[firsts[low] : ends[high - 1], SERVER] = hosts[host]
        rows[firsts[low] : ends[high - 1], STREAM] = mode
        rows[firsts[low], JOIN], high = mode, low
    return rows[start:]
