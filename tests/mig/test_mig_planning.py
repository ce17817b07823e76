import contextlib
import functools
import itertools
from dataclasses import replace

import pytest

from partopt.mig import Instance, Limits, Plan, Problem, evaluate, read_latencies, replan, solve
from partopt.mig.formulations.replan import touched
from partopt.mig.heuristics import HEURISTICS
from partopt.mig.heuristics.garrison import quotas
from partopt.mig.heuristics.sweet_intervals import knee, sweet_sizes
from partopt.mig.problem.capacity import capacity
from partopt.mig.problem.problem import NoPlanError
from partopt.problem.errors import InvalidPlanError
from tests.mig.pools import A30, A100, pool, random_pool


def enumerated_rate(problem, gpus):
    rate = functools.cache(lambda model, counts: capacity(problem, model, counts).rate_qps)
    models, best = problem.models, 0
    for mixes in itertools.combinations_with_replacement(problem.gpu.mixes, gpus):
        owners = [
            itertools.combinations_with_replacement(models, sum(n))
            for n in zip(*mixes, strict=True)
        ]
        for choice in itertools.product(*owners):
            best = max(best, min(rate(m, tuple(o.count(m) for o in choice)) for m in models))
    return best


@pytest.mark.parametrize("seed", range(24))
def test_exact_equals_enumeration_and_beats_the_heuristics(seed):
    gpu, gpus, models = [(A100, 1, 2), (A100, 1, 3), (A100, 2, 2), (A30, 2, 3)][seed % 4]
    problem = random_pool(seed, gpu, models)
    optimum = enumerated_rate(problem, gpus)
    if not optimum:
        with pytest.raises(NoPlanError, match="needs"):
            solve(problem, gpus=gpus)
        return
    exact = solve(problem, gpus=gpus)
    assert exact.status == "optimal"
    assert exact.rate_qps == pytest.approx(optimum, rel=1e-4)
    assert exact.upper_bound_qps >= optimum * (1 - 1e-9)
    for name in HEURISTICS:
        with contextlib.suppress(NoPlanError):
            assert solve(problem, name, gpus=gpus).rate_qps <= exact.rate_qps * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_fewest_gpus_changes_at_the_optimal_rate(seed):
    problem = random_pool(seed, A100, 2)
    optimum = enumerated_rate(problem, 2)
    for rate_qps, gpus in ((optimum, 2), (optimum * 1.001, 3)):
        result = solve(problem, rate_qps=rate_qps)
        assert (len(result.plan.gpus), result.lower_bound_gpus) == (gpus, gpus)
        heuristic = solve(problem, "garrison", rate_qps=rate_qps)
        assert len(heuristic.plan.gpus) >= gpus
        assert evaluate(problem, heuristic.plan).sustains(rate_qps)


def test_a_time_out_is_not_called_optimal():
    result = solve(random_pool(0, A100, 8), gpus=9, limits=Limits(1e-6))
    assert result.status == "feasible"
    assert result.upper_bound_qps > result.rate_qps


def test_knees_need_not_grow_with_size():
    """Images a ms: 0.1, 0.17 and 0.2 on the 1g; 0.25, 0.29 and 0.27 on the 2g."""
    problem = pool({"a": {1: {1: 10, 2: 12, 4: 20}, 2: {1: 4, 2: 7, 4: 15}}}, mix={1: 1, 4: 1})
    assert [knee(problem.table, "a", p) for p in A100.profiles[:3]] == [2, 1, None]
    assert sweet_sizes(problem, "a") == {1: 0, 4: 0}
    assert sweet_sizes(replace(problem, slo_ms=16), "a") == {1: 0, 4: 1}


def test_algorithm_1_by_hand():
    """IR is 1 x 10 and 2 x 30, so the models get 1 and 6 of the 7 slices."""
    problem = pool({"a": {1: {1: 10}}, "b": {2: {1: 30}}})
    assert quotas(problem, 1) == pytest.approx({("a", 0): 1, ("b", 1): 3})
    assert solve(problem, "garrison", gpus=1).rate_qps == pytest.approx(100)


@pytest.mark.parametrize("seed", range(6))
def test_replan_touches_as_few_as_enumeration(seed):
    before = replace(random_pool(seed, A30, 3, holes=0), ensemble=1, mix={1: 1}, slo_ms=60)
    old = solve(replace(before, models=("m0", "m1")), gpus=1).plan
    problem = replace(before, models=("m1", "m2"))
    rate_qps = 0.7 * enumerated_rate(problem, 1)
    changes = []
    for layout in A30.layouts:
        for models in itertools.product(problem.models, repeat=len(layout)):
            plan = Plan(
                (tuple(Instance(*slot, m) for slot, m in zip(layout, models, strict=True)),)
            )
            with contextlib.suppress(InvalidPlanError):
                if evaluate(problem, plan).sustains(rate_qps):
                    changes.append(touched(old, plan))
    change = replan(problem, old, rate_qps=rate_qps).change
    assert (change.stopped, change.started, change.proven_fewest) == (*min(changes), True)


def test_replanning_an_unchanged_problem_touches_nothing():
    problem = random_pool(1, A100, 3)
    old = solve(problem, gpus=3).plan
    assert replan(problem, old).plan == old


def test_ten_measured_models_are_proven_within_one_percent(shared):
    table = read_latencies(shared / "data/mig/a100_latency.csv")
    assert 128 not in table.cells_ms["densenet169"]["3g.40gb"]  # Flagged.
    assert 64 not in table.cells_ms["resnet50"]["1g.10gb"]  # Out of memory.
    result = solve(Problem(table, table.models[1:], 100), gpus=8, limits=Limits(gap=0.01))
    assert result.upper_bound_qps <= 1.01 * result.rate_qps
