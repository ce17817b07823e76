"""Run a plan on Poisson arrivals or a trace."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np

from partopt.cli.mig.options import (
    add_serving_options,
    check_figure,
    check_outputs,
    mix,
    stored_predictions,
)
from partopt.datasets.files import write_atomic
from partopt.mig import Control, evaluate, poisson, read_plan, simulate
from partopt.mig.files.plan_file import StoredPlan
from partopt.mig.files.policy_file import read_policy
from partopt.mig.files.stored import FORMAT, to_json
from partopt.mig.files.trace import read_trace
from partopt.mig.simulation.selection import FIXED_DRAWS, FixedDraw, Selector
from partopt.mig.simulation.workload import Workload, replay
from partopt.problem.errors import InputError, check_count, check_positive

_DEFAULT_LOAD = 0.7
_DEFAULT_DURATION_S = 60.0


def configure(parser: argparse.ArgumentParser) -> None:
    add_serving_options(parser)
    add, pace, draw = (
        parser.add_argument,
        parser.add_mutually_exclusive_group(),
        parser.add_mutually_exclusive_group(),
    )
    pace.add_argument("--rate", type=float, metavar="QPS", help="the mean arrival rate")
    pace.add_argument("--load", type=float, help="the same, as a share of the plan's rate (0.7)")
    add("--duration", type=float, metavar="S", help="of the Poisson arrivals (60)")
    add("--trace", metavar="FILE.csv", help="arrival times, sped up only by --rate or --load")
    add("--mix", type=mix, metavar="B=SHARE,...", help="batch sizes, if not the planned ones")
    add("--slo", type=float, metavar="MS", help="the deadline, if not the planned one")
    draw.add_argument("--select", choices=FIXED_DRAWS, default="sp", help="default: %(default)s")
    draw.add_argument("--policy", metavar="POLICY.json", help="draw by a policy from 'mig train'")
    add("--ensemble", type=int, metavar="K", help="models to a fixed draw, if not as planned")
    add(
        "--monitor",
        type=float,
        default=Control.monitor_s,
        metavar="S",
        help="check the batch mix this often; 0 for never (10)",
    )
    add("--drift", type=float, default=Control.drift, help="change in the mix that re-plans (0.15)")
    add("--rotate", type=float, metavar="S", help="swap in a --reserve model this often")
    add(
        "--outage",
        type=float,
        default=Control.outage_s,
        metavar="S",
        help="of a changed instance (6)",
    )
    add("-o", "--output", metavar="RUN.json", help="save the figures")
    add("--json", action="store_true", help="print them as JSON, and nothing else")
    add("--figure", metavar="FILE.png", help="plot the run (PNG, PDF or SVG)")


def run(args: argparse.Namespace) -> None:
    check_count("--seed", args.seed, 0, 2**31 - 1)
    stored = read_plan(args.plan)
    inputs = [args.plan, args.trace, args.policy, args.predictions, stored.predictions]
    check_outputs([args.output, args.figure], inputs)
    check_figure(args.figure)
    problem = stored.problem if args.slo is None else replace(stored.problem, slo_ms=args.slo)
    control = Control(
        args.monitor or None, args.drift, args.rotate, args.reserve, args.outage, stored.method
    )
    predictions = stored_predictions(args, stored)
    rng = np.random.default_rng(args.seed)
    workload, selector = _workload(args, stored, rng), _selector(args, stored)
    outcome = simulate(
        problem, stored.plan, workload, rng, selector=selector, router=args.router, control=control
    )
    summary = {"format": FORMAT, "slo_ms": problem.slo_ms, **outcome.summary(predictions)}
    if args.output:
        write_atomic(args.output, to_json(summary))
    if args.figure:
        from partopt.mig.reporting.run_figure import draw_run

        draw_run(args.figure, outcome, predictions)
    if args.json:
        print(to_json(summary), end="")
    else:
        _print(summary)


def _workload(args: argparse.Namespace, stored: StoredPlan, rng: np.random.Generator) -> Workload:
    for name in ("rate", "load", "duration"):
        if getattr(args, name) is not None:
            check_positive(f"--{name}", getattr(args, name))
    traffic = replace(stored.problem, mix=args.mix, slo_ms=1e9) if args.mix else stored.problem
    rate_qps = (
        args.rate or (args.load or _DEFAULT_LOAD) * evaluate(stored.problem, stored.plan).rate_qps
    )
    if not args.trace:
        return poisson(
            traffic, rate_qps, round(rate_qps * (args.duration or _DEFAULT_DURATION_S)), rng
        )
    if args.duration:
        raise InputError(
            "a trace has its own length; drop --duration, or set its pace with --rate."
        )
    return replay(
        traffic, *read_trace(args.trace), rate_qps if args.rate or args.load else None, rng
    )


def _selector(args: argparse.Namespace, stored: StoredPlan) -> Selector:
    if args.ensemble is not None:
        check_count("--ensemble", args.ensemble, 1, len(stored.problem.models))
        if args.policy or args.select == "all":
            raise InputError("--ensemble applies only to --select sp and --select uniform.")
    if not args.policy:
        return FixedDraw(args.select, args.ensemble)
    policy = read_policy(args.policy)
    policy.check_covers([*stored.problem.models, *args.reserve])
    return policy


def _print(summary: dict[str, Any]) -> None:
    from partopt.cli.output import print_table

    rows = [
        ("queries answered", f"{summary['answered']:,} of {summary['queries']:,}"),
        ("queries/s offered", f"{summary['offered_qps']:,.1f}"),
        ("queries/s served", f"{summary['served_qps']:,.1f}"),
        *((f"latency, {name}", f"{ms:,.1f} ms") for name, ms in summary["latency_ms"].items()),
        (f"missed {summary['slo_ms']:g} ms", f"{summary['missed']:.2%}"),
        ("models to a query", f"{summary['ensemble_size']:.2f}"),
        ("entropy of the draw", f"{summary['entropy_bits']:.2f} bits"),
        *(
            (f"accuracy, {k.replace('_', ' ')}", f"{v:.1%}")
            for k, v in (summary["accuracy"] or {}).items()
        ),
        *((f"utilisation, {k}", f"{v:.1%}") for k, v in summary["utilisation"].items()),
    ]
    print_table(["figure", "value"], rows)
    if summary["accuracy"] is None:
        print("\nGive --predictions to score the vote.")
    if summary["events"]:
        print()
        events = [
            [
                f"{e['time_s']:g} s",
                e["cause"],
                e["stopped"],
                e["started"],
                f"{e['rate_qps']:,.1f}" if e["rate_qps"] else "no plan",
            ]
            for e in summary["events"]
        ]
        print_table(["re-plan at", "cause", "stopped", "started", "queries/s"], events, 2)
