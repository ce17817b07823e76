import random
from dataclasses import replace

import pytest

from partopt import Layer, evaluate, generate, load, solve
from partopt.heuristics import baseline_plans
from partopt.heuristics.search import search
from partopt.heuristics.search.planner import Planner
from partopt.heuristics.search.polishing import Polisher
from partopt.heuristics.search.rows import MAIN, as_rows, from_schedule, to_plan
from partopt.problem.graph import MB
from partopt.relaxation.tables import Relaxation
from tests.problems import graph_of, random_problem


def random_rows(problem, rng):
    servers, rows = len(problem.cluster), []
    for layer in range(len(problem.graph)):
        degree = rng.choice(problem.degrees(layer))
        hosts = [rng.randrange(servers) for _ in range(degree)]
        tasks = (
            [*enumerate(hosts, 1), (MAIN, rng.choice(hosts))] if degree > 1 else [(MAIN, hosts[0])]
        )
        rows += [
            (layer, part, degree, s, rng.random() < 0.8, rng.random() < 0.2) for part, s in tasks
        ]
    return as_rows(rows)


@pytest.mark.parametrize("seed", range(150))
def test_the_compiled_evaluator_equals_the_real_one(seed):
    problem, rng = random_problem(seed, 9, 1 + seed % 3, 3), random.Random(seed)
    relaxation = Relaxation.of(problem)
    polisher = Polisher(relaxation.tables, rng)
    timed = polisher.timed(random_rows(problem, rng))
    for plan in (timed, polisher.polish(timed, 5000, 3.0, 1.0, lambda: False)):
        schedule = evaluate(problem, to_plan(relaxation, plan.rows))
        assert plan.latency_ms == pytest.approx(schedule.latency_ms, rel=1e-9)
        assert (from_schedule(relaxation, schedule) == plan.rows).all()


@pytest.mark.parametrize("family", ["chain", "residual", "inception", "attention"])
@pytest.mark.parametrize("costs", ["sgx1", "sgx1-step", "no-swap"])
def test_search_repeats_itself_and_beats_every_other_heuristic(family, costs):
    problem = load(
        generate(family, 200, 3), speeds=[1, 1, 0.5, 2], bandwidth_mbps=1000, costs=costs
    )
    problem = replace(problem, cold_start=family == "residual")
    plan = search(problem, seed=7, effort=0.05)
    assert plan == search(problem, seed=7, effort=0.05)
    others = [evaluate(problem, other).latency_ms for other in baseline_plans(problem)]
    assert evaluate(problem, plan).latency_ms <= min(others)


def test_no_effort_at_all_still_gives_a_plan():
    """An exact solve asks for this when its time is just running out."""
    problem = load(generate("residual", 300), bandwidth_mbps=1000)
    planner = Planner(Relaxation.of(problem), 0)
    planner.search(0.0)
    assert evaluate(problem, planner.plan).latency_ms == pytest.approx(planner.best.latency_ms)


def test_search_hops_so_that_idle_servers_preload():
    """Three layers of 10 ms and 80 MB: 30 ms, two messages of 5 ms and three entries.

    On one server each switch would take 160 ms, and streaming a layer takes as long.
    """
    rows = [(Layer(f"L{i}", 10, 80 * MB), 0, [f"L{i - 1}"]) for i in range(3)]
    assert solve(load(graph_of(*rows), servers=3), "search").latency_ms == pytest.approx(40.015)
