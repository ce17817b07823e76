"""Measuring an ONNX network's layer profile."""

import platform
import re
from pathlib import Path

from partopt.datasets.files import PathLike, blaming, check_output, title_of
from partopt.datasets.networks.inputs import Shapes, shape_text
from partopt.datasets.networks.layers import Row, layer_graph, layer_rows
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.opening import open_network
from partopt.datasets.networks.protos import dimensions, operator
from partopt.datasets.networks.runtime import runtime_version
from partopt.datasets.networks.timing import time_nodes
from partopt.datasets.table import write_table
from partopt.problem.errors import check_count, check_number
from partopt.problem.graph import Graph


def profile_onnx(
    model: PathLike,
    output: PathLike | None = None,
    *,
    shape: Shapes | None = None,
    inputs: PathLike | None = None,
    slowdown: float = 1.0,
    warmup: int = 2,
    repeats: int = 10,
    threads: int = 1,
) -> Graph:
    """Measure a network on this machine, and write its profile to `output` if one is given.

    A layer's work is its least time in `repeats` runs of the whole network, times `slowdown`.
    `shape` fixes open dimensions; `inputs` is an `.npz` file of arrays to run on.
    """
    check_number("--slowdown", slowdown, 0.01, 1e6)
    check_count("--warmup", warmup, 0, 1000)
    check_count("--repeats", repeats, 1, 1000)
    check_count("--threads", threads, 1, 1024)
    network = open_network(model, shape, inputs)
    if output is not None:
        check_output(output, [*network.files, inputs])
    rows = layer_rows(network)
    with blaming(model):
        times_ms = time_nodes(network, warmup, repeats, threads)
    machine = f"{cpu_name()} / {threads} thread{'s' * (threads > 1)} / {runtime_version()}"
    cells = [_cells(network, row, times_ms.get(row.name, 0), slowdown, machine) for row in rows]
    graph = layer_graph(rows, title_of(model), cells)
    if output is not None:
        write_table(output, list(cells[0]), [list(row.values()) for row in cells])
    return graph


def cpu_name() -> str:
    """Return the name that this machine's processor gives itself."""
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: *(.+)", listing.read_text() if listing.is_file() else "")
    return name[1].strip() if name else platform.processor() or platform.machine()


def _cells(
    network: Network, row: Row, time_ms: float, slowdown: float, machine: str
) -> dict[str, object]:
    dims = dimensions(network.types.get(row.tensors[0])) if len(row.tensors) == 1 else None
    return {
        "name": row.name,
        "type": row.type,
        "work_ms": f"{time_ms * slowdown:.4f}",
        "output_bytes": row.output_bytes,
        "weight_bytes": row.weight_bytes,
        "activation_bytes": row.activation_bytes,
        "dependencies": repr(row.dependencies),
        "operator": "" if row.node is None else operator(row.node),
        "output_shape": shape_text(["?" if size is None else size for size in dims or ()]),
        "parameters": row.parameters,
        "slowdown": f"{slowdown:g}",
        "machine": machine,
    }
