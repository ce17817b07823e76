"""The layers of a network: a row for each node, and one for each output of a node with several."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from onnx import NodeProto, helper

from partopt.datasets.networks import protos
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.sharding import channels_of
from partopt.problem.graph import Graph, Layer, Tensor

# A type that holds one of these words splits, so a layer that cannot must do without it.
_CLIPPED = {"conv": "Cnv", "linear": "Lin", "gemm": "Gmm", "dense": "Dns"}


@dataclass(frozen=True)
class Row:
    """One layer, with all of its profile but the time."""

    name: str
    type: str
    node: NodeProto | None
    """`None` for a row that only hands on one output of the node that it depends on."""
    tensors: list[str]
    dependencies: list[str]
    output_bytes: int
    activation_bytes: int
    weight_bytes: int = 0
    parameters: int = 0
    """The weights that no earlier layer uses, so that the rows add up to the network's count."""


def layer_rows(network: Network) -> list[Row]:
    """Return the layers in running order."""
    rows: list[Row] = []
    taken = {node.name for node in network.nodes}
    producer: dict[str, str] = {}
    counted: set[int] = set()
    for node in network.nodes:
        read = protos.reads(node)
        made = [name for name in node.output if name in network.sizes]
        output_bytes = sum(network.sizes[name] for name in made)
        weights = [*network.stored(read).values()]
        tensors = [(id(array), array.dtype, array.shape) for array in weights]
        inner = [
            (None, helper.tensor_dtype_to_np_dtype(tensor.data_type), tuple(tensor.dims))
            for tensor in protos.inner_tensors(node)
        ]
        rows.append(
            Row(
                node.name,
                _layer_type(network, node),
                node,
                made,
                list(dict.fromkeys(producer[name] for name in read if name in producer)),
                output_bytes,
                output_bytes + sum(network.sizes.get(name, 0) for name in read),
                sum(protos.stored_bytes(dtype, shape) for _, dtype, shape in (*tensors, *inner)),
                sum(
                    math.prod(shape)
                    for key, dtype, shape in (*tensors, *inner)
                    if key not in counted and shape and dtype.name not in ("int64", "bool")
                ),
            )
        )
        counted.update(map(id, weights))
        for index, name in enumerate(made):
            producer[name] = node.name
            if len(made) > 1:
                producer[name] = protos.distinct(f"{node.name}.out{index}", taken)
                taken.add(producer[name])
                size = network.sizes[name]
                rows.append(
                    Row(producer[name], "Output", None, [name], [node.name], size, output_bytes)
                )
    return rows


def layer_graph(
    rows: Sequence[Row], name: str, cells: Sequence[Mapping[str, object]] | None = None
) -> Graph:
    """Return the graph of these rows. Without the `cells` of their profile, no layer has work."""
    position = {row.name: index for index, row in enumerate(rows)}
    consumers: list[list[int]] = [[] for _ in rows]
    layers = []
    for index, row in enumerate(rows):
        for dependency in row.dependencies:
            consumers[position[dependency]].append(index)
        columns = {key: str(cell) for key, cell in cells[index].items()} if cells else {}
        work_ms = float(columns.get("work_ms", 0))
        layers.append(
            Layer(row.name, work_ms, row.weight_bytes, row.activation_bytes, row.type, columns)
        )
    tensors = [Tensor(i, row.output_bytes, tuple(consumers[i])) for i, row in enumerate(rows)]
    return Graph.build(layers, tensors, name)


def _layer_type(network: Network, node: NodeProto) -> str:
    channels = channels_of(network, node)
    if channels is None:
        plain = re.sub("(?<=uantize)Linear", "", node.op_type)
        return re.sub("|".join(_CLIPPED), lambda word: _CLIPPED[word[0].lower()], plain, flags=re.I)
    return node.op_type if Layer("", 0, type=node.op_type).kind == channels.kind else "Linear"
