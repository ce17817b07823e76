"""Result files."""

import json
from pathlib import Path

import pytest

from partopt import InputError, Partition, Plan, evaluate, load, read_plan, solve, write_results
from tests.problems import random_problem

FIXTURES = Path(__file__).parent / "fixtures"
PART = {"layers": ["a"], "server": 0, "weights": "resident"}


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "p.json").write_text(data if isinstance(data, str) else json.dumps(data))
        return read_plan(tmp_path / "p.json")

    return run


def test_a_stored_result_of_format_1_keeps_its_meaning():
    """Server 1 loads 2 MB, and gets 1,000 bytes by 1 + 2 ms; its shard takes 40 / 2 / 2 ms.

    Server 0's streamed shard ends later, at 1 + 20; then 5 ms, and 2 * 30.256 + 80 for the start.
    """
    stored = read_plan(FIXTURES / "result-format-1.json")
    problem = load(FIXTURES / "three-layers.csv", **stored.settings)
    assert evaluate(problem, stored.plan).latency_ms == pytest.approx(166.512)
    assert stored.record["latency_ms"] == pytest.approx(166.512)
    assert stored.record["model"]["fingerprint"] == problem.graph.fingerprint


def test_a_result_reads_back_with_its_settings(tmp_path):
    for seed in range(20):
        problem = random_problem(seed, layers=6, servers=3, max_split=3)
        results = [solve(problem, name) for name in ("dina", "hpa", "occ")]
        write_results(tmp_path / "r.json", results)
        stored = read_plan(tmp_path / "r.json")
        assert stored.plan == min(results, key=lambda result: result.latency_ms).plan
        assert load(problem.graph, **stored.settings) == problem


def test_a_plan_from_another_tool(read):
    entry = {"layers": [1, "b"], "server": 1.0, "weights": "Streamed", "colour": "red"}
    plan = Plan((Partition(("1", "b"), 1, "streamed"),))
    assert read({"partitions": [entry]}).plan == plan
    assert read({"format": 1.0, "plan": {"splits": None, "partitions": [entry]}}).plan == plan


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("{", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"partitions": [], "partitions": []}', "'partitions' is given twice"),
        ([], "expected an object"),
        ({"latency_ms": 1}, 'no "plan"'),
        ({"format": 2, "schedule": {}}, "has format 2.*upgrade partopt"),
        ({"format": True, "partitions": []}, "whole number"),
        ([{"partitions": [PART]}] * 2, "2 plans without latencies"),
        ({"partitions": [{**PART, "server": 0.5}]}, "partition 0.*whole number"),
        ({"partitions": [{**PART, "layers": "a"}]}, "list of names"),
        ({"partitions": [{**PART, "weights": "stream"}]}, "did you mean 'streamed'"),
        ({"partitions": [{"layers": ["a"], "server": 0}]}, 'no "weights"'),
        ({"partitions": [PART], "splits": {"a": "2"}}, "split of 'a'"),
        ({"partitions": [PART], "settings": {"cold_start": "no"}}, "true or false"),
        ({"partitions": [PART], "settings": {"max_split": 0}}, "max_split must be"),
        ({"partitions": [PART], "settings": {"cost": "sgx1"}}, "did you mean 'costs'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(read, data, message):
    with pytest.raises(InputError, match=f"p.json: .*{message}"):
        read(data)
