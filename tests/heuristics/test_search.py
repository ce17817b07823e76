import random
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from partopt import PRESETS, Layer, evaluate, generate, load, solve
from partopt.heuristics import baseline_plans
from partopt.heuristics.search import search
from partopt.heuristics.search.hopping import hopping_rows
from partopt.heuristics.search.planner import Planner
from partopt.heuristics.search.polishing import Polisher
from partopt.heuristics.search.reserving import reserving_rows
from partopt.heuristics.search.rows import MAIN, as_rows, from_schedule, to_plan
from partopt.heuristics.search.splicing import splice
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


def test_a_second_core_changes_no_plan():
    relaxation = Relaxation.of(heavy_forks(40))
    planners = [Planner(relaxation, 3, threads=threads) for threads in (1, 2)]
    for planner in planners:
        planner.search(0.05)
    assert not planners[0].lossless
    assert planners[0].plan == planners[1].plan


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


def test_a_cold_start_uses_only_the_servers_that_repay_their_start():
    """Forks of eight 4 ms branches. A helper costs 110 ms; one saves 180, and a second only 48."""
    rows, last = [(Layer("in", 0), 0, [])], "in"
    for block in range(12):
        branches = [f"b{block}_{index}" for index in range(8)]
        rows += [(Layer(name, 4), 0, [last]) for name in branches]
        rows.append((Layer(last := f"j{block}", 0), 0, branches))
    problem = load(graph_of(*rows), servers=8, rtt_ms=1, cold_start=True)
    result = solve(problem, "search")
    assert len(result.schedule.shares) == 2
    assert result.latency_ms == pytest.approx(12 * 17 + 2 * 30.256 + 80, abs=0.2)


def heavy_forks(count):
    """Blocks of 15 MB and 50 ms that gain by handing a branch, and the join, to another server."""
    rows, last = [(Layer("in", 1), 0, [])], "in"
    for block in range(count):
        a, b, join = (f"{name}{block}" for name in "abj")
        rows += [(Layer(a, 20, 5 * MB), 0, [last]), (Layer(b, 20, 5 * MB), 0, [last])]
        rows.append((Layer(join, 10, 5 * MB), 0, [a, b]))
        last = join
    return load(graph_of(*rows), servers=4, costs=replace(PRESETS["sgx1"], hmac_mb_per_ms=0.1))


def test_balancing_evens_out_weights_and_keeps_the_schedule():
    """Two servers would hold 120 MB each. Four hold 60 MB, and lose only entries."""
    problem = heavy_forks(16)
    planner = Planner(Relaxation.of(problem), 0)
    planner.realise(planner.layerwise.sweep(1e6, lambda: False))
    schedule = evaluate(problem, planner.plan)
    assert max(share.resident_bytes for share in schedule.shares.values()) <= 70 * MB
    assert schedule.latency_ms == pytest.approx(1 + 16 * 35, rel=1e-3)


def test_reserved_servers_run_the_first_blocks_in_parallel_before_two_others_hop():
    problem = heavy_forks(40)
    relaxation = Relaxation.of(problem)
    polisher = Polisher(relaxation.tables, random.Random(0))
    starts = reserving_rows(relaxation, random.Random(0), 1e6, lambda: False)
    best = min(map(polisher.timed, starts), key=lambda timed: timed.latency_ms)
    hopping = polisher.timed(hopping_rows(relaxation, np.arange(4)))
    assert evaluate(problem, to_plan(relaxation, best.rows)).latency_ms < hopping.latency_ms - 100


def test_a_spliced_stretch_is_renamed_to_fit_the_plan():
    """The middle block in parallel saves 15 ms, if it starts where the plan is: on server 2."""
    problem = heavy_forks(3)
    relaxation = Relaxation.of(problem)
    rows = as_rows([(layer, MAIN, 1, 2, layer > 0, 0) for layer in range(10)])
    stretch = as_rows([(4, MAIN, 1, 1, 0, 0), (5, MAIN, 1, 0, 0, 0), (6, MAIN, 1, 1, 0, 0)])
    with mock.patch.object(Polisher, "polish", lambda self, best, *_: best):
        spliced = splice(relaxation.tables, rows, stretch)
    assert spliced.latency_ms == pytest.approx(151 - 15, abs=0.05)
