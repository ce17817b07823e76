"""The cells of studies, laid out by problem, and their scores once they have run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partopt.datasets.files import PathLike
from partopt.datasets.settings import costs_name
from partopt.problem.gap import TOLERANCE
from partopt.problem.graph import Graph
from partopt.reporting.entrants import Entrant, check_plan_files, covers_built_ins
from partopt.reporting.frames import frame
from partopt.reporting.scores import Scoreboard
from partopt.reporting.sweep.cells import Cell, Exact, file_name, graph_digest, problem_digest
from partopt.reporting.sweep.study import Point, Study

if TYPE_CHECKING:
    import pandas as pd

PLANS = "plans"


@dataclass(frozen=True)
class Grid:
    """A study's cells: for each of its problems, one to a method."""

    study: Study
    methods: Sequence[Entrant | Exact]
    points: Sequence[tuple[Point, Sequence[Cell]]]
    quick_bounds_ms: dict[str, float] = field(default_factory=dict)
    """By label, for the problems on which no solver has a result."""

    @property
    def cells(self) -> list[Cell]:
        """Every cell."""
        return [cell for _, cells in self.points for cell in cells]

    @property
    def failures(self) -> list[tuple[Point, Cell]]:
        """The cells that failed, each with its `error`."""
        return [(point, c) for point, cells in self.points for c in cells if c.error is not None]

    @cached_property
    def boards(self) -> list[tuple[Point, Scoreboard]]:
        """The scores on each problem that has any. Ask only once the cells have run."""
        boards = [(point, self._board(point, cells)) for point, cells in self.points]
        return [(point, board) for point, board in boards if board.scores]

    def rows(self) -> list[dict[str, Any]]:
        """Return a tidy row for each cell, all with the same keys."""
        rows: list[dict[str, Any]] = []
        for point, cells in self.points:
            board = self._board(point, cells)
            figures = iter(board.rows())
            common = {"model": point.model, **_settings(point), **point.values}
            for cell in cells:
                failed = {"method": cell.method.name, "status": "failed"}
                plan = f"{PLANS}/{cell.path.name}" if cell.score else None
                outcome = next(figures) if cell.score else failed
                rows.append({**common, **outcome, "plan": plan, "error": cell.error})
        keys = max(rows, key=len, default={})
        return [{key: row.get(key) for key in keys} for row in rows]

    def frame(self) -> "pd.DataFrame":
        """Return `rows` as a DataFrame."""
        return frame(self.rows())

    def refuse_false_bounds(self) -> None:
        """Fail any solver's cell whose bound lies above another cell's plan."""
        for point, cells in self.points:
            board = self._board(point, cells)
            for cell in cells:
                bound_ms = cell.score and cell.score.lower_bound_ms
                if bound_ms and bound_ms > board.best.latency_ms * (1 + TOLERANCE):
                    cell.score = None
                    cell.error = (
                        f"its bound of {bound_ms} ms lies above the plan of {board.best.method}."
                        " This is a bug in partopt; please report it."
                    )

    def _board(self, point: Point, cells: Sequence[Cell]) -> Scoreboard:
        scores = tuple(cell.score for cell in cells if cell.score)
        return Scoreboard(point.label, scores, self.quick_bounds_ms.get(point.label))


def lay_out(studies: Sequence[Study], folder: Path) -> list[Grid]:
    """Return each study's cells. Cells that are the same in several studies are one object."""
    graphs: dict[PathLike, Graph] = {}
    digests: dict[int, str] = {}
    known: dict[str, Cell] = {}
    grids = []
    for study in studies:
        heuristics, solvers = study.lineup()
        points = study.points(graphs)
        check_plan_files(heuristics, [point.problem for point in points])
        run_heuristics = not covers_built_ins(heuristics)
        exact = [Exact(name, study.time_limit_s, study.threads, run_heuristics) for name in solvers]
        methods: list[Entrant | Exact] = [*heuristics, *exact]
        identities = [method.identity for method in methods]
        laid = []
        for point in points:
            problem, graph = point.problem, point.problem.graph
            if id(graph) not in digests:
                digests[id(graph)] = graph_digest(graph)
            digest = problem_digest(problem, digests[id(graph)])
            cells: list[Cell] = []
            for method, identity in zip(methods, identities, strict=True):
                if isinstance(method, Exact) or method.fits(problem):
                    # Two studies may give one name to different functions of unknown identity.
                    source = identity or study.name
                    name = file_name(graph.name, digest, method.name, source, study.seed)
                    cell = Cell(problem, method, study.seed, folder / PLANS / name)
                    cells.append(known.setdefault(name, cell))
                    if isinstance(method, Exact):
                        cells[-1].warm_starts += [c for c in cells if isinstance(c.method, Entrant)]
            laid.append((point, cells))
        grids.append(Grid(study, methods, laid))
    return grids


def _settings(point: Point) -> dict[str, Any]:
    """Return the settings of a problem; one that differs within its cluster is `None`."""
    problem, cluster = point.problem, point.problem.cluster
    links = [cluster.link, *cluster.links.values()]

    def uniform(values: set[float]) -> float | None:
        return values.pop() if len(values) == 1 else None

    return {
        "servers": len(cluster),
        "speeds": " ".join(f"{server.speed:g}" for server in cluster.servers),
        "bandwidth_mbps": uniform({link.bandwidth_mbps for link in links}),
        "rtt_ms": uniform({link.rtt_ms for link in links}),
        "epc_mb": uniform({server.epc_mb for server in cluster.servers}),
        "costs": costs_name(problem.costs),
        "max_split": problem.max_degree,
        "cold_start": problem.cold_start,
    }
