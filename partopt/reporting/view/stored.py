"""Plans from result files, matched to their models and priced again."""

from collections.abc import Mapping, Sequence
from typing import Any

from partopt.datasets.files import PathLike, title_of
from partopt.datasets.loading import load
from partopt.datasets.results import StoredPlan, read_plans, settings_data
from partopt.problem.errors import InputError, InvalidPlanError
from partopt.problem.evaluator import Schedule, evaluate
from partopt.problem.gap import TOLERANCE
from partopt.problem.graph import Graph
from partopt.problem.result import Result


def stored_results(
    paths: Sequence[PathLike], graphs: Sequence[Graph], overrides: Mapping[str, Any]
) -> list[list[Result]]:
    """Return the results that the files hold for each graph.

    A plan keeps its stored settings, but for the keyword arguments of `load` in `overrides`.
    """
    results: list[list[Result]] = [[] for _ in graphs]
    for path in paths:
        for entry in read_plans(path):
            owner, schedule = _price(path, entry, graphs, overrides)
            method = str(entry.record.get("method") or title_of(path))
            if any(known.method == method for known in results[owner]):
                method = f"{method} ({title_of(path)})"
            results[owner].append(Result(method, schedule, 0.0, _bound_ms(entry, schedule)))
    return results


def _price(
    path: PathLike, entry: StoredPlan, graphs: Sequence[Graph], overrides: Mapping[str, Any]
) -> tuple[int, Schedule]:
    """Return the first graph that the plan runs on, trying first the one that it was made for."""
    model = _model(entry)

    def stranger(index: int) -> tuple[bool, bool]:
        graph = graphs[index]
        return graph.fingerprint != model.get("fingerprint"), graph.name != model.get("name")

    errors = []
    for index in sorted(range(len(graphs)), key=stranger):
        try:
            return index, evaluate(
                load(graphs[index], **{**entry.settings, **overrides}), entry.plan
            )
        except (InvalidPlanError, InputError) as error:
            errors.append(f"{path} does not run on {graphs[index].name}: {error}")
    raise InputError(errors[0])


def _model(entry: StoredPlan) -> dict[str, Any]:
    model = entry.record.get("model")
    return model if isinstance(model, dict) else {}


def _bound_ms(entry: StoredPlan, schedule: Schedule) -> float | None:
    """A stored bound holds only for the very graph and settings that it was proven on."""
    bound_ms, problem = entry.record.get("lower_bound_ms"), schedule.problem
    if (
        isinstance(bound_ms, int | float)
        and 0 <= bound_ms <= schedule.latency_ms * (1 + TOLERANCE)
        and _model(entry).get("fingerprint") == problem.graph.fingerprint
        and entry.record.get("settings") == settings_data(problem)
    ):
        return float(bound_ms)
    return None
