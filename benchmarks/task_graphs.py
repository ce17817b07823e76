"""Classical task graphs with known optima, beside SAGA's SMT scheduler and a plain CP-SAT model.

`python -m benchmarks.task_graphs FOLDER`, where FOLDER holds DOT files and `optima.csv`.
"""

import argparse
import csv
import statistics
import time
from pathlib import Path

from ortools.sat.python import cp_model

import partopt
from benchmarks import saga_peer
from partopt.methods import available_threads
from partopt.reporting.markdown import table


def plain_cpsat(problem: partopt.Problem, limit_s: float) -> float | None:
    """Return the seconds that the textbook model needs for a proof, or `None` past the limit."""
    started = time.perf_counter()
    graph, servers = problem.graph, range(len(problem.cluster))
    works = [round(layer.work_ms) for layer in graph.layers]
    model = cp_model.CpModel()
    span = model.new_int_var(0, sum(works), "")
    starts = [model.new_int_var(0, sum(works), "") for _ in works]
    on = [[model.new_bool_var("") for _ in servers] for _ in works]
    for v, work in enumerate(works):
        model.add_exactly_one(on[v])
        model.add(span >= starts[v] + work)
        for u, size in graph.predecessors[v].items():
            model.add(starts[v] >= starts[u] + works[u])
            for s in servers:
                arrival = starts[u] + works[u] + round(size)
                model.add(starts[v] >= arrival).only_enforce_if(on[u][s], ~on[v][s])
    for s in servers:
        model.add_no_overlap(
            model.new_optional_fixed_size_interval_var(starts[v], work, on[v][s], "")
            for v, work in enumerate(works)
        )
    model.minimize(span)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = limit_s
    solver.parameters.num_workers = available_threads()
    return time.perf_counter() - started if solver.solve(model) == cp_model.OPTIMAL else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--plain-every", type=int, default=1, help="0 leaves the peer out")
    parser.add_argument("--smt-every", type=int, default=5, help="0 leaves the peer out")
    args = parser.parse_args()
    limit_s = args.time_limit
    partopt.solve(partopt.load("mcnn"), time_limit_s=2)  # Imports are not timed for anyone.
    with (args.folder / "optima.csv").open() as file:
        cases = list(csv.DictReader(file))
    gaps, ours, wrong = [], [], 0
    peers: dict[str, dict[int, float | None]] = {"plain CP-SAT": {}, "SAGA's SMT scheduler": {}}
    for index, case in enumerate(cases):
        classical = {"costs": "no-swap", "rtt_ms": 0, "bandwidth_mbps": 0.008}
        problem = partopt.load(
            args.folder / case["file"], servers=int(case["processors"]), **classical
        )
        result, optimum = partopt.solve(problem, time_limit_s=limit_s), float(case["optimum"])
        wrong += not result.lower_bound_ms - 1e-6 <= optimum <= result.latency_ms + 1e-6
        gaps.append(result.latency_ms / optimum - 1)
        ours.append(result.runtime_s if result.status == "optimal" else None)
        if args.plain_every and index % args.plain_every == 0:
            peers["plain CP-SAT"][index] = plain_cpsat(problem, limit_s)
        if args.smt_every and index % args.smt_every == 0 and saga_peer.installed():
            run = saga_peer.run_smt(problem, limit_s)
            peers["SAGA's SMT scheduler"][index] = None if run.makespan_ms is None else run.seconds
        figures = result.latency_ms, result.lower_bound_ms, optimum, result.runtime_s
        print(case["file"], *figures, *(times.get(index) for times in peers.values()), flush=True)

    def proven(times: list[float | None]) -> str:
        return f"{sum(seconds is not None for seconds in times)} of {len(times)}"

    print(f"\nWrong: {wrong}. Mean gap: {statistics.mean(gaps):.3%}. Proven: {proven(ours)}.\n")
    rows = []
    for name, times in peers.items():
        if times:
            ratios = [(times[i] or limit_s) / (ours[i] or limit_s) for i in times]
            counts = proven(list(times.values())), proven([ours[i] for i in times])
            rows.append([name, *counts, f"{statistics.geometric_mean(ratios):.1f}"])
    print(table(["peer", "it proves", "partopt proves", "times as long, geometric mean"], rows))


if __name__ == "__main__":
    main()
