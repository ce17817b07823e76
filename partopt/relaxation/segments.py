"""Cut layers, through which all of a graph's time passes, and the segments between them."""

import itertools
from dataclasses import dataclass

from partopt.problem.graph import Graph

SKIP_SPAN = 64
"""A segment holds on to skip edges up to this long. Longer ones seldom delay anything."""


@dataclass(frozen=True)
class Segment:
    """The layers from `first` to `last`.

    Unless `first` is 0, the layer before it is a cut layer: the segment's entry.
    """

    first: int
    last: int
    chain: bool = False
    """Whether each of its layers is a cut layer. The path bound is then exact."""

    @property
    def layers(self) -> range:
        """The layers, without the entry."""
        return range(self.first, self.last + 1)


def cut_layers(graph: Graph, skip_span: int = 0) -> list[int]:
    """Return the layers that follow from all earlier ones and lead to all later ones.

    A layer that an edge of at most `skip_span` rows jumps over is left out.
    """
    count = len(graph)
    blocked = [0] * (count + 1)

    def block(low: int, high: int) -> None:
        blocked[low + 1] += 1
        blocked[high] -= 1

    for layer in range(count):
        block(layer, min(graph.successors[layer], default=count))
        block(max(graph.predecessors[layer], default=-1), layer)
        for successor in graph.successors[layer]:
            if successor - layer <= skip_span:
                block(layer, successor)
    return [layer for layer, depth in enumerate(itertools.accumulate(blocked[:-1])) if not depth]


def segments(graph: Graph, skip_span: int = 0) -> list[Segment]:
    """Return the segments that end at each cut layer, and at the last layer."""
    ends = dict.fromkeys([-1, *cut_layers(graph, skip_span), len(graph) - 1])
    return [Segment(entry + 1, last) for entry, last in itertools.pairwise(ends)]


def blocks(graph: Graph) -> list[Segment]:
    """Return the segments that keep short skip edges, with each plain chain as one."""
    joined: list[Segment] = []
    for segment in segments(graph, SKIP_SPAN):
        single = len(segment.layers) == 1
        first = joined.pop().first if single and joined and joined[-1].chain else segment.first
        joined.append(Segment(first, segment.last, single))
    return joined
