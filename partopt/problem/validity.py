"""The rules that a plan must keep to run at all."""

from collections.abc import Sequence

from partopt.problem.errors import InvalidPlanError, unknown_name
from partopt.problem.graph import Graph
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem


def check_splits(problem: Problem, plan: Plan) -> None:
    """Refuse a split of a layer that does not exist or split, or to a degree out of range."""
    graph = problem.graph
    for name, degree in plan.splits.items():
        if name not in graph.position:
            raise InvalidPlanError(f"splits: {unknown_name('layer', name, graph.position)}")
        if graph.layers[graph.position[name]].kind == "other":
            raise InvalidPlanError(
                f"layer {name!r} is split, but only conv and linear layers can be."
            )
        if not hasattr(degree, "__index__") or not 2 <= degree <= problem.max_degree:
            raise InvalidPlanError(
                f"layer {name!r} is split {degree} ways, but a split has at least 2 shards"
                f" and at most max_split, which is {problem.max_degree}."
            )


def locate(problem: Problem, plan: Plan, expanded: Graph) -> list[int]:
    """Return the partition of each layer of the expanded graph, if the plan can run."""
    home = [-1] * len(expanded)
    servers = range(len(problem.cluster))
    for index, partition in enumerate(plan.partitions):
        if not partition.layers:
            raise InvalidPlanError(f"partition {index} holds no layer.")
        if not hasattr(partition.server, "__index__") or partition.server not in servers:
            raise InvalidPlanError(
                f"partition {index} is on server {partition.server!r},"
                f" but the servers are 0 to {len(problem.cluster) - 1}."
            )
        if partition.weights not in ("resident", "streamed"):
            raise InvalidPlanError(
                f"partition {index} has weights {partition.weights!r}, not resident or streamed."
            )
        for name in partition.layers:
            layer = expanded.position.get(name)
            if layer is None:
                error = unknown_name("layer", name, expanded.position)
                raise InvalidPlanError(f"partition {index}: {error}")
            if home[layer] >= 0:
                raise InvalidPlanError(
                    f"layer {name!r} is listed twice: in partitions {home[layer]} and {index}."
                )
            home[layer] = index
    if -1 in home:
        others = f", nor are {home.count(-1) - 1} more" if home.count(-1) > 1 else ""
        name = expanded.layers[home.index(-1)].name
        raise InvalidPlanError(f"layer {name!r} is in no partition{others}.")
    _check_order(expanded, home)
    _check_barriers(plan, expanded, home)
    return home


def _check_order(expanded: Graph, home: Sequence[int]) -> None:
    for tensor in expanded.tensors:
        for consumer in tensor.consumers:
            if home[consumer] < home[tensor.producer]:
                raise InvalidPlanError(
                    f"partition {home[consumer]} is listed before partition"
                    f" {home[tensor.producer]}, but its layer {expanded.layers[consumer].name!r}"
                    f" needs the output of {expanded.layers[tensor.producer].name!r} from there."
                )


def _check_barriers(plan: Plan, expanded: Graph, home: Sequence[int]) -> None:
    for name in plan.splits:
        barrier = expanded.position[name]
        server = plan.partitions[home[barrier]].server
        if all(plan.partitions[home[s]].server != server for s in expanded.predecessors[barrier]):
            raise InvalidPlanError(
                f"the barrier {name!r} is on server {server}, which holds none of its shards."
            )
