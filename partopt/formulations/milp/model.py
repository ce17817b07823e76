"""The whole MILP, and how large it would be."""

from collections.abc import Callable

from partopt.formulations.milp.memory import Memory
from partopt.formulations.milp.nodes import Nodes, count_nodes
from partopt.formulations.milp.options import can_merge
from partopt.formulations.milp.partitions import Partitions
from partopt.formulations.milp.placement import Placement
from partopt.formulations.milp.program import Program
from partopt.formulations.milp.timing import Timing
from partopt.problem.problem import Problem

_HEADROOM = 1.001  # Keeps the known plan clear of the limits that its own latency sets.
_MAX_NODES = 4000


class Model:
    """The MILP of every plan no slower than `latency_ms`. Its objective is the latency in ms.

    With an `overflow_margin` of 0 it leaves out no such plan, so its bounds are true.
    """

    def __init__(
        self,
        problem: Problem,
        latency_ms: float,
        affordable: Callable[[int], bool],
        overflow_margin: float = 0.0,
    ) -> None:
        self.horizon_ms = latency_ms * _HEADROOM or 1.0
        self.program = Program(affordable)
        self.placement = Placement(self.program, problem, Nodes(problem), self.horizon_ms)
        self.partitions = Partitions(self.placement)
        memory = Memory(self.placement, self.partitions, overflow_margin)
        self.latency = Timing(self.placement, self.partitions, memory).latency
        self.program.problem.setObjective(self.horizon_ms * self.latency)


def fits(problem: Problem, rows: float) -> bool:
    """Return at once whether the model is expected to be no larger than this many rows."""
    count, servers = count_nodes(problem), len(problem.cluster)
    shards = count - len(problem.graph) + 1
    edges = sum(map(len, problem.graph.predecessors))
    forms = count + shards * problem.max_degree // 2
    if count > _MAX_NODES or 8 * forms * servers + (edges + forms) * servers**2 // 2 > rows:
        return False
    nodes = Nodes(problem)
    unrelated = sum(nodes.unrelated(j).bit_count() for j in range(count))
    expected = 8 * forms * servers + (len(nodes.edges) + forms) * servers**2 // 2
    expected += unrelated * (2 * servers + 4)
    if can_merge(problem):
        density = len(nodes.edges) / count
        related = count * (count - 1) // 2 - unrelated
        expected += int(
            unrelated * (14 + 3 * density**2) + related * (servers + 7) + shards * count
        )
    return expected <= rows
