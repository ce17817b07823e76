"""`partopt export`: write the MILP for any other solver."""

import argparse

from partopt.cli import options
from partopt.cli.output import printable
from partopt.datasets.files import check_output
from partopt.reporting.export import export_milp


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=options.MODEL_HELP)
    add("-o", "--output", required=True, metavar="FILE.lp|.mps", help="the file to write")
    options.add_problem_options(parser)


def run(args: argparse.Namespace) -> int:
    """Write the file, and say what is in it."""
    check_output(args.output, options.input_files(args, args.model))
    columns, rows = export_milp(options.load_problem(args), args.output)
    print(
        f"Wrote {printable(args.output)}: {columns:,} variables and {rows:,} constraints."
        " Its minimum is the optimal latency in ms."
    )
    return 0
