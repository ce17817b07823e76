"""A cell: one method on one problem, stored under a name that says what it was made from."""

import functools
import hashlib
import importlib
import json
import pickle
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from partopt.datasets.results import FORMAT, result_data, settings_data, to_json
from partopt.formulations.work_bound import work_bound
from partopt.methods import solve
from partopt.problem.errors import InputError, InvalidPlanError
from partopt.problem.graph import Graph
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem
from partopt.reporting.entrants import Entrant
from partopt.reporting.scores import Score
from partopt.version import __version__

_NOT_PLANNING = ("__init__.py", "cli", "datasets", "mig", "reporting")


@dataclass(frozen=True)
class Exact:
    """An exact solve, as a method of a study."""

    name: str
    time_limit_s: float
    threads: int
    run_heuristics: bool = field(compare=False)
    """Whether the study leaves out a built-in heuristic, which the solve must then run."""

    @property
    def identity(self) -> object:
        """All that its result depends on, but for the problem and the seed."""
        return self.name, float(self.time_limit_s), self.threads


@dataclass(eq=False)
class Cell:
    """One method on one problem, and how far it has come."""

    problem: Problem
    method: Entrant | Exact
    seed: int
    path: Path
    warm_starts: list["Cell"] = field(default_factory=list)
    score: Score | None = None
    error: str | None = None

    @property
    def settled(self) -> bool:
        """Whether it has a result or has failed."""
        return self.score is not None or self.error is not None

    def recall(self) -> None:
        """Take the score from an earlier run's file, if that is whole and may be trusted."""
        if self.method.identity is None:
            return
        try:
            record = json.loads(self.path.read_bytes())
            if record["format"] == FORMAT:
                self.score = Score.of(record)
        except (OSError, ValueError, KeyError, TypeError):
            return  # It is computed again.


@dataclass(frozen=True)
class Task:
    """What a worker needs for a cell, but for the graph, which many cells share."""

    settings: dict[str, Any]
    method: Entrant | Exact
    seed: int
    warm_starts: Sequence[Plan]
    code: str

    @classmethod
    def of(cls, cell: Cell, warm_starts: Sequence[Plan]) -> "Task":
        """Return the task of a cell."""
        return cls(settings_of(cell.problem), cell.method, cell.seed, warm_starts, code_digest())


def compute(packed_graph: bytes, task: Task) -> tuple[Score, str] | str:
    """Run a cell, in a worker. Return its score and its result file's text, or why it failed."""
    if task.code != code_digest():
        return "this worker has another version of partopt; install the same one everywhere."
    problem, method = Problem(_unpack(packed_graph), **task.settings), task.method
    try:
        if isinstance(method, Exact):
            # A worker's first cell must not spend its time limit on imports.
            importlib.import_module(f"partopt.formulations.{method.name}")
            result = solve(
                problem,
                method.name,
                time_limit_s=method.time_limit_s,
                seed=task.seed,
                threads=method.threads,
                warm_starts=task.warm_starts,
                run_heuristics=method.run_heuristics,
            )
        else:
            result = method.run(problem, task.seed)
    except (InputError, InvalidPlanError) as error:
        return str(error)
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"
    record = result_data(result)
    return Score.of(record), to_json([record])


def quick_bound(packed_graph: bytes, settings: dict[str, Any]) -> float:
    """Return a bound that needs no solver, in a worker."""
    return work_bound(Problem(_unpack(packed_graph), **settings))


def settings_of(problem: Problem) -> dict[str, Any]:
    """Return the fields of a problem, but for its graph."""
    return {f.name: getattr(problem, f.name) for f in fields(problem) if f.name != "graph"}


def pack(graph: Graph) -> bytes:
    """Return a graph as it is sent to workers, without what it has cached."""
    return pickle.dumps(replace(graph))


def graph_digest(graph: Graph) -> str:
    """Return a digest of a graph, with the columns that a user's heuristic might read."""
    extras = [(layer.type, dict(layer.columns)) for layer in graph.layers]
    return _digest([graph.name, graph.window, graph.fingerprint, extras])


def problem_digest(problem: Problem, graph: str) -> str:
    """Return a digest of a problem, given that of its graph. `4` and `4.0` are one setting."""
    settings = json.loads(json.dumps(settings_data(problem)), parse_int=float)
    for server in settings["cluster"]["servers"]:
        del server["name"]
    return _digest([graph, settings, code_digest()])


def file_name(model: str, problem: str, method: str, identity: object, seed: int) -> str:
    """Return the name of a cell's file, given its problem's digest and its method's identity."""
    words = (re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:40] for text in (model, method))
    return "-".join([*filter(None, words), _digest([problem, method, identity, seed])]) + ".json"


@functools.cache
def code_digest() -> str:
    """Return a digest of the code that makes and prices plans."""
    root = Path(__file__).parents[2]
    sources = sorted(root.rglob("*.py"))
    files = [file for file in sources if file.relative_to(root).parts[0] not in _NOT_PLANNING]
    return _digest([__version__, *(file.read_text(encoding="utf-8") for file in files)])


@functools.lru_cache(maxsize=16)
def _unpack(packed_graph: bytes) -> Graph:
    graph: Graph = pickle.loads(packed_graph)
    return graph


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]
