"""`--exact` on very large problems, through the command line: `python -m benchmarks.scale`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import partopt
from partopt.datasets.table import write_table
from partopt.problem.gap import excess
from partopt.reporting.markdown import table

UNEQUAL = ",".join(f"{0.5 + 0.1 * server:.1f}" for server in range(16))
CASES = [
    ("attention", 1400, ["--speeds", UNEQUAL]),
    ("residual", 15_000, []),
    ("attention", 15_000, []),
    ("inception", 15_000, ["--speeds", UNEQUAL]),
]


def write_profile(graph: partopt.Graph, path: Path) -> None:
    header = ["name", "type", "work_ms", "weight_bytes", "output_bytes", "dependencies"]
    names = [layer.name for layer in graph.layers]
    rows = (
        [
            v.name,
            v.type,
            v.work_ms,
            v.weight_bytes,
            graph.output_bytes(i),
            ";".join(names[u] for u in us),
        ]
        for i, (v, us) in enumerate(zip(graph.layers, graph.predecessors, strict=True))
    )
    write_table(path, header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", default="20")
    limit = ["--time-limit", parser.parse_args().time_limit]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for family, layers, options in CASES:
            write_profile(partopt.generate(family, layers), model := Path(folder) / "model.csv")
            words = ["solve", str(model), "--bandwidth", "1000", "--json", *limit, *options]
            started = time.perf_counter()
            with subprocess.Popen(
                [sys.executable, "-m", "partopt", *words], stdout=subprocess.PIPE
            ) as child:
                result, usage = json.load(child.stdout), os.wait4(child.pid, 0)[2]
            gap = excess(result["latency_ms"], result["lower_bound_ms"])
            name = f"{family}, {layers:,} layers, {'16 unequal' if options else '4 equal'} servers"
            times = f"{result['runtime_s']:.1f} s", f"{time.perf_counter() - started:.1f} s"
            rows.append([name, *times, f"{usage.ru_maxrss / 1024:.0f} MB", f"{gap:.1%}"])
    print(table(["problem", "solve", "whole command", "peak memory", "certified gap"], rows))


if __name__ == "__main__":
    main()
