"""`partopt mig`: ensembles on MIG GPUs, a module to a subcommand."""

import argparse

from partopt.cli.mig import attack, plan, profile, simulate, study, train

_SUBCOMMANDS = {
    "plan": plan,
    "simulate": simulate,
    "train": train,
    "study": study,
    "profile": profile,
    "attack": attack,
}


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    for name, module in _SUBCOMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))


def run(args: argparse.Namespace) -> int:
    _SUBCOMMANDS[args.subcommand].run(args)
    return 0
