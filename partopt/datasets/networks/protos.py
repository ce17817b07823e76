"""Small questions about ONNX nodes, types and arrays."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TypeProto, helper

from partopt.problem.errors import InputError

Array = NDArray[Any]

SMALL_ELEMENTS = 256  # Enough for any shape, axes or pads.
_PACKED_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}


def operator(node: NodeProto) -> str:
    """Return a node's operator, with its domain in front unless it is a standard one."""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def attribute(node: NodeProto, name: str, default: int) -> int:
    """Return the value of a node's integer attribute."""
    return next((entry.i for entry in node.attribute if entry.name == name), default)


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    """Yield the branches or the body of a control-flow node."""
    for entry in node.attribute:
        yield from [entry.g] if entry.HasField("g") else entry.graphs


def nested(node: NodeProto) -> Iterator[NodeProto]:
    """Yield a node and all the nodes inside it."""
    yield node
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from nested(inner)


def is_random(node: NodeProto) -> bool:
    """Return whether a node draws random numbers."""
    drawing = ("Random", "Multinomial", "Bernoulli")
    return any(inner.op_type.startswith(drawing) for inner in nested(node))


def captured(node: NodeProto) -> list[str]:
    """Return the outer tensors that a node's subgraphs read."""
    names = []
    for graph in subgraphs(node):
        local = {entry.name for entry in graph.input} | {entry.name for entry in graph.initializer}
        local.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)]
        names += [name for name in (*used, *(o.name for o in graph.output)) if name not in local]
    return names


def reads(node: NodeProto) -> list[str]:
    """Return the distinct tensors that a node reads, inside its subgraphs too."""
    return [name for name in dict.fromkeys([*node.input, *captured(node)]) if name]


def rewired(
    node: NodeProto,
    name: str,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    **numbers: int,
) -> NodeProto:
    """Return a copy of a node under a new name, with other tensors or integer attributes."""
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.name = name
    copy.input[:] = node.input if inputs is None else inputs
    copy.output[:] = node.output if outputs is None else outputs
    for entry in copy.attribute:
        if entry.name in numbers:
            entry.i = numbers[entry.name]
    return copy


def distinct(name: str, taken: Container[str], start: int = 2) -> str:
    """Return `name`, with a number after it if it is taken."""
    candidate = name
    while candidate in taken:
        candidate, start = f"{name}_{start}", start + 1
    return candidate


def dimensions(kind: TypeProto | None) -> list[int | None] | None:
    """Return a tensor's dimensions, with `None` for an open one; `None` if its rank is open."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
        for dim in kind.tensor_type.shape.dim
    ]


def fixed_shape(kind: TypeProto | None) -> list[int] | None:
    """Return a tensor's shape if all of it is known."""
    dims = dimensions(kind)
    return None if dims is None or None in dims else [dim for dim in dims if dim is not None]


def type_of(array: Array) -> TypeProto:
    """Return the ONNX type of an array."""
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def element_dtype(kind: TypeProto) -> np.dtype[Any]:
    """Return the NumPy type of a tensor's elements."""
    element = kind.tensor_type.elem_type
    if element not in helper.get_all_tensor_dtypes():
        raise InputError(
            f"unknown element type {element}; upgrade onnx, or export the model again."
        )
    return helper.tensor_dtype_to_np_dtype(element)


def is_plain(array: Array) -> bool:
    """Return whether an array's memory is just what ONNX stores and ONNX Runtime takes."""
    return array.dtype.isbuiltin == 1 and array.dtype.kind in "fiub"


def stored_bytes(dtype: np.dtype[Any], shape: Sequence[int]) -> int:
    """Return the size of a numeric tensor; 4-bit elements are packed."""
    return -(-math.prod(shape) * _PACKED_BITS.get(dtype.name, 8 * dtype.itemsize) // 8)


def value_bytes(value: object) -> int:
    """Return the size of a tensor, or of a sequence or map of them."""
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OU":
        return stored_bytes(value.dtype, value.shape)
    if isinstance(value, np.ndarray | list):
        return sum(map(value_bytes, value.flat if isinstance(value, np.ndarray) else value))
    if isinstance(value, Mapping):
        return sum(value_bytes(key) + value_bytes(item) for key, item in value.items())
    if isinstance(value, str):
        return len(value.encode())
    return 0 if value is None else 4 if isinstance(value, float) else 8


def inner_tensors(node: NodeProto) -> Iterator[onnx.TensorProto]:
    """Yield the tensors that are stored inside a node."""
    for inner in nested(node):
        yield from (entry.t for entry in inner.attribute if entry.HasField("t"))
        for graph in subgraphs(inner):
            yield from graph.initializer
