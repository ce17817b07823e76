"""Options and checks that the MIG subcommands share."""

import argparse
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from partopt.datasets.files import PathLike, check_output
from partopt.mig import Predictions, Problem, read_latencies, read_predictions
from partopt.mig.files.latency import bundled_latencies
from partopt.mig.files.plan_file import StoredPlan
from partopt.mig.files.predictions import BUNDLED
from partopt.mig.problem.problem import DEFAULT_MIX
from partopt.mig.simulation.routers import PLANNED, ROUTERS
from partopt.problem.errors import InputError, unknown_name

_Key = TypeVar("_Key")


def names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _pairs(text: str, key: Callable[[str], _Key], example: str) -> dict[_Key, float]:
    try:
        pairs = [item.replace(":", "=").rsplit("=", 1) for item in names(text)]
        parsed = {key(name.strip()): float(value.rstrip("%")) for name, value in pairs}
    except ValueError:
        parsed, pairs = {}, []
    if not parsed or len(parsed) < len(pairs):
        raise argparse.ArgumentTypeError(f"write it like {example}, naming each once")
    return parsed


def mix(text: str) -> dict[int, float]:
    return _pairs(text, int, "1=58,2=8,4=19,8=15")


def _weights(text: str) -> dict[str, float]:
    return _pairs(text, str, "resnet50=2,vgg16=1")


def add_problem_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tables", nargs="*", metavar="TABLE.csv", help="latencies (default: a bundled estimate)")
    add("--gpu", help="the kind of GPU, where the table has several or does not say")
    add("--models", type=names, metavar="A,B,C", help="the pool (default: the whole table)")
    add("--slo", type=float, metavar="MS", help="the latency objective")
    add("--mix", type=mix, metavar="B=SHARE,...", help="batch sizes (default: 1=58,2=8,4=19,8=15)")
    add("--ensemble", type=int, metavar="K", help="models to a query (default: 3)")
    add("--weights", type=_weights, metavar="A=W,...", help="robustness, for draws and votes")
    add_predictions_option(parser)


def add_predictions_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--predictions", metavar="FILE.csv", help=f"from 'mig attack', or '{BUNDLED}'"
    )


def add_serving_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plan", metavar="PLAN.json", help="from 'mig plan -o'")
    add("--router", choices=list(ROUTERS), default=PLANNED, help="default: %(default)s")
    add("--reserve", type=names, default=(), metavar="A,B", help="models that rotate into the pool")
    add("--seed", type=int, default=0)
    add_predictions_option(parser)


def load_problem(
    args: argparse.Namespace, old: StoredPlan | None = None
) -> tuple[Problem, str | None]:
    """Return the problem, and the prediction table behind its weights. ``old`` gives defaults."""
    if old and not args.tables:
        table = old.problem.table
    else:
        table = read_latencies(
            *args.tables, gpu=args.gpu or (old.problem.gpu.name if old else None)
        )
    if old and table.gpu != old.problem.gpu:
        raise InputError(f"the old plan is for the {old.problem.gpu.name}; plan without --from.")
    if args.slo is None and not old:
        raise InputError("give the latency objective with --slo MS.")
    before = old and old.problem
    models = args.models or (before.models if before else table.models)
    bundled = None if args.tables else BUNDLED
    source = args.predictions or (old.predictions if old else bundled)
    weights = args.weights or (before.weights if before and not args.predictions else None)
    for model in args.weights or ():
        if model not in table.models:
            raise unknown_name("model in --weights", model, table.models)
    if weights is None and source:
        predictions = read_predictions(source)
        predictions.for_pool(
            [model for model in models if model in table.models] or predictions.models
        )
        weights = predictions.robustness()
    problem = Problem(
        table,
        models,
        before.slo_ms if before and args.slo is None else args.slo,
        args.mix or (before.mix if before else DEFAULT_MIX),
        before.ensemble if before and args.ensemble is None else args.ensemble,
        weights,
    )
    return problem, source if source in (None, BUNDLED) else str(Path(source).resolve())


def stored_predictions(args: argparse.Namespace, stored: StoredPlan) -> Predictions | None:
    source = args.predictions or stored.predictions
    if source is None:
        return None
    return read_predictions(source).for_pool([*stored.problem.models, *args.reserve])


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse outputs that cannot be written, are inputs, or are one another."""
    sources, seen = [*inputs, bundled_latencies()], set()
    for path in filter(None, outputs):
        check_output(path, sources)
        if Path(path).resolve() in seen:
            raise InputError(f"{path} is named for two outputs; choose another.")
        seen.add(Path(path).resolve())


def check_figure(path: str | None) -> None:
    if path:
        from partopt.reporting.figures import check_figure_path

        check_figure_path(path)


def command_line(args: argparse.Namespace) -> str:
    return shlex.join(["partopt", *args.words])
