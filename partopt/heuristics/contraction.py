"""Merging partitions along edges while they stay a DAG."""

from collections.abc import Iterator, Sequence

from partopt.problem.graph import Graph

_Edges = list[dict[int, set[int]]]
"""For each partition, the tensors that it exchanges with each neighbour on one side."""


class _Order:
    """A list of 0..n-1 in which items move, and compare by `label` in constant time.

    A move takes amortised logarithmic time (Dietz and Sleator, STOC 1987).
    """

    _SPACING = 1 << 40

    def __init__(self, count: int) -> None:
        self._end = count  # The list is a ring through this item, whose label is the least.
        self.label = [(item + 1) * self._SPACING for item in range(count)] + [0]
        self.next = [*range(1, count + 1), 0]
        self.previous = [count, *range(count)]

    def remove(self, item: int) -> None:
        before, after = self.previous[item], self.next[item]
        self.next[before], self.previous[after] = after, before

    def insert_after(self, anchor: int, item: int) -> None:
        far = self.next[anchor]
        self.next[anchor] = self.previous[far] = item
        self.previous[item], self.next[item] = anchor, far
        base, crowd = self.label[anchor], [item]
        while far != self._end and self.label[far] - base <= (len(crowd) + 1) ** 2:
            crowd.append(far)
            far = self.next[far]
        step = self._SPACING if far == self._end else (self.label[far] - base) // (len(crowd) + 1)
        for place, member in enumerate(crowd, 1):
            self.label[member] = base + place * step


class Contraction:
    """The partitions of a graph, at first a layer each. One of its layers names a partition.

    They are kept in a topological order, so a search for a cycle need only look between the
    two that would merge. It runs from both in turn and stops when either side runs out;
    what that side reached then moves out from between the two.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._parent = list(range(len(graph)))
        self._order = _Order(len(graph))
        self._out: _Edges = [{} for _ in graph.layers]
        self._in: _Edges = [{} for _ in graph.layers]
        for index, tensor in enumerate(graph.tensors):
            for consumer in tensor.consumers:
                shared = self._out[tensor.producer].setdefault(consumer, set())
                shared.add(index)
                self._in[consumer][tensor.producer] = shared

    def find(self, layer: int) -> int:
        """Return the partition that holds a layer."""
        parent = self._parent
        while parent[layer] != layer:
            parent[layer] = parent[parent[layer]]
            layer = parent[layer]
        return layer

    def bytes_between(self, p: int, q: int) -> float:
        """Return the size of the message from `p` to its successor `q`."""
        return sum(self._graph.tensors[index].size_bytes for index in self._out[p][q])

    def groups(self) -> list[list[int]]:
        """Return the partitions in a topological order, each with its layers ascending."""
        members: dict[int, list[int]] = {}
        for layer in range(len(self._graph)):
            members.setdefault(self.find(layer), []).append(layer)
        return [members[p] for p in sorted(members, key=self._order.label.__getitem__)]

    def merge(self, p: int, q: int) -> int | None:
        """Merge `p` with its successor `q` and return the result; `None` if a cycle would form."""
        kept, gone = (p, q) if self._degree(p) >= self._degree(q) else (q, p)
        label = self._order.label.__getitem__
        ahead: set[int] = set()
        behind: set[int] = set()
        forward = self._search(self._out, p, q, ahead)
        for found in self._search(self._in, q, p, behind):
            step = found or next(forward, None)
            if step:
                return None
            if step is None:
                self._move([kept, *sorted(ahead, key=label)], q, p)
                break
        else:
            self._move([*sorted(behind, key=label), kept], p, q)
        del self._out[p][q], self._in[q][p]
        _absorb(self._out, self._in, kept, gone)
        _absorb(self._in, self._out, kept, gone)
        self._parent[gone] = kept
        return kept

    def _search(self, edges: _Edges, source: int, target: int, seen: set[int]) -> Iterator[bool]:
        """Yield, for each edge tried, whether it ends an indirect path from source to target."""
        label = self._order.label
        low, high = sorted((label[source], label[target]))
        stack = [source]
        while stack:
            node = stack.pop()
            for neighbour in edges[node]:
                if low < label[neighbour] < high and neighbour not in seen:
                    seen.add(neighbour)
                    stack.append(neighbour)
                yield neighbour == target and node != source

    def _move(self, items: Sequence[int], place: int, other: int) -> None:
        """Put `items` where `place` stands in the order; `place` and `other` leave it."""
        order = self._order
        for item in {*items, other} - {place}:
            order.remove(item)
        anchor = order.previous[place]
        order.remove(place)
        for item in items:
            order.insert_after(anchor, item)
            anchor = item

    def _degree(self, p: int) -> int:
        return len(self._out[p]) + len(self._in[p])


def _absorb(edges: _Edges, opposite: _Edges, kept: int, gone: int) -> None:
    """Give `kept` the edges that `gone` has on one side."""
    for neighbour, tensors in edges[gone].items():
        del opposite[neighbour][gone]
        few, many = sorted((tensors, edges[kept].get(neighbour, set())), key=len)
        many |= few
        edges[kept][neighbour] = opposite[neighbour][kept] = many
    edges[gone] = {}
