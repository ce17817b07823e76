import json
import re
from dataclasses import replace

import pytest

from partopt import write_results
from partopt.cli import view
from partopt.heuristics import HEURISTICS


@pytest.fixture
def drawn(cli, tmp_path):
    """Run the command, and return the models in its page."""

    def run(*words):
        status, _, error = cli("view", *words, "-o", tmp_path / "page.html")
        assert status == 0, error
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        return json.loads(re.search('id="data">(.*?)</script>', page)[1])

    return run


def methods(model):
    return [plan["method"] for plan in model["plans"]]


def test_with_no_method_it_draws_the_graphs(drawn, diamond, odd, odd_names):
    first, second = drawn(diamond, odd)
    assert first["plans"] == second["plans"] == []
    assert first["graphs"][0]["sources"] == [[], [0], [0], [1, 2]]
    assert second["graphs"][0]["name"] == odd_names


def test_every_heuristic_on_several_models(drawn, diamond, odd):
    assert list(map(methods, drawn(diamond, odd, "--heuristic"))) == [list(HEURISTICS)] * 2


def test_exact_gives_gaps(drawn, diamond):
    words = "--exact", "--solver", "cpsat", "--threads", 1, "--max-split", 1, "--heuristic", "occ"
    (model,) = drawn(diamond, *words)
    occ, exact = model["plans"]
    assert exact["standing"] == "optimal"
    assert occ["standing"] == f"gap {occ['latencyMs'] / exact['latencyMs'] - 1:.2%}"


def test_stored_plans_keep_their_settings_and_new_ones_join_them(
    drawn, diamond, spread, sharded, tmp_path
):
    write_results(tmp_path / "plans.json", [spread, sharded])
    (model,) = drawn(diamond, "--plan", tmp_path / "plans.json", "--heuristic", "occ")
    assert methods(model) == ["spread", "sharded", "occ"]
    assert model["plans"][1]["latencyMs"] == sharded.latency_ms
    split = model["graphs"][model["plans"][1]["graph"]]
    assert split["name"] == ["a", "b#0", "b#1", "b", "c", "d"]
    assert split["row"] == [0, 1, 1, 1, 2, 3]


def test_a_stored_plan_finds_its_model(drawn, diamond, odd, spread, tmp_path):
    write_results(tmp_path / "plan.json", [spread])
    models = drawn(odd, diamond, "--plan", tmp_path / "plan.json")
    assert list(map(methods, models)) == [[], ["spread"]]


def test_a_stored_bound_holds_only_for_its_own_problem(drawn, diamond, spread, tmp_path):
    write_results(tmp_path / "plan.json", [replace(spread, lower_bound_ms=120.0)])
    words = diamond, "--plan", tmp_path / "plan.json"
    assert drawn(*words)[0]["boundMs"] == 120
    assert drawn(*words, "--bandwidth", 1000)[0]["boundMs"] is None
    diamond.write_text(diamond.read_text().replace("Conv,30", "Conv,3"))
    assert drawn(*words)[0]["boundMs"] is None


def test_one_run_writes_every_format(cli, diamond, spread, sharded, tmp_path):
    write_results(tmp_path / "plans.json", [spread, sharded])
    outputs = [tmp_path / f"out.{suffix}" for suffix in ("html", "svg", "csv")]
    words = [word for path in outputs for word in ("-o", path)]
    status, printed, _ = cli("view", diamond, "--plan", tmp_path / "plans.json", *words)
    assert status == 0
    assert all(path.stat().st_size for path in outputs)
    assert "out.csv: the plan of sharded" in printed


def test_ctrl_c_keeps_the_models_so_far(drawn, diamond, odd, monkeypatch):
    run_methods = view.run_methods

    def first_only(args, problem, chosen, exact):
        if problem.graph.name != "diamond":
            raise KeyboardInterrupt
        return run_methods(args, problem, chosen, exact)

    monkeypatch.setattr(view, "run_methods", first_only)
    assert list(map(methods, drawn(diamond, odd, "--heuristic", "occ"))) == [["occ"], []]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o out.png", "needs a plan"),
        ("--exact -o out.htlm", "did you mean '.htm"),
        ("--exact -o diamond.csv", "is an input"),
        ("--exact -o missing/out.html", "cannot be written"),
        ("diamond.csv --exact -o out.csv", "holds one model"),
        ("diamond.csv " * 64 + "--exact -o out.png", "1 to 64 plans"),
        ("--plan plan.json --servers 1 -o out.html", "plan.json does not run on diamond"),
        ("--heuristic medai -o out.html", "did you mean 'media'"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_is_refused_before_any_solve(
    cli, diamond, spread, tmp_path, monkeypatch, words, message
):
    write_results(tmp_path / "plan.json", [spread])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(view, "run_methods", lambda *_: pytest.fail("a solve began"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, error = cli("view", "diamond.csv", *words.split())
    assert status == 2
    assert message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
