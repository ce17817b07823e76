"""A problem as arrays, for compiled code."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from partopt.problem.costs import Costs
from partopt.problem.problem import Problem
from partopt.problem.splitting import gather_bytes, shard
from partopt.relaxation.compiled import Floats, Ints, compiled, inlined

_MAX_SERVERS = 24
_MAX_DEGREE = 24
_MAX_CELLS = 12_000_000


class Rules(NamedTuple):
    """The constants of `Costs`, in a form that its own methods can be compiled for."""

    jump: float
    slope: float
    knee: float
    fragmentation: float
    runtime_mb: float
    ring_mb: float
    entry_ms: float
    swap_ms_per_mb: float
    """Half a switch, for each MB of a partition's memory."""
    swap_ms_per_byte: float
    """Half a switch, for each resident byte of a partition whose server overflows."""
    cold_ms_per_byte: float
    enclave_ms: float
    handshake_ms: float


memory_mb: Callable[..., float] = inlined(Costs.memory_mb)
penalty: Callable[..., float] = inlined(Costs.penalty)


class Edges(NamedTuple):
    """Adjacency lists: those of layer `v` are at `start[v]` up to `start[v + 1]`."""

    start: Ints
    other: Ints
    size: Floats

    def of(self, layer: int) -> dict[int, float]:
        """Return the bytes on each edge of a layer, by its other end."""
        span = slice(self.start[layer], self.start[layer + 1])
        return dict(zip(self.other[span].tolist(), self.size[span].tolist(), strict=True))


class Tables(NamedTuple):
    """Arrays indexed by layer, degree and server. At degree k > 1 they describe one shard."""

    rules: Rules
    before: Edges
    after: Edges
    inputs: Edges
    """Here `other` is a tensor."""
    producer: Ints
    most: Ints
    """The highest degree of each layer."""
    output: Floats
    work: Floats
    weight: Floats
    activation: Floats
    stream_ms: Floats
    gather: Floats
    task_ms: Floats
    """The time of a layer or shard alone in a partition, in its cheaper mode, without entry."""
    speed: Floats
    epc: Floats
    hop_ms: Floats
    """The RTT, and the entry of the partition that receives; 0 on the diagonal."""
    byte_ms: Floats


