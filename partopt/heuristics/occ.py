"""Occlumency (Lee et al., MobiCom 2019): one enclave, with the weights streamed through it."""

from bisect import bisect_left

from partopt.problem.cluster import Server
from partopt.problem.evaluator import price_partition
from partopt.problem.plan import Partition, Plan, weight_mode
from partopt.problem.problem import Problem


def occ(problem: Problem, *, streamed: bool = True) -> Plan:
    """Cut the canonical order, on the fastest server, wherever memory would pass the EPC.

    Unlike the paper, it does not tile a convolution that is too large: that layer pages alone.
    """
    servers, names = problem.cluster.servers, list(problem.graph.position)
    fastest = max(range(len(servers)), key=lambda index: servers[index].speed)
    partitions = []
    first = 0
    while first < len(names):
        stop = _stop(problem, servers[fastest], streamed, first)
        partitions.append(Partition(tuple(names[first:stop]), fastest, weight_mode(streamed)))
        first = stop
    return Plan(tuple(partitions))


def _stop(problem: Problem, server: Server, streamed: bool, first: int) -> int:
    """Return the first layer that does not fit in the partition that starts at `first`.

    One more layer never lowers the memory, so doubling and then halving finds it.
    """
    graph = problem.graph

    def too_large(last: int) -> bool:
        price = price_partition(graph, problem.costs, range(first, last + 1), server, streamed)
        return price.memory_mb > server.epc_mb

    low = probe = first + 1
    while probe < len(graph) and not too_large(probe):
        low, probe = probe + 1, 2 * probe - first + 1
    if probe >= len(graph) and not too_large(probe := len(graph) - 1):
        return len(graph)
    return bisect_left(range(len(graph)), True, low, probe, key=too_large)
