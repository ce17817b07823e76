"""`partopt sweep`: run studies, and write their tables, figures and reports."""

import argparse
import contextlib
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from partopt.cli import options
from partopt.cli.output import printable
from partopt.datasets.loading import is_onnx
from partopt.problem.errors import InputError
from partopt.problem.graph import Graph
from partopt.reporting.sweep.grid import Grid
from partopt.reporting.sweep.run import sweep
from partopt.reporting.sweep.runner import Status, Watcher
from partopt.reporting.sweep.study import Study
from partopt.reporting.sweep.study_file import BUILT_IN, read_studies
from partopt.reporting.sweep.study_report import study_findings, text_files
from partopt.reporting.wording import counted

_FAILURES_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("studies", nargs="+", metavar="STUDY", help=f"a TOML file, {', '.join(BUILT_IN)} or all")
    add("-o", "--output", required=True, metavar="DIR", help="its finished cells are reused")
    add("--workers", type=int, metavar="N", help="local processes (default: one to a core)")
    add("--scheduler", metavar="ADDRESS", help="run the cells on this Dask cluster")
    add = parser.add_argument_group("in place of the study's own").add_argument
    add("--models", nargs="+", action="extend", metavar="MODEL", help=options.MODEL_HELP)
    add(
        "--methods",
        nargs="+",
        action="extend",
        metavar="METHOD",
        help="heuristics by name, all (of them), FILE.py:FUNCTION, PLAN.json; exact, cpsat, milp",
    )
    add("--heuristic", action="append", default=[], metavar="NAME", help="a further method")
    add("--time-limit", dest="time_limit_s", type=float, metavar="S", help="of each exact solve")
    add("--seed", type=int, metavar="N")
    add("--threads", type=int, metavar="N", help="of each exact solve")
    options.add_problem_options(parser)


def run(args: argparse.Namespace) -> int:
    """Run the studies, and print what they found."""
    studies = [_overridden(study, args) for name in args.studies for study in read_studies(name)]
    seen: list[Status] = []
    try:
        with _watching(seen) as watcher:
            grids = sweep(
                studies,
                args.output,
                workers=args.workers,
                scheduler=args.scheduler,
                watcher=watcher,
                command=shlex.join(["partopt", *args.words]),
            )
    except KeyboardInterrupt:
        if not seen:
            raise
        saved = f"{seen[0].settled - seen[0].failed:,} of {counted(seen[0].total, 'cell')} saved"
        print(f"partopt: interrupted with {saved}; the same command resumes.", file=sys.stderr)
        return 130
    for grid in grids:
        _print(grid, Path(args.output))
    total, _, reused, failed, _ = seen[0]
    run_now = total - reused - failed
    print(f"{counted(total, 'cell')}: {run_now:,} run, {reused:,} reused, {failed:,} failed.")
    if failed == total:
        raise InputError("every cell failed; the causes are above.")
    return 0


def _overridden(study: Study, args: argparse.Namespace) -> Study:
    keys = ("methods", "time_limit_s", "seed", "threads")
    study = replace(study, **{key: vars(args)[key] for key in keys if vars(args)[key] is not None})
    # `all --models ...` leaves `small` alone: its generated models are what it is about.
    generated = study.name == "small" and "all" in map(str.lower, args.studies)
    if args.models and not generated:
        lists = ([model] if Path(model).is_file() else model.split(",") for model in args.models)
        study = replace(study, models=[model for models in lists for model in models])
    named = [model for model in study.models if not isinstance(model, Graph)]
    if args.shape or args.slowdown is not None:
        graphs = dict(zip(named, options.load_graphs(args, named), strict=True))
        measured = [
            graphs[m] if not isinstance(m, Graph) and is_onnx(m) else m for m in study.models
        ]
        study = replace(study, models=measured)
    study = replace(study, methods=[*study.methods, *args.heuristic])
    return study.with_settings(options.problem_settings(args))


def _print(grid: Grid, folder: Path) -> None:
    print(printable(f"{grid.study.title or grid.study.name}: {text_files(grid, folder)[0]}"))
    for sentence in study_findings(grid):
        print(f"  {printable(sentence)}")
    for point, cell in grid.failures[:_FAILURES_SHOWN]:
        failure = f"{cell.method.name} failed on {point.label}: {cell.error}"
        print(f"partopt: {printable(failure)}", file=sys.stderr)


@contextlib.contextmanager
def _watching(seen: list[Status]) -> Iterator[Watcher]:
    """Yield a watcher that keeps the latest status in `seen`, and shows it on a terminal."""
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task("reading the models", total=None)

        def show(status: Status) -> None:
            seen[:] = [status]
            notes = [f"{status.failed:,} failed"] if status.failed else []
            if status.settled == status.total:
                notes.append("drawing")
            elif status.left_s is not None:
                notes.append(f"about {timedelta(seconds=round(status.left_s))} left")
            text = ", ".join(notes)
            bar.update(task, total=status.total, completed=status.settled, description=text)

        yield show
