"""Problems and results in words and table rows, the same on a terminal and in a report."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

from partopt.datasets.settings import costs_name
from partopt.problem.cluster import Server
from partopt.problem.costs import Costs
from partopt.problem.explain import explain
from partopt.problem.gap import Gap, excess, is_proven
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison

Table = tuple[list[str], list[list[str]]]


def counted(number: int, noun: str) -> str:
    """Return `1 layer` or `1,371 layers`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ms(value: float) -> str:
    """Return milliseconds to two decimals, or to three figures where that says more."""
    return f"{value:.3g}" if 0 < value < 1 else f"{value:,.2f}"


def gap_text(gap: Gap) -> str:
    """Return a gap, or its interval."""
    return str(gap) if math.isfinite(gap.high) else f"at least {gap.low:.2%}"


def optimum_text(best_ms: float, bound_ms: float) -> str:
    """Return the optimum, or the interval that holds it."""
    return ms(best_ms) if is_proven(best_ms, bound_ms) else f"{ms(bound_ms)} to {ms(best_ms)}"


def model_text(problem: Problem) -> str:
    """Return the model's name and size."""
    graph = problem.graph
    window = f", {graph.window}" if graph.window else ""
    return f"{graph.name} ({counted(len(graph), 'layer')}{window})"


def settings_rows(problem: Problem) -> list[tuple[str, str]]:
    """Return everything but the model that a latency depends on."""
    cluster = problem.cluster
    groups = itertools.groupby(cluster.servers, _server_text)
    links = [("", cluster.link), *((f"{a}-{b}: ", link) for (a, b), link in cluster.links.items())]
    shown = [f"{ends}{link.bandwidth_mbps:,g} Mbps, RTT {link.rtt_ms:g} ms" for ends, link in links]
    if len(shown) > 7:
        shown[7:] = [f"and {len(shown) - 7:,} more"]
    return [
        ("servers", "; ".join(f"{len(list(group))} x {text}" for text, group in groups)),
        ("links", "; ".join(shown)),
        ("costs", _costs_text(problem.costs)),
        ("splits", f"up to {problem.max_degree} shards" if problem.max_degree > 1 else "none"),
        ("start", "cold" if problem.cold_start else "warm"),
    ]


def verdict(comparison: Comparison) -> str:
    """Return a sentence on what is known of the optimum."""
    best, bound_ms = comparison.best, comparison.lower_bound_ms
    if comparison.proven:
        return f"The optimum is {ms(best.latency_ms)} ms, proven."
    if bound_ms is None:
        return f"The best plan takes {ms(best.latency_ms)} ms ({best.method}); no solver ran."
    cause = "interrupted" if comparison.interrupted else "not proven"
    sentence = f"The optimum is from {optimum_text(best.latency_ms, bound_ms)} ms ({cause})"
    if not bound_ms:
        return f"{sentence}."
    return f"{sentence}: the best plan is within {excess(best.latency_ms, bound_ms):.2%} of it."


def results_table(comparison: Comparison) -> Table:
    """Return each method's latency, gap and run time, and the size of its plan."""
    bounded = comparison.lower_bound_ms is not None
    header = ["method", "status", "latency (ms)", "gap" if bounded else "over best"]
    rows = [
        [
            result.method,
            result.status,
            ms(result.latency_ms),
            gap_text(gap) if bounded else f"{gap.low:.2%}",
            f"{result.runtime_s:.3f}",
            f"{len(result.plan.partitions):,}",
            f"{len(result.schedule.shares):,}",
            f"{len(result.plan.splits):,}",
        ]
        for result, gap in zip(
            comparison.results, map(comparison.gap, comparison.results), strict=True
        )
    ]
    return [*header, "run (s)", "partitions", "servers", "splits"], rows


def breakdown_table(results: Sequence[Result]) -> Table:
    """Return the time on each plan's critical path, by cause."""
    parts = [explain(result.schedule).parts for result in results]
    rows = [[r.method, *map(ms, part.values())] for r, part in zip(results, parts, strict=True)]
    return ["critical path (ms)", *parts[0]], rows


def _server_text(server: Server) -> str:
    figures = f"speed {server.speed:g}, EPC {server.epc_mb:,g} MB"
    return f"{server.name} ({figures})" if server.name else figures


def _costs_text(costs: Costs) -> str:
    if (name := costs_name(costs)) != "custom":
        return name
    default = dataclasses.asdict(Costs())
    changed = (f"{k} = {v}" for k, v in dataclasses.asdict(costs).items() if v != default[k])
    return f"sgx1 with {', '.join(changed)}"
