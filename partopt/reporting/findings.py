"""What a set of comparisons found, computed from its scores."""

import math
import statistics
from collections.abc import Sequence

from partopt.problem.gap import TOLERANCE, Gap
from partopt.reporting.scores import Scoreboard, heuristic_gaps
from partopt.reporting.wording import Table, gap_text, verdict

Gaps = Sequence[tuple[Gap, Scoreboard]]


def findings(boards: Sequence[Scoreboard]) -> list[str]:
    """Return sentences on how much is proven, and on the closest and furthest heuristics."""
    gaps = heuristic_gaps(boards)
    bounded = _bounded(boards)
    sentences = [verdict(boards[0]) if len(boards) == 1 else _proofs(boards)]
    ranked = sorted(gaps, key=lambda method: (median_gap(gaps[method]).low, _mean(gaps[method])))
    measure = "gap" if bounded else "excess over the best plan"
    if len(boards) > 1:
        measure = f"median {measure}"
    if ranked:
        figures = (f"{m} {gap_text(median_gap(gaps[m]), bounded)}" for m in ranked)
        sentences.append(f"By {measure}, closest first: {'; '.join(figures)}.")
    if ranked and len(boards) > 1:
        method = max(ranked, key=lambda method: _worst(gaps[method])[0].low)
        gap, board = _worst(gaps[method])
        score = board.score(method)
        if score is not None and gap.low > TOLERANCE:
            best_ms = board.best.breakdown_ms
            cause = max(best_ms, key=lambda cause: score.breakdown_ms[cause] - best_ms[cause])
            sentences.append(
                f"The worst case is {method} on {board.label}, at {gap_text(gap, bounded)};"
                f" it loses most to {cause}."
            )
    return sentences


def ranking_table(boards: Sequence[Scoreboard]) -> Table:
    """Return the distribution of each heuristic's gaps, and its worst case."""
    bounded = _bounded(boards)
    rows = []
    for method, gaps in heuristic_gaps(boards).items():
        worst, where = _worst(gaps)
        runtimes_s = [s.runtime_s for _, board in gaps for s in board.scores if s.method == method]
        rows.append(
            [
                method,
                where.label if worst.low > TOLERANCE else "",
                gap_text(_percentile(gaps, 100), bounded),
                gap_text(_percentile(gaps, 90), bounded),
                gap_text(median_gap(gaps), bounded),
                f"{sum(gap.low <= TOLERANCE for gap, _ in gaps):,} of {len(gaps):,}",
                f"{statistics.median(runtimes_s):.3f}",
            ]
        )
    matched = "optimal on" if all(board.proven for board in boards) else "best plan on"
    header = ["heuristic", "worst case", "worst", "90th percentile", "median", matched]
    return [*header, "median run (s)"], rows


def median_gap(gaps: Gaps) -> Gap:
    """Return the interval that holds the median of these gaps."""
    return Gap(
        statistics.median(gap.low for gap, _ in gaps),
        statistics.median(gap.high for gap, _ in gaps),
    )


def _proofs(boards: Sequence[Scoreboard]) -> str:
    if not _bounded(boards):
        return (
            f"No solver ran on these {len(boards):,} problems, so each heuristic is measured"
            " against the best plan among them, not against the optimum."
        )
    unproven = [board for board in boards if not board.proven]
    if not unproven:
        return f"The optimum is proven for all {len(boards):,} problems."
    text = f"The optimum is proven for {len(boards) - len(unproven):,} of {len(boards):,} problems."
    bounded = [board for board in unproven if math.isfinite(board.certified_gap)]
    if bounded:
        worst = max(bounded, key=lambda board: board.certified_gap)
        median = statistics.median(board.certified_gap for board in bounded)
        spread = f"{median:.2%} of its bound in the median, and {worst.certified_gap:.2%} at worst"
        text += (
            " Where it is not, the best plan is within"
            f" {spread if len(bounded) > 1 else f'{median:.2%} of its bound'} ({worst.label})."
        )
    if len(bounded) < len(unproven):
        text += f" There is no bound for {len(unproven) - len(bounded):,}."
    return text


def _bounded(boards: Sequence[Scoreboard]) -> bool:
    return any(board.lower_bound_ms is not None for board in boards)


def _mean(gaps: Gaps) -> float:
    return statistics.fmean(gap.low for gap, _ in gaps)


def _worst(gaps: Gaps) -> tuple[Gap, Scoreboard]:
    return max(gaps, key=lambda entry: (entry[0].low, entry[0].high))


def _percentile(gaps: Gaps, percent: int) -> Gap:
    rank = math.ceil(len(gaps) * percent / 100) - 1
    return Gap(sorted(gap.low for gap, _ in gaps)[rank], sorted(gap.high for gap, _ in gaps)[rank])
