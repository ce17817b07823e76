"""`partopt size`: find the least hardware that meets a deadline."""

import argparse

from partopt.cli import options
from partopt.cli.output import live_progress, note_interruption, store_and_print
from partopt.cli.summary import print_problem, print_servers
from partopt.datasets.files import check_output
from partopt.reporting.resources import UNITS
from partopt.reporting.sizing import Sizing, size
from partopt.reporting.wording import counted, ms

DEFAULT_MOST_SERVERS = 16


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=options.MODEL_HELP)
    add("--deadline", type=float, required=True, metavar="MS", help="the latency to meet")
    add(
        "--resource",
        type=str.lower,
        choices=list(UNITS),
        default="servers",
        help="what to minimise (default servers); the option of that name sets the most to"
        f" consider, by default {DEFAULT_MOST_SERVERS} servers, 1 Tbps or any EPC",
    )
    add("-o", "--output", metavar="PLAN.json", help="store the answer and its plan")
    add("--json", action="store_true", help="print the answer as JSON, and nothing else")
    options.add_problem_options(parser)
    options.add_solve_options(parser)


def run(args: argparse.Namespace) -> int:
    """Search, store and print."""
    if args.output is not None:
        check_output(args.output, options.input_files(args, args.model))
    if args.resource == "servers" and args.servers is args.speeds is args.cluster is None:
        args.servers = DEFAULT_MOST_SERVERS
    problem = options.load_problem(args)
    with live_progress(problem.graph.name) as progress:
        answer = size(
            problem,
            args.deadline,
            args.resource,
            most={"bandwidth": args.bandwidth_mbps, "epc": args.epc_mb}.get(args.resource),
            solver=args.solver,
            progress=progress,
            **options.solve_settings(args),
        )
    store_and_print(
        args, [answer.record()], lambda: _print(answer, len(problem.cluster.classes) > 1)
    )
    if answer.interrupted:
        note_interruption()
    return 0


def _print(answer: Sizing, unequal: bool) -> None:
    def amount(value: float) -> str:
        if answer.resource == "servers":
            return counted(int(value), "server")
        return f"{value:,.10g} {'Mbps' if answer.resource == 'bandwidth' else 'MB of EPC'}"

    deadline = f"the deadline of {answer.deadline_ms:,.10g} ms"
    short = answer.too_small and f"A bound proves that {amount(answer.too_small)} cannot."
    if answer.status == "impossible":
        print(
            f"Verdict: impossible. A bound proves that no plan meets {deadline}"
            f" with up to {amount(answer.most)}."
        )
    elif answer.result is None or answer.amount is None:
        print(
            f"Verdict: undecided. No plan found with up to {amount(answer.most)} meets {deadline}."
        )
        print(short or "No bound rules one out.")
    else:
        print_problem(answer.result.schedule.problem)
        print_servers(answer.result.schedule, "plan")
        print()
        if unequal and answer.resource == "servers":
            print(f"Servers taken, counting from 0: {', '.join(map(str, answer.servers or ()))}.")
        latency = ms(answer.result.latency_ms)
        print(f"With {amount(answer.amount)}, a plan of {latency} ms meets {deadline}.")
        if answer.status == "least":
            print(f"That is the least. {short or 'Nothing smaller is considered.'}")
        else:
            print(f"Whether less would do is undecided. {short or ''}".rstrip())
