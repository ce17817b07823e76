"""Drawing the printed timeline with Matplotlib, a panel to a plan."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from partopt.datasets.files import PathLike
from partopt.problem.evaluator import Run, Schedule
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison
from partopt.reporting.figures import COLOURS, drawing
from partopt.reporting.view.subjects import standing
from partopt.reporting.view.timeline import Lane, Timeline, timeline
from partopt.reporting.wording import counted, ms

_LANE_IN = 0.3
_MOST_LANES = 24
"""A panel grows no taller than this many lanes, and names no more."""
_MOST_MESSAGES = 5000
_SHARED_AXIS = 3
"""A plan more than this many times slower than the best would squeeze the others."""
_HALF = 0.27
_BLUE, _VERMILION = COLOURS[0], COLOURS[3]

# Each fill differs from the others in lightness or hatch, so that a grey print reads too.
_FILLS: dict[str, dict[str, Any]] = {
    "resident": {"facecolor": _BLUE, "edgecolor": "white"},
    "streamed": {"facecolor": "#7fcfbf", "edgecolor": "#00573f", "hatch": "...."},
    "paging": {"facecolor": _VERMILION, "edgecolor": "white", "hatch": "xxxx"},
    "switch": {"facecolor": "#eeeeee", "edgecolor": "#666666", "hatch": "/////"},
    "start-up": {"facecolor": "#f7e9b0", "edgecolor": "#666666", "hatch": "----"},
}
_LINES: dict[str, dict[str, Any]] = {
    "message": {"color": "#777777", "linewidth": 0.6},
    "critical path": {"color": "black", "linewidth": 1.5},
    "lower bound": {"color": _VERMILION, "linewidth": 1.2, "linestyle": "--"},
}
Segment = tuple[tuple[float, float], tuple[float, float]]


def draw_panels(path: PathLike, panels: Sequence[tuple[Comparison, Result]]) -> None:
    """Draw each result, given with the comparison that it is part of, and save the figure."""
    lanes = [min(len(result.schedule.shares), _MOST_LANES) + 0.4 for _, result in panels]
    height_in = _LANE_IN * sum(lanes) + 0.62 * len(panels) + 0.6
    with drawing(path, width_in=9.5, height_in=height_in) as figure:
        grid = figure.subplots(
            len(panels), 2, squeeze=False, width_ratios=(5, 1), height_ratios=lanes
        )
        used: set[str] = set()
        for (comparison, result), (times, memory) in zip(panels, grid, strict=True):
            shown = timeline(result.schedule)
            _label(times, comparison, result, shown.lanes)
            used |= _draw_times(times, comparison, result.schedule, shown)
            _draw_memory(memory, shown.lanes)
        grid[-1][0].set_xlabel("time (ms)")
        grid[0][1].set_title("memory (MB)", loc="left", fontsize=9)
        keys = _legend(used)
        figure.legend(
            handles=keys,
            loc="outside lower center",
            ncols=len(keys) if len(keys) < 8 else -(-len(keys) // 2),
            fontsize=8,
            columnspacing=1.3,
        )


def _label(axes: Axes, comparison: Comparison, result: Result, lanes: Sequence[Lane]) -> None:
    reach_ms = _SHARED_AXIS * comparison.best.latency_ms
    facts = [
        f"{ms(result.latency_ms)} ms",
        standing(comparison, result),
        counted(len(result.plan.partitions), "partition"),
        "on its own time axis" if result.latency_ms > reach_ms else "",
    ]
    names = f"{_short(comparison.problem.graph.name)}, {_short(result.method)}"
    axes.set_title(f"{names}: {', '.join(filter(None, facts))}", loc="left", fontsize=9.5)
    rows = range(0, len(lanes), -(-len(lanes) // _MOST_LANES))
    axes.set_yticks(rows, [_short(lanes[row].label) for row in rows])
    axes.set_ylim(len(lanes) - 0.4, -0.6)
    peers_ms = [other.latency_ms for other in comparison.results if other.latency_ms <= reach_ms]
    axes.set_xlim(0, 1.01 * max(result.latency_ms, *peers_ms) or 1.0)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", linewidth=0.5)


def _short(name: str) -> str:
    text = "".join(c if c.isprintable() else " " for c in name)
    return text if len(text) <= 32 else f"{text[:31]}…"


def _draw_times(
    axes: Axes, comparison: Comparison, schedule: Schedule, shown: Timeline
) -> set[str]:
    """Draw the bars and lines of one plan, and return the kinds that it has."""
    runs = schedule.runs
    row = {lane.server: index for index, lane in enumerate(shown.lanes)}
    bars: dict[str, list[tuple[float, float, int]]] = {kind: [] for kind in _FILLS}
    for run in runs:
        bars[_kind(run)].append((run.start_ms, run.end_ms, row[run.server]))
        if run.switch_ms:
            begin_ms = _switch_start_ms(runs, run)
            kind = "start-up" if run.previous is None else "switch"
            bars[kind].append((begin_ms, begin_ms + run.switch_ms, row[run.server]))
    if schedule.setup_ms:
        end_ms = schedule.latency_ms
        bars["start-up"] += [(end_ms - schedule.setup_ms, end_ms, lane) for lane in row.values()]
    thin_ms = axes.get_xlim()[1] / 250 if len(row) <= 2 * _MOST_LANES else math.inf
    for kind, spans in bars.items():
        boxes = [
            [(start, y - _HALF), (end, y - _HALF), (end, y + _HALF), (start, y + _HALF)]
            for start, end, y in spans
        ]
        # An outline would be all that shows of a thin bar.
        outlines = [0.4 if end - start > thin_ms else 0.0 for start, end, _ in spans]
        axes.add_collection(
            PolyCollection(boxes, linewidths=outlines, zorder=2, snap=False, **_FILLS[kind])
        )

    messages: list[Segment] = [
        (
            (runs[t.sender].end_ms, row[runs[t.sender].server]),
            (t.arrival_ms, row[runs[t.receiver].server]),
        )
        for t in shown.transfers
        if not t.critical
    ]
    path = _critical_points(schedule, shown, row)
    # Crowded lines grow faint and thin, so that they never hide the partitions.
    drawn = messages[:: 1 + len(messages) // _MOST_MESSAGES]
    strength = min(1.0, max(0.12, 60 / (1 + len(drawn))))
    axes.add_collection(LineCollection(drawn, alpha=strength, zorder=1, **_LINES["message"]))
    crowded = sum(transfer.critical for transfer in shown.transfers) > 30
    for level in (True, False):
        pieces = [(a, b) for a, b in itertools.pairwise(path) if (a[1] == b[1]) == level]
        style = _LINES["critical path"] | ({"linewidth": 0.4} if crowded and not level else {})
        axes.add_collection(LineCollection(pieces, zorder=3, capstyle="round", **style))
    used = {kind for kind, spans in bars.items() if spans} | {"critical path"}
    if comparison.lower_bound_ms is not None:
        axes.axvline(comparison.lower_bound_ms, zorder=4, **_LINES["lower bound"])
        used.add("lower bound")
    return used | ({"message"} if messages else set())


def _kind(run: Run) -> str:
    if run.price.penalty > 1:
        return "paging"
    return "streamed" if run.price.streamed else "resident"


def _switch_start_ms(runs: Sequence[Run], run: Run) -> float:
    return 0.0 if run.previous is None else runs[run.previous].end_ms


def _critical_points(
    schedule: Schedule, shown: Timeline, row: dict[int, int]
) -> list[tuple[float, float]]:
    """Return a line that runs under the critical partitions, and along the messages between."""
    path = [schedule.runs[index] for index in shown.breakdown.critical_path]
    ends = [(time_ms, run.server) for run in path for time_ms in (run.start_ms, run.end_ms)]
    ends = [(0.0, path[0].server), *ends, (schedule.latency_ms, path[-1].server)]
    return [(time_ms, row[server] + _HALF + 0.1) for time_ms, server in ends]


def _draw_memory(axes: Axes, lanes: Sequence[Lane]) -> None:
    """Draw memory up to twice the largest EPC; a longer bar has its figure written on it."""
    rows = range(len(lanes))
    reach_mb = 2 * max(lane.epc_mb for lane in lanes)
    axes.barh(rows, [lane.share_mb for lane in lanes], 2 * _HALF, color="#d5d9de")
    axes.barh(rows, [lane.largest_mb for lane in lanes], _HALF, color="#4a4f57")
    tops, bottoms = [y - 0.42 for y in rows], [y + 0.42 for y in rows]
    axes.vlines([lane.epc_mb for lane in lanes], tops, bottoms, color=_VERMILION, linewidth=1.5)
    for y, lane in enumerate(lanes if len(lanes) <= _MOST_LANES else []):
        if lane.share_mb > reach_mb:
            axes.text(reach_mb, y, f" {lane.share_mb:,.0f}", va="center", fontsize=7.5)
    axes.set(xlim=(0, reach_mb), ylim=(len(lanes) - 0.4, -0.6), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(3))


def _legend(used: set[str]) -> list[Artist]:
    return [
        *(
            Patch(label=kind, linewidth=0.4, **fill)
            for kind, fill in _FILLS.items()
            if kind in used
        ),
        *(Line2D([], [], label=kind, **line) for kind, line in _LINES.items() if kind in used),
        Patch(label="memory: largest partition", color="#4a4f57"),
        Patch(label="all at once", color="#d5d9de"),
        Line2D([], [], label="EPC", color=_VERMILION, marker="|", ms=9, mew=1.5, linestyle=""),
    ]
