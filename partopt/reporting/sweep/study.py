"""A study, and the problems that it crosses its models and settings into."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from partopt.datasets.files import PathLike, blaming
from partopt.datasets.loading import load, load_graph
from partopt.methods import SOLVERS
from partopt.problem.errors import InputError, check_count, check_positive, unknown_name
from partopt.problem.graph import Graph
from partopt.problem.problem import Problem
from partopt.reporting.entrants import Entrant, HeuristicLike, entrants, split_names

MAX_PROBLEMS = 100_000
SETTINGS = {
    "servers": "servers",
    "speeds": "speeds",
    "bandwidth_mbps": "bandwidth (Mbps)",
    "rtt_ms": "RTT (ms)",
    "epc_mb": "EPC (MB)",
    "cluster": "cluster",
    "costs": "costs",
    "cold_start": "cold start",
    "max_split": "max split",
    "layers": "layers",
}
"""The keyword arguments of `load`, and what reports call them."""
_HARDWARE = ("servers", "speeds")


@dataclass(frozen=True)
class Point:
    """One model under one value of each varied setting."""

    model: str
    values: Mapping[str, float | str]
    problem: Problem

    @property
    def label(self) -> str:
        """The model and the values, in words."""
        return self.label_without(None)

    def label_without(self, setting: str | None) -> str:
        """Return the label of all the points that differ from this one only in `setting`."""
        others = (setting_text(key, v) for key, v in self.values.items() if key != setting)
        return ", ".join([self.model, *others])


@dataclass(frozen=True)
class Study:
    """Every method on every model, under every combination of the values in `vary`.

    `settings` and `vary` take the keyword arguments of `load`. A method is a heuristic as in
    `compare`, `all` for every built-in one, or `exact`, `cpsat` or `milp`.
    """

    name: str
    models: Sequence[PathLike | Graph]
    methods: Sequence[HeuristicLike] = ("all", "exact")
    settings: Mapping[str, Any] = field(default_factory=dict)
    vary: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    time_limit_s: float = 10.0
    """Of each exact solve."""
    seed: int = 0
    threads: int = 1
    """Of each exact solve; the cells are what runs in parallel."""
    title: str | None = None
    file: Path | None = None

    def __post_init__(self) -> None:
        if not self.name or Path(self.name).name != self.name:
            raise InputError(f"a study's name must be a file name, not {self.name!r}.")
        check_positive("the time limit", self.time_limit_s)
        check_count("the seed", self.seed, 0, 2**31 - 1)
        check_count("threads", self.threads, 1, 1024)
        for key in {*self.settings, *self.vary} - SETTINGS.keys():
            raise unknown_name("setting", key, SETTINGS)
        for key, values in {"models": self.models, "methods": self.methods, **self.vary}.items():
            if isinstance(values, str) or not len(values):
                raise InputError(f"{key} must be a list of at least one value.")
        for key in self.settings.keys() & self.vary.keys():
            if key != "servers" or isinstance(self.settings[key], int):
                raise InputError(f"{key} is both set and varied; remove one.")
        check_problem_count(len(self.models) * math.prod(map(len, self.vary.values())))

    def with_settings(self, given: Mapping[str, Any]) -> Self:
        """Return the study with these settings fixed, whether it set or varied them."""
        dropped = {*given, *(_HARDWARE if given.keys() & {*_HARDWARE, "cluster"} else ())}
        settings = {key: value for key, value in self.settings.items() if key not in dropped}
        vary = {key: values for key, values in self.vary.items() if key not in dropped}
        return replace(self, settings={**settings, **given}, vary=vary)

    def lineup(self) -> tuple[list[Entrant], list[str]]:
        """Return the heuristics and the solvers."""
        solvers: dict[str, None] = {}
        others: list[HeuristicLike] = []
        for given in self.methods:
            for method in split_names(given) if isinstance(given, str) else [given]:
                if isinstance(method, str) and method.lower() in ("exact", *SOLVERS):
                    solvers["auto" if method.lower() == "exact" else method.lower()] = None
                else:
                    others.append(method)
        return entrants(others), list(solvers)

    def points(self, graphs: dict[PathLike, Graph]) -> list[Point]:
        """Return every problem of the study. `graphs` keeps the models that have been read."""
        axes = [
            [(key, value, self._shown(key, index)) for index, value in enumerate(values)]
            for key, values in self.vary.items()
        ]
        seen: Counter[str] = Counter()
        points = []
        for model in self.models:
            if not isinstance(model, Graph) and model not in graphs:
                graphs[model] = load_graph(model)
            graph = model if isinstance(model, Graph) else graphs[model]
            seen[graph.name] += 1
            name = graph.name if seen[graph.name] == 1 else f"{graph.name} ({seen[graph.name]})"
            for choice in itertools.product(*axes):
                settings = {key: self._value(key, value) for key, value, _ in choice}
                with blaming(self.file or f"study {self.name}"):
                    problem = load(graph, **{**self.settings, **settings})
                points.append(Point(name, {key: shown for key, _, shown in choice}, problem))
        return points

    def inputs(self) -> list[PathLike]:
        """Return every file that the study may read, but for those of its methods."""
        values = [self.file, *self.models, *self.settings.values()]
        values += itertools.chain(*self.vary.values())
        return [value for value in values if isinstance(value, str | Path)]

    def _value(self, key: str, value: Any) -> Any:
        """Return a varied value. A count of servers takes the first of those that are set."""
        if key != "servers" or key not in self.settings or not isinstance(value, int):
            return value
        check_count("a count of the servers in the settings", value, 1, len(self.settings[key]))
        return self.settings[key][:value]

    def _shown(self, key: str, index: int) -> float | str:
        """Return a value as tables show it, unlike any other of its setting."""
        values = self.vary[key]
        if values.count(values[index]) > 1:
            raise InputError(f"{key} takes the value {_plain(values[index])} twice; remove one.")
        names = [_plain(value) for value in values]
        if key == "servers" and not any(isinstance(value, int) for value in values):
            names = list(map(len, values)) if len(set(map(len, values))) == len(values) else names
        return names[index] if names.count(names[index]) == 1 else f"{names[index]} {index + 1}"


def check_problem_count(count: int) -> None:
    """Refuse a study past the stated limit."""
    if count > MAX_PROBLEMS:
        raise InputError(f"the study has {count:,} problems; the limit is {MAX_PROBLEMS:,}.")


def value_text(value: float | str) -> str:
    """Return a setting's value as tables show it."""
    return value if isinstance(value, str) else f"{value:,.10g}"


def setting_text(key: str, value: float | str) -> str:
    """Return a setting with its value, such as `bandwidth 100 Mbps`."""
    if key == "servers" and not isinstance(value, str):
        return f"{value:,} server{'' if value == 1 else 's'}"
    name, _, unit = SETTINGS[key].partition(" (")
    return f"{name} {value_text(value)} {unit.rstrip(')')}".strip()


def _plain(value: object) -> float | str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return value
    if isinstance(value, str | Path):
        return Path(value).stem if str(value).lower().endswith(".toml") else str(value)
    return " + ".join(map(str, value)) if isinstance(value, Sequence) else "custom"
