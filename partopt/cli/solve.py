"""`partopt solve`: plan one model with heuristics, exactly, or both."""

import argparse

from partopt.cli import options
from partopt.cli.methods import add_heuristic_option, chosen_heuristics, run_methods
from partopt.cli.output import note_interruption, print_table, printable, store_and_print
from partopt.cli.summary import print_problem, print_servers
from partopt.datasets.files import check_output
from partopt.reporting.comparison import Comparison
from partopt.reporting.wording import breakdown_table, ms, results_table, verdict


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=options.MODEL_HELP)
    add_heuristic_option(parser)
    add("--exact", action="store_true", help="best plan and a lower bound (the default)")
    add("-o", "--output", metavar="PLAN.json", help="store the result")
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    options.add_problem_options(parser)
    options.add_solve_options(parser)


def run(args: argparse.Namespace) -> int:
    """Solve, store and print."""
    chosen = chosen_heuristics(args.heuristic)
    if args.output is not None:
        inputs = options.input_files(args, args.model)
        check_output(args.output, [*inputs, *(entrant.file for entrant in chosen)])
    problem = options.load_problem(args)
    comparison = run_methods(args, problem, chosen, exact=args.exact or not chosen)
    store_and_print(args, comparison.records(), lambda: _print(comparison))
    if comparison.interrupted:
        note_interruption()
    return 0


def _print(comparison: Comparison) -> None:
    best, last = comparison.best, comparison.results[-1]
    print_problem(comparison.problem)
    print_table(*results_table(comparison.board), text_columns=2)
    print()
    print_table(*breakdown_table(comparison.board.scores))
    print()
    print_servers(best.schedule, f"plan of {best.method}")
    print()
    print(printable(verdict(comparison.board)))
    if last.lower_bound_ms is not None:
        print(f"Lower bound: {ms(last.lower_bound_ms)} ms ({last.bound_argument}).")
