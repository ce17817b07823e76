import pytest

from partopt import evaluate, explain
from tests.problems import reference_cases


@pytest.mark.parametrize("name", ["priced.json", "tiny.json", "windows.json"])
def test_evaluator_gives_every_reference_latency(shared, tmp_path, name):
    for case, problem, plan in reference_cases(shared, name, tmp_path):
        schedule = evaluate(problem, plan)
        expected = case.get("latency_ms", case.get("optimum_ms"))
        assert schedule.latency_ms == pytest.approx(expected, abs=1e-3 if "model" in case else 1e-6)
        assert sum(explain(schedule).parts.values()) == pytest.approx(schedule.latency_ms)
