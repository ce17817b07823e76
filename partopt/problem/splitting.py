"""Tensor parallelism: what a layer becomes when it is split."""

from collections.abc import Mapping

from partopt.problem.costs import Costs
from partopt.problem.graph import Graph, Layer, Tensor


def shard_name(layer: str, index: int) -> str:
    """Return the name of one shard of a layer, counting from 0."""
    return f"{layer}#{index}"


def shard(graph: Graph, costs: Costs, layer: int, degree: int, index: int = 0) -> Layer:
    """Return one of the `degree` equal shards of a layer."""
    whole = graph.layers[layer]
    activation_bytes = whole.activation_bytes * (1 - costs.alpha + costs.alpha / degree)
    return Layer(
        shard_name(whole.name, index),
        whole.work_ms / degree**costs.gamma,
        whole.weight_bytes / degree,
        max(activation_bytes, graph.input_bytes(layer)),
        whole.type,
        whole.columns,
    )


def barrier(graph: Graph, layer: int) -> Layer:
    """Return the layer that joins the shards, and keeps the split layer's name."""
    whole = graph.layers[layer]
    return Layer(whole.name, 0.0, 0.0, graph.output_bytes(layer), "Barrier", whole.columns)


def gather_bytes(graph: Graph, costs: Costs, layer: int, degree: int) -> float:
    """Return what each shard sends its barrier: the volume of an AllGather or an AllReduce."""
    volume = graph.output_bytes(layer) * (degree - 1) / degree
    return volume if graph.layers[layer].kind == "conv" else 2 * volume * costs.sync_probability


def expand(graph: Graph, costs: Costs, splits: Mapping[str, int]) -> Graph:
    """Return the graph with each split layer's row replaced by its shards, then its barrier."""
    if not splits:
        return graph
    layers: list[Layer] = []
    tensors: list[Tensor] = []
    readers: list[range] = []
    writers: list[int] = []
    for position, layer in enumerate(graph.layers):
        degree = splits.get(layer.name, 1)
        readers.append(range(len(layers), len(layers) + degree))
        if degree == 1:
            layers.append(layer)
        else:
            layers += (shard(graph, costs, position, degree, index) for index in range(degree))
            size_bytes = gather_bytes(graph, costs, position, degree)
            tensors += (Tensor(row, size_bytes, (len(layers),)) for row in readers[-1])
            layers.append(barrier(graph, position))
        writers.append(len(layers) - 1)
    for tensor in graph.tensors:
        consumers = tuple(row for consumer in tensor.consumers for row in readers[consumer])
        tensors.append(Tensor(writers[tensor.producer], tensor.size_bytes, consumers))
    return Graph(tuple(layers), tuple(tensors), graph.name, graph.window)
