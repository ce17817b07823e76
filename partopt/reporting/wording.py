"""Problems and results in words and table rows, the same on a terminal and in a report."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

from partopt.datasets.settings import costs_name
from partopt.problem.cluster import Server
from partopt.problem.costs import Costs
from partopt.problem.gap import Gap
from partopt.problem.problem import Problem
from partopt.reporting.scores import Score, Scoreboard, heuristic_gaps

Table = tuple[list[str], list[list[str]]]


def counted(number: int, noun: str) -> str:
    """Return `1 layer` or `1,371 layers`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ms(value: float) -> str:
    """Return milliseconds to two decimals, or to three figures where that says more."""
    return f"{value:.3g}" if 0 < value < 1 else f"{value:,.2f}"


def gap_text(gap: Gap, bounded: bool = True) -> str:
    """Return a gap or its interval; unless `bounded`, only the excess over the best plan."""
    if not bounded:
        return f"{gap.low:.2%}"
    return str(gap) if math.isfinite(gap.high) else f"at least {gap.low:.2%}"


def optimum_text(board: Scoreboard) -> str:
    """Return the optimum in milliseconds, or the interval that holds it."""
    best = ms(board.best.latency_ms)
    return best if board.proven else f"{ms(board.lower_bound_ms or 0)} to {best}"


def model_text(problem: Problem, name: str | None = None) -> str:
    """Return the model's name and size."""
    graph = problem.graph
    window = f", {graph.window}" if graph.window else ""
    return f"{name or graph.name} ({counted(len(graph), 'layer')}{window})"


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


def verdict(board: Scoreboard) -> str:
    """Return a sentence on what is known of the optimum."""
    best = board.best
    if board.proven:
        return f"The optimum is {ms(best.latency_ms)} ms, proven."
    if not board.lower_bound_ms:
        return f"The best plan takes {ms(best.latency_ms)} ms ({best.method}); there is no bound."
    return (
        f"The optimum is not proven: it lies from {optimum_text(board)} ms, so the best plan is"
        f" within {board.certified_gap:.2%} of it."
    )


def results_table(board: Scoreboard) -> Table:
    """Return each method's latency, gap and run time, and the size of its plan."""
    bounded = board.lower_bound_ms is not None
    header = ["method", "status", "latency (ms)", "gap" if bounded else "over best"]
    rows = [
        [
            score.method,
            score.status,
            ms(score.latency_ms),
            gap_text(board.gap(score.latency_ms), bounded),
            f"{score.runtime_s:.3f}",
            f"{score.partitions:,}",
            f"{score.servers_used:,}",
            f"{score.splits:,}",
        ]
        for score in board.scores
    ]
    return [*header, "run (s)", "partitions", "servers", "splits"], rows


def breakdown_table(scores: Sequence[Score]) -> Table:
    """Return the time on each plan's critical path, by cause."""
    rows = [[score.method, *map(ms, score.breakdown_ms.values())] for score in scores]
    return ["critical path (ms)", *scores[0].breakdown_ms], rows


def gaps_table(boards: Sequence[Scoreboard], title: str = "model") -> Table:
    """Return a row for each problem: its optimum, and each heuristic's gap."""
    methods = list(heuristic_gaps(boards))
    bounded = any(board.lower_bound_ms is not None for board in boards)
    rows = [
        [
            board.label,
            optimum_text(board) if bounded else ms(board.best.latency_ms),
            *(
                gap_text(board.gap(score.latency_ms), bounded) if score else "no plan"
                for score in map(board.score, methods)
            ),
        ]
        for board in boards
    ]
    return [title, "optimum (ms)" if bounded else "best plan (ms)", *methods], rows


def _server_text(server: Server) -> str:
    figures = f"speed {server.speed:g}, EPC {server.epc_mb:,g} MB"
    return f"{server.name} ({figures})" if server.name else figures


def _costs_text(costs: Costs) -> str:
    if (name := costs_name(costs)) != "custom":
        return name
    default = dataclasses.asdict(Costs())
    changed = (f"{k} = {v}" for k, v in dataclasses.asdict(costs).items() if v != default[k])
    return f"sgx1 with {', '.join(changed)}"
