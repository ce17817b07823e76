"""The heuristics. Each returns a plan; only the evaluator prices it."""

from collections.abc import Callable

from partopt.heuristics import dina, heft, hpa, media, occ
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem

Heuristic = Callable[[Problem], Plan]
HEURISTICS: dict[str, Heuristic] = {
    "occ": occ.occ,
    "dina": dina.dina,
    "media": media.media,
    "hpa": hpa.hpa,
    "heft": heft.heft,
}
