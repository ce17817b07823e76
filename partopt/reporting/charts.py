"""Charts of scores. Each shows the optimum, or the band between best plan and bound."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from partopt.reporting.figures import COLOURS, HATCHES, MARKERS, drawing
from partopt.reporting.scores import Scoreboard, heuristic_gaps

Curve = Sequence[tuple[float | str, Scoreboard]]
"""A model's scoreboards along one setting."""

_WIDTH_IN = 7.2
_BAND = "#c4c4c4"
_DASHES = ("-", "--", "-.", ":")
_LINEAR_PERCENT = 10  # A gap axis is linear up to here, so that it has a zero, then logarithmic.
_LONGEST_LABEL = 44
_MOST_LABELLED_BARS = 54


def draw_gaps(paths: Sequence[Path], boards: Sequence[Scoreboard]) -> None:
    """Draw each heuristic's gap on each problem; an unproven one reaches up to the bound's."""
    gaps = heuristic_gaps(boards)
    width = 0.8 / max(1, len(gaps))
    with drawing(*paths, width_in=_WIDTH_IN, height_in=3.4) as figure:
        axes = figure.subplots()
        column = {id(board): index for index, board in enumerate(boards)}
        handles: list[Artist] = []
        for index, (method, found) in enumerate(gaps.items()):
            xs = [column[id(board)] - 0.4 + (index + 0.5) * width for _, board in found]
            lows = [_percent(gap.low) for gap, _ in found]
            spans = [_percent(gap.high) - low for (gap, _), low in zip(found, lows, strict=True)]
            handles.append(Patch(label=_short(method), **_fill(index)))
            bars = axes.bar(xs, lows, width * 0.9, **_fill(index))
            axes.bar(xs, spans, width * 0.9, bottom=lows, color=_BAND, linewidth=0)
            labels = [f"{low:,.{1 if low < 100 else 0}f}" for low in lows]
            if (count := len(gaps) * len(boards)) <= _MOST_LABELLED_BARS:
                turn = 0 if 2.5 * count <= _MOST_LABELLED_BARS else 90
                axes.bar_label(bars, labels, padding=2, fontsize=6.5, rotation=turn)
        if any(board.lower_bound_ms and not board.proven for board in boards):
            handles.append(Patch(color=_BAND, label="range, up to the bound"))
        crowded = sum(len(_short(board.label)) + 2 for board in boards) > 90
        slant: dict[str, Any] = {"rotation": 25, "ha": "right"} if crowded else {}
        axes.set_xticks(range(len(boards)), [_short(board.label) for board in boards], **slant)
        axes.set_xlim(-0.6, len(boards) - 0.4)
        _gap_axis(axes, boards)
        _legend(figure, handles)


