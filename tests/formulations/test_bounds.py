import pytest

from partopt import Layer, Problem, evaluate, generate, load, solve
from partopt.formulations.incumbent import BoundError, Incumbent
from partopt.problem.graph import MB
from partopt.relaxation.segments import cut_layers
from tests.formulations import audit
from tests.problems import graph_of


@pytest.mark.parametrize("seed", [*range(40), 4223])  # On 4223, presolve loses the optimum.
def test_solvers_agree_with_enumeration_and_no_bound_passes_it(seed):
    audit.audit_tiny(seed)


@pytest.mark.parametrize("seed", range(25))
def test_no_bound_passes_the_plain_formulation(seed):
    audit.audit_blocky(seed)


def test_the_fleet_bound_often_meets_a_cold_optimum_and_never_passes_it():
    assert sum(audit.audit_cold(seed) > 0.99 for seed in range(20)) >= 5


def test_one_cold_server_is_proven_best_on_a_model_too_large_for_the_whole_model():
    """150 layers of 0.25 ms each wait 0.5 ms for their weights, and the enclave takes 30.256."""
    rows = [(Layer(f"L{i}", 0.25, 0.5 * MB), 0, [f"L{i - 1}"]) for i in range(150)]
    result = solve(load(graph_of(*rows), cold_start=True))
    assert (result.status, result.bound_argument) == ("optimal", "fleets")
    assert result.latency_ms == pytest.approx(150 * 0.75 + 30.256 + 0.005)


def test_bounds_under_debts_come_close_to_real_plans_but_never_pass_them():
    shares = [share for seed in range(20) if (share := audit.audit_swapping(seed)) is not None]
    assert sum(share > 0.99 for share in shares) >= 5


@pytest.mark.parametrize("seed", range(20))
def test_keeping_shards_together_loses_no_optimum(seed):
    audit.audit_dominance(seed)


def test_a_bound_above_a_plan_is_an_error():
    problem = Problem(generate("chain", 3))
    incumbent = Incumbent(problem, solve(problem, "occ").plan, deadline=0)
    with pytest.raises(BoundError):
        incumbent.prove(incumbent.latency_ms * 1.001, "wrong")


def test_a_skip_edge_hides_cut_layers_only_while_it_is_short():
    """a -> b -> c -> d with a -> d: every layer is ordered against every other."""
    sources = {"a": "", "b": "a", "c": "b", "d": "ca"}
    graph = graph_of(*((Layer(name, 1), 0, list(needs)) for name, needs in sources.items()))
    assert cut_layers(graph) == [0, 1, 2, 3]
    assert cut_layers(graph, skip_span=3) == [0, 3]


def test_stay_bound_prices_weights_that_do_not_fit():
    """Twelve layers of 10 ms and 40 MB, on one server with room for 83 MB.

    The relaxation takes each as resident: 120 ms. Loading or evicting one takes 40 ms. The stay
    bound charges each but the first once, 11 * 40 ms, less 83 ms for what may fit for good.
    """
    rows = [(Layer(f"L{i}", 10, 40 * MB), 0, [f"L{i - 1}"]) for i in range(12)]
    bounds = audit.every_bound(load(graph_of(*rows), servers=1))
    assert bounds["decomposition"] == pytest.approx(120.005)
    assert bounds["stays"] == pytest.approx(120 + 440 - 83 + 0.005)


def test_a_time_out_is_feasible_with_a_true_bound():
    problem = load(generate("attention", 400, 1), bandwidth_mbps=1000)
    result = solve(problem, time_limit_s=1)
    assert result.status == "feasible"
    assert (
        0 < result.lower_bound_ms < result.latency_ms == evaluate(problem, result.plan).latency_ms
    )
