"""MEDIA (ICDCS 2022): select edges, contract them while memory allows, then list-schedule."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from partopt.heuristics.contraction import Contraction
from partopt.heuristics.estimates import typical_link, typical_server
from partopt.heuristics.scheduling import list_schedule
from partopt.problem.graph import MB, Graph, Layer
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem


def media(problem: Problem, *, join_protection: bool = True, streamed: bool = False) -> Plan:
    """Run the paper's Algorithms 1 to 3.

    Join protection is not in the paper, nor is the refusal of merges that would form a cycle.
    """
    groups = partition(problem, problem.graph, join_protection)
    return Plan(list_schedule(problem, problem.graph, groups, False, streamed))


def select_edges(graph: Graph, join_protection: bool) -> list[tuple[int, int]]:
    """(Algorithm 1) Return the edges that may be contracted, in the order of selection."""
    level: list[int] = []
    for sources in graph.predecessors:
        level.append(1 + max([level[source] for source in sources], default=-1))
    entered = [False] * len(graph)
    edges = []
    for u in sorted(range(len(graph)), key=level.__getitem__):
        sizes = graph.successors[u]
        if any(entered[w] and level[w] == level[u] + 1 for w in sizes):
            continue
        for v in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if len(sizes) > 1 and len(graph.predecessors[v]) > 1:
                continue
            if not (join_protection and entered[v]):
                edges.append((u, v))
                entered[v] = True
                if level[v] == level[u] + 1:
                    break  # Fork protection now holds for the rest of u's edges.
    return edges


class _Load(NamedTuple):
    """A partition as the paper counts it: plain sums over its layers."""

    work_ms: float
    memory_mb: float


class _Shards:
    """Which split layers each partition has a shard of, and which barriers it holds."""

    def __init__(self, barriers: Mapping[int, range]) -> None:
        self._owners = {shard: {barrier} for barrier in barriers for shard in barriers[barrier]}
        self._loose = {barrier: barrier for barrier in barriers}
        """The partition's barrier that has none of its shards in the partition."""

    def allow(self, p: int, q: int) -> bool:
        """Refuse two shards of one layer, and two barriers that might need different servers."""
        apart = self._owners.get(p, set()).isdisjoint(self._owners.get(q, set()))
        return apart and len(self._still_loose(p, q)) < 2

    def merge(self, p: int, q: int, merged: int) -> None:
        loose = self._still_loose(p, q)
        self._loose.pop(p, None)
        self._loose.pop(q, None)
        if loose:
            self._loose[merged] = loose[0]
        few, many = sorted((self._owners.pop(p, set()), self._owners.pop(q, set())), key=len)
        many |= few
        self._owners[merged] = many

    def _still_loose(self, p: int, q: int) -> list[int]:
        return [
            self._loose[one]
            for one, other in ((p, q), (q, p))
            if one in self._loose and self._loose[one] not in self._owners.get(other, ())
        ]


def partition(
    problem: Problem,
    graph: Graph,
    join_protection: bool,
    max_work_ms: float = math.inf,
    barriers: Mapping[int, range] | None = None,
) -> list[list[int]]:
    """(Algorithm 2) Return the partitions of `graph`, each after those that it needs.

    HPA adds a cap on a merged partition's work, and the shards of each barrier.
    """
    costs, server = problem.costs, typical_server(problem.cluster)
    link = typical_link(problem.cluster)

    def time_ms(load: _Load) -> float:
        penalty = costs.penalty(load.memory_mb, server.epc_mb)
        return costs.layer_ms(Layer("", load.work_ms), server.speed, penalty, False)

    loads = [_Load(v.work_ms, (v.weight_bytes + v.activation_bytes) / MB) for v in graph.layers]
    oversized = [load.memory_mb > server.epc_mb for load in loads]
    shards = _Shards(barriers) if barriers else None
    parts = Contraction(graph)
    for u, v in select_edges(graph, join_protection):
        p, q = parts.find(u), parts.find(v)
        if p == q or oversized[u] or oversized[v] or (shards and not shards.allow(p, q)):
            continue
        both = _Load(loads[p].work_ms + loads[q].work_ms, loads[p].memory_mb + loads[q].memory_mb)
        if both.work_ms > max_work_ms:
            continue
        if both.memory_mb > server.epc_mb:
            message_ms = link.message_ms(parts.bytes_between(p, q))
            if time_ms(both) > time_ms(loads[p]) + message_ms + time_ms(loads[q]):
                continue
        if (merged := parts.merge(p, q)) is not None:
            loads[merged] = both
            if shards:
                shards.merge(p, q, merged)
    return parts.groups()
