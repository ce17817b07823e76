"""Writing a problem's MILP for other solvers."""

from pathlib import Path

from partopt.datasets.files import PathLike, check_output, replacing
from partopt.methods import solve
from partopt.problem.errors import InputError
from partopt.problem.problem import Problem


def export_milp(problem: Problem, path: PathLike) -> tuple[int, int]:
    """Write the MILP as an `.lp` or `.mps` file, and return its variables and constraints.

    The objective is the latency in ms. Variables are named by number, never after a layer.
    """
    if Path(path).suffix.lower() not in (".lp", ".mps"):
        raise InputError(f"{path}: name a file that ends in .lp or .mps.")
    check_output(path)
    from partopt.formulations.milp.export import check_size, write_model

    check_size(problem)
    known = solve(problem, "search").schedule  # Its latency sets the scale and every big M.
    with replacing(path) as draft:
        return write_model(known, draft, Path(path).suffix.lower() == ".lp")
