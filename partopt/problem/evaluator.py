"""The one evaluator: it checks and prices every plan, whatever made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from partopt.problem.cluster import Server
from partopt.problem.costs import Costs
from partopt.problem.graph import Graph
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem
from partopt.problem.splitting import expand
from partopt.problem.validity import check_splits, locate


class Price(NamedTuple):
    """What a partition costs on one server in one weight mode, wherever it stands in a plan."""

    duration_ms: float
    memory_mb: float
    penalty: float
    peak_bytes: float
    resident_bytes: float
    streamed: bool


class Share(NamedTuple):
    """What all the partitions of one server need at once."""

    peak_bytes: float = 0.0
    resident_bytes: float = 0.0
    streams: bool = False

    def plus(self, price: Price) -> "Share":
        """Return the share with one more partition."""
        return Share(
            max(self.peak_bytes, price.peak_bytes),
            self.resident_bytes + price.resident_bytes,
            self.streams or price.streamed,
        )

    def overflows(self, costs: Costs, server: Server) -> bool:
        """Return whether the share is too large for the server's EPC."""
        return costs.memory_mb(*self) > server.epc_mb


class Message(NamedTuple):
    """All the tensors that one partition takes from an earlier one."""

    sender: int
    size_bytes: float
    arrival_ms: float


class Run(NamedTuple):
    """One partition in a schedule."""

    members: list[int]
    server: int
    price: Price
    previous: int | None
    """The partition before it on its server."""
    switch_ms: float
    """The switch after `previous`; for a server's first partition, the cold load."""
    messages: list[Message]
    start_ms: float
    end_ms: float


@dataclass(frozen=True)
class Schedule:
    """A valid plan with its times. Runs are in plan order; their members index `graph`."""

    problem: Problem
    plan: Plan
    graph: Graph
    """The expanded graph."""
    runs: tuple[Run, ...]
    shares: dict[int, Share]
    """The share of each server that is used."""
    setup_ms: float
    """Enclave creation and handshakes, which a cold start adds to the last end."""
    latency_ms: float


def price_partition(
    graph: Graph, costs: Costs, members: Sequence[int], server: Server, streamed: bool
) -> Price:
    """Return the price of the partition with these layers, given in ascending order."""
    layers = [graph.layers[member] for member in members]
    peak_bytes = graph.peak_bytes(members)
    resident_bytes = 0.0 if streamed else sum([layer.weight_bytes for layer in layers])
    memory_mb = costs.memory_mb(peak_bytes, resident_bytes, streamed)
    penalty = costs.penalty(memory_mb, server.epc_mb)
    busy_ms = sum([costs.layer_ms(layer, server.speed, penalty, streamed) for layer in layers])
    return Price(costs.entry_ms + busy_ms, memory_mb, penalty, peak_bytes, resident_bytes, streamed)


def message_bytes(graph: Graph, members: Sequence[int], home: Sequence[int]) -> dict[int, float]:
    """Return the bytes that a partition takes from each other one; `home` maps layers to them."""
    sizes: dict[int, float] = {}
    for index in dict.fromkeys([index for member in members for index in graph.inputs[member]]):
        tensor = graph.tensors[index]
        sender = home[tensor.producer]
        sizes[sender] = sizes.get(sender, 0.0) + tensor.size_bytes
    sizes.pop(home[members[0]], None)
    return sizes


def evaluate(problem: Problem, plan: Plan) -> Schedule:
    """Return the times of a plan, or raise `InvalidPlanError` with the reason it cannot run."""
    costs, cluster = problem.costs, problem.cluster
    check_splits(problem, plan)
    graph = expand(problem.graph, costs, plan.splits)
    home = locate(problem, plan, graph)
    members: list[list[int]] = [[] for _ in plan.partitions]
    for layer, index in enumerate(home):
        members[index].append(layer)

    prices = []
    shares: dict[int, Share] = {}
    for layers, partition in zip(members, plan.partitions, strict=True):
        server = partition.server
        price = price_partition(graph, costs, layers, cluster.servers[server], partition.streamed)
        prices.append(price)
        shares[server] = shares.get(server, Share()).plus(price)
    overflows = {s: share.overflows(costs, cluster.servers[s]) for s, share in shares.items()}

    runs: list[Run] = []
    last: dict[int, tuple[int, float]] = {}
    for index, (layers, price) in enumerate(zip(members, prices, strict=True)):
        server = plan.partitions[index].server
        swap_ms = costs.swap_ms(price.memory_mb, price.resident_bytes, overflows[server])
        if server in last:
            previous, eviction_ms = last[server]
            switch_ms = eviction_ms + swap_ms
            start_ms = runs[previous].end_ms + switch_ms
        else:
            previous = None
            loaded = price if overflows[server] else shares[server]
            start_ms = switch_ms = costs.load_ms(loaded.resident_bytes) if problem.cold_start else 0
        messages = []
        for sender, size_bytes in message_bytes(graph, layers, home).items():
            source = runs[sender]
            arrival_ms = source.end_ms + cluster.message_ms(source.server, server, size_bytes)
            messages.append(Message(sender, size_bytes, arrival_ms))
            start_ms = max(start_ms, arrival_ms)
        end_ms = start_ms + price.duration_ms
        runs.append(Run(layers, server, price, previous, switch_ms, messages, start_ms, end_ms))
        last[server] = index, swap_ms

    setup_ms = _setup_ms(costs, runs) if problem.cold_start else 0.0
    latency_ms = max(run.end_ms for run in runs) + setup_ms
    return Schedule(problem, plan, graph, tuple(runs), shares, setup_ms, latency_ms)


def _setup_ms(costs: Costs, runs: Sequence[Run]) -> float:
    ends = {frozenset((run.server, runs[m.sender].server)) for run in runs for m in run.messages}
    pairs = sum(len(pair) == 2 for pair in ends)
    return len({run.server for run in runs}) * costs.enclave_start_ms + pairs * costs.handshake_ms
