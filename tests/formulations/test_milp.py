"""The MILP against enumeration, hand-worked cases and the reference optima."""

import random
import threading
import time
from dataclasses import replace

import pytest

from partopt import (
    PRESETS,
    Cluster,
    Graph,
    Layer,
    Link,
    Partition,
    Plan,
    Problem,
    Server,
    evaluate,
    generate,
    solve,
)
from partopt.formulations import milp
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.milp import solver
from partopt.formulations.milp.highs import run_highs
from partopt.formulations.milp.model import Model
from partopt.formulations.milp.plans import decode, encode
from partopt.heuristics import HEURISTICS
from partopt.problem.graph import MB
from tests.enumeration import optimum
from tests.problems import graph_of, random_problem, reference_cases

SHAPES = [
    {"layers": 4},
    {"layers": 3, "servers": 3, "cold_start": True},
    {"layers": 3, "max_split": 2},
    {"layers": 4, "cold_start": True},
    {"layers": 2, "servers": 3, "max_split": 3},
    {"layers": 2, "servers": 1, "max_split": 2},
]


def poor_start(problem, seconds=120.0):
    """An incumbent with one streamed partition, so that the MILP must do all the work."""
    plan = Plan((Partition(tuple(problem.graph.position), 0, "streamed"),))
    return Incumbent(problem, plan, time.monotonic() + seconds)


def assert_proves(problem, optimum_ms):
    incumbent = poor_start(problem)
    milp.solve(incumbent)
    assert incumbent.latency_ms == pytest.approx(optimum_ms, rel=1e-4)
    assert incumbent.latency_ms / 1.0001 <= incumbent.bound_ms <= optimum_ms * (1 + 1e-7)


def with_extremes(problem, seed):
    """Mix in microseconds and hours, bytes and terabytes, and a very slow or fast link."""
    rng = random.Random(seed)
    layers = [
        replace(
            layer,
            work_ms=rng.choice([layer.work_ms, 0, 1e-3, 3.6e6]),
            weight_bytes=rng.choice([layer.weight_bytes, layer.weight_bytes, 1, 2**40]),
        )
        for layer in problem.graph.layers
    ]
    servers = (replace(s, epc_mb=rng.choice([s.epc_mb, 1, 2**22])) for s in problem.cluster.servers)
    cluster = Cluster(tuple(servers), Link(rng.choice([0.01, 100, 1e6]), rng.choice([0, 5])))
    return replace(problem, graph=Graph.build(layers, problem.graph.tensors), cluster=cluster)


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_enumeration(seed):
    problem = random_problem(seed, **SHAPES[seed % len(SHAPES)])
    assert_proves(problem, optimum(problem))


@pytest.mark.parametrize("seed", range(100, 106))
def test_agrees_with_enumeration_on_extreme_values(seed):
    problem = with_extremes(random_problem(seed, **SHAPES[seed % len(SHAPES)]), seed)
    assert_proves(problem, optimum(problem))


def test_proves_the_reference_optima(shared, tmp_path):
    for case, problem, _ in reference_cases(shared, "tiny.json", tmp_path):
        result = solve(problem, "milp", threads=1)
        assert result.status == "optimal"
        assert result.latency_ms == pytest.approx(case["optimum_ms"], rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_prices_a_given_plan_as_the_evaluator_does(seed):
    """Larger than enumeration reaches: fix a plan's decisions, and minimise the rest."""
    problem = random_problem(seed, layers=7, servers=3, max_split=3, cold_start=bool(seed % 2))
    if not problem.cold_start:
        problem = replace(problem, costs=replace(problem.costs, entry_ms=0.5))
    schedule = evaluate(problem, HEURISTICS[["hpa", "media", "dina"][seed % 3]](problem))
    model = Model(problem, schedule.latency_ms, lambda rows: True)
    program, start = model.program, encode(model, schedule)
    for column, value in start.items():
        program.equate("fixed", program.variables[column], value)
    objective = program.column[model.latency.name]
    task = program.matrix() | {"objective": objective, "start": start, "options": {"threads": 1}}
    values = dict(run_highs(task, poor_start(problem)))["solution"]
    assert values[objective] * model.horizon_ms == pytest.approx(schedule.latency_ms, rel=2e-4)
    assert evaluate(problem, decode(model, values)).latency_ms == pytest.approx(schedule.latency_ms)


def cold_pair(epc_mb):
    """Two 20 MB layers of 50 ms, on one cold server whose enclave and switches are free."""
    graph = graph_of((Layer("a", 50, 20 * MB), 0, []), (Layer("b", 50, 20 * MB), 0, ["a"]))
    costs = replace(PRESETS["no-swap"], create_ms=0, page_add_ms=0, hmac_mb_per_ms=0.01)
    return Problem(graph, Cluster((Server(1, epc_mb),)), costs, cold_start=True)


def test_cold_start_gains_by_overflowing_only_where_the_server_does():
    """The share is 10 + 40 MB. Overflowing loads 20 MB first, and fitting loads all 40."""
    assert_proves(cold_pair(49), 20 + 100)
    assert_proves(cold_pair(51), 40 + 100)
    assert_proves(cold_pair(50), 40 + 100)


def test_one_byte_over_the_epc_pages():
    """Together the layers are a byte too large, so they pay a second entry of 1 ms instead."""
    graph = graph_of((Layer("a", 50, 40 * MB), 0, []), (Layer("b", 50, 43 * MB + 1), 0, ["a"]))
    costs = replace(PRESETS["sgx1"], switch="never", entry_ms=1, hmac_mb_per_ms=0.01)
    assert_proves(Problem(graph, Cluster((Server(),)), costs), 102)


def test_no_work_at_all():
    graph = graph_of((Layer("a", 0, MB), MB, []), (Layer("b", 0, MB), 0, ["a"]))
    assert_proves(Problem(graph, costs=PRESETS["no-swap"]), 0)


def test_a_time_out_is_not_called_optimal():
    problem = random_problem(3, layers=16, servers=4, max_split=1, costs="sgx1-step")
    result = solve(problem, "milp", time_limit_s=2, threads=1)
    assert result.status == "feasible"
    assert result.lower_bound_ms < result.latency_ms / 1.0001


def test_stops_when_told():
    incumbent = poor_start(random_problem(3, layers=16, servers=4, costs="sgx1-step"), 3600)
    threading.Timer(1, incumbent.stop).start()
    milp.solve(incumbent)
    assert incumbent.remaining_s > 0
    assert incumbent.bound_ms < incumbent.latency_ms / 1.0001


def test_too_large_a_model_is_not_built(monkeypatch):
    monkeypatch.delattr(solver, "Model")
    incumbent = poor_start(Problem(generate("residual", 1000)), 3600)
    milp.solve(incumbent)
    assert incumbent.bound_ms == 0
