"""Occlumency (Lee et al., MobiCom 2019): one enclave, with the weights streamed through it."""

from partopt.problem.cluster import Server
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
    """Return the first layer that does not fit in the partition that starts at `first`."""
    graph = problem.graph
    weight_bytes = 0.0
    for layer, peak_bytes in enumerate(graph.running_peaks(first), first):
        weight_bytes += graph.layers[layer].weight_bytes
        memory_mb = problem.costs.partition_mb(peak_bytes, weight_bytes, streamed)
        if layer > first and memory_mb > server.epc_mb:
            return layer
    return len(graph)
