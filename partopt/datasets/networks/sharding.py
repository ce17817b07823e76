"""Real tensor parallelism: each shard of a layer computes a range of its output channels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, helper

from partopt.datasets.networks import protos
from partopt.datasets.networks.network import Network
from partopt.problem.graph import Kind
from partopt.problem.splitting import shard_name

# For each operator: its kind, the position of its weights among its inputs, and the positions of
# the biases, scales and zero points that may have an entry for each output channel.
_OPERATORS: dict[str, tuple[Kind, int, tuple[int, ...]]] = {
    "Conv": ("conv", 1, (2,)),
    "ConvTranspose": ("conv", 1, (2,)),
    "ConvInteger": ("conv", 1, (3,)),
    "QLinearConv": ("conv", 3, (4, 5, 8)),
    "Gemm": ("linear", 1, (2,)),
    "MatMul": ("linear", 1, ()),
    "MatMulInteger": ("linear", 1, (3,)),
    "QLinearMatMul": ("linear", 3, (4, 5)),
    "com.microsoft.FusedConv": ("conv", 1, (2,)),
    "com.microsoft.FusedGemm": ("linear", 1, (2,)),
    "com.microsoft.QGemm": ("linear", 3, (4, 5, 6)),
    "com.microsoft.MatMulIntegerToFloat": ("linear", 1, (3, 5, 6)),
    "com.microsoft.DynamicQuantizeMatMul": ("linear", 1, (2, 3, 4)),
}


@dataclass(frozen=True)
class Channels:
    """Where a layer's output channels lie in its inputs and in its output."""

    kind: Kind
    count: int
    weights: int
    weight_axis: int
    vectors: tuple[int, ...]
    """The inputs whose last axis runs over the channels."""
    output_axis: int


def channels_of(network: Network, node: NodeProto) -> Channels | None:
    """Return how a node splits; `None` unless it has constant weights for several channels."""
    if protos.operator(node) not in _OPERATORS:
        return None
    kind, weights, extras = _OPERATORS[protos.operator(node)]
    names = dict(enumerate(node.input))
    dims = {i: protos.dimensions(network.types.get(name)) for i, name in names.items() if name}
    rank = len(protos.dimensions(network.types.get(node.output[0])) or ())
    if node.op_type == "MatMul" and network.is_constant(names.get(0, "")):
        weights, axis, output_axis = 0, -2, rank - min(2, len(dims.get(1) or ()))
    elif kind == "conv":
        axis, output_axis = int(node.op_type == "ConvTranspose"), 1
    else:
        axis, output_axis = -1 - bool(protos.attribute(node, "transB", 0)), rank - 1
    shape = protos.fixed_shape(network.types.get(names.get(weights, ""))) or []
    if len(shape) < 2 or not rank or not network.is_constant(names[weights]):
        return None
    groups = protos.attribute(node, "group", 1)
    count = shape[axis] * (groups if node.op_type == "ConvTranspose" else 1)
    widths = {index: (dims[index] or [1])[-1] for index in extras if index in dims}
    if count < 2 or groups < 1 or count % groups or not set(widths.values()) <= {1, count}:
        return None
    vectors = tuple(index for index, width in widths.items() if width == count)
    return Channels(kind, count, weights, axis % len(shape), vectors, output_axis)


