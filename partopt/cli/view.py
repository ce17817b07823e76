"""`partopt view`: draw graphs and plans as a page, a timeline figure or an annotated profile."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from partopt.cli import options
from partopt.cli.methods import add_heuristic_option, chosen_heuristics, run_methods
from partopt.cli.output import note_interruption, printable
from partopt.datasets.files import blaming, check_output
from partopt.datasets.loading import load
from partopt.problem.errors import InputError, unknown_name
from partopt.problem.graph import Graph
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison
from partopt.reporting.entrants import Entrant, check_plan_files
from partopt.reporting.view.annotated import check_has_profile, write_annotated_profile
from partopt.reporting.view.figure import check_panels, write_timeline
from partopt.reporting.view.page import write_page
from partopt.reporting.view.stored import stored_results
from partopt.reporting.view.subjects import grouped
from partopt.reporting.wording import counted, ms

_FORMATS = {
    ".html": "page",
    ".htm": "page",
    ".png": "timeline",
    ".pdf": "timeline",
    ".svg": "timeline",
    ".csv": "profile",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help=options.MODEL_HELP)
    add(
        "-o",
        "--output",
        action="append",
        required=True,
        metavar="FILE",
        help=".html: the interactive page; .png, .pdf or .svg: the timeline;"
        " .csv: the profile with a partition_id column; may be repeated",
    )
    add_heuristic_option(parser)
    add("--exact", action="store_true", help="the best plan, and gaps to its lower bound")
    add(
        "--plan",
        action="append",
        default=[],
        metavar="PLAN.json",
        help="every plan in the file, under its settings unless an option overrides them;"
        " may be repeated",
    )
    options.add_problem_options(parser)
    options.add_solve_options(parser)


def run(args: argparse.Namespace) -> int:
    """Check the outputs, find the plans and write each output."""
    chosen = chosen_heuristics(args.heuristic)
    inputs = [*options.input_files(args, *args.models), *args.plan, *(e.file for e in chosen)]
    for path in args.output:
        if _format(path) != "page" and not (chosen or args.exact or args.plan):
            raise InputError(f"{path} needs a plan; add --heuristic, --exact or --plan.")
        check_output(path, inputs)
    graphs = options.load_graphs(args, args.models)
    settings = options.problem_settings(args)
    stored = stored_results(args.plan, graphs, settings)
    # New plans are made under a stored plan's settings, so that they can be compared with it.
    problems = [
        known[0].schedule.problem if known else load(graph, **settings)
        for graph, known in zip(graphs, stored, strict=True)
    ]
    check_plan_files(chosen, problems)
    plans = sum(map(len, stored)) + sum(
        args.exact + sum(entrant.fits(problem) for entrant in chosen) for problem in problems
    )
    for path in args.output:
        with blaming(path):
            _check_room(_format(path), problems, stored, plans)
    subjects = grouped(_subjects(args, chosen, problems, stored))
    for path in args.output:
        print(printable(f"Wrote {path}: {_write(path, subjects)}."))
    return 0


def _format(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"-o {path}: {unknown_name('file ending', suffix, _FORMATS)}")
    return _FORMATS[suffix]


def _check_room(
    kind: str, problems: Sequence[Problem], stored: Sequence[Sequence[Result]], plans: int
) -> None:
    """Refuse, before any solve, a format that cannot hold what was asked for."""
    if kind == "timeline":
        check_panels(plans)
    elif kind == "profile":
        if len(problems) > 1:
            raise InputError("a profile holds one model; name one.")
        if stored[0] and len(grouped(stored[0])) > 1:
            raise InputError("a profile holds one plan, and these differ in settings; give one.")
        check_has_profile(problems[0].graph)


def _subjects(
    args: argparse.Namespace,
    chosen: Sequence[Entrant],
    problems: Sequence[Problem],
    stored: Sequence[Sequence[Result]],
) -> list[Problem | Result]:
    """Return each model's stored and new results, or the model alone if it has none."""
    subjects: list[Problem | Result] = []
    interrupted = False
    for problem, known in zip(problems, stored, strict=True):
        results = list(known)
        fitting = [entrant for entrant in chosen if entrant.fits(problem)]
        if (fitting or args.exact) and not interrupted:
            try:
                comparison = run_methods(args, problem, fitting, args.exact)
                results += comparison.results
                interrupted = comparison.interrupted
            except KeyboardInterrupt:
                if not subjects:
                    raise
                interrupted = True
        subjects += results or [problem]
    if interrupted:
        note_interruption()
    return subjects


def _write(path: str, subjects: Sequence[Graph | Comparison]) -> str:
    """Write one output, and return what it holds."""
    comparisons = [subject for subject in subjects if isinstance(subject, Comparison)]
    plans = counted(sum(len(comparison.results) for comparison in comparisons), "plan")
    if _format(path) == "page":
        write_page(path, *subjects)
        return counted(len(subjects), "model") + (f", {plans}" if comparisons else "")
    if _format(path) == "timeline":
        write_timeline(path, *comparisons)
        return plans
    best = comparisons[0].best
    write_annotated_profile(path, best)
    return f"the plan of {best.method}, {ms(best.latency_ms)} ms"
