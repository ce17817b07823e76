"""The heuristics. Each returns a plan; only the evaluator prices it."""

from collections.abc import Callable, Iterator

from partopt.heuristics import dina, heft, hpa, media, occ, search
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem

Heuristic = Callable[[Problem], Plan]
HEURISTICS: dict[str, Heuristic] = {
    "occ": occ.occ,
    "dina": dina.dina,
    "media": media.media,
    "hpa": hpa.hpa,
    "heft": heft.heft,
    "search": search.search,
}


def baseline_plans(problem: Problem) -> Iterator[Plan]:
    """Yield the plan of each heuristic but `search`, which starts from the best of them."""
    return (plan(problem) for plan in HEURISTICS.values() if plan is not search.search)
