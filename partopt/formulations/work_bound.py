"""The work bound (B1), which takes one pass over any problem."""

from partopt.problem.cluster import Server
from partopt.problem.evaluator import price_partition
from partopt.problem.graph import Graph
from partopt.problem.problem import Problem
from partopt.problem.splitting import shard


def work_bound(problem: Problem) -> float:
    """Return the longer of the heaviest path and the whole work shared out, with free messages."""
    graph, costs, servers = problem.graph, problem.costs, problem.cluster.servers
    ideal = Server(max(s.speed for s in servers), max(s.epc_mb for s in servers))
    ends_ms: list[float] = []
    work_ms = 0.0
    for index, layer in enumerate(graph.layers):
        # Among real splits, the widest has the lightest shards.
        degree = problem.degrees(index)[-1]
        tasks = Graph((layer, shard(graph, costs, index, degree)) if degree > 1 else (layer,), ())
        work_ms += min(layer.work_ms, degree * tasks.layers[-1].work_ms)
        least_ms = min(
            price_partition(tasks, costs, [task], ideal, streamed).duration_ms - costs.entry_ms
            for task in range(len(tasks))
            for streamed in (False, True)
        )
        start_ms = max((ends_ms[source] for source in graph.predecessors[index]), default=0.0)
        ends_ms.append(start_ms + least_ms)
    return max(*ends_ms, work_ms / sum(s.speed for s in servers)) + overhead_ms(problem)


def overhead_ms(problem: Problem) -> float:
    """Return what every plan pays on top of the relaxation: one entry, and one enclave if cold."""
    return problem.costs.entry_ms + problem.costs.enclave_start_ms * problem.cold_start
