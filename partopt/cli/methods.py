"""Running the methods that a command line names."""

import argparse
import contextlib
import sys

from partopt.cli.options import solve_settings
from partopt.cli.output import live_progress
from partopt.heuristics import HEURISTICS
from partopt.problem.problem import Problem
from partopt.reporting.comparison import Comparison, compare
from partopt.reporting.entrants import Entrant, entrants


def add_heuristic_option(parser: argparse.ArgumentParser, note: str = "with no name, all") -> None:
    """Add the option that names heuristics. `note` ends its help."""
    parser.add_argument(
        "--heuristic",
        action="append",
        nargs="?",
        const="all",
        default=[],
        metavar="NAME",
        help=f"{', '.join(HEURISTICS)}, FILE.py:FUNCTION or PLAN.json, with any options as"
        f" NAME:KEY=VALUE,...; may be repeated; {note}",
    )


def chosen_heuristics(texts: list[str]) -> list[Entrant]:
    """Return the heuristics named. What a user's file prints stays off standard output."""
    with contextlib.redirect_stdout(sys.stderr):
        return entrants(texts)


def run_methods(
    args: argparse.Namespace, problem: Problem, chosen: list[Entrant], exact: bool
) -> Comparison:
    """Run the heuristics and, if `exact`, the solver of the options with live progress."""
    shown = live_progress(problem.graph.name) if exact else contextlib.nullcontext()
    with contextlib.redirect_stdout(sys.stderr), shown as progress:
        solver = args.solver if exact else None
        return compare(problem, chosen, solver, progress=progress, **solve_settings(args))