def shard_layer(network: Network, node: NodeProto, degree: int) -> dict[str, list[NodeProto]]:
    """Return the nodes of each shard and of the barrier, by layer name.

    Their weights join the network's constants, as views of the whole ones.
    """
    channels = channels_of(network, node)
    assert channels is not None
    layers: dict[str, list[NodeProto]] = {}
    parts = []
    for index in range(degree):
        first, end = (channels.count * i // degree for i in (index, index + 1))
        shard = _Shard(network, shard_name(node.name, index))
        parts.append(shard.compute(node, channels, first, end))
        network.sizes[parts[-1]] = network.sizes[node.output[0]] * (end - first) // channels.count
        layers[shard.name] = shard.nodes
    join = helper.make_node("Concat", parts, node.output[:1], node.name, axis=channels.output_axis)
    return layers | {node.name: [join]}


def _runs(first: int, end: int, width: int) -> Iterator[tuple[int, int]]:
    """Cut a range of channels into runs: each is part of one group of `width`, or whole groups."""
    while first < end:
        whole = first % width == 0 and end - first >= width
        stop = end - end % width if whole else min(end, first - first % width + width)
        yield first, stop
        first = stop


class _Shard:
    """The nodes of one shard, as they are made."""

    def __init__(self, network: Network, name: str) -> None:
        self.network = network
        self.name = name
        self.nodes: list[NodeProto] = []

    def compute(self, node: NodeProto, channels: Channels, first: int, end: int) -> str:
        """Add the nodes that compute a range of channels, and return their output."""
        axis = channels.output_axis
        if first == end:  # More shards than channels: this one sends an empty tensor.
            return self._slice(self.compute(node, channels, 0, 1), axis, 0, 0)
        width = channels.count // protos.attribute(node, "group", 1)
        parts = [self._run(node, channels, width, *run) for run in _runs(first, end, width)]
        if len(parts) == 1:
            return parts[0]
        join = helper.make_node("Concat", parts, [], axis=axis)
        return self._emit(join, node.output[0], axis, end - first)

    def _run(self, node: NodeProto, channels: Channels, width: int, first: int, end: int) -> str:
        inputs = list(node.input)
        weights = inputs[channels.weights]
        shape = protos.fixed_shape(self.network.types[weights]) or []
        groups = channels.count // width
        low, high = first // width, -(-end // width)
        if node.op_type == "ConvTranspose":  # Weights are [inputs, outputs of one group, ...].
            depth = shape[0] // groups
            weights = self._cut(weights, 0, low * depth, high * depth)
            weights = self._cut(weights, 1, first % width, (end - 1) % width + 1)
        else:
            depth = shape[1]
            weights = self._cut(weights, channels.weight_axis, first, end)
        inputs[channels.weights] = weights
        if groups > 1:
            inputs[0] = self._cut(inputs[0], 1, low * depth, high * depth)
        for index in channels.vectors:
            inputs[index] = self._cut(inputs[index], self._rank(inputs[index]) - 1, first, end)
        if node.op_type == "FusedConv" and any(inputs[3:]):  # A residual, added to the output.
            inputs[3] = self._cut(inputs[3], 1, first, end)
        part = protos.rewired(node, "", inputs, group=high - low)
        return self._emit(part, node.output[0], channels.output_axis, end - first)

    def _cut(self, name: str, axis: int, first: int, end: int) -> str:
        """Return a range of a tensor along an axis. Layers that share weights share the cuts."""
        network = self.network
        if not network.is_constant(name):
            return self._slice(name, axis, first, end)
        part = f"{name}#{axis}[{first}:{end}]"
        self._declare(part, name, axis, end - first)
        if name in network.constants:
            window = (*[slice(None)] * axis, slice(first, end))
            network.constants[part] = network.constants[name][window]
            return part
        restore = network.dequantised[name]
        values, *scales = filter(None, restore.input)
        along = protos.attribute(restore, "axis", 1) % self._rank(name) == axis
        block = protos.attribute(restore, "block_size", 0)
        if block:  # A scale serves a block of values along the node's axis, and one along others.
            step = block if along else 1
            if first % step:
                scales, block = [self._spread(scale, axis, step) for scale in scales], 1
                step = 1
            scales = [self._cut(scale, axis, first // step, -(-end // step)) for scale in scales]
        elif along and network.constants[scales[0]].size > 1:
            scales = [self._cut(scale, 0, first, end) for scale in scales]
        inputs = [self._cut(values, axis, first, end), *scales]
        network.dequantised[part] = protos.rewired(restore, "", inputs, [part], block_size=block)
        return part

    def _spread(self, name: str, axis: int, times: int) -> str:
        """Return a constant with each entry repeated along an axis."""
        spread = f"{name}#{axis}x{times}"
        self.network.constants[spread] = np.repeat(self.network.constants[name], times, axis)
        self.network.types[spread] = protos.type_of(self.network.constants[spread])
        return spread

    def _slice(self, name: str, axis: int, first: int, end: int) -> str:
        if self.network.opset < 10:
            node = helper.make_node("Slice", [name], [], starts=[first], ends=[end], axes=[axis])
        else:
            bounds = {f"#[{n}]": np.array([n], np.int64) for n in (first, end, axis)}
            self.network.constants.update(bounds)
            node = helper.make_node("Slice", [name, *(f"#[{n}]" for n in (first, end, axis))], [])
        return self._emit(node, name, axis, end - first)

    def _emit(self, node: NodeProto, whole: str, axis: int, size: int) -> str:
        """Add a node whose output is like the tensor `whole`, but for its size along an axis."""
        node.name = f"{self.name}/{len(self.nodes)}" if self.nodes else self.name
        output = protos.distinct(node.name, self.network.types)
        node.output[:] = [output]
        self._declare(output, whole, axis, size)
        self.nodes.append(node)
        return output

    def _declare(self, name: str, whole: str, axis: int, size: int) -> None:
        kind = self.network.types[whole]
        dims = protos.dimensions(kind) or []
        dims[axis] = size
        self.network.types[name] = helper.make_tensor_type_proto(kind.tensor_type.elem_type, dims)

    def _rank(self, name: str) -> int:
        return len(self.network.types[name].tensor_type.shape.dim)
