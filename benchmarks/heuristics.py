"""The published heuristics' speed: on one model, beside SAGA's HEFT, and as graphs grow.

    python -m benchmarks.heuristics [MODEL] [--layers N]

Planning is timed in CPU seconds on a freshly built graph, and commands by the wall clock; each
figure is the least of several runs. The comparison with SAGA needs `pip install anrg-saga`.
"""

import argparse
import multiprocessing
import random
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from benchmarks import saga_peer
from partopt import Cluster, Graph, Problem, Server, Tensor, evaluate, generate, load
from partopt.heuristics import HEURISTICS

NAMES = ("occ", "dina", "media", "hpa", "heft")
SHAPES = (("chain", 4), ("residual", 4), ("attention", 4), ("fork", 4), ("residual", 1024))


def plan_s(name: str, problem: Problem, repeats: int) -> float:
    """Return the least CPU time of a heuristic, with none of the graph's tables built yet."""
    times = []
    for _ in range(repeats):
        fresh = replace(problem, graph=replace(problem.graph))
        started = time.process_time()
        HEURISTICS[name](fresh)
        times.append(time.process_time() - started)
    return min(times)


def command_s(*words: str) -> float:
    """Return the least wall time of a Python command."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return min(times)


def shaped(shape: str, layers: int) -> Graph:
    """Return a generated graph; a `fork` has all but its first and last layers side by side."""
    if shape != "fork":
        return generate(shape, layers)
    rng, last = random.Random(0), layers - 1
    tensors = [Tensor(index, rng.randrange(100_000), (last,)) for index in range(1, last)]
    tensors.append(Tensor(0, 100_000, tuple(range(1, last))))
    return Graph.build(generate("chain", layers).layers, tensors)


def growth(shape: str, servers: int, layers: int) -> list[str]:
    """Return a row of the scaling table. It runs in its own process, to measure memory."""
    cluster = Cluster((Server(),) * servers)
    small, large = (Problem(shaped(shape, count), cluster) for count in (layers, 10 * layers))
    cells = []
    for name in NAMES:
        small_s, large_s = plan_s(name, small, 2), plan_s(name, large, 2)
        cells.append(f"{large_s:.2f} s ({large_s / small_s:.1f}x)")
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [shape, f"{servers:,}", *cells, f"{peak_mb:.0f} MB"]


def print_row(*cells: str, header: bool = False) -> None:
    """Print a row of a Markdown table."""
    if header:
        print()
    print("|", " | ".join(cells), "|", flush=True)
    if header:
        print("|" + "---|" * len(cells))


def main() -> None:
    """Print the three tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="bert_large")
    parser.add_argument("--layers", type=int, default=1500, help="the smaller size of the scaling")
    options = parser.parse_args()

    problem = load(options.model)
    imports_s = command_s("-c", "import numpy, networkx")
    title = f"{problem.graph.name}, {len(problem.graph):,} layers"
    against = f"against `import numpy, networkx` ({imports_s:.2f} s)"
    print_row(title, "planning", "whole command", against, header=True)
    for name in NAMES:
        whole_s = command_s("-m", "partopt", "solve", options.model, "--heuristic", name)
        planning = f"{plan_s(name, problem, 5):.3f} s"
        print_row(name, planning, f"{whole_s:.2f} s", f"{whole_s / imports_s:.1f}x")

    if saga_peer.installed():
        classical = load(options.model, costs="no-swap", rtt_ms=0, epc_mb=1e9)
        peer = min((saga_peer.run_heft(classical) for _ in range(3)), key=lambda run: run.seconds)
        ours_s = plan_s("heft", classical, 5)
        ours_ms = evaluate(classical, HEURISTICS["heft"](classical)).latency_ms
        print_row("HEFT, no paging or RTT", "latency", "time", "against partopt", header=True)
        print_row("partopt", f"{ours_ms:.2f} ms", f"{ours_s:.3f} s", "1x")
        ratio = f"{peer.seconds / ours_s:.0f}x"
        print_row("SAGA", f"{peer.makespan_ms:.2f} ms", f"{peer.seconds:.3f} s", ratio)
    else:
        print("\nSAGA is not installed; `pip install anrg-saga` adds the comparison.")

    title = f"{10 * options.layers:,} layers (against {options.layers:,})"
    print_row(title, "servers", *NAMES, "peak memory", header=True)
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for shape, servers in SHAPES:
            print_row(*pool.submit(growth, shape, servers, options.layers).result())


if __name__ == "__main__":
    main()