def draw_distribution(paths: Sequence[Path], boards: Sequence[Scoreboard]) -> None:
    """Draw each heuristic's gaps in rising order, over the share of the problems."""
    with drawing(*paths, width_in=_WIDTH_IN, height_in=3.6) as figure:
        axes = figure.subplots()
        handles: list[Artist] = []
        for index, (method, found) in enumerate(heuristic_gaps(boards).items()):
            shares = [100 * (rank + 1) / len(found) for rank in range(len(found))]
            lows = [_percent(low) for low in sorted(gap.low for gap, _ in found)]
            highs = [_percent(high) for high in sorted(gap.high for gap, _ in found)]
            style = _line(index)
            marks = list(range(len(found) - 1, -1, -max(1, len(found) // 10)))
            handles += axes.plot(shares, lows, label=_short(method), markevery=marks, **style)
            axes.fill_between(shares, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
        if any(board.lower_bound_ms and not board.proven for board in boards):
            handles.append(Patch(color=_BAND, label="range, up to the bound"))
        axes.set_xlim(0, 102)
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(decimals=0))
        axes.set_xlabel(f"share of the {len(boards):,} problems with at most this gap")
        _gap_axis(axes, boards)
        _legend(figure, handles)


def draw_breakdown(paths: Sequence[Path], boards: Sequence[Scoreboard]) -> None:
    """Draw a panel for each problem: each plan's latency, divided by cause."""
    columns = min(2, len(boards))
    panel_in = 0.7 + 0.19 * max(len(board.scores) for board in boards)
    height_in = 0.8 + panel_in * math.ceil(len(boards) / columns)
    causes = list(boards[0].best.breakdown_ms)
    with drawing(*paths, width_in=_WIDTH_IN, height_in=height_in) as figure:
        used = set()
        for axes, board in zip(_panels(figure, len(boards), columns), boards, strict=True):
            for row, score in enumerate(board.scores):
                left_ms = 0.0
                for index, part_ms in enumerate(score.breakdown_ms.values()):
                    if part_ms > score.latency_ms / 1000:
                        axes.barh(row, part_ms, 0.72, left=left_ms, **_fill(index))
                        used.add(index)
                    left_ms += part_ms
            best_ms = board.best.latency_ms
            if board.lower_bound_ms is not None:
                axes.axvspan(board.lower_bound_ms, best_ms, color=_BAND, linewidth=0, zorder=0)
            axes.axvline(best_ms, color="black", linewidth=1.2)
            axes.set_yticks(range(len(board.scores)), [_short(s.method) for s in board.scores])
            axes.set_ylim(len(board.scores) - 0.3, -0.7)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(_number)
            axes.set_title(_short(board.label), fontsize=9)
        figure.supxlabel("latency (ms), by cause on the critical path", fontsize=9)
        parts: list[Artist] = [Patch(label=causes[i], **_fill(i)) for i in sorted(used)]
        _legend(figure, parts + _optimum_handles(boards))


def draw_curves(
    paths: Sequence[Path], curves: Mapping[str, Curve], setting: str, relative: bool = False
) -> None:
    """Draw a panel for each curve: each heuristic's latency, or its excess over the best plan."""
    boards = [board for curve in curves.values() for _, board in curve]
    methods = list(heuristic_gaps(boards))
    columns = len(curves) if len(curves) <= 3 else 2 if len(curves) == 4 else 3
    height_in = 1.0 + (2.4 if len(curves) < 3 else 1.8) * math.ceil(len(curves) / columns)

    def height(board: Scoreboard, latency_ms: float | None) -> float:
        if latency_ms is None or (relative and not board.best.latency_ms):
            return math.nan
        return 100 * (latency_ms / board.best.latency_ms - 1) if relative else latency_ms

    with drawing(*paths, width_in=_WIDTH_IN, height_in=height_in) as figure:
        panels = _panels(figure, len(curves), columns)
        for axes, (title, curve) in zip(panels, curves.items(), strict=True):
            xs = _setting_axis(axes, [value for value, _ in curve])
            bests = [height(board, board.best.latency_ms) for _, board in curve]
            bounds = [height(board, board.lower_bound_ms or None) for _, board in curve]
            axes.fill_between(xs, bounds, bests, color=_BAND, linewidth=0)
            axes.plot(xs, bests, color="black", linewidth=2.4)
            for index, method in enumerate(methods):
                scores = [(board, board.score(method)) for _, board in curve]
                ys = [height(board, score.latency_ms if score else None) for board, score in scores]
                axes.plot(xs, ys, **_line(index))
            (_percent_axis if relative else _latency_axis)(axes)
            axes.tick_params(labelsize=8)
            axes.grid(axis="y")
            axes.set_title(_short(title), fontsize=9)
        figure.supxlabel(setting, fontsize=9)
        figure.supylabel("excess over the best plan" if relative else "latency (ms)", fontsize=9)
        lines: list[Artist] = [
            Line2D([], [], label=_short(method), **_line(i)) for i, method in enumerate(methods)
        ]
        _legend(figure, lines + _optimum_handles(boards))


def _latency_axis(axes: Axes) -> None:
    low, high = axes.dataLim.intervaly
    if high > 10 * low > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if high < 300 * low else (1,)))
        axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter(_number)


def _percent_axis(axes: Axes) -> None:
    low, high = (float(end) if math.isfinite(end) else 0.0 for end in axes.dataLim.intervaly)
    if high > 10 * _LINEAR_PERCENT:
        axes.set_yscale("symlog", linthresh=_LINEAR_PERCENT, linscale=0.8)
        axes.yaxis.set_minor_locator(ticker.NullLocator())
        axes.set_ylim(min(1.1 * low, -1.5), 1.4 * high)
    elif high < 1:
        axes.set_ylim(min(1.1 * low, -0.1), 1)
    axes.yaxis.set_major_formatter(lambda value, _: f"{_number(value)}%")


def _setting_axis(axes: Axes, values: Sequence[float | str]) -> list[float]:
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < len(values):
        axes.set_xticks(range(len(values)), [_short(str(v)) for v in values], rotation=20)
        return list(range(len(values)))
    if max(numbers) > 30 * min(numbers) > 0:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(ticker.NullLocator())
    else:
        whole = all(number == int(number) for number in numbers)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=whole))
    axes.xaxis.set_major_formatter(_number)
    return numbers


