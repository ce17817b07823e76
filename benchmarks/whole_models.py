"""Certified gaps on whole models, and how close `search` comes.

`python -m benchmarks.whole_models CASES.csv PROFILES` runs the problems of a table with the columns
model, mbps, costs, max_split and best_known_ms. With no arguments it runs the bundled models.
"""

import argparse
import csv
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

import partopt
from partopt.datasets.bundled import bundled_models
from partopt.problem.gap import excess
from partopt.reporting.markdown import table

HEADER = ["problem", "best known", "plan", "bound", "certified gap", "by", "s", "search", "its s"]


def problems(args: argparse.Namespace) -> Iterator[tuple[str, partopt.Problem, float | None]]:
    if args.cases is None:
        for model in bundled_models():
            for mbps in (100, 1000):
                yield f"{model}, {mbps} Mbps", partopt.load(model, bandwidth_mbps=mbps), None
        return
    for row in csv.DictReader(args.cases.read_text().splitlines()):
        problem = partopt.load(
            args.profiles / f"{row['model']}.csv",
            bandwidth_mbps=float(row["mbps"]),
            costs=row["costs"],
            max_split=int(row["max_split"]),
        )
        name = f"{row['model']}, {row['mbps']} Mbps, {row['costs']}, split {row['max_split']}"
        yield name, problem, float(row["best_known_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="?")
    parser.add_argument("profiles", type=Path, nargs="?")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--only", default="", help="a pattern for the problems' names")
    args = parser.parse_args()
    partopt.solve(partopt.load("alexnet"), time_limit_s=30)  # Imports are not timed.
    print(table(HEADER, []), flush=True)
    gaps, proven, behind, quick = [], 0, [], []
    for name, problem, known_ms in problems(args):
        if re.search(args.only, name):
            search = partopt.solve(problem, "search")
            exact = partopt.solve(problem, time_limit_s=args.time_limit)
            best_ms = min(exact.latency_ms, known_ms or exact.latency_ms)
            gaps.append(excess(exact.latency_ms, exact.lower_bound_ms))
            proven += exact.status == "optimal"
            behind.append(excess(exact.latency_ms, best_ms))
            quick.append((excess(search.latency_ms, best_ms), search.runtime_s))
            row = [name, known_ms or "", f"{exact.latency_ms:.2f}", f"{exact.lower_bound_ms:.2f}"]
            row += [
                "optimal" if exact.status == "optimal" else f"{gaps[-1]:.2%}",
                exact.bound_argument,
            ]
            row += [f"{exact.runtime_s:.1f}", f"+{quick[-1][0]:.2%}", f"{search.runtime_s:.1f}"]
            print(table(HEADER, [row]).splitlines()[-1], flush=True)
    print(f"\nProven: {proven} of {len(gaps)}. Most behind the best known: {max(behind):.3%}.")
    print(f"Certified gap: median {statistics.median(gaps):.3%}, worst {max(gaps):.2%}.")
    print(
        f"search: at most {max(quick)[0]:.2%} behind, in at most {max(s for _, s in quick):.1f} s."
    )


if __name__ == "__main__":
    main()
