"""Running the written pieces in plan order, against the whole network."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partopt.datasets.networks.runtime import Session, Values


class MismatchError(ValueError):
    """The pieces do not compute what the whole network does."""


@dataclass(frozen=True)
class Difference:
    """How far one output of the pieces is from the network's, as a share of its largest value."""

    output: str
    error: float
    tolerance: float


def run_pieces(folder: Path, manifest: Mapping[str, Any], inputs: Mapping[str, Any]) -> Values:
    """Return the network's outputs. A piece sees only the inputs and the messages sent to it."""
    inbox: dict[int, list[tuple[int, str]]] = {}
    for message in manifest["messages"]:
        tensors = [(message["from"], name) for name in message["tensors"]]
        inbox.setdefault(message["to"], []).extend(tensors)
    waiting = Counter(tensor for tensors in inbox.values() for tensor in tensors)
    sent: dict[tuple[int, str], Any] = {}
    outputs = {}
    for index, partition in enumerate(manifest["partitions"]):
        feed = dict(inputs)
        for tensor in inbox.get(index, ()):
            waiting[tensor] -= 1
            feed[tensor[1]] = sent[tensor] if waiting[tensor] else sent.pop(tensor)
        for name, value in Session(folder / partition["file"]).run(feed).items():
            sent[index, name] = value
            if name in manifest["outputs"]:
                outputs[name] = value
    return outputs


def compare(expected: Values, actual: Values, rounding: float) -> list[Difference]:
    """Return each output's difference, or raise `MismatchError` if one is too large.

    `rounding` is the share by which floating-point outputs may differ; others must be equal.
    """
    differences = []
    for name, value in expected.items():
        whole, parts = list(_arrays(value)), list(_arrays(actual[name]))
        if [(a.shape, a.dtype) for a in whole] != [(a.shape, a.dtype) for a in parts]:
            raise MismatchError(f"output {name!r} has another shape or type than the network's.")
        error = max([0.0, *map(_error, whole, parts)])
        if error > rounding:
            raise MismatchError(
                f"output {name!r} differs from the network's by {error:.2g} of its largest value;"
                f" rounding explains {rounding:g}."
            )
        differences.append(Difference(name, error, rounding))
    return differences


def _arrays(value: Any) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays(item)
    else:
        yield np.asarray(value)


def _error(expected: np.ndarray[Any, Any], actual: np.ndarray[Any, Any]) -> float:
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(expected, actual) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return np.inf
    wanted = expected[finite].astype(float)
    gap = float(np.abs(wanted - actual[finite]).max(initial=0))
    if not gap:
        return 0.0
    scale = float(np.abs(wanted).max())
    return gap / scale if scale and np.isfinite(gap) else np.inf
