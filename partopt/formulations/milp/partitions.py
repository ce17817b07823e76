"""Which nodes share a server or a partition, and in what order: (M4) to (M8)."""

from partopt.formulations.milp.nodes import members
from partopt.formulations.milp.options import can_merge
from partopt.formulations.milp.placement import Placement
from partopt.formulations.milp.program import Expression, total

Pair = tuple[int, int]
Route = tuple[float, int, int, Expression]
"""The bytes of an edge, its sending and receiving servers, and whether it runs that way."""


class Partitions:
    """The relations between pairs of nodes.

    A pair is *near* if an edge joins it or no path does. A partition that holds a *far* pair
    holds the path between them too, so what near pairs of a partition share, all its nodes share.
    """

    def __init__(self, placement: Placement) -> None:
        self._placement, self._program, self._nodes = placement, placement.program, placement.nodes
        self.merges = can_merge(placement.problem)
        self.routes: dict[Pair, list[Route]] = {}
        self.near: dict[Pair, Expression] = {}
        """For each near pair, the earlier node first, whether one partition holds both."""
        self.far: dict[Pair, Expression] = {}
        self.before: dict[Pair, Expression] = {}
        """Whether the first node is in an earlier partition of the second node's server."""
        self.rank = [
            self._program.quantity(f"rank_{i}", len(self._nodes)) for i in range(len(self._nodes))
        ]
        self._route_edges()
        self._relate_near_pairs()
        if self.merges:
            self._relate_far_pairs()
        self._keep_barriers_with_a_shard()
        self._list_partitions_in_order()

    def same(self, i: int, j: int) -> Expression:
        """Return whether one partition holds two nodes."""
        pair = (min(i, j), max(i, j))
        return 1 if i == j else self.near[pair] if pair in self.near else self.far.get(pair, 0)

    def apart(self, i: int, j: int) -> Expression:
        """Return whether an edge is present and runs between two partitions."""
        present = self._placement.present
        return present[i] + present[j] - 1 - self.near[i, j]

    def _route_edges(self) -> None:
        """(M4) An edge runs from the server of one end to the server of the other."""
        place, program = self._placement, self._program
        for i, j in self._nodes.edges:
            routes: list[Route] = []
            for degree, size_bytes in self._nodes.inputs[j][i].items():
                for s in place.servers:
                    leaving = [
                        (size_bytes, s, t, program.fraction(f"route_{i}_{j}_{degree or 0}_{s}_{t}"))
                        for t in place.servers
                        if place.problem.cluster.message_ms(s, t, size_bytes) <= place.horizon_ms
                    ]
                    sent = place.on[i][s]
                    if degree is not None:
                        sent = total(
                            c.taken for c in place.choices[i] if c.option[:2] == (degree, s)
                        )
                    self._carry(leaving, sent, self._nodes.all[j].optional)
                    routes += leaving
            for t in place.servers:
                arriving = [route for route in routes if route[2] == t]
                self._carry(arriving, place.on[j][t], self._nodes.all[i].optional)
            self.routes[i, j] = routes

    def _carry(self, routes: list[Route], end: Expression, optional: bool) -> None:
        used = total(route[3] for route in routes)
        if optional:
            self._program.require("M4", end - used)
        else:
            self._program.equate("M4", used, end)

    def _local(self, i: int, j: int) -> Expression:
        return total(used for _, s, t, used in self.routes[i, j] if s == t)

    def _relate_near_pairs(self) -> None:
        """(M5) Two nodes on a server share a partition and its mode, or one comes first."""
        place, program, nodes = self._placement, self._program, self._nodes
        unrelated = [(i, j) for j in range(len(nodes)) for i in members(nodes.unrelated(j))]
        for i, j in (*nodes.edges, *unrelated):
            same = self.near[i, j] = program.binary(f"same_{i}_{j}") if self.merges else 0
            if (i, j) in self.routes:
                self.before[i, j] = self._local(i, j) - same
                program.require("M5", self.before[i, j])
            else:
                together = self.before[i, j] = program.binary(f"before_{i}_{j}")
                if nodes.all[i].layer != nodes.all[j].layer:  # Like shards keep their order.
                    self.before[j, i] = program.binary(f"before_{j}_{i}")
                    together = together + self.before[j, i]
                self._tie_to_servers("M5", i, j, together + same, exactly=True)
            if self.merges:
                program.match("M5", place.streamed[i], place.streamed[j], same)

    def _relate_far_pairs(self) -> None:
        """(M6) A partition holds the ends of a path exactly when it holds the whole path."""
        problem, program, nodes = self._placement.problem, self._program, self._nodes
        switches = problem.costs.switch != "never"
        for j, sources in enumerate(nodes.inputs):
            steps = [m for m in sources if not nodes.all[m].optional]
            for i in reversed(list(members(nodes.ancestors[j]))):
                between = [m for m in steps if m != i and nodes.leads(i, m)]
                if i not in sources:
                    self.far[i, j] = program.fraction(f"same_{i}_{j}")
                    if switches or problem.cold_start:
                        self.before[i, j] = program.fraction(f"before_{i}_{j}")
                        together = self.before[i, j] + self.far[i, j]
                        self._tie_to_servers("M6", i, j, together, exactly=not switches)
                for m in between:
                    whole, head, tail = self.same(i, j), self.same(i, m), self.near[m, j]
                    program.require("M6", head - whole)
                    program.require("M6", tail - whole)
                    program.require("M6", whole - head - tail + 1)

    def _tie_to_servers(
        self, label: str, i: int, j: int, together: Expression, exactly: bool
    ) -> None:
        place, program = self._placement, self._program
        if exactly and self._nodes.all[i].optional:
            program.require(label, place.present[i] - together)
        for first, second in zip(place.on[i], place.on[j], strict=True):
            program.require(label, together - first - second + 1)
            if exactly:
                program.require(label, 1 - first + second - together)

    def _keep_barriers_with_a_shard(self) -> None:
        """(M7) A barrier is on a shard's server. That of a whole layer is in its partition."""
        for shards, barrier in zip(self._nodes.readers, self._nodes.writers, strict=True):
            if len(shards) > 1:
                self._program.require("M7", total(self._local(i, barrier) for i in shards) - 1)
                if self.merges:
                    whole = self._placement.having(barrier, 1)
                    self._program.require("M7", self.near[shards[0], barrier] - whole)

    def _list_partitions_in_order(self) -> None:
        """(M8) Ranks rule out cycles, which times cannot do where partitions take no time."""
        program, rank = self._program, self.rank
        for (i, j), same in self.near.items():
            if self.merges:
                program.match("M8", rank[i], rank[j], same)
            if (i, j) in self.routes:
                program.require("M8", rank[j] - rank[i] - self.apart(i, j))
                continue
            for first, second in ((i, j), (j, i)):
                if (first, second) in self.before:
                    program.require(
                        "M8", rank[second] - rank[first] - 1, self.before[first, second]
                    )
