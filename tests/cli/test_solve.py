import json
import subprocess
import sys

import pytest

from partopt.heuristics import HEURISTICS

FORK = ("solve", "fork.csv", "--costs", "no-swap", "--servers", "2", "--threads", "1")


def test_exact_is_the_default_and_prints_one_object(cli):
    status, out, err = cli(*FORK, "--json")
    result = json.loads(out)
    assert (status, err, result["status"]) == (0, "", "optimal")
    assert result["latency_ms"] == pytest.approx(105)
    assert result["lower_bound_ms"] == pytest.approx(105, rel=1e-4)


def test_exact_with_a_heuristic_gives_the_gap(cli, folder):
    status, out, _ = cli(*FORK, "--exact", "--heuristic", "occ", "-o", "plan.json")
    assert status == 0
    assert "90.48%" in out  # 200 / 105 - 1
    assert "The optimum is 105.00 ms, proven." in out
    occ, exact = json.loads((folder / "plan.json").read_text())
    assert (occ["method"], occ["lower_bound_ms"], exact["status"]) == ("occ", None, "optimal")
    assert occ["gap"] == pytest.approx({"low": 95 / 105, "high": 95 / 105})


def test_no_name_runs_every_heuristic(cli):
    results = json.loads(cli(*FORK, "--heuristic", "--json")[1])
    assert [result["method"] for result in results] == list(HEURISTICS)
    assert all(result["status"] == "feasible" and "gap" not in result for result in results)


def test_options_reach_a_heuristic(cli):
    results = json.loads(cli(*FORK, "--json", "--heuristic", "dina:parts=1,streamed=True,occ")[1])
    assert [result["method"] for result in results] == ["dina:parts=1,streamed=true", "occ"]
    assert [part["weights"] for part in results[0]["plan"]["partitions"]] == ["streamed"]


def test_what_a_users_function_prints_stays_out_of_the_json(cli):
    _, out, err = cli(*FORK, "--json", "--heuristic", "mine.py:together:server=1")
    assert json.loads(out)["plan"]["partitions"][0]["server"] == 1
    assert "chatter" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--heuristic", "meida"], "did you mean 'media'"),
        (["--heuristic", "dina:prats=3"], "did you mean 'parts'"),
        (["--heuristic", "media:streamed=no"], "streamed must be true or false"),
        (["--heuristic", "mine.py"], "name the function"),
        (["--heuristic", "mine.py:togther"], "did you mean 'together'"),
        (["--heuristic", "mine.py:broken"], "mine.py, line 11: ZeroDivisionError"),
        (["--heuristic", "mine.py:forgetful"], "returned NoneType"),
        (["--heuristic", "occ", "--time-limit", "0"], "--time-limit must be positive"),
        (["-o", "fork.csv"], "is an input"),
        (["--heuristic", "mine.py:together", "-o", "mine.py"], "is an input"),
        (["--heuristic", "mine.py:broken", "-o", "absent/plan.json"], "cannot be written"),
    ],
)
def test_bad_input(cli, words, message):
    status, out, err = cli(*FORK, *words)
    assert (status, out) == (2, "")
    assert message in err


def test_ctrl_c_keeps_the_results_so_far(cli, folder):
    status, _, err = cli(*FORK, "--heuristic", "occ,mine.py:impatient,heft", "-o", "plan.json")
    assert (status, "interrupted" in err) == (0, True)
    assert json.loads((folder / "plan.json").read_text())["method"] == "occ"


def test_the_published_heuristics_import_nothing_heavy():
    script = (
        "import sys; from partopt.cli.main import main;"
        "main(['solve', 'fork.csv', '--heuristic', 'occ,dina,media,hpa,heft']);"
        "heavy = {'numpy', 'pandas', 'matplotlib', 'ortools', 'pulp', 'highspy', 'numba'};"
        "print(sorted(heavy & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "[]"
