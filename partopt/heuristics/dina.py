"""DINA (IEEE TPDS 2024): parts in proportion to speed, then swap-matching."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from partopt.problem.cluster import MAX_SERVERS, Cluster
from partopt.problem.errors import check_count
from partopt.problem.evaluator import evaluate, message_bytes
from partopt.problem.graph import Graph, Layer, Tensor
from partopt.problem.plan import Partition, Plan, weight_mode
from partopt.problem.problem import Problem

_ROUNDING = 1e-12


def dina(
    problem: Problem, *, parts: int = 2, swap_matching: bool = True, streamed: bool = False
) -> Plan:
    """Cut the canonical order into `parts`, one to a server, and swap servers while that helps.

    The paper matches by each side's utility; here a swap is judged by the plan's latency.
    """
    check_count("parts", parts, 1, MAX_SERVERS)
    graph = problem.graph
    runs = _cut(graph, [server.speed for server in problem.cluster.servers[:parts]])
    names = [tuple(graph.layers[layer].name for layer in run) for run in runs]
    servers = list(range(len(runs)))
    if swap_matching and streamed:
        servers = _match(problem, names, streamed)
    elif swap_matching:
        outline = replace(problem, graph=_outline(graph, runs))
        servers = _match(outline, [(name,) for name in outline.graph.position], streamed)
    return _plan(names, servers, streamed)


def _cut(graph: Graph, speeds: Sequence[float]) -> list[range]:
    """Close each part once its work reaches its server's share; the last takes what is left."""
    ms_per_speed = sum(layer.work_ms for layer in graph.layers) / sum(speeds)
    starts = [0]
    work_ms = 0.0
    for index, layer in enumerate(graph.layers[:-1]):
        if len(starts) == len(speeds):
            break
        work_ms += layer.work_ms
        if work_ms >= ms_per_speed * speeds[len(starts) - 1] * (1 - _ROUNDING):
            starts.append(index + 1)
            work_ms = 0.0
    return list(itertools.starmap(range, itertools.pairwise([*starts, len(graph)])))


def _outline(graph: Graph, runs: Sequence[range]) -> Graph:
    """Return a graph with a layer for each part, which costs the same if weights are resident."""
    home = [part for part, run in enumerate(runs) for _ in run]
    layers = []
    tensors = []
    for part, run in enumerate(runs):
        inside = graph.layers[run.start : run.stop]
        work_ms = sum(layer.work_ms for layer in inside)
        weight_bytes = sum(layer.weight_bytes for layer in inside)
        layers.append(Layer(str(part), work_ms, weight_bytes, graph.peak_bytes(run)))
        for sender, size_bytes in message_bytes(graph, run, home).items():
            tensors.append(Tensor(sender, size_bytes, (part,)))
    return Graph(tuple(layers), tuple(tensors))


def _match(problem: Problem, names: Sequence[tuple[str, ...]], streamed: bool) -> list[int]:
    """Return each part's server, after making the best swap until none lowers the latency."""

    def latency_ms(servers: Sequence[int]) -> float:
        return evaluate(problem, _plan(names, servers, streamed)).latency_ms

    best = list(range(len(names)))
    best_ms = latency_ms(best)
    while True:
        current = best
        for servers in _swaps(problem.cluster, current):
            if (swapped_ms := latency_ms(servers)) < best_ms * (1 - _ROUNDING):
                best, best_ms = servers, swapped_ms
        if best is current:
            return best


def _swaps(cluster: Cluster, servers: list[int]) -> Iterator[list[int]]:
    """Yield each exchange of a part's server for another part's or an idle one.

    Exchanges between interchangeable servers, which change nothing, are left out.
    """
    part_on = {server: part for part, server in enumerate(servers)}
    class_of = {server: group[0] for group in cluster.classes for server in group}
    idle = [next((s for s in group if s not in part_on), None) for group in cluster.classes]
    for part, server in enumerate(servers):
        for other in sorted([*servers[part + 1 :], *(s for s in idle if s is not None)]):
            if class_of[other] != class_of[server]:
                swapped = servers.copy()
                swapped[part] = other
                if other in part_on:
                    swapped[part_on[other]] = server
                yield swapped


def _plan(names: Sequence[tuple[str, ...]], servers: Sequence[int], streamed: bool) -> Plan:
    mode = weight_mode(streamed)
    return Plan(tuple(Partition(*pair, mode) for pair in zip(names, servers, strict=True)))
