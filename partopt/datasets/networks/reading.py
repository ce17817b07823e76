"""Reading an ONNX file into its nodes, in running order, and its weights, held once."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import networkx as nx
import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, external_data_helper, numpy_helper

from partopt.datasets.networks.framing import fields
from partopt.datasets.networks.protos import SMALL_ELEMENTS, Array, inner_tensors, operator, reads
from partopt.problem.errors import InputError
from partopt.problem.graph import check_layer_count

MAX_FILE_BYTES = 2**31 - 1  # Protocol Buffers' limit.


@dataclass
class Source:
    """The contents of an ONNX file."""

    files: list[Path]
    """The model, then its external weights."""
    model: ModelProto = field(default_factory=ModelProto)
    """All but the weights."""
    weights: dict[str, Array] = field(default_factory=dict)


def read_model(path: Path) -> Source:
    """Read a model, with the calls of its own functions expanded."""
    source = Source([path])
    try:
        with path.open("rb") as file:
            _read_fields(file, source)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
    except InputError:
        raise
    except (DecodeError, ValueError):
        source.model.Clear()
    model = source.model
    if not (model.graph.output and model.opset_import and _has_text_names(source)):
        raise InputError("this is not an ONNX model, or it is cut short; export or copy it again.")
    model.ir_version = max(model.ir_version, 4)  # Version 3 lists every weight as an input too.
    if model.functions:
        try:
            source.model = onnx.inliner.inline_local_functions(model)
        except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(f"its functions cannot be expanded: {str(error)[:300]}") from None
    return source


def running_order(model: ModelProto, given: set[str]) -> list[NodeProto]:
    """Return the nodes that the outputs depend on, each after those that it reads."""
    nodes = model.graph.node
    producer: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in given or producer.setdefault(name, index) != index:
                raise InputError(f"the tensor {name!r} is made twice; export the model again.")
    end = len(nodes)
    needs = [*map(reads, nodes), [output.name for output in model.graph.output]]
    flow: nx.DiGraph[int] = nx.DiGraph()
    flow.add_node(end)
    for index, names in enumerate(needs):
        for name in names:
            if name in producer:
                flow.add_edge(producer[name], index)
            elif name not in given:
                raise InputError(f"nothing makes the tensor {name!r}; export the model again.")
    live = nx.ancestors(flow, end)
    try:
        return [nodes[i] for i in nx.lexicographical_topological_sort(flow) if i in live]
    except nx.NetworkXUnfeasible:
        raise InputError("its nodes form a cycle; export the model again.") from None


def _read_fields(file: BinaryIO, source: Source) -> None:
    size = os.fstat(file.fileno()).st_size
    if size > MAX_FILE_BYTES:
        raise InputError("an ONNX file holds at most 2 GB; export it with external weights.")
    for outer in fields(file, 0, size):
        if outer.number != ModelProto.GRAPH_FIELD_NUMBER:
            source.model.MergeFrom(ModelProto.FromString(outer.read(file)))
            continue
        for inner in fields(file, outer.content, outer.end):
            _take(GraphProto.FromString(inner.read(file)), source)
            check_layer_count(len(source.model.graph.node))


def _take(part: GraphProto, source: Source) -> None:
    """Add one field of the graph to the weights, or else to the model."""
    for tensor in part.initializer:
        source.weights[tensor.name] = _array(tensor, source)
    for sparse in part.sparse_initializer:
        values, places = _array(sparse.values, source), _array(sparse.indices, source)
        source.weights[sparse.values.name] = _dense(tuple(sparse.dims), values, places)
    for node in part.node:
        for tensor in inner_tensors(node):
            if operator(node) == "Constant" and math.prod(tensor.dims) > SMALL_ELEMENTS:
                (name,) = node.output
                source.weights[name] = _array(tensor, source)
                return
            if external_data_helper.uses_external_data(tensor):
                tensor.CopyFrom(numpy_helper.from_array(_array(tensor, source), tensor.name))
    if not part.initializer and not part.sparse_initializer:
        source.model.graph.MergeFrom(part)


def _array(tensor: onnx.TensorProto, source: Source) -> Array:
    folder = source.files[0].parent
    if external_data_helper.uses_external_data(tensor):
        for file in (folder / str(e.value) for e in tensor.external_data if e.key == "location"):
            if not file.is_file():
                raise InputError(f"its weights are in {file}, which is missing; put it there.")
            source.files.append(file)
    try:
        return numpy_helper.to_array(tensor, str(folder))
    except (ValueError, TypeError, LookupError, OSError, onnx.checker.ValidationError) as error:
        raise InputError(f"its weights cannot be read: {str(error)[:300]}") from None


def _dense(shape: tuple[int, ...], values: Array, places: Array) -> Array:
    dense = np.zeros(shape, values.dtype)
    dense.flat[np.ravel_multi_index(tuple(places.T), shape) if places.ndim == 2 else places] = (
        values
    )
    return dense


def _has_text_names(source: Source) -> bool:
    """Protocol Buffers hands back a damaged string as bytes."""
    graph = source.model.graph
    names = [*source.weights, *(entry.name for entry in (*graph.input, *graph.output))]
    names += [entry.domain for entry in source.model.opset_import]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output]
    return all(isinstance(name, str) for name in names)
