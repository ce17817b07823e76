"""The heuristics that enter a comparison: built in, a user's function, or a plan file."""

import functools
import hashlib
import inspect
import json
import modulefinder
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from partopt.datasets.files import blaming, read_text, title_of
from partopt.datasets.results import StoredPlan, read_plans
from partopt.heuristics import HEURISTICS, Heuristic
from partopt.methods import solve
from partopt.problem.errors import InputError, InvalidPlanError, unknown_name
from partopt.problem.evaluator import evaluate
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem
from partopt.problem.result import Result

_BEFORE_OPTIONS = re.compile(r":(?=\s*[\w-]+\s*=)")
_BETWEEN_HEURISTICS = re.compile(r",(?!\s*[\w-]+\s*=)")
_FILE = re.compile(r".*?\.(?:py(?=:)|json(?=,|$))", re.IGNORECASE)
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Entrant:
    """A heuristic with its options, under the name that tables show."""

    name: str
    function: Callable[..., Plan]
    options: Mapping[str, Any] = field(default_factory=dict)
    file: Path | None = None
    """The Python file or the plan file that it came from."""

    @property
    def identity(self) -> object:
        """All that its plans depend on, but for the problem, the seed and partopt's own code.

        It is `None` for a live function, which may have changed in ways that cannot be seen.
        """
        function = self.function
        if isinstance(function, _FileFunction):
            return function.attribute, function.source, function.neighbours(), self.options
        if isinstance(function, _PlanFile):
            return [entry.record for entry in function.stored]
        built_in = [name for name, known in HEURISTICS.items() if known is function]
        return (built_in, self.options) if built_in else None

    def fits(self, problem: Problem) -> bool:
        """Return whether it has a plan for this model; a plan file may be for another."""
        return not isinstance(self.function, _PlanFile) or bool(self.function.plans_for(problem))

    def run(self, problem: Problem, seed: int = 0) -> Result:
        """Return its plan as the evaluator prices it. A function with a `seed` is given one."""
        seeded = {"seed": seed} if "seed" in _keywords(self.function) else {}

        def plan_of(problem: Problem) -> Plan:
            plan = self.function(problem, **{**seeded, **self.options})
            if not isinstance(plan, Plan):
                raise InputError(f"it returned {type(plan).__name__}; return a partopt.Plan.")
            return plan

        try:
            with blaming(f"heuristic {self.name}"):
                return replace(solve(problem, plan_of, seed=seed), method=self.name)
        except InvalidPlanError as error:
            raise InvalidPlanError(f"{self.name}, on {problem.graph.name}: {error}") from None


HeuristicLike = str | Path | Heuristic | Entrant


def entrants(heuristics: Iterable[HeuristicLike] | None = None) -> list[Entrant]:
    """Return the entrants that these describe; by default, every built-in heuristic.

    Text is `all`, `NAME`, `FILE.py:FUNCTION` or `PLAN.json`, or several with commas between.
    A name or a function may be followed by `:KEY=VALUE,...`.
    """
    if heuristics is None or isinstance(heuristics, str):
        heuristics = [heuristics or "all"]
    found: list[Entrant] = []
    for given in heuristics:
        if isinstance(given, Entrant):
            found.append(given)
        elif callable(given):
            found.append(Entrant(getattr(given, "__name__", "custom"), given))
        else:
            for text in split_names(str(given)):
                found += map(_parse, HEURISTICS if text.lower() == "all" else [text])
    named: dict[str, Entrant] = {}
    for entrant in found:
        name, copy = entrant.name, 1
        while named.setdefault(name, replace(entrant, name=name)) != replace(entrant, name=name):
            copy += 1
            name = f"{entrant.name} ({copy})"
    return list(named.values())


def split_names(text: str) -> list[str]:
    """Return the heuristics of a list with commas. A comma in an existing file's path stays."""
    file = _FILE.match(text)
    start = file.end() if file and Path(file[0]).is_file() else 0
    first, *others = _BETWEEN_HEURISTICS.split(text[start:])
    return [name.strip() for name in (text[:start] + first, *others)]


def from_folder(name: str, folder: Path) -> str:
    """Return a heuristic's name with its file, if it has one, taken from `folder`."""
    file = _FILE.match(name)
    return f"{folder / file[0]}{name[file.end() :]}" if file else name


def covers_built_ins(chosen: Iterable[Entrant]) -> bool:
    """Return whether every built-in heuristic is among these, with its default options."""
    plain = [entrant.function for entrant in chosen if not entrant.options]
    return all(function in plain for function in HEURISTICS.values())


