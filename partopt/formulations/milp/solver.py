"""Solving the MILP for an incumbent."""

import contextlib
from collections.abc import Sequence

from partopt.formulations.incumbent import Incumbent
from partopt.formulations.milp.highs import run_highs
from partopt.formulations.milp.model import Model, fits
from partopt.formulations.milp.plans import decode, encode
from partopt.formulations.milp.program import AbandonedError, total
from partopt.problem.gap import TOLERANCE

_MAX_ROWS = 150_000  # With HiGHS's copies, about 1 GB.
_ROWS_PER_S = 4000  # Building then takes under half of the time left.
_NOISE = 5e-6  # What HiGHS's tolerances could add to a bound, as a fraction of the horizon.


def solve(incumbent: Incumbent) -> None:
    """Improve the incumbent's plan and bound until it is done. Too large a model is not built."""
    with contextlib.suppress(AbandonedError):
        while not incumbent.done:
            rows = min(_MAX_ROWS, _ROWS_PER_S * incumbent.remaining_s)
            if not fits(incumbent.problem, rows) or not _solve_at_this_scale(incumbent):
                return


def _solve_at_this_scale(incumbent: Incumbent) -> bool:
    """Return whether to start again, because a far better plan allows a tighter model."""
    model = Model(
        incumbent.problem,
        incumbent.latency_ms,
        lambda rows: rows <= _MAX_ROWS and not incumbent.done,
    )
    excluded = False
    while not incumbent.done:
        start = encode(model, incumbent.schedule)
        task = model.program.matrix() | {
            "objective": model.program.column[model.latency.name],
            "start": start,
            "options": {
                "random_seed": incumbent.seed,
                "threads": incumbent.threads,
                "time_limit": incumbent.remaining_s,
                "mip_rel_gap": TOLERANCE / 2,
            },
        }
        status, solution = None, []
        with contextlib.closing(run_highs(task, incumbent)) as events:
            for kind, content in events:
                if kind == "solution":
                    incumbent.offer(decode(model, solution := content))
                elif kind == "bound":
                    bound_ms = (content - _NOISE) * model.horizon_ms
                    # An excluded plan has been offered, so it is no faster than the best one.
                    limit_ms = incumbent.latency_ms if excluded else bound_ms
                    incumbent.prove(min(bound_ms, limit_ms), "milp")
                else:
                    status = content
                if incumbent.latency_ms < model.horizon_ms / 2:
                    return True
        if status in (None, "kTimeLimit"):
            break
        if status == "kInfeasible" and excluded:
            incumbent.prove(incumbent.latency_ms, "milp")
        elif status != "kOptimal":
            raise RuntimeError(f"HiGHS ended with {status}, though the model has a plan.")
        elif not incumbent.done:
            _exclude(model, list(start), solution)
            excluded = True
    return False


def _exclude(model: Model, decisions: Sequence[int], solution: Sequence[float]) -> None:
    """(M20) Cut off a solution that is slower than the model says: it sits on an EPC's edge."""
    variables = [model.program.variables[column] for column in decisions]
    changes = [1 - v if solution[c] > 0.5 else v for c, v in zip(decisions, variables, strict=True)]
    model.program.require("M20", total(changes) - 1)
