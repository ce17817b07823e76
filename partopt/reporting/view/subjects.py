"""What can be drawn, and how results come to be compared."""

from collections.abc import Iterable

from partopt.problem.errors import InputError
from partopt.problem.gap import is_proven
from partopt.problem.graph import Graph
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison
from partopt.reporting.wording import gap_text

Subject = Graph | Problem | Result | Comparison


def grouped(subjects: Iterable[Subject]) -> list[Graph | Comparison]:
    """Return the graphs, and one comparison for each problem, in order of first appearance."""
    groups: list[Graph | Comparison] = []
    for subject in subjects:
        if isinstance(subject, Graph | Problem):
            groups.append(subject if isinstance(subject, Graph) else subject.graph)
            continue
        new = subject if isinstance(subject, Comparison) else Comparison((subject,))
        for index, known in enumerate(groups):
            if isinstance(known, Comparison) and _same(known.problem, new.problem):
                groups[index] = Comparison(known.results + new.results)
                break
        else:
            groups.append(new)
    if not groups:
        raise InputError("there is nothing to draw; give a graph, a problem or a result.")
    return groups


def standing(comparison: Comparison, result: Result) -> str:
    """Return `optimal` or a result's gap, or nothing where no bound is known."""
    bound_ms = comparison.lower_bound_ms
    if bound_ms is None:
        return ""
    if is_proven(result.latency_ms, bound_ms):
        return "optimal"
    return f"gap {gap_text(comparison.gap(result))}"


def _same(one: Problem, other: Problem) -> bool:
    def key(problem: Problem) -> tuple[object, ...]:
        settings = problem.cluster, problem.costs, problem.max_degree, problem.cold_start
        return problem.graph.name, *settings, problem.graph

    return key(one) == key(other)
