"""Choose each GPU's layout and each instance's model."""

import argparse
import sys

from partopt.cli.mig.options import (
    add_problem_options,
    check_figure,
    check_outputs,
    command_line,
    load_problem,
)
from partopt.datasets.files import write_atomic
from partopt.mig import Limits, Plan, Problem, Result, read_plan, replan, solve
from partopt.mig.files.mig_parted import mig_parted_yaml
from partopt.mig.files.plan_file import StoredPlan, result_data
from partopt.mig.files.stored import to_json
from partopt.mig.heuristics import HEURISTICS
from partopt.mig.planning import DEFAULT_LIMITS, DEFAULT_SLACK, EXACT
from partopt.mig.problem.problem import MAX_GPUS, NoPlanError
from partopt.mig.reporting import gap_report
from partopt.problem.errors import InputError, check_count

_ALL = "all"
_MOST_PRINTED_GPUS = 32


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem_options(parser)
    add = parser.add_argument
    add("--gpus", type=int, metavar="N", help="find the most queries a second on N GPUs")
    add("--rate", type=float, metavar="QPS", help="find the fewest GPUs for this rate")
    add("--exact", action="store_true", help="the best plan and a bound (the default)")
    add("--heuristic", nargs="?", const=_ALL, choices=[*HEURISTICS, _ALL])
    add("--from", dest="old", metavar="OLD.json", help="touch the fewest instances of this plan")
    add(
        "--slack",
        type=float,
        default=DEFAULT_SLACK,
        help="share of the rate --from may give up (%(default)s)",
    )
    add(
        "--time-limit",
        type=float,
        default=DEFAULT_LIMITS.time_limit_s,
        metavar="S",
        help="default: %(default)s",
    )
    add("--gap", type=float, default=0.0, help="stop once proven within this share, such as 0.01")
    add("--seed", type=int, default=0)
    add("--threads", type=int, default=1)
    add("-o", "--output", metavar="PLAN.json", help="save the best plan")
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    add("--report", metavar="FILE.md", help="write a gap report; runs every method by default")
    add("--figure", metavar="FILE.png", help="draw the layouts (PNG, PDF or SVG)")
    add("--mig-parted", metavar="FILE.yaml", help="write a nvidia-mig-parted configuration")
    add("--gpus-per-node", type=int, default=8, metavar="N", help="for --mig-parted (8)")


def run(args: argparse.Namespace) -> None:
    old = read_plan(args.old) if args.old else None
    problem, predictions = load_problem(args, old)
    check_outputs(
        [
            args.output,
            args.report,
            args.report and gap_report.figure_path(args.report),
            args.figure,
            args.mig_parted,
        ],
        [*args.tables, args.old, predictions],
    )
    check_figure(args.figure)
    check_count("--gpus-per-node", args.gpus_per_node, 1, MAX_GPUS)
    methods = _methods(args, old)
    results, failures = [], {}
    for method in methods:
        try:
            results.append(_solve(args, problem, method, old))
        except NoPlanError as error:
            failures[method] = str(error)
    if not results:
        raise NoPlanError(failures[methods[0]])
    best = min(reversed(results), key=lambda result: (len(result.plan.gpus), -result.rate_qps))
    if args.output:
        write_atomic(args.output, to_json(result_data(problem, best, predictions)))
    if args.mig_parted:
        write_atomic(args.mig_parted, mig_parted_yaml(best.plan, args.gpus_per_node))
    if args.figure:
        gap_report.draw_results(args.figure, problem, results)
    if args.report:
        gap_report.write_gap_report(args.report, problem, results, failures, command_line(args))
    if args.json:
        data = [result_data(problem, result, predictions) for result in results]
        print(to_json(data if len(methods) > 1 else data[0]), end="")
    else:
        _print(problem, results, best)
    for method, reason in failures.items():
        print(f"{method} has no plan: {reason}", file=sys.stderr)


def _methods(args: argparse.Namespace, old: StoredPlan | None) -> list[str]:
    chosen = list(HEURISTICS) if args.heuristic == _ALL else [args.heuristic] * bool(args.heuristic)
    if args.report and not chosen and not old:
        return [*HEURISTICS, EXACT]
    methods = chosen + [EXACT] * args.exact or [old.method if old else EXACT]
    if old and len(methods) > 1:
        raise InputError("--from takes one method; give --exact or one --heuristic.")
    return methods


def _solve(
    args: argparse.Namespace, problem: Problem, method: str, old: StoredPlan | None
) -> Result:
    limits = Limits(args.time_limit, args.gap, args.seed, args.threads)
    goal = {"gpus": args.gpus, "rate_qps": args.rate}
    if old:
        return replan(problem, old.plan, method, slack=args.slack, limits=limits, **goal)
    return solve(problem, method, limits=limits, **goal)


def _print(problem: Problem, results: list[Result], best: Result) -> None:
    from partopt.cli.output import print_table, printable

    print(printable(gap_report.describe(problem)), end="\n\n")
    print_table(gap_report.GAP_HEADER, gap_report.gap_rows(results), 2)
    print()
    print_table(
        ["GPU", f"instances of the {best.method} plan (profile@start)"], _layout_rows(best.plan), 2
    )
    if change := best.change:
        proof = "the fewest possible" if change.proven_fewest else "not proven fewest"
        print(
            f"\nKept {change.kept}, stopped {change.stopped}, started {change.started} ({proof})."
        )


def _layout_rows(plan: Plan) -> list[list[str]]:
    rows = [
        [str(number), ", ".join(f"{i.profile.name}@{i.start} {i.model}" for i in instances)]
        for number, instances in enumerate(plan.gpus[:_MOST_PRINTED_GPUS])
    ]
    more = len(plan.gpus) - len(rows)
    return [*rows, ["...", f"{more} more GPUs; see -o or --json"]] if more else rows
