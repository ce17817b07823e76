"""The options that several commands share."""

import argparse
from collections.abc import Sequence
from typing import Any

from partopt.datasets.files import PathLike
from partopt.datasets.loading import is_onnx, load, load_graph, model_files
from partopt.methods import DEFAULT_TIME_LIMIT_S, SOLVERS
from partopt.problem.graph import Graph
from partopt.problem.problem import Problem

MODEL_HELP = "a bundled model's name, or a .csv, .dot or .onnx file"
_PROBLEM_OPTIONS = [
    "servers",
    "speeds",
    "bandwidth_mbps",
    "rtt_ms",
    "epc_mb",
    "cluster",
    "costs",
    "cold_start",
    "max_split",
    "layers",
]


def _servers(text: str) -> int | list[str]:
    return int(text) if text.strip().lstrip("+-").isdecimal() else text.split(",")


def _speeds(text: str) -> list[float]:
    try:
        return [float(speed) for speed in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list like 1,0.93") from None


def add_problem_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that describe the cluster and the costs."""
    add = parser.add_argument_group("the problem").add_argument
    add("--servers", type=_servers, metavar="N|CPU,...", help="a count or CPU names (default 4)")
    add("--speeds", type=_speeds, metavar="X,...", help="the speed of each server")
    add("--bandwidth", dest="bandwidth_mbps", type=float, metavar="MBPS", help="default 100")
    add("--rtt", dest="rtt_ms", type=float, metavar="MS", help="default 5")
    add("--epc", dest="epc_mb", type=float, metavar="MB", help="default 93")
    add("--cluster", metavar="FILE.toml", help="unequal servers and links")
    add("--costs", metavar="PRESET|FILE.toml", help="sgx1 (default), sgx1-step or no-swap")
    add("--cold-start", action=argparse.BooleanOptionalAction, help="count start-up as well")
    add("--max-split", type=int, metavar="K", help="most shards of a layer (default: servers)")
    add("--layers", metavar="FIRST:LAST", help="only this run of the canonical order")
    measuring = parser.add_argument_group("measuring an .onnx file")
    add_shape_option(measuring)
    add_slowdown_option(measuring)


def add_shape_option(parser: argparse._ActionsContainer) -> None:
    """Add the option that fixes an ONNX network's open dimensions."""
    parser.add_argument(
        "--shape",
        action="append",
        metavar="NAME=SIZES",
        help="fix an open dimension (batch=1) or an input (image=1x3x224x224); may be repeated",
    )


def add_slowdown_option(parser: argparse._ActionsContainer) -> None:
    """Add the option that turns times measured outside an enclave into times inside one."""
    parser.add_argument(
        "--slowdown", type=float, metavar="F", help="multiply the measured times by F (default 1)"
    )


def add_solve_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that steer an exact solve."""
    add = parser.add_argument_group("the solve").add_argument
    add("--solver", type=str.lower, choices=SOLVERS, default="auto", help="default auto")
    add(
        "--time-limit",
        dest="time_limit_s",
        type=float,
        default=DEFAULT_TIME_LIMIT_S,
        metavar="S",
        help="wall time of an exact solve (default %(default)g)",
    )
    add("--seed", type=int, default=0, metavar="N", help="default 0")
    add("--threads", type=int, metavar="N", help="default: every core")


def problem_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the settings that were given, as keyword arguments of `load`."""
    return {name: vars(args)[name] for name in _PROBLEM_OPTIONS if vars(args)[name] is not None}


def load_graphs(args: argparse.Namespace, models: Sequence[PathLike]) -> list[Graph]:
    """Return the models. `--shape` and `--slowdown` apply to the ONNX files, and need one."""
    measuring = {"shape": args.shape, "slowdown": args.slowdown}
    others = {} if any(map(is_onnx, models)) else measuring
    return [load_graph(model, **(measuring if is_onnx(model) else others)) for model in models]


def load_problem(args: argparse.Namespace) -> Problem:
    """Return the problem of a command that takes one model."""
    return load(args.model, shape=args.shape, slowdown=args.slowdown, **problem_settings(args))


def solve_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options of the solve, but for `--solver`, as keyword arguments of `solve`."""
    return {"time_limit_s": args.time_limit_s, "seed": args.seed, "threads": args.threads}


def input_files(args: argparse.Namespace, *models: str) -> list[PathLike | None]:
    """Return every file that a command with the problem options reads."""
    return [*(file for model in models for file in model_files(model)), args.cluster, args.costs]
