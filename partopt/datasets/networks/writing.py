"""Making a model of some of a network's nodes, without copying the weights in memory."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, numpy_helper

from partopt.datasets.networks.framing import frame
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.protos import Array, is_plain, reads, rewired, type_of
from partopt.datasets.networks.runtime import Values
from partopt.version import __version__

MAX_EMBEDDED_BYTES = 2**31 - 2**27  # Protocol Buffers' limit, less room for the nodes.
_BULKY_BYTES = 1024
_CHUNK_ELEMENTS = 2**20


def outline(
    network: Network, nodes: Iterable[NodeProto], outputs: Sequence[str]
) -> tuple[GraphProto, dict[str, Array]]:
    """Return the graph of these nodes, and apart from it the constants that it needs.

    Whatever else the nodes read and do not make is an input.
    """
    graph = GraphProto(name="partopt")
    made: set[str] = set()
    free: dict[str, None] = {}

    def provide(names: Iterable[str], reader: str) -> None:
        for name in (name for name in names if name not in made):
            if name in network.dequantised:
                graph.node.append(
                    rewired(network.dequantised[name], f"{reader}/weights{len(made)}")
                )
                made.add(name)
            free[name] = None

    for node in nodes:
        provide(reads(node), node.name)
        graph.node.append(node)
        made.update(node.output)
    provide(outputs, "outputs")
    inputs = [name for name in free if not network.is_constant(name)]
    for field, names in ((graph.input, inputs), (graph.output, outputs)):
        field.extend(ValueInfoProto(name=name, type=network.types.get(name)) for name in names)
    return graph, network.stored(free)


def small_model(
    network: Network, node: NodeProto, values: Mapping[str, Any]
) -> tuple[bytes, Values]:
    """Return a model of one node, and what to feed it: `values`, and its larger constants."""
    graph, constants = outline(network, [node], [name for name in node.output if name])
    feed = dict(values)
    for output in graph.output:
        output.ClearField("type")
    for name, array in constants.items():
        if _is_bulky(array):
            graph.input.add(name=name, type=type_of(array))
            feed[name] = array
        else:
            graph.initializer.append(numpy_helper.from_array(array, name))
    model = _header(network)
    model.graph.CopyFrom(graph)
    return model.SerializeToString(), feed


def write_model(
    path: Path, network: Network, nodes: Iterable[NodeProto], outputs: Sequence[str]
) -> None:
    """Write a model of these nodes. Past 2 GB, its weights go to `PATH.data`."""
    graph, constants = outline(network, nodes, outputs)
    bulky = [(_described(name, a), a) for name, a in constants.items() if _is_bulky(a)]
    rest = [numpy_helper.from_array(a, name) for name, a in constants.items() if not _is_bulky(a)]
    body = graph.SerializeToString() + GraphProto(initializer=rest).SerializeToString()
    if len(body) + sum(array.nbytes for _, array in bulky) > MAX_EMBEDDED_BYTES:
        body += _write_beside(path.with_name(f"{path.name}.data"), bulky)
        bulky = []
    openings = [_opening(tensor, array.nbytes) for tensor, array in bulky]
    size = len(body) + sum(map(len, openings)) + sum(array.nbytes for _, array in bulky)
    with path.open("wb") as file:
        file.write(_header(network).SerializeToString())
        file.write(frame(ModelProto.GRAPH_FIELD_NUMBER, size) + body)
        for opening, (_, array) in zip(openings, bulky, strict=True):
            file.write(opening)
            _write_array(file, array)


def _header(network: Network) -> ModelProto:
    model = ModelProto(producer_name="partopt", producer_version=__version__)
    model.MergeFrom(network.header)
    return model


def _is_bulky(array: Array) -> bool:
    return is_plain(array) and array.nbytes > _BULKY_BYTES


def _described(name: str, array: Array) -> TensorProto:
    return TensorProto(name=name, dims=array.shape, data_type=type_of(array).tensor_type.elem_type)


def _write_beside(path: Path, weights: Sequence[tuple[TensorProto, Array]]) -> bytes:
    """Write weights to a file of their own, and return the graph's references to them."""
    with path.open("wb") as file:
        for tensor, array in weights:
            file.write(bytes(-file.tell() % 4096))  # Whole pages can be mapped into memory.
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": path.name, "offset": file.tell(), "length": array.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            _write_array(file, array)
    return bytes(GraphProto(initializer=[tensor for tensor, _ in weights]).SerializeToString())


def _opening(tensor: TensorProto, size: int) -> bytes:
    """Return all of an initializer's encoding that comes before its `size` bytes of data."""
    head = bytes(tensor.SerializeToString()) + frame(TensorProto.RAW_DATA_FIELD_NUMBER, size)
    return frame(GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + size) + head


def _write_array(file: BinaryIO, array: Array) -> None:
    chunks = np.nditer(
        array,
        ["external_loop", "buffered"],
        op_dtypes=[array.dtype.newbyteorder("<")],
        order="C",
        buffersize=_CHUNK_ELEMENTS,
    )
    file.writelines(np.asarray(chunk).tobytes() for chunk in chunks)
