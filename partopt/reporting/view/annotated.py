"""A plan as columns added to its model's profile."""

import json

from partopt.datasets.files import PathLike, replacing
from partopt.datasets.profile import read_profile
from partopt.datasets.table import column_key, write_table
from partopt.problem.errors import InputError
from partopt.problem.graph import Graph
from partopt.problem.result import Result
from partopt.problem.splitting import shard_name

PLAN_COLUMNS = ("partition_id", "partition_server", "partition_weights", "shard_partition_ids")


def write_annotated_profile(path: PathLike, result: Result) -> None:
    """Write the model's profile with the plan's columns added. It loads again as the same model.

    A split layer keeps its one row. Its `partition_id` is that of its barrier, which produces
    its output, and `shard_partition_ids` lists the partition of each shard.
    """
    graph, plan = result.schedule.problem.graph, result.plan
    check_has_profile(graph)
    home = {name: index for index, part in enumerate(plan.partitions) for name in part.layers}
    rows = []
    for index, layer in enumerate(graph.layers):
        partition = plan.partitions[home[layer.name]]
        shards = [home[shard_name(layer.name, i)] for i in range(plan.splits.get(layer.name, 0))]
        cells = home[layer.name], partition.server, partition.weights, ";".join(map(str, shards))
        rows.append(_profile_row(graph, index) | dict(zip(PLAN_COLUMNS, cells, strict=True)))
    header = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(path) as draft:
        write_table(draft, header, ([row.get(name) for name in header] for row in rows))
        # A run may lack the rows that told a decimal mark from a thousands separator.
        if graph.window and not _reads_as(draft, graph):
            raise InputError(
                f"{path}: without the other rows, the numbers of {graph.window} would be misread;"
                " save the profile without thousands separators."
            )


def check_has_profile(graph: Graph) -> None:
    """Refuse a graph that a profile cannot hold, since there a layer has one output."""
    for layer, outputs in zip(graph.layers, graph.outputs, strict=True):
        if len(outputs) > 1:
            raise InputError(
                f"{graph.name} cannot be written as a profile, where a layer has one output:"
                f" {layer.name!r} has {len(outputs)}. Store the plan with 'partopt solve -o'."
            )


def _reads_as(path: PathLike, graph: Graph) -> bool:
    try:
        return read_profile(path).fingerprint == graph.fingerprint
    except InputError:
        return False


def _profile_row(graph: Graph, index: int) -> dict[str, object]:
    """Return a layer's cells as they were read, or made from its figures if it has none."""
    layer = graph.layers[index]
    sources = [graph.layers[source].name for source in graph.predecessors[index]]
    dependencies = json.dumps(sources, ensure_ascii=False)
    stale = set(map(column_key, PLAN_COLUMNS))
    row: dict[str, object] = {h: c for h, c in layer.columns.items() if column_key(h) not in stale}
    headers = {column_key(header): header for header in row}
    if "dependencies" not in headers:
        figures = {
            "name": layer.name,
            "type": layer.type,
            "work_ms": layer.work_ms,
            "output_bytes": graph.output_bytes(index),
            "weight_bytes": layer.weight_bytes,
            "activation_bytes": layer.activation_bytes,
            "dependencies": dependencies,
        }
        return figures | row
    if graph.window:
        # The edges into the run are gone, but its layers' activations still count them.
        row[headers["dependencies"]] = dependencies
        if "activationbytes" not in headers:
            row["activation_bytes"] = f"{layer.activation_bytes:.17g}"
    return row
