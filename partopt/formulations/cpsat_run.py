"""Running a CP-SAT model. Its vocabulary of statuses stops here."""

import contextlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from ortools.sat.python import cp_model

Verdict = Literal["solved", "stopped", "infeasible"]
Values = Callable[[cp_model.LinearExprT], int]
Braking = Callable[[Callable[[], object]], AbstractContextManager[object]]

_VERDICTS: dict[object, Verdict] = {
    cp_model.OPTIMAL: "solved",
    cp_model.FEASIBLE: "stopped",
    cp_model.UNKNOWN: "stopped",
    cp_model.INFEASIBLE: "infeasible",
}


@dataclass(frozen=True)
class Outcome:
    """How a run ended. `solved` means within the gap asked for, which need not be 0."""

    verdict: Verdict
    values: Values | None
    """Reads the best solution, if there is one."""
    bound: float | None
    """The bound on the objective; `None` if the search did not get far enough to have one."""
    interrupted: bool


class _Solutions(cp_model.CpSolverSolutionCallback):
    def __init__(self, report: Callable[[Values], object]) -> None:
        super().__init__()
        self._report = report

    def on_solution_callback(self) -> None:
        self._report(self.value)


def run_cpsat(
    model: cp_model.CpModel,
    time_limit_s: float,
    *,
    threads: int,
    seed: int = 0,
    relative_gap: float = 0.0,
    parameters: Mapping[str, object] | None = None,
    on_solution: Callable[[Values], object] | None = None,
    on_bound: Callable[[float], object] | None = None,
    braking: Braking = contextlib.nullcontext,
) -> Outcome:
    """Solve until the gap is reached, time is up, Ctrl-C comes or the brake is pulled."""
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = max(time_limit_s, 0.0)
    solver.parameters.num_workers = threads
    solver.parameters.random_seed = seed
    solver.parameters.relative_gap_limit = relative_gap
    solver.parameters.catch_sigint_signal = False  # It would leave Python's handler reset.
    # In OR-Tools 9.15 these reductions together can cut off the optimum, and so falsify a bound.
    solver.parameters.keep_all_feasible_solutions_in_presolve = True
    solver.parameters.presolve_inclusion_work_limit = 0
    for name, value in (parameters or {}).items():
        if isinstance(value, list):
            getattr(solver.parameters, name).extend(value)
        else:
            setattr(solver.parameters, name, value)
    bounds: list[float] = []
    errors: list[Exception] = []

    def guarded(report: Callable[..., object] | None, found: object) -> None:
        """An exception must not unwind through the solver's own threads."""
        try:
            if report is not None:
                report(found)
        except Exception as error:
            errors.append(error)
            solver.stop_search()

    def note_bound(bound: float) -> None:
        bounds.append(bound)
        guarded(on_bound, bound)

    solver.best_bound_callback = note_bound
    solutions = _Solutions(lambda values: guarded(on_solution, values)) if on_solution else None
    interrupted = False
    with braking(solver.stop_search), ThreadPoolExecutor(1) as pool:
        running = pool.submit(solver.solve, model, solutions)
        while not running.done():
            try:
                wait([running], timeout=0.05)
            except KeyboardInterrupt:
                interrupted = True
            if interrupted:
                solver.stop_search()
    code = running.result()
    if errors:
        raise errors[0]
    if code == cp_model.MODEL_INVALID:
        raise RuntimeError(f"partopt built an invalid model: {model.validate()}")
    if code in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Outcome(_VERDICTS[code], solver.value, solver.best_objective_bound, interrupted)
    return Outcome(_VERDICTS[code], None, bounds[-1] if bounds else None, interrupted)
