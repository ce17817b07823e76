import itertools
import random

import numpy as np
import pytest
from ortools.linear_solver import pywraplp

from partopt.mig import Instance, Plan, Predictions, evaluate
from partopt.mig.problem.capacity import capacity, priced_rates
from partopt.mig.problem.evaluate import check_layouts
from partopt.mig.problem.gpus import find_gpu
from partopt.mig.problem.packing import fits, pack
from partopt.mig.problem.problem import inclusion_probabilities
from partopt.problem.errors import InputError, InvalidPlanError
from tests.mig.pools import A30, A100, pool, random_pool


def test_layout_counts():
    assert (len(A100.layouts), len(A100.maximal_layouts), len(A100.mixes)) == (298, 19, 14)
    assert (len(A30.layouts), len(A30.maximal_layouts)) == (26, 5)
    assert not fits(A100, 1, [(1, 0, 2, 0, 0)])  # 3 + 3 + 1 compute slices.


def test_gpu_names():
    assert find_gpu("NVIDIA A100-SXM4-40GB MIG 1g.5gb").name == "A100-40GB"
    assert find_gpu("h100").name == "H100-80GB"
    with pytest.raises(InputError, match="unknown GPU"):
        find_gpu("V100")


@pytest.mark.parametrize("gpu", [A100, A30])
@pytest.mark.parametrize("gpus", [1, 2, 3])
def test_packing_succeeds_exactly_when_some_layouts_hold_the_instances(gpu, gpus):
    single = {gpu.count(profile for profile, _ in layout) for layout in gpu.layouts}
    choices = itertools.combinations_with_replacement(single, gpus)
    possible = {tuple(map(sum, zip(*choice, strict=True))) for choice in choices}
    for counts in itertools.product(*(range(gpus * len(p.starts) + 2) for p in gpu.profiles)):
        assert fits(gpu, gpus, [counts]) == (counts in possible)
    for counts in possible:
        check_layouts(gpu, pack(gpu, gpus, {"a": counts}))


def test_a_stream_is_divided_between_sizes():
    """Of 4x queries, x are batch 8 and take 10 ms of the 2g. The 1g serves 100 of batch 1,
    and the 2g the rest: 10 x + 5 (3 x - 100) = 1000 ms, so x = 60."""
    problem = pool({"a": {1: {1: 10}, 2: {1: 5, 8: 10}}}, mix={1: 3, 8: 1})
    plan = pack(A100, 1, {"a": (1, 1, 0, 0, 0)})
    assert evaluate(problem, plan).rate_qps == pytest.approx(240)


@pytest.mark.parametrize("seed", range(40))
def test_capacity_equals_an_lp_solvers_and_its_prices_prove_it(seed):
    problem = random_pool(seed, A100, 1)
    draws = random.Random(seed)
    counts = [draws.choice([0, 1, 3, 50]) for _ in A100.profiles]
    lp = pywraplp.Solver.CreateSolver("GLOP")
    rate = lp.NumVar(0, 1e9, "")
    cells = problem.usable_ms["m0"]
    flows = {cell: lp.NumVar(0, 1e9, "") for cell in cells}
    for batch, share in problem.shares.items():
        lp.Add(sum(x for (b, _), x in flows.items() if b == batch) == share * rate)
    for size, count in enumerate(counts):
        lp.Add(
            lp.Sum(x * cells[cell] for cell, x in flows.items() if cell[1] == size) <= 1000 * count
        )
    lp.Maximize(rate)
    lp.Solve()
    found = capacity(problem, "m0", counts)
    assert found.rate_qps == pytest.approx(rate.solution_value(), abs=1e-6)
    assert np.dot(priced_rates(problem, "m0", found.prices), counts) == pytest.approx(
        found.rate_qps, abs=1e-6
    )


@pytest.mark.parametrize(
    ("instances", "reason"),
    [
        ([(1, 1, "a")], "not a placement"),
        ([(2, 0, "a"), (0, 3, "a")], "shares memory"),
        ([(0, 0, "a")], "batch 8"),
        ([], "no instance"),
    ],
)
def test_invalid_plans_say_why(instances, reason):
    problem = pool({"a": {1: {1: 10, 8: 200}, 3: {1: 5, 8: 20}}}, mix={1: 1, 8: 1})
    plan = Plan((tuple(Instance(A100.profiles[p], start, m) for p, start, m in instances),))
    with pytest.raises(InvalidPlanError, match=reason):
        evaluate(problem, plan)


def test_an_impossible_objective_names_model_and_batch():
    with pytest.raises(InputError, match="'a' cannot serve batch 8 within 100 ms"):
        pool({"a": {1: {1: 10, 8: 200}}}, mix={1: 1, 8: 1})


def test_chances_follow_weights_up_to_certainty():
    chances = inclusion_probabilities({"a": 10, "b": 3, "c": 1}, 2)
    assert chances == pytest.approx({"a": 1, "b": 0.75, "c": 0.25})


def test_votes_add_up_and_ties_go_by_lot():
    answers = np.array([[[0, 1]], [[5, 2]], [[5, 3]]])
    predictions = Predictions(("a", "b", "c"), ((),), np.array([5, 1]), answers)
    problem = pool({m: {1: {1: 1}} for m in "abc"}, weights={"a": 99, "b": 1, "c": 1})
    votes = {model: problem.vote(model) for model in "abc"}
    assert predictions.vote("abc", votes).tolist() == [[1, 1]]
    assert predictions.vote("abc", dict.fromkeys("abc", 1))[0] == pytest.approx([1, 1 / 3])
