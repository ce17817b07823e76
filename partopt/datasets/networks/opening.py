"""From an ONNX file to a network whose layers have names and whose tensors have sizes."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, helper

from partopt.datasets.files import PathLike, blaming
from partopt.datasets.networks import protos
from partopt.datasets.networks.folding import fold
from partopt.datasets.networks.inputs import Shapes, sample_inputs
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.reading import read_model, running_order
from partopt.datasets.networks.runtime import Session, Values
from partopt.datasets.networks.writing import write_model
from partopt.problem.errors import InputError


def open_network(
    model: PathLike, shape: Shapes | None = None, inputs: PathLike | None = None
) -> Network:
    """Read a model and fix its input shapes, from `shape` or the arrays in the file `inputs`."""
    with blaming(model):
        source = read_model(Path(model))
        stored, weights = source.model, source.weights
        declared = [entry for entry in stored.graph.input if entry.name not in weights]
        nodes = running_order(stored, {*weights, *(entry.name for entry in declared)})
        network = Network(
            list(dict.fromkeys(source.files)),
            ModelProto(ir_version=stored.ir_version, opset_import=stored.opset_import),
            sample_inputs(declared, shape, inputs),
            list(dict.fromkeys(entry.name for entry in stored.graph.output)),
            weights,
        )
        fold(network, nodes)
        _drop_unused(network)
        if not network.nodes:
            raise InputError("no output is computed from an input, so there is nothing to run.")
        _name_layers(network.nodes)
        _size_tensors(network)
    return network


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder."""
    try:
        with tempfile.TemporaryDirectory(prefix="partopt-") as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(f"no temporary file: {error.strerror}; set TMPDIR.") from None


def trial_run(network: Network, tensors: Sequence[str]) -> Values:
    """Return the values that these tensors take on the sample inputs."""
    if not tensors:
        return {}
    with scratch_folder() as folder:
        write_model(folder / "trial.onnx", network, network.nodes, tensors)
        return Session(folder / "trial.onnx").run(network.inputs)


def _drop_unused(network: Network) -> None:
    """Drop the nodes that only a folded `Shape` read, and the constants that no node reads."""
    needed = set(network.outputs)
    live = []
    for node in reversed(network.nodes):
        if needed.intersection(node.output):
            needed.update(protos.reads(node))
            live.append(node)
    network.nodes = live[::-1]
    network.constants = network.stored(needed)


def _name_layers(nodes: Sequence[NodeProto]) -> None:
    """Name each node uniquely, in a way that survives a CSV file and is no shard's name."""
    for node in nodes:
        node.name = "".join(c if c.isprintable() and c != "#" else "_" for c in node.name).strip()
    taken = {node.name for node in nodes}
    count: Counter[str] = Counter()
    for index, node in enumerate(nodes):
        count[node.name] += 1
        if not node.name:
            node.name = protos.distinct(f"{node.op_type}_{index}", taken)
        elif count[node.name] > 1:
            node.name = protos.distinct(node.name, taken, count[node.name])
        taken.add(node.name)


def _size_tensors(network: Network) -> None:
    used = {*network.outputs, *(name for node in network.nodes for name in protos.reads(node))}
    network.sizes = {name: protos.value_bytes(value) for name, value in network.inputs.items()}
    unknown = []
    for name in (name for node in network.nodes for name in node.output if name in used):
        shape = protos.fixed_shape(network.types.get(name))
        if shape is None or network.types[name].tensor_type.elem_type == TensorProto.STRING:
            unknown.append(name)
        else:
            dtype = protos.element_dtype(network.types[name])
            network.sizes[name] = protos.stored_bytes(dtype, shape)
    for name, value in trial_run(network, unknown).items():
        network.sizes[name] = protos.value_bytes(value)
        if isinstance(value, np.ndarray):
            if protos.dimensions(network.types.get(name)) is None:
                network.types[name] = _open_type(value, [None] * value.ndim)
        elif name not in network.types and value and isinstance(value[0], np.ndarray):
            network.types[name] = helper.make_sequence_type_proto(_open_type(value[0], None))


def _open_type(value: protos.Array, dims: list[None] | None) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), dims)
