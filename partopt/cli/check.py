"""`partopt check`: validate and price a plan made by anything."""

import argparse
import json
import math
import sys

from partopt.cli import options
from partopt.cli.output import print_table, printable
from partopt.cli.summary import print_problem, print_servers
from partopt.datasets.loading import load
from partopt.datasets.results import FORMAT, StoredPlan, read_plans, result_data, to_json
from partopt.problem.errors import InvalidPlanError, unknown_name
from partopt.problem.evaluator import evaluate
from partopt.problem.result import Result
from partopt.reporting.scores import Score
from partopt.reporting.wording import breakdown_table, counted, ms


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=options.MODEL_HELP)
    add("plan", metavar="PLAN.json", help="its settings hold unless an option overrides them")
    add("--method", metavar="NAME", help="of several results in the file, check only this one")
    add("--json", action="store_true", help="print the (fastest) plan, priced, as JSON")
    options.add_problem_options(parser)


def run(args: argparse.Namespace) -> int:
    """Price every plan in the file, or say why one cannot run."""
    (graph,) = options.load_graphs(args, [args.model])
    entries = [(_method(entry), entry) for entry in read_plans(args.plan)]
    if args.method is not None:
        methods = [method for method, _ in entries]
        if args.method not in methods:
            raise unknown_name("--method", args.method, methods)
        entries = [(method, entry) for method, entry in entries if method == args.method]
    results = []
    for method, entry in entries:
        problem = load(graph, **{**entry.settings, **options.problem_settings(args)})
        try:
            results.append(Result(method, evaluate(problem, entry.plan), 0.0))
        except InvalidPlanError as error:
            reason = f"{method}: {error}" if len(entries) > 1 else str(error)
            if args.json:
                verdict = {"format": FORMAT, "valid": False, "latency_ms": None, "reason": reason}
                print(json.dumps(verdict))
            raise InvalidPlanError(reason) from None
    best = min(results, key=lambda result: result.latency_ms)
    if args.json:
        sys.stdout.write(to_json([{"valid": True, **result_data(best)}]))
        return 0
    print_problem(best.schedule.problem)
    print_table(*breakdown_table([Score.of(result_data(result)) for result in results]))
    print()
    print_servers(best.schedule, f"plan of {best.method}")
    print()
    for result, (_, entry) in zip(results, entries, strict=True):
        label = f"{printable(result.method)}: " if len(results) > 1 else ""
        size = counted(len(result.plan.partitions), "partition")
        print(f"{label}Valid: {ms(result.latency_ms)} ms, in {size}.{_dispute(result, entry)}")
    return 0


def _method(entry: StoredPlan) -> str:
    return str(entry.record.get("method") or "the file")


def _dispute(result: Result, entry: StoredPlan) -> str:
    claimed = entry.record.get("latency_ms")
    if not isinstance(claimed, float) or math.isclose(claimed, result.latency_ms, rel_tol=1e-4):
        return ""
    return f" The file says {ms(claimed)} ms: it was priced on another model, settings or rules."
