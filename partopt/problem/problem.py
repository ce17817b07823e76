"""A graph, a cluster and a cost model: all that a latency depends on."""

from dataclasses import dataclass, field

from partopt.problem.cluster import MAX_SERVERS, Cluster
from partopt.problem.costs import Costs
from partopt.problem.errors import InputError, check_count, use_plain_numbers
from partopt.problem.graph import Graph
from partopt.problem.splitting import shard_name


@dataclass(frozen=True)
class Problem:
    """The question that every heuristic and solver answers."""

    graph: Graph
    cluster: Cluster = field(default_factory=Cluster)
    costs: Costs = field(default_factory=Costs)
    max_split: int | None = None
    """The most shards that a layer may have; `None` is the number of servers."""
    cold_start: bool = False

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        check_count("--max-split", self.max_degree, 1, MAX_SERVERS)
        if self.max_degree > 1:
            self._refuse_shard_names()

    @property
    def max_degree(self) -> int:
        """`max_split`, with its default filled in."""
        return len(self.cluster) if self.max_split is None else self.max_split

    def degrees(self, layer: int) -> range:
        """Return the degrees open to a layer; 1 leaves it whole."""
        return range(1, 2 if self.graph.layers[layer].kind == "other" else self.max_degree + 1)

    def _refuse_shard_names(self) -> None:
        position = self.graph.position
        for name in (name for name in position if "#" in name):
            owner, _, digits = name.rpartition("#")
            shards = len(self.degrees(position[owner])) if owner in position else 1
            index = int(digits) if digits.isdecimal() and len(digits) < 9 else shards
            if shards > 1 and index < shards and name == shard_name(owner, index):
                raise InputError(
                    f"layer {name!r} has the name of a shard of {owner!r};"
                    " rename it, or use --max-split 1."
                )
