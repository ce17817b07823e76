"""Every command and API entry, on a small input and on one ten times as large.

    python -m benchmarks.commands [--layers N] [--seed N] [--only WORD]

The inputs are generated, so another seed gives others. Times are by the wall clock, with Numba's
code compiled; a command's includes Python's start. It needs the `onnx` extra. `mig profile`,
`mig attack` and `mig study` are left out: the user's networks and `--effort` set their times.
The MILP grows faster than its model, so `export_milp` is judged by the constraints that it writes.
"""

import argparse
import contextlib
import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx

import partopt
from partopt.reporting.markdown import table

GROWTH = 10
MOST_EXCESS = 1.5  # Of the ratio of the times over that of the sizes.
HELP_S = 0.3
LIMIT_S = 3
PUBLISHED = ("occ", "dina", "media", "hpa", "heft")
_REPEAT_UNDER_S = 0.4
_WIDTH = 128


class Case(NamedTuple):
    """A piece of work on an input of some size."""

    name: str
    size: str
    work: Callable[[], object]
    most_s: float | None = None
    """Its target, if that is a time and not the ratio of large to small."""


def seconds(work: Callable[[], object]) -> float:
    """Return the least time of up to three runs; long work runs once."""
    times: list[float] = []
    gc.collect()
    gc.freeze()  # Or the work would pay for collections over this script's own objects.
    while len(times) < 3 and sum(times) < _REPEAT_UNDER_S:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    gc.unfreeze()
    return min(times)


def command(line: str) -> None:
    """Run partopt as a user would."""
    words = [sys.executable, "-m", "partopt", *line.split()]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def write_network(layers: int, seed: int) -> None:
    """Write `net.onnx`, a residual perceptron, and `net.json`, a plan that cuts it up."""
    rng, nodes, weights = np.random.default_rng(seed), [], []
    for block in range(layers // 2):
        matrix = rng.standard_normal((_WIDTH, _WIDTH), np.float32) / (10 * _WIDTH)
        weights.append(onnx.numpy_helper.from_array(matrix, f"w{block}"))
        nodes.append(onnx.helper.make_node("MatMul", [f"x{block}", f"w{block}"], [f"y{block}"]))
        nodes.append(onnx.helper.make_node("Add", [f"x{block}", f"y{block}"], [f"x{block + 1}"]))
    first, last = (
        onnx.helper.make_tensor_value_info(f"x{block}", onnx.TensorProto.FLOAT, [1, _WIDTH])
        for block in (0, layers // 2)
    )
    graph = onnx.helper.make_graph(nodes, "net", [first], [last], weights)
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), "net.onnx")
    problem = partopt.load(partopt.profile_onnx("net.onnx", repeats=1))
    partopt.write_results("net.json", [partopt.solve(problem, partial(_runs, length=20))])


def _runs(problem: partopt.Problem, length: int) -> partopt.Plan:
    names = list(problem.graph.position)
    runs = [tuple(names[first : first + length]) for first in range(0, len(names), length)]
    return partopt.Plan(tuple(partopt.Partition(run, i % 4) for i, run in enumerate(runs)))


