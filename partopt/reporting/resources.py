"""The hardware that `size` varies: its amounts, and the problem at each."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

from partopt.datasets.loading import load
from partopt.problem.cluster import Cluster
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem

UNITS = {"servers": "servers", "bandwidth": "Mbps", "epc": "MB"}
DEFAULT_MOST_MBPS = 1e6
MAX_CHOICES = 64
"""The most sets of unequal servers that are tried for one count."""


class Setup(NamedTuple):
    """A problem, and which of the original servers its cluster has."""

    problem: Problem
    servers: tuple[int, ...]


def amounts(problem: Problem, resource: str, most: float | None) -> list[float]:
    """Return the amounts to choose from: counts, whole MB or Mbps, to three significant figures."""
    if resource == "servers":
        return list(range(1, int(min(len(problem.cluster), most or math.inf)) + 1))
    if resource == "bandwidth":
        small, power, top = [], -5, most or DEFAULT_MOST_MBPS
    else:
        small, power, top = list(range(1, 100)), 0, most or _ample_epc_mb(problem)
    steps = (float(f"{digits}e{e}") for e in itertools.count(power) for digits in range(100, 1000))
    return [*itertools.takewhile(lambda step: step < top, itertools.chain(small, steps)), top]


def _ample_epc_mb(problem: Problem) -> float:
    """Return an EPC that no plan can overflow, so that a larger one changes nothing."""
    graph = problem.graph
    tensor_bytes = sum(tensor.size_bytes for tensor in graph.tensors)
    gather_bytes = 2 * (problem.max_degree - 1) * max(map(graph.output_bytes, range(len(graph))))
    peak_bytes = max(layer.activation_bytes for layer in graph.layers) + tensor_bytes + gather_bytes
    weight_bytes = sum(layer.weight_bytes for layer in graph.layers)
    return math.floor(problem.costs.memory_mb(peak_bytes, weight_bytes, streams=True)) + 1


def with_amount(problem: Problem, resource: str, amount: float) -> Setup:
    """Return the problem with this bandwidth on every link, or this EPC on every server."""
    if resource == "bandwidth":
        changed = load(problem.graph, cluster=problem.cluster, bandwidth_mbps=amount, max_split=1)
    else:
        changed = load(problem.graph, cluster=problem.cluster, epc_mb=amount, max_split=1)
    return Setup(replace(problem, cluster=changed.cluster), tuple(range(len(problem.cluster))))


def with_servers(problem: Problem, servers: tuple[int, ...]) -> Setup:
    """Return the problem on some of its servers, ascending. A default `max_split` follows."""
    cluster, new = problem.cluster, {old: index for index, old in enumerate(servers)}
    links = {
        (new[a], new[b]): link for (a, b), link in cluster.links.items() if {a, b} <= new.keys()
    }
    smaller = Cluster(tuple(cluster.servers[s] for s in servers), cluster.link, links)
    return Setup(replace(problem, cluster=smaller), servers)


def server_choices(problem: Problem, count: int) -> tuple[list[Setup], bool]:
    """Return the sets of `count` servers that could be best, and whether those are all of them."""
    cluster = problem.cluster
    servers = cluster.servers
    order = sorted(range(len(cluster)), key=lambda s: (-servers[s].speed, -servers[s].epc_mb))
    group = {s: index for index, members in enumerate(cluster.classes) for s in members}
    special = {s for pair, link in cluster.links.items() if link != cluster.link for s in pair}

    def outdoes(a: int, b: int) -> bool:
        """Whether `a`, which is no slower, serves every plan at least as well as `b`."""
        more_mb = servers[a].epc_mb - servers[b].epc_mb  # A cold start may gain by overflowing.
        roomy = more_mb == 0 or (more_mb > 0 and not problem.cold_start)
        return group[a] == group[b] or (roomy and a not in special and b not in special)

    found: list[Setup] = []
    stack: list[tuple[tuple[int, ...], list[int]]] = [((), order)]
    while stack and len(found) <= MAX_CHOICES:
        chosen, left = stack.pop()
        if len(chosen) == count:
            found.append(with_servers(problem, tuple(sorted(chosen))))
        elif len(chosen) + len(left) >= count:
            first, *rest = left
            stack.append((chosen, [s for s in rest if not outdoes(first, s)]))
            stack.append(((*chosen, first), rest))
    return found[:MAX_CHOICES], len(found) <= MAX_CHOICES


def without_idle_servers(problem: Problem, setup: Setup, plan: Plan) -> tuple[Setup, Plan]:
    """Return a plan on the servers that it uses, and any more that its splits call for."""
    used = {partition.server for partition in plan.partitions}
    shards = max(plan.splits.values(), default=1) if problem.max_split is None else 1
    idle = [s for s in range(len(setup.servers)) if s not in used]
    kept = sorted([*used, *idle[: max(0, shards - len(used))]])
    new = {old: index for index, old in enumerate(kept)}
    partitions = tuple(replace(p, server=new[p.server]) for p in plan.partitions)
    smaller = with_servers(problem, tuple(setup.servers[s] for s in kept))
    return smaller, Plan(partitions, plan.splits)
