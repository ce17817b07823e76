"""What holds for every published heuristic on every problem."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from partopt import (
    PRESETS,
    Cluster,
    Graph,
    Layer,
    Link,
    Problem,
    Server,
    Tensor,
    evaluate,
    generate,
)
from partopt.heuristics import HEURISTICS
from partopt.problem.graph import MB
from tests.enumeration import optimum
from tests.problems import random_problem

NAMES = ["occ", "dina", "media", "hpa", "heft"]
VARIANTS = [
    *(HEURISTICS[name] for name in NAMES),
    *(partial(HEURISTICS[name], streamed=name != "occ") for name in NAMES),
    partial(HEURISTICS["dina"], parts=3),
    partial(HEURISTICS["media"], join_protection=False),
    partial(HEURISTICS["hpa"], join_protection=False, max_work_ms=40, min_saving=0),
    partial(HEURISTICS["heft"], insertion=False),
]


def test_plans_are_valid_and_no_better_than_the_optimum():
    for seed in range(40):
        problem = random_problem(seed, layers=3, servers=2, max_split=1 + seed % 2)
        least_ms = optimum(problem) * (1 - 1e-9)
        for heuristic in VARIANTS:
            assert evaluate(problem, heuristic(problem)).latency_ms >= least_ms, (seed, heuristic)


def test_larger_plans_are_valid_and_keep_max_split():
    degrees = set()
    for seed in range(120):
        problem = random_problem(seed, 1 + seed % 25, 1 + seed % 5, max_split=1 + seed % 4)
        for heuristic in VARIANTS:
            plan = evaluate(problem, heuristic(problem)).plan
            assert max(plan.splits.values(), default=1) <= problem.max_degree
            degrees.update(plan.splits.values())
    assert degrees == {2, 3, 4}


@pytest.mark.parametrize("servers", [1, 3, 40])
@pytest.mark.parametrize("name", NAMES)
def test_no_work_takes_no_time(name, servers):
    shape = generate("attention", 40)
    layers = [Layer(layer.name, 0, type=layer.type) for layer in shape.layers]
    graph = Graph.build(layers, [replace(tensor, size_bytes=0) for tensor in shape.tensors])
    problem = Problem(graph, Cluster((Server(),) * servers, Link(1, 0)), PRESETS["no-swap"])
    assert evaluate(problem, HEURISTICS[name](problem)).latency_ms == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_long_chain_and_a_wide_fork_on_many_servers(name):
    count = 2000
    layers = [Layer(str(index), 1, MB, MB) for index in range(count)]
    chain = [Tensor(index, 1, (index + 1,)) for index in range(count - 1)]
    fork = [Tensor(index, 1, (count - 1,)) for index in range(1, count - 1)]
    fork.append(Tensor(0, 1, tuple(range(1, count - 1))))
    for tensors, least_ms in ((chain, count), (fork, 4)):
        problem = Problem(Graph.build(layers, tensors), Cluster((Server(),) * 1024))
        assert evaluate(problem, HEURISTICS[name](problem)).latency_ms >= least_ms


def test_plans_do_not_depend_on_the_hash_seed():
    code = (
        "from partopt.heuristics import HEURISTICS; from tests.problems import random_problem\n"
        f"print([HEURISTICS[n](random_problem(s, 20, 4, 4)) for n in {NAMES} for s in range(12)])"
    )
    root = Path(__file__).parents[2]
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=root, env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert b"Partition" in first
