"""The decisions that a method makes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Weights = Literal["resident", "streamed"]


@dataclass(frozen=True, slots=True)
class Partition:
    """Layers of the expanded graph, by name, that run as one unit on a server."""

    layers: tuple[str, ...]
    server: int
    weights: Weights = "resident"

    @property
    def streamed(self) -> bool:
        """Whether the weights stay outside the EPC."""
        return self.weights == "streamed"


@dataclass(frozen=True)
class Plan:
    """Partitions in running order, and the number of shards of each split layer."""

    partitions: tuple[Partition, ...]
    splits: Mapping[str, int] = field(default_factory=dict)


def weight_mode(streamed: bool) -> Weights:
    """Return the name of a weight mode."""
    return "streamed" if streamed else "resident"
