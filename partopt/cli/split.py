"""`partopt split`: write one runnable ONNX file for each partition of a plan."""

import argparse
import sys

from partopt.cli.output import print_table, printable
from partopt.cli.profile import add_network_arguments
from partopt.problem.graph import MB

_PIECES_SHOWN = 40


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add_network_arguments(parser)
    add = parser.add_argument
    add("plan", metavar="PLAN.json", help="a plan for that network; of several, the fastest")
    add("--verify", action="store_true", help="run the pieces against the whole network")
    add("-o", "--output", required=True, metavar="DIR", help="the folder to write")


def run(args: argparse.Namespace) -> int:
    """Write the pieces. Return 1 if they do not compute what the network does."""
    from partopt.datasets.networks.splitter import split_onnx
    from partopt.datasets.networks.verifying import MismatchError

    settings = {"shape": args.shape, "inputs": args.inputs, "verify": args.verify}
    try:
        manifest = split_onnx(args.model, args.plan, args.output, **settings)
    except MismatchError as error:
        print(printable(f"partopt: not verified, so not written: {error}"), file=sys.stderr)
        return 1
    pieces = manifest["partitions"]
    print_table(
        ("file", "weights", "server", "layers", "weights MB"),
        (
            (
                p["file"],
                p["weights"],
                p["server"],
                len(p["layers"]),
                f"{p['weight_bytes'] / MB:,.1f}",
            )
            for p in pieces[:_PIECES_SHOWN]
        ),
        text_columns=2,
    )
    if len(pieces) > _PIECES_SHOWN:
        print(f"... and {len(pieces) - _PIECES_SHOWN:,} more.")
    remote = [message["bytes"] for message in manifest["messages"] if message["remote"]]
    print(
        f"Layers split: {len(manifest['splits']):,}."
        f" Messages between servers: {len(remote):,}, of {sum(remote) / MB:,.2f} MB in all."
    )
    if args.verify:
        worst = max(manifest["verified"], key=lambda difference: difference["error"])
        print(
            f"Verified: the outputs differ from the whole network's by {worst['error']:.2g}"
            f" of their largest value ({worst['tolerance']:g} is allowed)."
        )
    print(printable(f"Wrote the pieces and manifest.json to {args.output}."))
    return 0
