"""A network at fixed input shapes: the nodes that do work, and the constants that they read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from onnx import ModelProto, NodeProto, TypeProto

from partopt.datasets.networks.protos import Array, reads


@dataclass
class Network:
    """What profiling and splitting share. It depends on the file and the shapes, not on a time."""

    files: list[Path]
    """The model, then its external weights."""
    header: ModelProto
    """The versions of the format and of the operator sets."""
    inputs: dict[str, Array]
    """A sample of each input."""
    outputs: list[str]
    constants: dict[str, Array]
    dequantised: dict[str, NodeProto] = field(default_factory=dict)
    """Weights that are stored quantised, with the node that restores each where it is used."""
    nodes: list[NodeProto] = field(default_factory=list)
    """The nodes that depend on the inputs' values, in running order, uniquely named."""
    types: dict[str, TypeProto] = field(default_factory=dict)
    """A dimension is fixed only where it holds for all values of the inputs."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes of each input, and of each output of a node that is used."""

    @property
    def opset(self) -> int:
        """The version of the standard operators."""
        versions = (e.version for e in self.header.opset_import if e.domain in ("", "ai.onnx"))
        return next(versions, 1)

    def is_constant(self, name: str) -> bool:
        """Return whether a tensor is the same for all values of the inputs."""
        return name in self.constants or name in self.dequantised

    def stored(self, names: Iterable[str]) -> dict[str, Array]:
        """Return the arrays that hold the constants among these tensors."""
        return {
            part: self.constants[part]
            for name in names
            for part in (reads(self.dequantised[name]) if name in self.dequantised else [name])
            if part in self.constants
        }
