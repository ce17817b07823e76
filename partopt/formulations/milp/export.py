"""The MILP as a file for any other solver."""

from pathlib import Path

from partopt.formulations.milp.model import Model, fits
from partopt.formulations.milp.program import AbandonedError
from partopt.problem.errors import InputError
from partopt.problem.evaluator import Schedule
from partopt.problem.problem import Problem

MAX_ROWS = 800_000  # Building and writing that many takes a little over 1 GB.
_OVERFLOW_MARGIN = 1e-4  # A file cannot say "larger than", and solvers blur a finer difference.


def check_size(problem: Problem) -> None:
    """Refuse, at once, a problem whose MILP is too large to write."""
    if not fits(problem, MAX_ROWS):
        raise _too_large(problem)


def write_model(known: Schedule, path: Path, as_lp: bool) -> tuple[int, int]:
    """Write, as LP or MPS, the MILP of the plans no slower than a known one. Return its size."""
    problem = known.problem
    servers = problem.cluster.servers
    excesses = [
        problem.costs.memory_mb(*share) / servers[s].epc_mb - 1 for s, share in known.shares.items()
    ]
    margin = min([_OVERFLOW_MARGIN, *(excess for excess in excesses if excess > 0)])
    try:
        program = Model(problem, known.latency_ms, lambda rows: rows <= MAX_ROWS, margin).program
    except AbandonedError:
        raise _too_large(problem) from None
    write = program.problem.writeLP if as_lp else program.problem.writeMPS
    write(str(path))
    return len(program.problem.variables()), program.problem.numConstraints()


def _too_large(problem: Problem) -> InputError:
    splits = ", lower --max-split" if problem.max_degree > 1 else ""
    return InputError(
        f"the MILP would have more than {MAX_ROWS:,} constraints, which is the limit;"
        f" take a run of the model with --layers FIRST:LAST{splits} or use fewer servers."
    )
