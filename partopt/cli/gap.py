"""`partopt gap`: every heuristic against the exact result, on several models."""

import argparse
import json
import shlex

from partopt.cli import options
from partopt.cli.methods import add_heuristic_option, chosen_heuristics, run_methods
from partopt.cli.output import note_interruption, print_table, printable
from partopt.datasets.files import check_output
from partopt.datasets.loading import load
from partopt.methods import available_threads
from partopt.reporting.comparison import Comparison
from partopt.reporting.entrants import check_plan_files
from partopt.reporting.findings import findings
from partopt.reporting.gap_report import report_files, scoreboards, write_gap_report
from partopt.reporting.wording import counted, gaps_table


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help=options.MODEL_HELP)
    add("-o", "--output", metavar="REPORT.md", help="write the report, with charts beside it")
    add_heuristic_option(parser, "your own join the built-in ones, all unless you name some")
    add("--json", action="store_true", help="print every result as JSON, and nothing else")
    options.add_problem_options(parser)
    options.add_solve_options(parser)


def run(args: argparse.Namespace) -> int:
    """Compare the methods on each model, and report. Ctrl-C reports the models so far."""
    chosen = chosen_heuristics(args.heuristic)
    if all(entrant.file is not None for entrant in chosen):
        chosen = chosen_heuristics(["all", *args.heuristic])
    if args.output is not None:
        inputs = [*options.input_files(args, *args.models), *(e.file for e in chosen)]
        check_output(args.output, inputs)
        for path in report_files(args.output, len(args.models))[1:]:
            check_output(path, inputs)
    settings = options.problem_settings(args)
    problems = [load(graph, **settings) for graph in options.load_graphs(args, args.models)]
    check_plan_files(chosen, problems)
    comparisons: list[Comparison] = []
    try:
        for problem in problems:
            fitting = [entrant for entrant in chosen if entrant.fits(problem)]
            comparisons.append(run_methods(args, problem, fitting, exact=True))
            if comparisons[-1].interrupted:
                break
    finally:  # Whatever stops one model, those before it are reported.
        if comparisons:
            _report(args, comparisons, left_out=args.models[len(comparisons) :])
    if comparisons[-1].interrupted:
        note_interruption()
    return 0 if len(comparisons) == len(problems) else 130


def _report(args: argparse.Namespace, comparisons: list[Comparison], left_out: list[str]) -> None:
    try:
        if args.output is not None:
            threads = counted(args.threads or available_threads(), "thread")
            limit = f"{args.time_limit_s:g} s a model, {threads}, seed {args.seed}"
            notes = [("solver", f"{args.solver}, {limit}")]
            notes += [("models not reached", ", ".join(left_out))] if left_out else []
            command = shlex.join(["partopt", *args.words])
            write_gap_report(args.output, comparisons, command=command, notes=notes)
    finally:
        if args.json:
            print(json.dumps([record for each in comparisons for record in each.records()]))
        else:
            boards = scoreboards(comparisons)
            print_table(*gaps_table(boards))
            print("", *map(printable, findings(boards)), sep="\n")
    if args.output is not None and not args.json:
        print(f"Wrote {printable(args.output)}.")
