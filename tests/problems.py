"""Problems that several test modules use."""

import itertools
import json
import random
from dataclasses import replace

from partopt import PRESETS, Cluster, Graph, Layer, Link, Problem, Server, Tensor, load, read_plan
from partopt.problem.graph import MB


def graph_of(*rows):
    """Build a graph from rows `(layer, output bytes, names of the layers it reads)`."""
    tensors = [
        Tensor(index, size, tuple(c for c, row in enumerate(rows) if layer.name in row[2]))
        for index, (layer, size, _) in enumerate(rows)
    ]
    return Graph.build([row[0] for row in rows], tensors)


def random_problem(seed, layers=4, servers=2, max_split=1, cold_start=None, costs=None):
    """A small problem in which memory, links and streaming all matter. Half have equal servers."""
    rng = random.Random(seed)
    density = rng.choice([0.3, 0.5, 0.8])
    rows = []
    for index in range(layers):
        size = rng.choice([0, 0.05, 0.2, 0.8, 3, 9, 25]) * MB
        sources = [
            row for row in rows if rng.random() < density / (index - int(row[0].name[1:])) ** 0.5
        ]
        layer = Layer(
            f"L{index}",
            rng.choice([0, 2, 8, 15, 30, 60, 140]) * rng.uniform(0.9, 1.1),
            rng.choice([0, 0, 2, 8, 20, 35, 50, 120]) * MB,
            size + rng.choice([0, 1, 1]) * sum(row[1] for row in sources),
            rng.choice(["Conv", "Linear", "Other", "Other"]),
        )
        rows.append((layer, size, [row[0].name for row in sources]))

    def link():
        return Link(rng.choice([100, 1000, 1000, 10000]), rng.choice([0, 1, 5]))

    def server():
        return Server(rng.choice([0.5, 0.93, 1, 1.97]), rng.choice([40, 64, 93, 93]))

    if rng.random() < 0.5:
        cluster = Cluster((server(),) * servers, link())
    else:
        pairs = itertools.combinations(range(servers), 2)
        links = {pair: link() for pair in pairs if rng.random() < 0.5}
        cluster = Cluster(tuple(server() for _ in range(servers)), link(), links)
    constants = PRESETS[costs or rng.choice(["sgx1", "sgx1", "sgx1-step", "no-swap"])]
    if costs is None and rng.random() < 0.3:
        constants = replace(
            constants,
            entry_ms=rng.choice([0, 0.5, 3]),
            paging_mb_per_ms=rng.choice([0.3, 1, 10]),
            knee=rng.choice([0.5, 1, 2]),
            ring_mb=rng.choice([0, 5, 20]),
            gamma=rng.choice([0.7, 0.9, 1, 1.2]),
            alpha=rng.choice([0.5, 1]),
            create_ms=rng.choice([0, 3, 30]),
            attestation_ms=0,
            sigma_ms=rng.choice([0, 20]),
        )
    cold = rng.random() < 0.25 if cold_start is None else cold_start
    return Problem(graph_of(*rows), cluster, constants, max_split, cold)


def reference_cases(shared, name, folder):
    """Yield each case of a reference file with its problem and its plan."""
    for case in json.loads((shared / "cases" / name).read_text()):
        if "csv" in case:
            model, window = folder / "case.csv", None
            model.write_text(case["csv"])
        else:
            model = shared / "data" / "sgx-profiles" / f"{case['model']}.csv"
            window = f"{case['first']}:{case['last']}"
        problem = load(
            model,
            speeds=case["speeds"],
            bandwidth_mbps=case["mbps"],
            rtt_ms=case["rtt_ms"],
            epc_mb=case["epc_mb"],
            costs=case["costs"],
            max_split=case["max_split"],
            layers=window,
        )
        (folder / "plan.json").write_text(json.dumps({"plan": case["plan"]}))
        yield case, problem, read_plan(folder / "plan.json").plan
