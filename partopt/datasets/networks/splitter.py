"""Writing one runnable ONNX file for each partition of a plan."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from onnx import TensorProto

from partopt.datasets.files import PathLike, blaming, title_of
from partopt.datasets.networks.inputs import Shapes
from partopt.datasets.networks.layers import layer_graph, layer_rows
from partopt.datasets.networks.manifest import MANIFEST, manifest_data, replacing_split
from partopt.datasets.networks.matching import match_plan
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.opening import open_network
from partopt.datasets.networks.pieces import cut
from partopt.datasets.networks.protos import is_random
from partopt.datasets.networks.runtime import Session
from partopt.datasets.networks.verifying import compare, run_pieces
from partopt.datasets.networks.writing import write_model
from partopt.datasets.results import StoredPlan, read_plan
from partopt.problem.errors import InputError
from partopt.problem.plan import Plan

_ROUNDING = 1e-4
_COARSE_ROUNDING = 2e-2


def split_onnx(
    model: PathLike,
    plan: PathLike | Plan,
    folder: PathLike,
    *,
    shape: Shapes | None = None,
    inputs: PathLike | None = None,
    verify: bool = False,
) -> dict[str, Any]:
    """Write the pieces of a plan and their manifest to a folder, and return the manifest.

    With `verify`, the pieces are run against the whole network first; if they differ,
    `MismatchError` is raised and the folder is left as it was.
    """
    stored = StoredPlan(plan, {}, {}) if isinstance(plan, Plan) else read_plan(plan)
    plan_file = None if isinstance(plan, Plan) else plan
    network = open_network(model, shape, inputs)
    if verify and (drawing := next(filter(is_random, network.nodes), None)):
        raise InputError(
            f"{model}: layer {drawing.name!r} draws random numbers, so no two runs can be compared;"
            " leave out --verify, or export the noise as an input."
        )
    rows = layer_rows(network)
    with blaming(plan_file or model):
        schedule = match_plan(layer_graph(rows, title_of(model)), stored)
    pieces = cut(network, rows, schedule)
    manifest = manifest_data(network, stored.plan, pieces)
    with replacing_split(Path(folder), manifest, [*network.files, plan_file, inputs]) as drafts:
        for piece, entry in zip(pieces, manifest["partitions"], strict=True):
            write_model(drafts / entry["file"], network, piece.nodes, piece.outputs)
        manifest["verified"] = None
        if verify:
            network.constants.clear()  # The runtime loads its own copy of the weights.
            with blaming(model):
                expected = Session(Path(model)).run(network.inputs)
                actual = run_pieces(drafts, manifest, network.inputs)
            manifest["verified"] = list(map(asdict, compare(expected, actual, _rounding(network))))
        (drafts / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
    return manifest


def _rounding(network: Network) -> float:
    """Return how far outputs may move when shards add their products in another order.

    A last-bit change can move a quantised or 16-bit value by a whole step.
    """
    halves = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
    coarse = any("Quantize" in node.op_type for node in network.nodes) or any(
        kind.tensor_type.elem_type in halves for kind in network.types.values()
    )
    return _COARSE_ROUNDING if coarse else _ROUNDING
