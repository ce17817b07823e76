"""The `partopt` command. Only the module of the command that was named is imported."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from partopt.problem.errors import InputError, InvalidPlanError, unknown_name
from partopt.version import __version__

COMMANDS = {
    "solve": "plan a model with a heuristic, or exactly with a proven bound",
    "check": "validate and price a plan made by anything",
    "gap": "report every heuristic against the exact result",
    "export": "write the MILP for any other solver",
    "models": "list the bundled models",
    "profile": "measure the layers of an ONNX network",
    "split": "write one runnable ONNX file for each partition of a plan",
    "view": "draw a graph or a plan",
    "sweep": "run a study: tables, figures and a report",
    "size": "find the least hardware that meets a deadline",
    "mig": "plan and simulate a model ensemble on MIG GPUs",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 with a result, 1 for an invalid plan and 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name must not end a command on any locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        print(f"partopt: error: {error}", file=sys.stderr)
        return 2
    except InvalidPlanError as error:
        print(f"partopt: invalid plan: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("partopt: interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _dispatch(words: list[str]) -> int:
    parser = _Parser(
        prog="partopt",
        description="Partition and place a neural network on SGX servers, with a proven gap.",
    )
    parser.add_argument("--version", action="version", version=f"partopt {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    parsers = {
        name: commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        for name, summary in COMMANDS.items()
    }
    if not words or words[0].startswith("-"):
        parser.parse_args(words)
    if words[0] not in COMMANDS:
        raise unknown_name("command", words[0], COMMANDS)
    command = importlib.import_module(f"partopt.cli.{words[0]}")
    command.configure(parsers[words[0]])
    args = parsers[words[0]].parse_args(words[1:])
    args.words = words
    return int(command.run(args))
