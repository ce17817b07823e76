"""Every heuristic beside the exact result, as rows and as a Markdown report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from partopt.datasets.files import PathLike, write_atomic
from partopt.mig.heuristics.sweet_intervals import knee, sweet_sizes
from partopt.mig.planning import EXACT, Result
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.problem import Problem
from partopt.reporting.markdown import code_block, escape, table, url

GAP_HEADER = ("method", "status", "GPUs", "queries/s", "bound", "gap", "seconds")


def gap_rows(results: Sequence[Result]) -> list[list[str]]:
    exact = next((result for result in results if result.method == EXACT), None)
    return [
        [
            result.method,
            result.status,
            str(len(result.plan.gpus)),
            f"{result.rate_qps:,.1f}",
            _bound(result),
            str(result.gap(exact)) if exact else "",
            f"{result.runtime_s:.2f}",
        ]
        for result in results
    ]


def describe(problem: Problem) -> str:
    mix = ", ".join(f"{batch}: {share:.0%}" for batch, share in problem.shares.items())
    source = f" Latencies: {problem.table.source}." if problem.table.source else ""
    return (
        f"{problem.gpu.name}; {problem.ensemble_size} of {len(problem.models)} models to a query; "
        f"objective {problem.slo_ms:g} ms; batches {mix}.{source}"
    )


def figure_path(report: PathLike) -> Path:
    return Path(report).with_name(f"{Path(report).stem}-layouts.png")


def draw_results(path: PathLike, problem: Problem, results: Sequence[Result]) -> None:
    from partopt.mig.reporting.layouts import draw_layouts

    draw_layouts(
        path, problem, {f"{r.method}: {r.rate_qps:,.0f} queries/s": r.plan for r in results}
    )


def write_gap_report(
    path: PathLike,
    problem: Problem,
    results: Sequence[Result],
    failures: Mapping[str, str],
    command: str,
) -> None:
    """Write the report, and its figure beside it."""
    draw_results(figure_path(path), problem, results)
    capacities = [evaluate(problem, result.plan).capacities for result in results]
    by_model = [
        [model, f"{chance:.3f}", *(f"{held[model].rate_qps:,.1f}" for held in capacities)]
        for model, chance in problem.sampling.items()
    ]
    profiles = problem.gpu.profiles
    sweet = [
        [model]
        + [knee(problem.table, model, profile) or "none" for profile in profiles]
        + [profiles[index].name for index in sweet_sizes(problem, model).values()]
        for model in problem.models
    ]
    sweet_header = [f"knee, {p.name}" for p in profiles] + [f"batch {b}" for b in problem.shares]
    meaning = "GPUs / fewest - 1" if results[0].target_qps else "optimal rate / rate - 1"
    parts = [
        "# MIG plans and their gaps",
        escape(describe(problem)),
        code_block(command),
        table(GAP_HEADER, gap_rows(results), 2),
        f"A gap is {meaning}; it is an interval where the optimum is not proven. At its stated "
        "rate, a plan's busiest model is never idle; simulate it to see missed deadlines.",
        *(escape(f"{method} has no plan: {reason}") for method, reason in failures.items()),
        f"![Layouts]({url(figure_path(path).name)})",
        "## Queries a second that each model's instances allow",
        table(["model", "chance of a draw", *(result.method for result in results)], by_model),
        "## Sweet intervals",
        "Each size's knee, and the size that Algorithm 1 takes for each batch.",
        table(["model", *sweet_header], sweet),
    ]
    write_atomic(path, "\n\n".join(parts) + "\n")


def _bound(result: Result) -> str:
    if result.lower_bound_gpus is not None:
        return f"{result.lower_bound_gpus} GPUs"
    return "" if result.upper_bound_qps is None else f"{result.upper_bound_qps:,.1f}"
