import csv
import os
import signal
from dataclasses import replace

import pytest

from partopt import PRESETS, Cluster, Layer, Link, Problem, Server, generate, load, solve
from partopt.heuristics import HEURISTICS
from partopt.methods import SOLVERS
from partopt.problem.graph import MB
from tests.enumeration import optimum
from tests.formulations.audit import by_cpsat, check_solved
from tests.problems import graph_of, random_problem, reference_cases


def proven(problem, solver="auto"):
    result = solve(problem, solver)
    assert result.status == "optimal"
    return result.latency_ms


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_fork_uses_a_second_server_only_if_the_link_pays(solver):
    """Together: 1 + 20 + 20 = 41 ms. Apart: 1 + message + 20, where 125 kB take 1000 / Mbps ms."""
    graph = graph_of(
        (Layer("a", 1), 125_000, []), (Layer("b", 20), 0, ["a"]), (Layer("c", 20), 0, ["a"])
    )
    for bandwidth_mbps, expected in ((1000, 27), (10, 41)):
        problem = load(graph, servers=2, bandwidth_mbps=bandwidth_mbps, costs="no-swap")
        assert proven(problem, solver) == pytest.approx(expected)


def test_cpsat_alone_proves_the_tiny_cases(shared, tmp_path):
    for case, problem, _ in reference_cases(shared, "tiny.json", tmp_path):
        check_solved(*by_cpsat(problem), case["optimum_ms"] + 1e-6)


def test_exact_proves_the_windows(shared, tmp_path):
    for case, problem, _ in reference_cases(shared, "windows.json", tmp_path):
        assert proven(problem) == pytest.approx(case["optimum_ms"], rel=2e-4)


def test_exact_proves_small_task_graphs(shared):
    folder = shared / "data" / "task-graphs"
    for case in list(csv.DictReader((folder / "optima.csv").read_text().splitlines()))[:40]:
        classical = {"costs": "no-swap", "rtt_ms": 0, "bandwidth_mbps": 0.008}
        problem = load(folder / case["file"], servers=int(case["processors"]), **classical)
        assert proven(problem) == pytest.approx(float(case["optimum"]))


@pytest.mark.parametrize("seed", range(12))
def test_no_heuristic_beats_the_exact_plan(seed):
    problem = random_problem(seed, 6, 3)
    assert proven(problem) <= min(solve(problem, name).latency_ms for name in HEURISTICS) + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_more_hardware_never_raises_a_warm_optimum(seed):
    problem = random_problem(seed, 6, 2, cold_start=False)
    cluster = problem.cluster
    faster = replace(cluster.link, bandwidth_mbps=cluster.link.bandwidth_mbps * 10)
    roomier = tuple(replace(server, epc_mb=2 * server.epc_mb) for server in cluster.servers)
    for better in (
        replace(cluster, link=faster),
        replace(cluster, servers=roomier),
        replace(cluster, servers=(*cluster.servers, Server())),
    ):
        assert proven(replace(problem, cluster=better)) <= proven(problem) * (1 + 1e-4)


EXTREMES = {
    "zero work": ([0, 0, 0], 100, 93),
    "microseconds beside hours": ([0.001, 3.6e6, 3.6e6], 100, 93),
    "only microseconds": ([0.001, 0.002, 0.003], 1e6, 93),
    "a crawling link": ([5, 9, 7], 0.01, 40),
    "terabytes of EPC": ([5, 9, 7], 1000, 4e6),
    "almost no EPC": ([5, 9, 7], 1000, 0.001),
}


@pytest.mark.parametrize("costs", PRESETS)
@pytest.mark.parametrize("cold_start", [False, True])
@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_values_give_true_bounds(name, cold_start, costs):
    works, bandwidth_mbps, epc_mb = EXTREMES[name]
    graph = graph_of(
        (Layer("a", works[0], 50 * MB, MB), MB, []),
        (Layer("b", works[1], 60 * MB, 2 * MB, "Conv"), MB, ["a"]),
        (Layer("c", works[2], 0, 2 * MB), MB, ["a"]),
    )
    cluster = Cluster((Server(1, epc_mb),) * 2, Link(bandwidth_mbps, 0))
    problem = Problem(graph, cluster, PRESETS[costs], cold_start=cold_start)
    result = solve(problem, time_limit_s=20)
    check_solved(result.latency_ms, result.lower_bound_ms, optimum(problem))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_huge_cluster_gets_a_plan_and_a_bound(solver):
    speeds = [1 + server / 1000 for server in range(100)]
    result = solve(load(generate("inception", 60), speeds=speeds), solver, time_limit_s=1)
    assert 0 < result.lower_bound_ms <= result.latency_ms


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT to this process")
def test_ctrl_c_keeps_the_best_plan_and_bound():
    sent = []

    def interrupt(latency_ms, bound_ms):
        if bound_ms and not sent:
            sent.append(bound_ms)
            os.kill(os.getpid(), signal.SIGINT)

    result = solve(load(generate("attention", 400, 1), bandwidth_mbps=1000), progress=interrupt)
    assert result.interrupted
    assert result.status == "feasible"
    assert sent[0] <= result.lower_bound_ms < result.latency_ms
