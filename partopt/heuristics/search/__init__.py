"""`search`, partopt's own planner; heuristics/search.md describes it."""

from partopt.problem.errors import check_count, check_positive
from partopt.problem.evaluator import evaluate
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem


def search(problem: Problem, *, seed: int = 0, effort: float = 1.0) -> Plan:
    """Return a plan no worse than any other heuristic's. Its time grows in step with `effort`."""
    from partopt.heuristics import baseline_plans
    from partopt.heuristics.search.planner import Planner  # Numba is slow to import.
    from partopt.relaxation.tables import Relaxation

    check_count("seed", seed, 0, 2**31 - 1)
    check_positive("effort", effort)
    start = min((evaluate(problem, p) for p in baseline_plans(problem)), key=lambda s: s.latency_ms)
    planner = Planner(Relaxation.of(problem), seed, threads=2)
    planner.search(effort)
    return min(evaluate(problem, planner.plan), start, key=lambda s: s.latency_ms).plan
