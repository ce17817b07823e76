"""A sweep from end to end: lay out the cells, run them, and write what they found."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from partopt.datasets.files import PathLike, check_output
from partopt.methods import available_threads
from partopt.problem.errors import InputError, check_count
from partopt.reporting.entrants import Entrant
from partopt.reporting.sweep.grid import PLANS, Grid, lay_out
from partopt.reporting.sweep.pools import DaskPool, LocalPool, Pool, WorkerError
from partopt.reporting.sweep.runner import Watcher, add_quick_bounds, run_cells
from partopt.reporting.sweep.study import Study
from partopt.reporting.sweep.study_file import read_studies
from partopt.reporting.sweep.study_report import (
    FIGURES,
    SUMMARY,
    text_files,
    write_study,
    write_summary,
)


def sweep(
    studies: Study | PathLike | Iterable[Study | PathLike],
    folder: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    watcher: Watcher = lambda status: None,
    command: str | None = None,
) -> list[Grid]:
    """Run studies into a folder, reusing the cells that it already holds, and report them.

    Cells run in `workers` local processes, by default as many as the cores allow, or on the Dask
    cluster at `scheduler`. `command` is what the reports give as the way to remake them.
    """
    given = [studies] if isinstance(studies, Study | str | os.PathLike) else studies
    chosen = [
        s for each in given for s in ([each] if isinstance(each, Study) else read_studies(each))
    ]
    names = [study.name.casefold() for study in chosen] + [Path(SUMMARY).stem] * (len(chosen) > 1)
    if not names or len(set(names)) < len(names):
        raise InputError("give one or more studies with different names, other than 'summary'.")
    if workers is None:
        workers = max(1, available_threads() // max(study.threads for study in chosen))
    check_count("--workers", workers, 1, 1024)
    target = Path(folder)
    grids = lay_out(chosen, target)
    with contextlib.ExitStack() as stack:
        local = stack.enter_context(contextlib.closing(LocalPool(workers)))
        pool: Pool = local
        if scheduler is not None:
            pool = stack.enter_context(contextlib.closing(DaskPool(scheduler)))
        _prepare(target, grids)
        run_cells(list(dict.fromkeys(cell for grid in grids for cell in grid.cells)), pool, watcher)
        for grid in grids:
            grid.refuse_false_bounds()
        add_quick_bounds(grids, local)
        charts = [chart for grid in grids for chart in write_study(grid, target, command)]
        if len(grids) > 1:
            write_summary(grids, target, command)
        for chart, drawn in [(chart, local.submit(chart.draw)) for chart in charts]:
            try:
                drawn.result()
            except WorkerError as error:
                raise InputError(f"{chart.paths[0]}: cannot be drawn: {error}") from None
    return grids


def _prepare(folder: Path, grids: Sequence[Grid]) -> None:
    """Make the folders, and refuse outputs that cannot be written or are inputs."""
    inputs: list[PathLike | None] = [path for grid in grids for path in grid.study.inputs()]
    inputs += [m.file for grid in grids for m in grid.methods if isinstance(m, Entrant)]
    try:
        for name in (PLANS, FIGURES):
            (folder / name).mkdir(parents=True, exist_ok=True)
            check_output(folder / name / "probe")
    except OSError as error:
        raise InputError(f"-o {folder}: the folder cannot be made: {error.strerror}.") from None
    outputs = [path for grid in grids for path in text_files(grid, folder)]
    for path in [*outputs, *([folder / SUMMARY] if len(grids) > 1 else [])]:
        check_output(path, inputs)
