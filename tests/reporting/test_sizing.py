"""`size`: hand-worked answers, and verdicts checked by enumeration."""

import itertools
import json
from dataclasses import replace

import pytest

from partopt import PRESETS, Cluster, Layer, Link, Problem, Server, evaluate
from partopt.problem.graph import MB
from partopt.problem.result import Result
from partopt.reporting import sizing
from partopt.reporting.resources import with_amount, with_servers
from partopt.reporting.sizing import size
from tests.enumeration import optimum
from tests.formulations.test_milp import cold_pair
from tests.problems import graph_of, random_problem

FREE = PRESETS["no-swap"]
THREE_TASKS = "name,work_ms,output_bytes,dependencies\na,10,0,\nb,10,0,\nc,10,0,\n"


def sized(problem, deadline_ms, resource="servers", **options):
    answer = size(problem, deadline_ms, resource, solver="milp", threads=1, **options)
    if answer.result is not None:
        chosen = answer.result.schedule.problem
        assert evaluate(chosen, answer.result.plan).latency_ms <= deadline_ms
    return answer


@pytest.mark.parametrize(("deadline_ms", "count"), [(30, 1), (29, 2), (19, 3), (9, None)])
def test_fewest_servers_for_three_tasks_of_10_ms(deadline_ms, count):
    graph = graph_of(*((Layer(name, 10), 0, []) for name in "abc"))
    answer = sized(Problem(graph, costs=FREE), deadline_ms)
    assert (answer.status, answer.amount) == ("least" if count else "impossible", count)


def test_max_split_follows_the_count_unless_it_is_set():
    """With gamma 2, k shards of a 36 ms layer take 36 / k on one server and 36 / k^2 on k."""
    graph = graph_of((Layer("a", 36, type="Conv"), 0, []))
    problem = Problem(graph, Cluster((Server(),) * 3, Link(rtt_ms=0)), replace(FREE, gamma=2))
    assert sized(problem, 13).amount == 2
    assert sized(replace(problem, max_split=3), 13).amount == 1


def test_takes_the_best_of_unequal_servers():
    cluster = Cluster((Server(0.1), Server(1), Server(2)))
    answer = sized(Problem(graph_of((Layer("a", 10), 0, [])), cluster, FREE), 6)
    assert (answer.status, answer.amount, answer.servers) == ("least", 1, (2,))


def test_least_bandwidth():
    """One branch moves: 10 + 8000 / Mbps + 100 <= 150 ms from 200 Mbps."""
    branches = ((Layer(name, 100), 0, ["a"]) for name in "bc")
    graph = graph_of((Layer("a", 10), 10**6, []), *branches)
    answer = sized(Problem(graph, Cluster((Server(),) * 2, Link(rtt_ms=0)), FREE), 150, "bandwidth")
    assert (answer.status, answer.amount, answer.too_small) == ("least", 200, 199)


def test_least_epc():
    """Streaming takes 100 ms and paging 15, so 10 + 50 MB must fit."""
    problem = Problem(graph_of((Layer("a", 10, 50 * MB), 0, [])), Cluster((Server(),)))
    answer = sized(problem, 11, "epc")
    assert (answer.status, answer.amount, answer.too_small) == ("least", 60, 59)
    assert sized(problem, 11, "epc", most=59.5).status == "impossible"


def test_a_cold_start_that_only_a_small_epc_makes_in_time():
    """From 50 MB up it takes 140 ms. From 30 MB, where one layer fits, it takes 120."""
    answer = sized(cold_pair(93), 121, "epc")
    assert (answer.status, answer.amount) == ("least", 30)
    assert sized(cold_pair(93), 99, "epc").status == "impossible"


@pytest.mark.parametrize("seed", range(4))
def test_fewest_servers_agrees_with_enumeration(seed):
    problem = random_problem(seed, layers=3, servers=3)
    best_ms = [
        min(optimum(with_servers(problem, s).problem) for s in itertools.combinations(range(3), n))
        for n in (1, 2, 3)
    ]
    deadline_ms = best_ms[2] * 1.01
    answer = sized(problem, deadline_ms)
    assert (answer.status, answer.amount) == ("least", 1 + sum(t > deadline_ms for t in best_ms))


def test_least_epc_agrees_with_enumeration():
    problem = random_problem(1, layers=3, cold_start=False, costs="sgx1")
    deadline_ms = optimum(with_amount(problem, "epc", 80).problem) * 1.01
    answer = sized(problem, deadline_ms, "epc")
    assert answer.status == "least"
    assert optimum(with_amount(problem, "epc", answer.amount - 1).problem) > deadline_ms


@pytest.mark.parametrize("interrupted", [False, True])
def test_without_a_bound_nothing_is_impossible_or_least(monkeypatch, interrupted):
    solve, calls = sizing.solve, []

    def boundless(problem, solver, **options):
        calls.append(options["time_limit_s"])
        return Result(solver, solve(problem, "heft").schedule, 0.0, 0.0, "none", interrupted)

    monkeypatch.setattr(sizing, "solve", boundless)
    problem = Problem(graph_of(*((Layer(name, 10), 0, []) for name in "abc")), costs=FREE)
    answer = sized(problem, 9, time_limit_s=30)
    assert (answer.status, answer.interrupted) == ("undecided", interrupted)
    assert max(calls) <= 30
    if interrupted:
        assert len(calls) == 1
    else:
        assert sized(problem, 20).status == "enough"


def test_command_stores_a_plan_that_check_reads(cli, tmp_path):
    model, stored = tmp_path / "m.csv", tmp_path / "plan.json"
    model.write_text(THREE_TASKS)
    command = "size", model, "--solver", "milp", "--deadline"
    status, out, _ = cli(*command, 25, "--json", "-o", stored)
    answer = json.loads(out)
    assert (status, answer["status"], answer["amount"]) == (0, "least", 2)
    assert (
        json.loads(cli("check", model, stored, "--json")[1])["latency_ms"] == answer["latency_ms"]
    )
    assert "With 2 servers" in cli(*command, 25)[1]
    assert "impossible" in cli(*command, 15, "--servers", 2)[1]


@pytest.mark.parametrize("words", [["--deadline", "-1"], ["--deadline", "nan"], []])
def test_bad_deadline(cli, tmp_path, words):
    (tmp_path / "m.csv").write_text(THREE_TASKS)
    status, _, error = cli("size", tmp_path / "m.csv", *words)
    assert status == 2 and "--deadline" in error
