"""Exported files, as another solver reads them."""

from dataclasses import replace

import highspy
import pytest

from partopt import Graph, InputError, Problem, generate
from partopt.reporting.export import export_milp
from tests.enumeration import optimum
from tests.formulations.test_milp import cold_pair
from tests.problems import random_problem

PROFILE = "name,work_ms,output_bytes,dependencies\na,3,1000000,\nb,4,0,a\n"


def minimum(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getInfo().objective_function_value


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("seed", range(3))
def test_the_minimum_is_the_optimum_in_ms(seed, suffix, tmp_path):
    problem = random_problem(seed, layers=3, max_split=1 + seed % 2, cold_start=seed == 2)
    export_milp(problem, tmp_path / f"model{suffix}")
    assert minimum(tmp_path / f"model{suffix}") == pytest.approx(optimum(problem), rel=1e-4)


def test_a_share_that_exactly_fills_the_epc_does_not_overflow(tmp_path):
    export_milp(cold_pair(50), tmp_path / "model.lp")
    assert minimum(tmp_path / "model.lp") == pytest.approx(140)


def test_names_never_reach_the_file(tmp_path):
    problem = random_problem(0, layers=3)
    names = ["x\nEnd", "层 >= 1", "<img src=x>"]
    layers = [replace(v, name=name) for v, name in zip(problem.graph.layers, names, strict=True)]
    graph = Graph.build(layers, problem.graph.tensors, "*\\ mine")
    export_milp(problem, tmp_path / "plain.lp")
    export_milp(replace(problem, graph=graph), tmp_path / "odd.lp")
    assert (tmp_path / "odd.lp").read_bytes() == (tmp_path / "plain.lp").read_bytes()


def test_too_large_a_model_is_refused_and_the_old_file_kept(tmp_path):
    (tmp_path / "model.lp").write_text("old")
    with pytest.raises(InputError, match="--layers"):
        export_milp(Problem(generate("residual", 1000)), tmp_path / "model.lp")
    assert (tmp_path / "model.lp").read_text() == "old"


def test_command(cli, tmp_path):
    """Together: 3 + 4 ms and one entry of 0.005 ms."""
    (tmp_path / "m.csv").write_text(PROFILE)
    assert cli("export", tmp_path / "m.csv", "-o", tmp_path / "m.mps")[0] == 0
    assert minimum(tmp_path / "m.mps") == pytest.approx(7.005)
    status, _, error = cli("export", tmp_path / "m.csv", "-o", tmp_path / "m.txt")
    assert status == 2 and ".lp or .mps" in error
    assert cli("export", tmp_path / "m.csv", "-o", tmp_path / "m.csv")[0] == 2
    assert (tmp_path / "m.csv").read_text() == PROFILE
