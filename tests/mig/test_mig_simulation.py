from dataclasses import replace

import numpy as np
import pytest

from partopt.mig import Control, Predictions, poisson, simulate, solve
from partopt.mig.files.policy_file import read_policy, write_policy
from partopt.mig.problem.packing import pack
from partopt.mig.simulation.selection import FixedDraw
from partopt.mig.simulation.workload import Workload
from tests.mig.pools import A100, pool, random_pool


def run(problem, plan, rate_qps, queries, seed=0, traffic=None, **settings):
    rng = np.random.default_rng(seed)
    workload = poisson(traffic or problem, rate_qps, queries, rng)
    return simulate(problem, plan, workload, rng, **settings)


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_waits_match_m_d_1(load):
    problem, plan = pool({"a": {1: {1: 10}}}), pack(A100, 1, {"a": (1, 0, 0, 0, 0)})
    outcome = run(problem, plan, 100 * load, 300_000)
    assert outcome.latency_ms.mean() - 10 == pytest.approx(5 * load / (1 - load), rel=0.03)
    assert outcome.utilisation()["a"] == pytest.approx(load, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_keeps_up_at_90_percent_and_not_at_110(seed):
    problem = random_pool(seed, A100, 3)
    result = solve(problem, gpus=3)
    below, above = (
        run(problem, result.plan, x * result.rate_qps, 40_000).summary() for x in (0.9, 1.1)
    )
    assert below["served_qps"] > 0.99 * below["offered_qps"]
    assert above["served_qps"] < 0.94 * above["offered_qps"]


@pytest.mark.parametrize(
    ("router", "latencies"),
    [("aware", [10, 4, 8, 12]), ("planned", [4, 8, 10, 12]), ("fcfs", [4, 10, 8, 12])],
)
def test_routers_by_hand(router, latencies):
    """Four queries at once, for a 10 ms instance and a 4 ms one, due within 15 ms."""
    problem = pool({"a": {1: {1: 10}, 2: {1: 4}}}, slo_ms=15)
    plan, burst = pack(A100, 1, {"a": (1, 1, 0, 0, 0)}), Workload(np.zeros(4), np.ones(4, int))
    outcome = simulate(problem, plan, burst, np.random.default_rng(0), router=router)
    assert outcome.latency_ms.tolist() == latencies


def test_draws_follow_sp_and_repeat_for_a_seed():
    weights = {"a": 4, "b": 3, "c": 2, "d": 1}
    problem = pool({m: {1: {1: 1}} for m in weights}, ensemble=2, weights=weights)
    plan = solve(problem, "equal", gpus=1).plan
    outcome = run(problem, plan, 100, 30_000)
    for model, chance in problem.sampling.items():
        drawn = sum(n for ensemble, (n, _) in outcome.draws.items() if model in ensemble)
        assert drawn / 30_000 == pytest.approx(chance, abs=0.01)
    assert {len(set(ensemble)) for ensemble in outcome.draws} == {2}
    assert run(problem, plan, 100, 30_000).summary() == outcome.summary()


def test_a_fractional_size_mixes_two_sizes():
    problem = pool({m: {1: {1: 1}} for m in "abcd"})
    plan = solve(problem, "equal", gpus=1).plan
    outcome = run(problem, plan, 100, 10_000, selector=FixedDraw("uniform", 2.25))
    assert {len(set(ensemble)) for ensemble in outcome.draws} == {2, 3}
    assert outcome.requests == pytest.approx(22_500, rel=0.01)


def test_rotation_loses_no_query_and_never_shares_a_slice():
    problem = replace(random_pool(2, A100, 5), models=("m0", "m1", "m2"), ensemble=2)
    result = solve(problem, "garrison", gpus=3)
    control = Control(None, rotate_s=8, reserve=("m3", "m4"), method="garrison")
    queries = round(30 * 0.6 * result.rate_qps)
    outcome = run(problem, result.plan, 0.6 * result.rate_qps, queries, control=control)
    assert [event.stopped > 0 for event in outcome.events] == [True] * 3
    assert len(outcome.latency_ms) == queries
    assert outcome.requests == sum(len(drawn) * n for drawn, (n, _) in outcome.draws.items())
    assert set(outcome.utilisation()) == {"m0", "m1", "m2", "m3", "m4"}
    for number, new in enumerate(outcome.workers):
        assert new.busy_ms <= new.free_ms - new.ready_ms + 1e-6
        assert new.free_ms <= new.retired_ms
        for old in outcome.workers[:number]:
            if old.gpu == new.gpu and old.instance.mask & new.instance.mask:
                assert new.ready_ms >= old.retired_ms + 6000


def test_the_monitor_replans_only_when_the_mix_moves():
    """On batch 8, model b is ten times as slow as a, and needs most of the GPU."""
    cells = {"a": {1: {1: 10, 8: 8}}, "b": {1: {1: 10, 8: 80}}}
    problem = pool(cells)
    plan = solve(problem, gpus=1).plan
    assert run(problem, plan, 50, 2000, control=Control()).events == []
    moved = run(problem, plan, 50, 2000, traffic=replace(problem, mix={8: 1}), control=Control())
    assert [(event.time_s, event.cause) for event in moved.events] == [(10, "batch mix")]
    assert moved.events[0].rate_qps == pytest.approx(75, rel=0.01)


@pytest.fixture
def learning():
    """Model a is always right but slow; b and c are fast, and right on half of the images."""
    pytest.importorskip("gymnasium")
    from partopt.mig.learning.environment import EnsembleEnv

    problem = pool({"a": {1: {1: 40}}, "b": {1: {1: 5}}, "c": {1: {1: 5}}}, ensemble=1)
    plan = pack(A100, 1, dict.fromkeys("abc", (1, 0, 0, 0, 0)))
    answers = np.zeros((3, 2, 4), int)
    answers[1:, 1, 2:] = 1
    predictions = Predictions(("a", "b", "c"), ((), ("b",)), np.zeros(4, int), answers)
    return problem, plan, predictions, EnsembleEnv([(problem, plan)], predictions)


def test_the_environment_keeps_gymnasiums_contract(learning):
    from gymnasium.utils.env_checker import check_env

    check_env(learning[-1], skip_render_check=True)


def test_a_learnt_policy_avoids_late_models_and_stays_random(learning, tmp_path):
    from partopt.mig.learning.train import train

    problem, plan, predictions, env = learning
    write_policy(tmp_path / "policy.json", train(env, 60_000))
    learnt = run(problem, plan, 70, 5000, selector=read_policy(tmp_path / "policy.json"))
    assert learnt.missed < run(problem, plan, 70, 5000).missed / 10
    assert learnt.entropy_bits > 1
    assert learnt.summary(predictions)["accuracy"]["attacked"] > 0.52