def _gap_axis(axes: Axes, boards: Sequence[Scoreboard]) -> None:
    _percent_axis(axes)
    logarithmic = axes.get_yscale() != "linear"
    axes.set_ylim(0, axes.get_ylim()[1] * (2 if logarithmic else 1.1))
    bounded = any(board.lower_bound_ms is not None for board in boards)
    scale = f"\n(logarithmic above {_LINEAR_PERCENT}%)" if logarithmic else ""
    axes.set_ylabel(("gap to the optimum" if bounded else "excess over the best plan") + scale)
    axes.spines["bottom"].set_linewidth(1.6)
    axes.grid(axis="y")


def _optimum_handles(boards: Sequence[Scoreboard]) -> list[Artist]:
    proven = all(board.proven for board in boards)
    some = any(board.proven for board in boards)
    label = "optimum" if proven else "optimum or best plan" if some else "best plan"
    line = Line2D([], [], color="black", linewidth=2, label=label)
    if proven or all(board.lower_bound_ms is None for board in boards):
        return [line]
    return [line, Patch(color=_BAND, label="down to the bound")]


def _panels(figure: Figure, count: int, columns: int) -> list[Axes]:
    grid = figure.add_gridspec(math.ceil(count / columns), columns)
    return [figure.add_subplot(grid[divmod(index, columns)]) for index in range(count)]


def _legend(figure: Figure, handles: Sequence[Artist]) -> None:
    labels = [str(handle.get_label()) for handle in handles]
    rows = math.ceil(sum(len(label) + 7 for label in labels) / 100)
    columns = math.ceil(len(labels) / rows)
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, columnspacing=1.2)


def _fill(index: int) -> dict[str, Any]:
    colour, hatch = COLOURS[index % len(COLOURS)], HATCHES[index % len(HATCHES)]
    tint = [0.4 + 0.6 * part for part in to_rgb(colour)]  # Light enough for a hatch to show.
    return {
        "facecolor": tint if hatch else colour,
        "hatch": hatch,
        "edgecolor": "black",
        "linewidth": 0.4,
    }


def _line(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": _DASHES[index // len(MARKERS) % len(_DASHES)],
        "markersize": 3.6,
        "markerfacecolor": "white" if index % 2 else None,
        "linewidth": 1,
    }


def _percent(fraction: float) -> float:
    return 100 * fraction if math.isfinite(fraction) else math.nan


def _number(value: float, _position: float | None = None) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _short(label: str) -> str:
    label = " ".join(label.split())
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}\u2026"
