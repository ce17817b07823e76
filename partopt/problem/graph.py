"""A network as a DAG of layers and tensors, in canonical order."""

import hashlib
import heapq
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

from partopt.problem.errors import LARGEST_NUMBER, InputError, check_number, unknown_name

MB = 2**20
MAX_LAYERS = 200_000
MAX_EDGES = 2_000_000

Kind = Literal["conv", "linear", "other"]


@dataclass(frozen=True, slots=True)
class Layer:
    """One operator. `work_ms` is its time on a server of speed 1."""

    name: str
    work_ms: float
    weight_bytes: float = 0
    activation_bytes: float = 0
    type: str = ""
    columns: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The layer's row in its profile, by header."""

    @property
    def kind(self) -> Kind:
        """Decide whether and how the layer splits: `other` never does."""
        text = self.type.lower()
        if "conv" in text:
            return "conv"
        return "linear" if "linear" in text or "gemm" in text or "dense" in text else "other"


@dataclass(frozen=True, slots=True)
class Tensor:
    """An output of one layer. The producer and the distinct consumers are layer positions."""

    producer: int
    size_bytes: float
    consumers: tuple[int, ...]


@dataclass(frozen=True)
class Graph:
    """Layers in canonical order, and their tensors. `Graph.build` checks and sorts them."""

    layers: tuple[Layer, ...]
    tensors: tuple[Tensor, ...]
    name: str = field(default="model", compare=False)
    window: str | None = field(default=None, compare=False)
    """`FIRST:LAST`, if this is a run of a longer model."""

    @classmethod
    def build(cls, layers: Sequence[Layer], tensors: Sequence[Tensor], name: str = "model") -> Self:
        """Return the graph of these rows, in any order; tensors refer to rows by position."""
        _check_rows(layers, tensors)
        order = _canonical_order(layers, tensors)
        place = {row: position for position, row in enumerate(order)}
        moved = [
            Tensor(place[t.producer], t.size_bytes, tuple(sorted({place[c] for c in t.consumers})))
            for t in tensors
        ]
        moved.sort(key=lambda tensor: tensor.producer)
        return cls(tuple(layers[row] for row in order), tuple(moved), name)

    def __len__(self) -> int:
        return len(self.layers)

    @cached_property
    def position(self) -> dict[str, int]:
        """Each layer's place in the canonical order, by name."""
        return {layer.name: index for index, layer in enumerate(self.layers)}

    @cached_property
    def inputs(self) -> list[list[int]]:
        """For each layer, the tensors that it consumes."""
        inputs: list[list[int]] = [[] for _ in self.layers]
        for index, tensor in enumerate(self.tensors):
            for consumer in tensor.consumers:
                inputs[consumer].append(index)
        return inputs

    @cached_property
    def outputs(self) -> list[list[int]]:
        """For each layer, the tensors that it produces."""
        outputs: list[list[int]] = [[] for _ in self.layers]
        for index, tensor in enumerate(self.tensors):
            outputs[tensor.producer].append(index)
        return outputs

    @cached_property
    def predecessors(self) -> list[dict[int, float]]:
        """For each layer, the bytes that it takes from each earlier layer."""
        edges: list[dict[int, float]] = [{} for _ in self.layers]
        for tensor in self.tensors:
            for consumer in tensor.consumers:
                into = edges[consumer]
                into[tensor.producer] = into.get(tensor.producer, 0) + tensor.size_bytes
        return edges

    @cached_property
    def successors(self) -> list[dict[int, float]]:
        """For each layer, the bytes that each later layer takes from it, in canonical order."""
        edges: list[dict[int, float]] = [{} for _ in self.layers]
        for consumer, sources in enumerate(self.predecessors):
            for producer, size_bytes in sources.items():
                edges[producer][consumer] = size_bytes
        return edges

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything in the graph that a latency depends on."""
        rows = [
            (v.name, v.kind, float(v.work_ms), float(v.weight_bytes), float(v.activation_bytes))
            for v in self.layers
        ]
        edges = [(t.producer, float(t.size_bytes), t.consumers) for t in self.tensors]
        return hashlib.sha256(ascii((rows, edges)).encode()).hexdigest()[:16]

    def input_bytes(self, layer: int) -> float:
        """Return the size of all that `layer` consumes."""
        return sum(self.predecessors[layer].values())

    def output_bytes(self, layer: int) -> float:
        """Return the size of all that `layer` produces."""
        return sum(self.tensors[tensor].size_bytes for tensor in self.outputs[layer])

    def peak_bytes(self, members: Sequence[int]) -> float:
        """Return the peak activation of a partition, whose layers are given in ascending order."""
        if len(members) == 1:
            return self.layers[members[0]].activation_bytes
        inside = set(members)
        last_use: dict[int, int] = {}
        peak = live = 0.0
        for member in members:
            bystanders = live
            for index in self.inputs[member]:
                if index in last_use:
                    bystanders -= self.tensors[index].size_bytes
                    if last_use[index] == member:
                        live -= self.tensors[index].size_bytes
            peak = max(peak, self.layers[member].activation_bytes + bystanders)
            for index in self.outputs[member]:
                for consumer in reversed(self.tensors[index].consumers):
                    if consumer in inside:
                        last_use[index] = consumer
                        live += self.tensors[index].size_bytes
                        break
        return peak

    def running_peaks(self, first: int) -> Iterator[float]:
        """Yield `peak_bytes` of the run that starts at `first`, as it grows a layer at a time."""
        counts = _Counts()
        last_use: dict[int, int] = {}
        for layer in range(first, len(self.layers)):
            for index in self.inputs[layer]:
                tensor = self.tensors[index]
                if tensor.producer >= first:
                    counts.add_after(last_use.get(index, tensor.producer), tensor.size_bytes)
                    last_use[index] = layer
            counts.append(layer, self.layers[layer].activation_bytes)
            yield counts.largest

    def run(self, first: int, last: int) -> "Graph":
        """Return the layers from `first` to `last`, without the edges that cross those ends."""
        tensors = tuple(
            Tensor(
                t.producer - first, t.size_bytes, tuple(c - first for c in t.consumers if c <= last)
            )
            for layer in range(first, last + 1)
            for t in map(self.tensors.__getitem__, self.outputs[layer])
        )
        window = f"{self.layers[first].name}:{self.layers[last].name}"
        return Graph(self.layers[first : last + 1], tensors, self.name, window)

    def named_run(self, window: str) -> "Graph":
        """Return the run `FIRST:LAST`, by layer name. The names may hold colons themselves."""
        cuts = [(window[:i], window[i + 1 :]) for i, mark in enumerate(window) if mark == ":"]
        if not cuts:
            raise InputError(f"--layers {window!r}: write it as FIRST:LAST, with two layer names.")
        readings = [ends for ends in cuts if all(end in self.position for end in ends)]
        if not readings:
            missing = next(end for end in cuts[len(cuts) // 2] if end not in self.position)
            raise InputError(f"--layers: {unknown_name('layer', missing, self.position)}")
        runs = [(self.position[a], self.position[b]) for a, b in readings]
        forward = [(first, last) for first, last in runs if first <= last]
        if not forward:
            raise InputError(
                f"--layers {window!r}: the first layer comes after the last; swap them."
            )
        if len(forward) > 1:
            raise InputError(
                f"--layers {window!r} can be read in two ways; rename one of the layers."
            )
        return self.run(*forward[0])


class _Counts:
    """The largest of a growing row of counts, where all after some position can be raised.

    A count that a later one has reached can never lead again, so only falling ones are kept.
    """

    def __init__(self) -> None:
        self.largest = self._last = 0.0
        self._positions: list[int] = []
        self._drops: list[float] = []
        """How far each count lies above the next."""

    def append(self, position: int, count: float) -> None:
        if self._positions:
            self._drops.append(self._last)
        self._positions.append(position)
        self._last = 0.0
        self.add_after(position - 1, count)

    def add_after(self, position: int, amount: float) -> None:
        place = bisect_right(self._positions, position)
        if place == len(self._positions):
            return
        self._last += amount
        while place and self._drops[place - 1] <= amount:
            place -= 1
            amount -= self._drops.pop(place)
            del self._positions[place]
        if place:
            self._drops[place - 1] -= amount
        else:
            self.largest += amount


def check_layer_count(count: int) -> None:
    """Refuse a model past the stated limit."""
    if count > MAX_LAYERS:
        raise InputError(f"the model has more than {MAX_LAYERS:,} layers, which is the limit.")


def check_edge_count(count: int) -> None:
    """Refuse a model past the stated limit."""
    if count > MAX_EDGES:
        raise InputError(f"the model has more than {MAX_EDGES:,} edges, which is the limit.")


def _is_quantity(value: object) -> bool:
    """A quick test, which spares composing the message of `check_number` for every number."""
    return (type(value) is float or type(value) is int) and 0 <= value <= LARGEST_NUMBER


def _check_rows(layers: Sequence[Layer], tensors: Sequence[Tensor]) -> None:
    if not layers:
        raise InputError("the model has no layers.")
    check_layer_count(len(layers))
    check_edge_count(sum(len(tensor.consumers) for tensor in tensors))
    seen: set[str] = set()
    for layer in layers:
        if not isinstance(layer.name, str):
            raise InputError(f"a layer's name must be text, not {layer.name!r}.")
        if layer.name in seen:
            raise InputError(f"two layers are named {layer.name!r}; rename one.")
        seen.add(layer.name)
        for quantity in ("work_ms", "weight_bytes", "activation_bytes"):
            if not _is_quantity(value := getattr(layer, quantity)):
                check_number(f"{quantity} of layer {layer.name!r}", value)
    for tensor in tensors:
        if not all(0 <= end < len(layers) for end in (tensor.producer, *tensor.consumers)):
            raise InputError(f"{tensor} names a layer outside 0 to {len(layers) - 1}.")
        if not _is_quantity(size_bytes := tensor.size_bytes):
            check_number(f"the output of layer {layers[tensor.producer].name!r}", size_bytes)


def _canonical_order(layers: Sequence[Layer], tensors: Sequence[Tensor]) -> list[int]:
    """Return the topological order that always takes the earliest ready row."""
    followers: list[list[int]] = [[] for _ in layers]
    waiting = [0] * len(layers)
    for tensor in tensors:
        followers[tensor.producer] += tensor.consumers
        for consumer in tensor.consumers:
            waiting[consumer] += 1
    ready = [row for row, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for follower in followers[order[-1]]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
    if len(order) < len(layers):
        blocker = {v: u for u, vs in enumerate(followers) if waiting[u] for v in vs}
        names = [repr(layers[row].name) for row in _cycle(blocker)]
        shown = " -> ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-3:]])
        raise InputError(f"the dependencies form a cycle: {shown}; remove one of these edges.")
    return order


def _cycle(blocker: Mapping[int, int]) -> list[int]:
    """Return a closed walk, given for each blocked row a blocked row that it waits for."""
    step: dict[int, int] = {}
    row = next(iter(blocker))
    while row not in step:
        step[row] = len(step)
        row = blocker[row]
    return [row, *reversed(list(step)[step[row] :])]
