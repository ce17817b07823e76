"""`partopt profile`: measure the layers of an ONNX network."""

import argparse

from partopt.cli.options import add_shape_option, add_slowdown_option
from partopt.cli.output import print_table, printable
from partopt.datasets.files import check_output
from partopt.problem.errors import InputError
from partopt.problem.graph import MB, Graph

_SETTINGS = ("shape", "inputs", "slowdown", "warmup", "repeats", "threads")
_TYPES_SHOWN = 6


def add_network_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an ONNX file, and the options that say what it runs on."""
    parser.add_argument("model", metavar="MODEL.onnx", help="the network")
    add_shape_option(parser)
    parser.add_argument(
        "--inputs", metavar="FILE.npz", help="arrays to run on, by input name (default: random)"
    )


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add_network_arguments(parser)
    add_slowdown_option(parser)
    add = parser.add_argument
    add("--warmup", type=int, metavar="N", help="runs that do not count (default 2)")
    add(
        "--repeats", type=int, metavar="N", help="runs that do; the least time is kept (default 10)"
    )
    add("--threads", type=int, metavar="N", help="threads of each layer (default 1)")
    add("-o", "--output", required=True, metavar="FILE.csv", help="the profile to write")


def run(args: argparse.Namespace) -> int:
    """Write the profile, and say where the time goes."""
    from partopt.datasets.networks.profiler import profile_onnx

    check_output(args.output, [args.model, args.inputs])
    if args.output.lower().endswith(".onnx"):
        raise InputError(f"-o {args.output}: a profile is a CSV file; name it FILE.csv.")
    settings = {name: vars(args)[name] for name in _SETTINGS if vars(args)[name] is not None}
    graph = profile_onnx(args.model, args.output, **settings)
    _print_types(graph)
    columns = graph.layers[0].columns
    print(printable(f"Measured on {columns['machine']}, with a slowdown of {columns['slowdown']}."))
    print(printable(f"Wrote {args.output}."))
    return 0


def _print_types(graph: Graph) -> None:
    work_ms: dict[str, float] = {}
    for layer in graph.layers:
        work_ms[layer.type] = work_ms.get(layer.type, 0) + layer.work_ms
    ranked = sorted(work_ms, key=work_ms.__getitem__, reverse=True)
    groups = [(name, {name}) for name in ranked[:_TYPES_SHOWN]]
    rows = []
    for label, types in (*groups, ("others", set(ranked[_TYPES_SHOWN:])), ("all", set(ranked))):
        if layers := [layer for layer in graph.layers if layer.type in types]:
            total_ms = sum(layer.work_ms for layer in layers)
            weights_mb = sum(layer.weight_bytes for layer in layers) / MB
            rows.append((label, f"{len(layers):,}", f"{total_ms:,.2f}", f"{weights_mb:,.1f}"))
    print_table(("type", "layers", "work ms", "weights MB"), rows)
