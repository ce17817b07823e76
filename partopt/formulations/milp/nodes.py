"""The graph that holds every way of splitting at once.

A layer that may split has a node for each possible shard, then one for its barrier. Left whole,
it is its first shard, the others are absent, and the barrier is an empty tail of that shard.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from partopt.problem.graph import Layer
from partopt.problem.problem import Problem
from partopt.problem.splitting import barrier, gather_bytes, shard

Sizes = dict[int | None, float]
"""Bytes, by the degree of the producer's layer; `None` is any degree."""


@dataclass(frozen=True)
class Node:
    """A layer, a shard or a barrier. `forms` is what it is, by its layer's degree."""

    layer: int
    forms: dict[int, Layer]
    is_barrier: bool = False

    @property
    def optional(self) -> bool:
        """Whether some degree leaves it out."""
        return 1 not in self.forms


class Flow(NamedTuple):
    """A tensor between nodes."""

    producer: int
    sizes: Sizes
    consumers: list[int]


class Nodes:
    """The nodes in canonical order. Sets of nodes are the bits of an integer."""

    def __init__(self, problem: Problem) -> None:
        graph, costs = problem.graph, problem.costs
        self.all: list[Node] = []
        self.readers: list[list[int]] = []
        """For each layer, its shards, or itself."""
        self.writers: list[int] = []
        """For each layer, its barrier, or itself."""
        self.flows: list[Flow] = []
        for v, whole in enumerate(graph.layers):
            degrees = problem.degrees(v)[1:]
            self.readers.append([len(self) + index for index in range(len(degrees) + 1)])
            self.all.append(Node(v, {1: whole} | {k: shard(graph, costs, v, k) for k in degrees}))
            for index in range(1, len(degrees) + 1):
                forms = {k: shard(graph, costs, v, k, index) for k in degrees if k > index}
                self.all.append(Node(v, forms))
            if degrees:
                for i in self.readers[v]:
                    sizes: Sizes = {k: gather_bytes(graph, costs, v, k) for k in self.all[i].forms}
                    self.flows.append(Flow(i, sizes, [len(self)]))
                forms = {1: Layer("", 0.0), 2: barrier(graph, v)}
                self.all.append(Node(v, forms, is_barrier=True))
            self.writers.append(len(self) - 1)
        for tensor in graph.tensors:
            consumers = [i for v in tensor.consumers for i in self.readers[v]]
            self.flows.append(
                Flow(self.writers[tensor.producer], {None: tensor.size_bytes}, consumers)
            )

        self.inputs: list[dict[int, Sizes]] = [{} for _ in self.all]
        """For each node, the sizes of what it takes from each earlier one."""
        for flow in self.flows:
            for consumer in flow.consumers:
                sums = self.inputs[consumer].setdefault(flow.producer, {})
                for degree, size_bytes in flow.sizes.items():
                    sums[degree] = sums.get(degree, 0.0) + size_bytes
        self.edges = [(i, j) for j, sources in enumerate(self.inputs) for i in sources]
        self.ancestors = [0] * len(self)
        self.descendants = [0] * len(self)
        for i, j in self.edges:
            self.ancestors[j] |= self.ancestors[i] | 1 << i
        for i, j in reversed(self.edges):
            self.descendants[i] |= self.descendants[j] | 1 << j

    def __len__(self) -> int:
        return len(self.all)

    def leads(self, i: int, j: int) -> bool:
        """Return whether a path runs from node `i` to node `j`, or they are one node."""
        return i == j or bool(self.ancestors[j] >> i & 1)

    def unrelated(self, j: int) -> int:
        """Return the nodes before `j` from which no path runs to it."""
        return ((1 << j) - 1) & ~self.ancestors[j]

    def bystanders(self, i: int) -> list[Flow]:
        """Return the tensors that could wait in memory, unused, while node `i` runs."""
        return [
            flow
            for flow in self.flows
            if flow.producer < i < max(flow.consumers, default=0) and i not in flow.consumers
        ]


def count_nodes(problem: Problem) -> int:
    """Return the number of nodes without making them."""
    degrees = map(len, map(problem.degrees, range(len(problem.graph))))
    return sum(count + (count > 1) for count in degrees)


def members(nodes: int) -> Iterator[int]:
    """Yield the nodes of a set, in ascending order."""
    while nodes:
        yield (nodes & -nodes).bit_length() - 1
        nodes &= nodes - 1
