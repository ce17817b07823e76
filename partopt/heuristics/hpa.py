"""HPA: split layers across servers where it pays, partition as MEDIA does, schedule by HEFT."""

from collections.abc import Mapping

from partopt.heuristics.estimates import typical_link, typical_server
from partopt.heuristics.media import partition
from partopt.heuristics.occ import occ
from partopt.heuristics.scheduling import list_schedule
from partopt.problem.errors import check_number
from partopt.problem.evaluator import evaluate
from partopt.problem.graph import MB
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem
from partopt.problem.splitting import expand, gather_bytes, shard

_DEGREE_ALWAYS_OPEN = 4


def hpa(
    problem: Problem,
    *,
    min_saving: float = 0.05,
    degree_tolerance: float = 0.01,
    max_work_ms: float = 150.0,
    max_shards: int = 100_000,
    join_protection: bool = True,
    insertion: bool = True,
    streamed: bool = False,
) -> Plan:
    """Return the best of the pipeline with splits, the same without them, and OCC's plan.

    Unlike the original simulator, it never merges partitions into a cycle, and a shard
    receives its layer's whole input.
    """
    check_number("min_saving", min_saving, most=1)
    check_number("degree_tolerance", degree_tolerance)

    def pipeline(splits: Mapping[str, int]) -> Plan:
        graph = expand(problem.graph, problem.costs, splits)
        rows = ((graph.position[name], degree) for name, degree in splits.items())
        barriers = {row: range(row - degree, row) for row, degree in rows}
        groups = partition(problem, graph, join_protection, max_work_ms, barriers)
        return Plan(list_schedule(problem, graph, groups, insertion, streamed, barriers), splits)

    splits = choose_splits(problem, min_saving, degree_tolerance, max_shards)
    plans = [*([pipeline(splits)] if splits else []), pipeline({}), occ(problem)]
    return min(plans, key=lambda plan: evaluate(problem, plan).latency_ms)


def choose_splits(
    problem: Problem, min_saving: float, degree_tolerance: float, max_shards: int
) -> dict[str, int]:
    """(Stages 1 and 2) Return the degree of each layer that is worth splitting."""
    surface = CostSurface(problem)
    layers = [layer for layer in range(len(problem.graph)) if len(problem.degrees(layer)) > 1]
    affordable = max(_DEGREE_ALWAYS_OPEN, max_shards // max(1, len(layers)))
    degrees = range(1, min(problem.max_degree, len(problem.cluster), affordable) + 1)
    splits = {}
    for layer in layers:
        times = [surface.estimate_ms(layer, degree) for degree in degrees]
        if min(times) <= times[0] * (1 - min_saving):
            enough_ms = min(times) * (1 + degree_tolerance)
            degree = next(k for k, ms in zip(degrees, times, strict=True) if ms <= enough_ms)
            if degree > 1:
                splits[problem.graph.layers[layer].name] = degree
    return splits


class CostSurface:
    """(Stage 1) The estimated time of each layer at each degree, on the fastest servers."""

    def __init__(self, problem: Problem) -> None:
        self._graph, self._costs = problem.graph, problem.costs
        self._speeds = sorted((server.speed for server in problem.cluster.servers), reverse=True)
        self._epc_mb = typical_server(problem.cluster).epc_mb
        self._link = typical_link(problem.cluster)

    def estimate_ms(self, layer: int, degree: int) -> float:
        """Return the time of the slowest shard, plus that of the collective."""
        graph, costs, link = self._graph, self._costs, self._link
        whole = graph.layers[layer]
        piece = whole if degree == 1 else shard(graph, costs, layer, degree)
        penalty = costs.penalty((piece.weight_bytes + piece.activation_bytes) / MB, self._epc_mb)
        compute_ms = costs.layer_ms(piece, self._speeds[degree - 1], penalty, False)
        if degree == 1:
            return compute_ms
        # `gather_bytes` already weighs an AllReduce's volume by its probability.
        rtt_ms = link.rtt_ms * (1.0 if whole.kind == "conv" else costs.sync_probability)
        return compute_ms + rtt_ms + link.transfer_ms(gather_bytes(graph, costs, layer, degree))