def check_plan_files(chosen: Iterable[Entrant], problems: Sequence[Problem]) -> None:
    """Refuse a plan file that is for none of these models, with the evaluator's reason."""
    for entrant in chosen:
        if not any(entrant.fits(problem) for problem in problems):
            entrant.run(problems[0])


def _parse(text: str) -> Entrant:
    target, *written = _BEFORE_OPTIONS.split(text)
    path, _, attribute = target.rpartition(":")
    if text.lower().endswith(".json") and not written:
        file = Path(text)
        return Entrant(title_of(file), _PlanFile(tuple(read_plans(file))), file=file)
    if path.lower().endswith(".py"):
        file = Path(path)
        function = _FileFunction(file.resolve(), attribute, read_text(file))
        entrant = Entrant(attribute, function, file=file)
        _keywords(function)  # Runs the file, so that its mistakes show before any work.
    elif target.lower().endswith(".py"):
        raise InputError(f"name the function as well, as in {target}:my_heuristic.")
    elif target.lower() in HEURISTICS:
        entrant = Entrant(target.lower(), HEURISTICS[target.lower()])
    else:
        error = unknown_name("heuristic", target, HEURISTICS)
        raise InputError(f"{error} Your own is FILE.py:FUNCTION or PLAN.json.")
    if not written:
        return entrant
    with blaming(f"heuristic {entrant.name}"):
        options = _options(",".join(written), _keywords(entrant.function))
    label = ",".join(
        f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in options.items()
    )
    return replace(entrant, name=f"{entrant.name}:{label}", options=options)


def _keywords(function: Callable[..., Plan]) -> dict[str, Any]:
    """Return the default of each parameter after the problem."""
    target = function.load() if isinstance(function, _FileFunction) else function
    parameters = list(inspect.signature(target).parameters.values())[1:]
    return {parameter.name: parameter.default for parameter in parameters}


def _options(written: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for pair in written.split(","):
        key, _, text = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if key not in defaults:
            raise unknown_name("option", key, defaults)
        try:
            value = json.loads(text.lower())
        except ValueError:
            value = text
        wanted = type(defaults[key])
        if wanted is str:
            value = text
        elif (
            wanted in _KINDS and type(value) is not wanted and (wanted, type(value)) != (float, int)
        ):
            raise InputError(f"{key} must be {_KINDS[wanted]}, not {text!r}.")
        options[key] = value
    return options


@dataclass(frozen=True)
class _PlanFile:
    stored: tuple[StoredPlan, ...]

    def plans_for(self, problem: Problem) -> list[Plan]:
        """Return the plans that name every layer of the model, and no other."""
        names = problem.graph.position.keys()
        plans = [entry.plan for entry in self.stored]
        return [
            plan
            for plan in plans
            if names <= (held := {name for part in plan.partitions for name in part.layers})
            and len(held) == len(names) + sum(plan.splits.values())
        ]

    def __call__(self, problem: Problem) -> Plan:
        plans = self.plans_for(problem) or [self.stored[0].plan]
        return min(plans, key=lambda plan: evaluate(problem, plan).latency_ms)


@dataclass(frozen=True)
class _FileFunction:
    """A function that travels to other processes and machines as the text of its file."""

    path: Path
    attribute: str
    source: str

    def load(self) -> Callable[..., Plan]:
        try:
            names = _run_file(self.path, self.source)
        except (Exception, SystemExit) as error:
            raise self._blame(error) from error
        if not callable(function := names.get(self.attribute)):
            choices = [name for name, value in names.items() if inspect.isfunction(value)]
            raise InputError(f"{self.path}: {unknown_name('function', self.attribute, choices)}")
        return function  # type: ignore[no-any-return]

    def neighbours(self) -> list[str]:
        """Return a digest of each Python file beside it, or in a package there, that it imports."""
        finder = modulefinder.ModuleFinder([str(self.path.parent)], excludes=["partopt"])
        finder.scan_code(compile(self.source, self.path, "exec"), finder.add_module("__main__"))
        files = [getattr(module, "__file__", None) for module in finder.modules.values()]
        return sorted(hashlib.sha256(Path(f).read_bytes()).hexdigest() for f in files if f)

    def __call__(self, problem: Problem, **options: Any) -> Plan:
        function = self.load()
        try:
            return function(problem, **options)
        except (Exception, SystemExit) as error:
            raise self._blame(error) from error

    def _blame(self, error: BaseException) -> InputError:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(self.path)]
        return InputError(f"{self.path}{''.join(lines[-1:])}: {type(error).__name__}: {error}")


@functools.cache
def _run_file(path: Path, source: str) -> dict[str, Any]:
    """Run a file as a module that, like a script, can import its neighbours."""
    name = f"partopt_user_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, str(path), "exec"), vars(module))
    return vars(module)
