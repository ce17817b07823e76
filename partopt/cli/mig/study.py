"""Report gaps, sustained rates and the learnt policy, with confidence intervals."""

import argparse
from pathlib import Path

from partopt.cli.mig.options import add_problem_options, check_outputs, command_line, load_problem
from partopt.mig import read_predictions
from partopt.mig.files.predictions import BUNDLED
from partopt.problem.errors import check_number


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser)
    add = parser.add_argument
    add("--gpus", type=int, required=True, metavar="N")
    add("-o", "--output", type=Path, required=True, metavar="REPORT.md")
    add("--effort", type=float, default=1.0, help="scales pools, seeds and training (1)")
    add("--credit", default="", metavar="TEXT", help="where the data came from, for the report")


def run(args: argparse.Namespace) -> None:
    from partopt.mig.study.report import figure_path, write_study

    check_number("--effort", args.effort, 0.001, 100)
    problem, source = load_problem(args)
    check_outputs([args.output, figure_path(args.output)], [*args.tables, source])
    predictions = read_predictions(source or BUNDLED)
    notes = {"command": command_line(args), "credit": args.credit}
    write_study(args.output, problem, predictions, args.gpus, effort=args.effort, **notes)
    print(f"Wrote {args.output}.")
