"""Reading an ONNX file into its nodes, in running order, and its weights, held once."""

from pathlib import Path

import networkx as nx
import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, external_data_helper, numpy_helper

from partopt.datasets.networks.protos import Array, inner_tensors, reads
from partopt.problem.errors import InputError
from partopt.problem.graph import check_layer_count

MAX_FILE_BYTES = 2**31 - 1  # Protocol Buffers' limit.


def read_model(path: Path) -> tuple[ModelProto, dict[str, Array], list[Path]]:
    """Return a model without its weights, the weights by name, and the files that held them."""
    stored = _parse(path)
    graph = stored.graph
    check_layer_count(len(graph.node))
    model = ModelProto(
        ir_version=max(stored.ir_version, 4),  # Version 3 lists every weight as an input too.
        opset_import=stored.opset_import,
        functions=stored.functions,
        graph=onnx.GraphProto(node=graph.node, input=graph.input, output=graph.output),
    )
    inner = [tensor for node in model.graph.node for tensor in inner_tensors(node)]
    external = filter(external_data_helper.uses_external_data, (*graph.initializer, *inner))
    places = {e.value for tensor in external for e in tensor.external_data if e.key == "location"}
    files = [path.parent / place for place in sorted(places)]
    for file in files:
        if not file.is_file():
            raise InputError(f"its weights are in {file}, which is missing; put that file there.")
    try:
        folder = str(path.parent)
        weights = {t.name: numpy_helper.to_array(t, folder) for t in graph.initializer}
        weights |= {t.values.name: _dense(t, folder) for t in graph.sparse_initializer}
        for tensor in filter(external_data_helper.uses_external_data, inner):
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor, folder), tensor.name)
            )
    except (ValueError, TypeError, LookupError, OSError, onnx.checker.ValidationError) as error:
        raise InputError(f"its weights cannot be read: {str(error)[:300]}") from None
    if model.functions:
        try:
            model = onnx.inliner.inline_local_functions(model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise InputError(f"its functions cannot be expanded: {str(error)[:300]}") from None
    return model, weights, [path, *files]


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


def _parse(path: Path) -> ModelProto:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("an ONNX file holds at most 2 GB; export it with external weights.")
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
    except DecodeError:
        model = ModelProto()
    if not (model.graph.output and model.opset_import) or not _has_text_names(model):
        raise InputError("this is not an ONNX model, or it is cut short; export or copy it again.")
    return model


def _has_text_names(model: ModelProto) -> bool:
    """Protocol Buffers hands back a damaged string as bytes."""
    graph = model.graph
    names = [entry.name for entry in (*graph.input, *graph.output)]
    names += [entry.domain for entry in model.opset_import]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output]
    return all(isinstance(name, str) for name in names)


def _dense(sparse: onnx.SparseTensorProto, folder: str) -> Array:
    values = numpy_helper.to_array(sparse.values, folder)
    places = numpy_helper.to_array(sparse.indices, folder)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, dense.shape)] = values
    return dense
