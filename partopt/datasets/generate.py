"""Seeded graphs in the shapes of real networks, for tests, benchmarks and studies."""

import random
from collections.abc import Callable

from partopt.problem.errors import check_count, unknown_name
from partopt.problem.graph import MAX_LAYERS, MB, Graph, Layer, Tensor


class _Network:
    """A graph that grows block by block, each block reading the newest layer."""

    def __init__(self, seed: int, wanted: int) -> None:
        self.random = random.Random(seed)
        self.wanted = wanted
        self.layers: list[Layer] = []
        self.sizes: list[int] = []
        self.consumers: list[list[int]] = []

    @property
    def room(self) -> int:
        return self.wanted - len(self.layers)

    @property
    def newest(self) -> int:
        return len(self.layers) - 1

    def add(self, kind: str, sources: list[int], size_bytes: float) -> int:
        weighted = kind in ("Conv", "Linear")
        work_ms = self._spread(4, 80) if weighted else self._spread(0.2, 4)
        weight_bytes = round(self._spread(0.1, 40) * MB) if weighted else 0
        activation_bytes = round(size_bytes) + sum(self.sizes[source] for source in sources)
        name = f"{kind.lower()}{len(self.layers)}"
        self.layers.append(Layer(name, round(work_ms, 3), weight_bytes, activation_bytes, kind))
        self.sizes.append(round(size_bytes))
        self.consumers.append([])
        for source in sources:
            self.consumers[source].append(self.newest)
        return self.newest

    def feature_bytes(self) -> float:
        return self._spread(0.05, 4) * MB

    def _spread(self, low: float, high: float) -> float:
        """Draw evenly on a logarithmic scale."""
        return float(low * (high / low) ** self.random.random())


def _chain(network: _Network) -> None:
    kind = network.random.choice(["Conv", "Conv", "Linear", "ReLU"])
    network.add(kind, [network.newest], network.feature_bytes())


def _residual(network: _Network) -> None:
    if network.room < 3:
        return _chain(network)
    entry, size_bytes = network.newest, network.sizes[-1]
    for _ in range(min(network.random.randint(1, 2), network.room - 2)):
        network.add("Conv", [network.newest], size_bytes / 4)
    projected = network.room > 2 and network.random.random() < 0.4
    if projected:
        size_bytes = round(network.feature_bytes())
    main = network.add("Conv", [network.newest], size_bytes)
    shortcut = network.add("Conv", [entry], size_bytes) if projected else entry
    network.add("Add", [main, shortcut], size_bytes)
    return None


def _inception(network: _Network) -> None:
    if network.room < 3:
        return _chain(network)
    entry, size_bytes = network.newest, network.feature_bytes()
    width = min(network.random.randint(2, 4), network.room - 1)
    ends = []
    for branch in range(width):
        end = entry
        for _ in range(min(network.random.randint(1, 3), network.room - (width - branch))):
            end = network.add("Conv", [end], size_bytes / width)
        ends.append(end)
    network.add("Concat", ends, size_bytes)
    return None


def _attention(network: _Network) -> None:
    if network.room < 5:
        return _chain(network)
    entry, size_bytes = network.newest, network.sizes[-1]
    query, key, value = (network.add("Linear", [entry], size_bytes) for _ in range(3))
    count = min(network.random.choice([2, 4, 8]), network.room // 2)
    heads = []
    for _ in range(count):
        scores = network.add("MatMul", [query, key], size_bytes / count)
        heads.append(network.add("MatMul", [scores, value], size_bytes / count))
    if network.room:
        network.add("Linear", heads, size_bytes)
    if network.room:
        attended = network.add("Add", [network.newest, entry], size_bytes)
        if network.room >= 4:
            network.add("Linear", [attended], 4 * size_bytes)
            network.add("GELU", [network.newest], 4 * size_bytes)
            network.add("Linear", [network.newest], size_bytes)
            network.add("Add", [network.newest, attended], size_bytes)
    return None


FAMILIES: dict[str, Callable[[_Network], None]] = {
    "chain": _chain,
    "residual": _residual,
    "inception": _inception,
    "attention": _attention,
}


def generate(family: str, layers: int, seed: int = 0) -> Graph:
    """Return a `chain`, `residual`, `inception` or `attention` network of exactly this size."""
    if family not in FAMILIES:
        raise unknown_name("family", family, FAMILIES)
    check_count("the number of layers", layers, 1, MAX_LAYERS)
    network = _Network(seed, layers)
    network.add("Conv", [], network.feature_bytes())
    while network.room:
        FAMILIES[family](network)
    tensors = [
        Tensor(index, size_bytes, tuple(network.consumers[index]))
        for index, size_bytes in enumerate(network.sizes)
    ]
    return Graph.build(network.layers, tensors, f"{family}-{layers}-{seed}")