@dataclass(frozen=True)
class Relaxation:
    """The tables of a problem. Their servers are positions in `servers`."""

    problem: Problem
    tables: Tables
    servers: list[int]
    classes: list[list[int]]
    """Groups of interchangeable servers."""
    complete: bool
    """False if servers or degrees were left out to save memory: then it bounds nothing."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Return the relaxation, on the fastest servers alone if the cluster is very large."""
        cluster, count = problem.cluster, len(problem.graph)
        splittable = any(layer.kind != "other" for layer in problem.graph.layers)
        wanted = problem.max_degree if splittable else 1
        size = min(len(cluster), _MAX_SERVERS, max(2, _MAX_CELLS // (3 * count)))
        degree = min(wanted, _MAX_DEGREE, max(1, _MAX_CELLS // (count * size) - 1))
        by_merit = sorted(
            range(len(cluster)),
            key=lambda s: (-cluster.servers[s].speed, -cluster.servers[s].epc_mb),
        )
        servers = sorted(by_merit[:size])
        groups = ([servers.index(s) for s in group if s in servers] for group in cluster.classes)
        complete = size == len(cluster) and degree == wanted
        tables = _tables(problem, servers, degree)
        return cls(problem, tables, servers, [group for group in groups if group], complete)

    @property
    def exact(self) -> bool:
        """Whether each of its schedules is a plan with the same latency."""
        costs = self.problem.costs
        return costs.switch == "never" and not costs.entry_ms and not self.problem.cold_start

    def message_ms(self, size_bytes: float) -> Floats:
        """Return the delay of a tensor from each server to each."""
        return self.tables.hop_ms + size_bytes * self.tables.byte_ms


@inlined
def alone_ms(t: Tables, layer: int, degree: int, server: int, streamed: bool) -> float:
    """Return the time of a layer or shard in a partition of its own, without the entry."""
    resident = 0.0 if streamed else t.weight[layer, degree]
    memory = memory_mb(t.rules, t.activation[layer, degree], resident, streamed)
    compute_ms = t.work[layer, degree] * penalty(t.rules, memory, t.epc[server]) / t.speed[server]
    return float(max(compute_ms, t.stream_ms[layer, degree]) if streamed else compute_ms)


@compiled
def fill_task_times(t: Tables, resident_ms_per_byte: float, out: Floats) -> None:
    """Give each task its cheaper mode, when each resident byte costs this much more."""
    for layer in range(len(t.most)):
        for degree in range(1, t.most[layer] + 1):
            charge_ms = resident_ms_per_byte * t.weight[layer, degree]
            for server in range(len(t.speed)):
                least = np.inf
                for mode in range(2):
                    time_ms = alone_ms(t, layer, degree, server, mode == 1)
                    least = min(least, time_ms + charge_ms * (1 - mode))
                out[layer, degree, server] = least


def charged(t: Tables, resident_ms_per_byte: float) -> Tables:
    """Return the tables with a price on resident weights."""
    task_ms = np.full_like(t.task_ms, np.inf)
    fill_task_times(t, resident_ms_per_byte, task_ms)
    return t._replace(task_ms=task_ms)


def _edges(lists: Sequence[Mapping[int, float]]) -> Edges:
    return Edges(
        np.array([0, *itertools.accumulate(map(len, lists))], np.int64),
        np.array([other for edges in lists for other in edges], np.int64),
        np.array([size for edges in lists for size in edges.values()], np.float64),
    )


def _rules(problem: Problem) -> Rules:
    costs, cold = problem.costs, problem.cold_start
    shared = [float(getattr(costs, name)) for name in Rules._fields[:7]]
    swaps = [costs.swap_ms(1.0, 0.0, False), costs.swap_ms(0.0, 1.0, True)]
    start_up = [costs.load_ms(1.0), costs.enclave_start_ms, costs.handshake_ms]
    return Rules(*shared, *swaps, *(float(cost * cold) for cost in start_up))


def _tables(problem: Problem, servers: Sequence[int], widest: int) -> Tables:
    graph, costs, cluster = problem.graph, problem.costs, problem.cluster
    most = [min(widest, len(problem.degrees(layer))) for layer in range(len(graph))]
    figures = np.zeros((4, len(graph), widest + 1))
    for layer, whole in enumerate(graph.layers):
        for degree in range(1, most[layer] + 1):
            task = whole if degree == 1 else shard(graph, costs, layer, degree)
            gather = gather_bytes(graph, costs, layer, degree) if degree > 1 else 0.0
            figures[:, layer, degree] = (
                task.work_ms,
                task.weight_bytes,
                task.activation_bytes,
                gather,
            )
    work, weight, activation, gathers = figures
    hop_ms, byte_ms = np.zeros((2, len(servers), len(servers)))
    for (a, sender), (b, receiver) in itertools.permutations(enumerate(servers), 2):
        link = cluster.between(sender, receiver)
        hop_ms[a, b], byte_ms[a, b] = link.rtt_ms + costs.entry_ms, link.transfer_ms(1.0)
    tables = Tables(
        _rules(problem),
        _edges(graph.predecessors),
        _edges(graph.successors),
        _edges([{i: graph.tensors[i].size_bytes for i in inputs} for inputs in graph.inputs]),
        np.array([tensor.producer for tensor in graph.tensors], np.int64),
        np.array(most, np.int64),
        np.array([graph.output_bytes(layer) for layer in range(len(graph))], np.float64),
        work,
        weight,
        activation,
        weight * costs.stream_ms(1.0),
        gathers,
        np.empty((len(graph), widest + 1, len(servers))),
        np.array([cluster.servers[server].speed for server in servers], np.float64),
        np.array([cluster.servers[server].epc_mb for server in servers], np.float64),
        hop_ms,
        byte_ms,
    )
    return charged(tables, 0.0)
