"""Planners that use no solver. A new one takes a module and an entry in `HEURISTICS`."""

from collections.abc import Callable

from partopt.mig.heuristics.equal import equal_instances, whole_gpus
from partopt.mig.heuristics.garrison import garrison
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem

Heuristic = Callable[[Problem, int], Plan]
"""Plans a problem on a number of GPUs, or raises `NoPlanError`."""

HEURISTICS: dict[str, Heuristic] = {
    "garrison": garrison,
    "equal": equal_instances,
    "whole": whole_gpus,
}
