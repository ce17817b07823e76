"""How often `--exact` proves a run of 40 layers: `python -m benchmarks.windows FOLDER`.

Each case draws a profile from FOLDER, a first layer, a bandwidth and an EPC.
"""

import argparse
import random
import statistics
from pathlib import Path

import partopt
from partopt.datasets.loading import load_graph
from partopt.problem.gap import excess

LAYERS = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-limit", type=float, default=60)
    args = parser.parse_args()
    graphs = [g for g in map(load_graph, sorted(args.folder.glob("*.csv"))) if len(g) >= LAYERS]
    rng, results = random.Random(args.seed), []
    for _ in range(args.cases):
        graph = rng.choice(graphs)
        first = rng.randrange(len(graph) - LAYERS + 1)
        settings = {"bandwidth_mbps": rng.choice([100, 1000]), "epc_mb": rng.choice([40, 64, 93])}
        problem = partopt.load(graph.run(first, first + LAYERS - 1), max_split=1, **settings)
        results.append(result := partopt.solve(problem, time_limit_s=args.time_limit))
        figures = f"{result.latency_ms:.4f} {result.lower_bound_ms:.4f} {result.runtime_s:.1f} s"
        print(graph.name, first, *settings.values(), result.status, figures, flush=True)
    proven = [result.runtime_s for result in results if result.status == "optimal"]
    worst = max(excess(result.latency_ms, result.lower_bound_ms) for result in results)
    print(f"\nProven: {len(proven)} of {len(results)}; median {statistics.median(proven):.1f} s.")
    print(f"Widest certified gap: {worst:.2%}.")


if __name__ == "__main__":
    main()