def cases(layers: int, scale: int, seed: int) -> Iterator[Case]:
    """Write the inputs of one size to the current folder, and yield the work on them."""
    layers *= scale
    graph = partopt.generate("inception", layers, seed)
    problem = partopt.load(graph)
    result = partopt.solve(problem, partial(_runs, length=5))
    comparison = partopt.compare(problem, PUBLISHED, None)
    partopt.write_annotated_profile("m.csv", result)
    partopt.write_results("p.json", [result])
    few = partopt.load(partopt.generate("inception", 6 * scale, seed), max_split=1)
    partopt.write_annotated_profile("few.csv", partopt.solve(few, "occ"))
    write_network(layers // 2, seed)
    command(f"mig plan --gpus {2 * scale} --slo 100 --heuristic garrison -o mig.json")
    size, few_size, net_size = (f"{n:,} layers" for n in (layers, 6 * scale, layers // 2))
    deadline_ms = 0.9 * comparison.best.latency_ms
    limit, most_s = f"--time-limit {LIMIT_S}", 1.1 * LIMIT_S
    gpus, steps = f"{2 * scale} GPUs", f"{1000 * scale:,} steps"
    for name, arguments, of in [
        ("solve --heuristic media", "m.csv", size),
        ("solve --heuristic search", "m.csv", size),
        (f"solve --exact {limit}", "m.csv", size),
        ("check", "m.csv p.json", size),
        (f"gap {limit}", "m.csv --heuristic occ,media -o gaps.md", size),
        ("export", "few.csv --max-split 1 -o few.lp", few_size),
        ("profile", "net.onnx -o net.csv", net_size),
        ("split --verify", "net.onnx net.json -o pieces", net_size),
        ("view", "m.csv --plan p.json -o m.html", size),
        ("sweep", f"fixed --models m.csv --methods occ media -o out{scale}", size),
        (f"size {limit}", f"m.csv --deadline {deadline_ms}", size),
        ("mig plan --gap 0.01", f"--slo 100 --gpus {2 * scale}", gpus),
        ("mig simulate", "mig.json --duration 30", gpus),
        ("mig train", f"mig.json -o policy.json --steps {1000 * scale}", steps),
    ]:
        yield Case(f"partopt {name}", of, partial(command, f"{name} {arguments}"))

    def fresh() -> partopt.Problem:
        """Return the problem without the tables that its graph has cached."""
        return replace(problem, graph=replace(graph))

    def sweep() -> None:
        with tempfile.TemporaryDirectory() as folder:
            partopt.sweep(partopt.Study("study", ["m.csv"], ["occ", "media"]), folder)

    yield Case("solve, auto", size, lambda: partopt.solve(fresh(), time_limit_s=LIMIT_S), most_s)
    yield Case(
        "size", size, lambda: partopt.size(fresh(), deadline_ms, time_limit_s=LIMIT_S), most_s
    )
    for name in (*PUBLISHED, "search"):
        yield Case(f"solve, {name}", size, lambda name=name: partopt.solve(fresh(), name))
    for name, work in {
        "generate": lambda: partopt.generate("inception", layers, seed),
        "load": lambda: partopt.load("m.csv"),
        "evaluate": lambda: partopt.evaluate(fresh(), result.plan),
        "explain": lambda: partopt.explain(result.schedule),
        "write_results": lambda: partopt.write_results("copy.json", [result]),
        "read_plan": lambda: partopt.read_plan("p.json"),
        "compare": lambda: partopt.compare(fresh(), PUBLISHED, None),
        "results_frame": lambda: partopt.results_frame(comparison),
        "partitions_frame": lambda: partopt.partitions_frame(result),
        "write_gap_report": lambda: partopt.write_gap_report("gaps.md", [replace(comparison)]),
        "sweep": sweep,
        "render_page": lambda: partopt.render_page(result),
        "write_page": lambda: partopt.write_page("m.html", result),
        "write_timeline": lambda: partopt.write_timeline("m.png", result),
        "write_annotated_profile": lambda: partopt.write_annotated_profile("copy.csv", result),
    }.items():
        yield Case(name, size, work)
    rows = partopt.export_milp(few, "few.lp")[1]
    export = partial(partopt.export_milp, few, "few.lp")
    yield Case("export_milp", f"{rows:,} constraints", export)
    yield Case("profile_onnx", net_size, lambda: partopt.profile_onnx("net.onnx"))
    yield Case("split_onnx", net_size, lambda: partopt.split_onnx("net.onnx", "net.json", "pieces"))


def _row(small: tuple[Case, float], large: tuple[Case, float]) -> list[str]:
    (case, small_s), (large_case, large_s) = small, large
    few, many = (int(each.size.split()[0].replace(",", "")) for each in (case, large_case))
    most = MOST_EXCESS * many / few
    target, met = f"{most:.0f} times", large_s <= most * small_s
    if case.most_s is not None:
        target, met = f"{case.most_s:g} s", max(small_s, large_s) <= case.most_s
    sizes = f"{case.size.split()[0]} and {large_case.size}"
    figures = [f"{small_s:.3f}", f"{large_s:.3f}", f"{large_s / small_s:.1f}"]
    return [case.name, sizes, *figures, target, "yes" if met else "no"]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=500, help="of the small model")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", default="", metavar="WORD", help="time the rows that have it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        partopt.compare(partopt.load("alexnet"), time_limit_s=LIMIT_S)  # Compiles, if need be.
        help_s, models_s = (seconds(partial(command, line)) for line in ("--help", "models"))
        small, large = (
            [
                (case, seconds(case.work))
                for case in cases(args.layers, scale, args.seed)
                if args.only in case.name
            ]
            for scale in (1, GROWTH)
        )
    met = "yes" if help_s <= HELP_S else "no"
    rows = [
        ["partopt --help", "", f"{help_s:.3f}", "", "", f"{HELP_S} s", met],
        ["partopt models", "", f"{models_s:.3f}", "", "", "", ""],
        *map(_row, small, large),
    ]
    header = ["work", "inputs", "small (s)", "large (s)", "ratio", "at most", "met"]
    print(table(header, rows, text_columns=2))


if __name__ == "__main__":
    main()
