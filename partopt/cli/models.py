"""`partopt models`: list the bundled models."""

import argparse
import json
from typing import Any

from partopt.cli.output import print_table
from partopt.datasets.bundled import bundled_models
from partopt.datasets.loading import load_graph
from partopt.problem.graph import MB, Graph


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def run(args: argparse.Namespace) -> int:
    """Print each model's size, and how its times were taken."""
    models = [_summary(load_graph(path)) for path in bundled_models().values()]
    if args.json:
        print(json.dumps(models))
        return 0
    print_table(
        ("model", "layers", "parameters", "weights MB", "work ms"),
        (
            (
                model["name"],
                f"{model['layers']:,}",
                f"{model['parameters']:,}",
                f"{model['weights_mb']:,.1f}",
                f"{model['work_ms']:,.1f}",
            )
            for model in models
        ),
    )
    for machine, slowdown in dict.fromkeys((m["machine"], m["slowdown"]) for m in models):
        print(f"Timed outside an enclave ({machine}), then multiplied by {slowdown:g}.")
    return 0


def _summary(graph: Graph) -> dict[str, Any]:
    return {
        "name": graph.name,
        "layers": len(graph),
        "parameters": sum(int(layer.columns["parameters"]) for layer in graph.layers),
        "weights_mb": sum(layer.weight_bytes for layer in graph.layers) / MB,
        "work_ms": sum(layer.work_ms for layer in graph.layers),
        "machine": graph.layers[0].columns["machine"],
        "slowdown": float(graph.layers[0].columns["slowdown"]),
    }
