import warnings

import pytest

from partopt import Layer, Partition, Plan, load, solve
from partopt.reporting import report
from partopt.reporting.comparison import compare
from partopt.reporting.findings import findings, ranking_table
from partopt.reporting.frames import partitions_frame, results_frame
from partopt.reporting.scores import Score, Scoreboard
from partopt.reporting.sweep.run import sweep
from partopt.reporting.sweep.study import Study
from tests.problems import graph_of

PAIR = graph_of((Layer("a", 30), 0, []), (Layer("b", 50), 0, []))


def score(method, latency_ms, bound_ms=None):
    parts = {"compute": 100.0, "network": latency_ms - 100.0}
    return Score(method, "feasible", latency_ms, bound_ms, None, 0.0, 1, 1, 0, parts)


def apart(problem):
    return Plan((Partition(("a",), 0), Partition(("b",), 1)))


def test_an_unproven_gap_runs_from_the_best_plan_of_all_to_the_bound():
    board = Scoreboard("m", (score("slow", 150), score("good", 120), score("auto", 125, 100)))
    assert (board.best.method, board.proven) == ("good", False)
    assert str(board.gap(150)) == "25.00% to 50.00%"


def test_findings_come_from_the_scores():
    boards = [
        Scoreboard("one", (score("x", 110), score("y", 100), score("auto", 100, 100))),
        Scoreboard("two", (score("x", 300), score("y", 220), score("auto", 200, 200))),
        Scoreboard("three", (score("x", 132), score("y", 132), score("auto", 110, 100))),
    ]
    assert findings(boards) == [
        "The optimum is proven for 2 of 3 problems."
        " Where it is not, the best plan is within 10.00% of its bound (three).",
        "By median gap, closest first: y 10.00%; x 20.00% to 32.00%.",
        "The worst case is x on two, at 50.00%; it loses most to network.",
    ]
    assert ranking_table(boards)[1][1][:3] == ["y", "three", "20.00% to 32.00%"]


def test_charts_take_any_name_and_a_missing_bound(tmp_path):
    names = ["<img src=x>", "$x_", "_hidden", "$\\frac$"]
    boards = [Scoreboard(name, (score(name, 150), score("auto", 120, 0.0))) for name in names]
    curves = {"$x_": list(zip(names, boards, strict=True))}
    charts = [
        *report.problem_charts(tmp_path / "a", boards),
        report.Chart("draw_distribution", tmp_path / "b", "", (boards,)),
        report.Chart("draw_curves", tmp_path / "c", "", (curves, "$", True)),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for chart in charts:
            chart.draw()
    assert len(list(tmp_path.glob("*.png"))) == len(list(tmp_path.glob("*.pdf"))) == 4


def test_frames_take_gaps_among_the_results_of_one_problem():
    two, one = (load(PAIR, servers=count, costs="no-swap") for count in (2, 1))
    comparison = compare(two, ["occ", apart], threads=1)
    frame = results_frame([comparison, solve(one, "occ")])
    assert list(frame.method) == ["occ", "apart", "auto", "occ"]
    assert list(frame.gap_low) == pytest.approx([80 / 50 - 1, 0, 0, 0])
    assert list(frame.gap_high.isna()) == [False, False, False, True]
    assert list(partitions_frame(comparison.results[1]).critical) == [False, True]


def test_a_live_function_joins_a_sweep_and_is_never_taken_from_an_earlier_run(tmp_path):
    def latency_ms(servers):
        def mine(problem):
            return Plan(tuple(map(Partition, [("a",), ("b",)], servers)))

        study = Study("live", [PAIR], [mine], {"costs": "no-swap"})
        return sweep(study, tmp_path, workers=1)[0].frame().latency_ms[0]

    assert (latency_ms([0, 1]), latency_ms([0, 0])) == (50, 80)
