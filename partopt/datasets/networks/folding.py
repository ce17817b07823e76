"""Working out, in one pass, every type and every tensor that does not depend on the inputs."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import NodeProto, TypeProto, helper, numpy_helper

from partopt.datasets.networks import protos
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.protos import SMALL_ELEMENTS, Array, operator, reads
from partopt.datasets.networks.runtime import Session
from partopt.datasets.networks.writing import small_model
from partopt.problem.errors import InputError


def fold(network: Network, nodes: Sequence[NodeProto]) -> None:
    """Sort `nodes` into the network's constants and its working nodes.

    A `Shape` is a constant only where ONNX's inference proves it, so one that follows `NonZero`
    or an unknown operator still runs.
    """
    folder = _Folder(network, nodes)
    for node in nodes:
        folder.add(node)


class _Folder:
    def __init__(self, network: Network, nodes: Sequence[NodeProto]) -> None:
        self.network = network
        self.readers = Counter([*network.outputs, *(name for n in nodes for name in reads(n))])
        self.named = {*network.outputs, *(name for n in nodes for name in protos.captured(n))}
        """Tensors that must keep their names."""
        self.same: dict[str, str] = {}
        """Earlier, equal constants, so that a shared weight stays one tensor."""
        self.seen: dict[bytes, list[str]] = {}
        self.versions = {e.domain: e.version for e in network.header.opset_import}
        self.versions[""] = network.opset
        for name, value in (network.inputs | network.constants).items():
            network.types[name] = protos.type_of(value)

    def add(self, node: NodeProto) -> None:
        network = self.network
        read = reads(node)
        node = self._simplified(node)
        if operator(node) == "DequantizeLinear" and set(reads(node)) <= network.constants.keys():
            network.dequantised[node.output[0]] = node
        elif self._take_shape(node) or self._take_constant(node):
            for name in (self.same.get(name, name) for name in read):
                self.readers[name] -= 1
                if not self.readers[name]:
                    network.constants.pop(name, None)
            return
        else:
            network.nodes.append(node)
        network.types.update(self._infer(node))

    def _simplified(self, node: NodeProto) -> NodeProto:
        inputs = [self.same.get(name, name) for name in node.input]
        if operator(node) == "CastLike" and len(inputs) == 2 and inputs[1] in self.network.types:
            element = self.network.types[inputs[1]].tensor_type.elem_type
            return helper.make_node("Cast", inputs[:1], node.output, node.name, to=element)
        return protos.rewired(node, node.name, inputs)

    def _take_shape(self, node: NodeProto) -> bool:
        if operator(node) not in ("Shape", "Size") or not node.input:
            return False
        shape = protos.fixed_shape(self.network.types.get(node.input[0]))
        if shape is None:
            return False
        part = shape[protos.attribute(node, "start", 0) : protos.attribute(node, "end", len(shape))]
        value = np.array(math.prod(shape) if node.op_type == "Size" else part, np.int64)
        self._keep(node.output[0], value)
        return True

    def _take_constant(self, node: NodeProto) -> bool:
        network = self.network
        if not all(map(network.is_constant, reads(node))) or protos.is_random(node):
            return False
        outputs = [name for name in node.output if name]
        if operator(node) == "Identity" and set(node.input) & network.constants.keys():
            self._share(outputs[0], node.input[0])
            return True
        slots = [name and "used" for name in node.output]
        key = protos.rewired(node, "", outputs=slots).SerializeToString()
        if key in self.seen and all(name in network.constants for name in self.seen[key]):
            for name, earlier in zip(outputs, self.seen[key], strict=True):
                self._share(name, earlier)
            return True
        values = self._evaluate(node)
        for name, value in values.items():
            self._keep(name, value)
        self.seen[key] = outputs
        return bool(values)

    def _share(self, name: str, earlier: str) -> None:
        if name in self.named:
            self._keep(name, self.network.constants[earlier])
        else:
            self.same[name] = earlier
            self.readers[earlier] += self.readers[name]

    def _keep(self, name: str, value: Array) -> None:
        if name not in self.named and value.dtype == np.int64 and value.size <= SMALL_ELEMENTS:
            # Equal shapes under one name let the blocks of a transformer share their arithmetic.
            earlier = self.seen.setdefault(repr(value.shape).encode() + value.tobytes(), [name])
            if earlier[0] in self.network.constants:
                self._share(name, earlier[0])
                return
            earlier[0] = name
        self.network.constants[name] = value
        self.network.types[name] = protos.type_of(value)

    def _evaluate(self, node: NodeProto) -> dict[str, Array]:
        """Return a node's outputs, or nothing if they are no arrays or cannot be had."""
        network = self.network
        try:
            if operator(node) == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                return {node.output[0]: numpy_helper.to_array(node.attribute[0].t)}
            model, feed = small_model(network, node, {})
            values = Session(model).run(feed)
        except (InputError, ValueError, TypeError, KeyError):
            return {}  # The node stays, and running the network names its fault.
        inferred = self._infer(node)
        for name, value in values.items():
            if not isinstance(value, np.ndarray):
                return {}
            if name in inferred and protos.element_dtype(inferred[name]) != value.dtype:
                return {}  # 8-bit floats come back as bytes.
        return values

    def _infer(self, node: NodeProto) -> dict[str, TypeProto]:
        network = self.network
        read = reads(node)
        domain = "" if node.domain == "ai.onnx" else node.domain
        if not all(name in network.types for name in read) or domain not in self.versions:
            return {}
        data = {
            name: numpy_helper.from_array(network.constants[name], name)
            for name in read
            if name in network.constants and network.constants[name].size <= SMALL_ELEMENTS
        }
        try:
            types = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, self.versions[domain], domain),
                node,
                {name: network.types[name] for name in read},
                data,
                opset_imports=list(network.header.opset_import),
                ir_version=network.header.ir_version,
            )
        except Exception:  # Its errors share no base; a trial run finds the types instead.
            return {}
        if protos.attribute(node, "ceil_mode", 0):
            types = self._pooled(node) or types
        return {name: kind for name, kind in types.items() if name and _is_complete(kind)}

    def _pooled(self, node: NodeProto) -> dict[str, TypeProto]:
        """Try a pooling that rounds up: inference can count a window that the runtime drops."""
        kind = self.network.types[node.input[0]]
        shape = protos.fixed_shape(kind)
        if shape is None:
            return {}
        zeros = {node.input[0]: np.zeros(shape, protos.element_dtype(kind))}
        model, feed = small_model(self.network, node, zeros)
        return {name: protos.type_of(value) for name, value in Session(model).run(feed).items()}


def _is_complete(kind: TypeProto) -> bool:
    return bool(kind.tensor_type.elem_type) or kind.WhichOneof("value") not in ("tensor_type", None)
