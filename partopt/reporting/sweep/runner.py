"""Running cells on a pool, and saving each as it finishes."""

import queue
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from typing import Any, NamedTuple

from partopt.datasets.files import write_atomic
from partopt.datasets.results import read_plan
from partopt.reporting.sweep.cells import Cell, Exact, Task, compute, pack, quick_bound, settings_of
from partopt.reporting.sweep.grid import Grid
from partopt.reporting.sweep.pools import Pool

_QUEUED_PER_WORKER = 4
_TICK_S = 1.0


class Status(NamedTuple):
    """How far a sweep has come, in cells."""

    total: int
    settled: int
    reused: int
    failed: int
    left_s: float | None
    """An estimate, once there is something to base it on."""


Watcher = Callable[[Status], None]


def run_cells(cells: Sequence[Cell], pool: Pool, watcher: Watcher) -> None:
    """Settle every cell. An exact solve runs as soon as its problem's heuristics have."""
    for cell in cells:
        cell.recall()
    todo = [cell for cell in cells if not cell.settled]
    waits_for = {cell: {c for c in cell.warm_starts if not c.settled} for cell in todo}
    followers: defaultdict[Cell, list[Cell]] = defaultdict(list)
    for cell, earlier in waits_for.items():
        for other in earlier:
            followers[other].append(cell)
    ready = deque(cell for cell in todo if not waits_for[cell])
    tally = _Tally(cells)
    graphs: dict[int, Any] = {}
    running: dict[Future[Any], Cell] = {}
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    workers = pool.size
    watcher(tally.status(workers))
    while ready or running:
        while ready and len(running) < _QUEUED_PER_WORKER * workers:
            cell = ready.popleft()
            graph = cell.problem.graph
            if id(graph) not in graphs:
                graphs[id(graph)] = pool.share(pack(graph))
            plans = [read_plan(other.path).plan for other in cell.warm_starts if other.score]
            future = pool.submit(compute, graphs[id(graph)], Task.of(cell, plans))
            running[future] = cell
            future.add_done_callback(finished.put)
        try:
            future = finished.get(timeout=_TICK_S)
        except queue.Empty:
            continue
        finally:
            workers = pool.size  # A cluster may grow or shrink.
        cell = running.pop(future)
        _settle(cell, future)
        tally.count(cell)
        watcher(tally.status(workers))
        for follower in followers.pop(cell, []):
            waits_for[follower].remove(cell)
            if not waits_for[follower]:
                ready.appendleft(follower)


def add_quick_bounds(grids: Sequence[Grid], pool: Pool) -> None:
    """Give a bound to each problem on which no solver has a result, so that it has a band."""
    graphs: dict[int, bytes] = {}
    asked = []
    for grid in grids:
        for point, cells in grid.points:
            if not any(cell.score and cell.score.exact for cell in cells):
                graph = point.problem.graph
                if id(graph) not in graphs:
                    graphs[id(graph)] = pack(graph)
                bound = pool.submit(quick_bound, graphs[id(graph)], settings_of(point.problem))
                asked.append((grid, point, bound))
    for grid, point, bound in asked:
        grid.quick_bounds_ms[point.label] = bound.result()


def _settle(cell: Cell, future: "Future[Any]") -> None:
    try:
        outcome = future.result()
    except (Exception, CancelledError) as error:
        outcome = str(error) or type(error).__name__
    if isinstance(outcome, str):
        cell.error = outcome
    else:
        write_atomic(cell.path, outcome[1])
        cell.score = outcome[0]


class _Tally:
    """Counts cells, and expects each to take what its method has taken so far."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._left: Counter[tuple[str, float | None]] = Counter()
        self._taken: defaultdict[tuple[str, float | None], tuple[int, float]]
        self._taken = defaultdict(lambda: (0, 0.0))
        self._total = self._failed = 0
        for cell in cells:
            self._total += 1
            self._left[_kind(cell)] += 1
            if cell.settled:
                self.count(cell)
        self._reused = self._total - self._left.total()

    def count(self, cell: Cell) -> None:
        self._left[_kind(cell)] -= 1
        if cell.score is None:
            self._failed += 1
        else:
            runs, seconds = self._taken[_kind(cell)]
            self._taken[_kind(cell)] = runs + 1, seconds + cell.score.runtime_s

    def status(self, workers: int) -> Status:
        means_s = {kind: seconds / runs for kind, (runs, seconds) in self._taken.items()}
        left_s = None
        if means_s:
            usual_s = statistics.median(means_s.values())
            work_s = sum(
                n * means_s.get(kind, kind[1] or usual_s) for kind, n in self._left.items()
            )
            left_s = work_s / max(1, min(workers, self._left.total()))
        settled = self._total - self._left.total()
        return Status(self._total, settled, self._reused, self._failed, left_s)


def _kind(cell: Cell) -> tuple[str, float | None]:
    """Return a cell's method, and its time limit if it has one."""
    return cell.method.name, cell.method.time_limit_s if isinstance(cell.method, Exact) else None
