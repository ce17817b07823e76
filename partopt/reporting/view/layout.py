"""Where each layer stands in the hierarchical layout, in pixels.

Layers stand in columns by depth. A deep network is far longer than a screen, so the columns
snake through several rows, which turn where the fewest edges cross.
"""

import itertools
import math
import statistics
import unicodedata
from dataclasses import dataclass

from partopt.problem.graph import Graph

SECTION_LAYERS = 2500
SECTION_EDGES = 8000
_LINE_PX = 30
_COLUMN_GAP_PX = 44
_ROW_GAP_LINES = 3
_ASPECT = 2.0


@dataclass(frozen=True)
class Layout:
    """The centre of each layer within its section."""

    x: list[int]
    y: list[int]
    row: list[int]
    """Which of the snaking rows the layer is in."""
    box_px: int
    """The width of every layer's box."""
    sections: list[range]
    """Runs of the canonical order, each small enough to draw at once."""


def lay_out(graph: Graph) -> Layout:
    """Return a layout in which no two layers of a section overlap."""
    box_px = _box_px(graph)
    sections = _sections(graph)
    points = [point for run in sections for point in _place(graph, run, box_px + _COLUMN_GAP_PX)]
    x, y, row = map(list, zip(*points, strict=True))
    return Layout(x, y, row, box_px, sections)


def _box_px(graph: Graph) -> int:
    """Return a width that holds nine names in ten."""
    sample = graph.layers[:: max(1, len(graph) // 997)]
    lengths = sorted(
        sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in layer.name[:40])
        for layer in sample
    )
    return min(220, max(56, 20 + 7 * lengths[len(lengths) * 9 // 10]))


def _sections(graph: Graph) -> list[range]:
    starts, edges = [0], 0
    for layer, sources in enumerate(graph.predecessors):
        edges += sum(source >= starts[-1] for source in sources)
        if layer - starts[-1] == SECTION_LAYERS or edges > SECTION_EDGES:
            starts.append(layer)
            edges = 0
    return [range(a, b) for a, b in itertools.pairwise([*starts, len(graph)])]


def _place(graph: Graph, section: range, pitch_px: int) -> list[tuple[int, int, int]]:
    sources = {v: [u for u in graph.predecessors[v] if u in section] for v in section}
    tallest = max(32, round(math.sqrt(len(section) * pitch_px / _LINE_PX / _ASPECT)))
    columns = [
        peers[start : start + tallest]
        for peers in _by_depth(sources)
        for start in range(0, len(peers), tallest)
    ]
    line: dict[int, float] = {}
    for column in columns:
        wishes = sorted((statistics.fmean([line[u] for u in sources[v]] or [0]), v) for v in column)
        lines = _spread([wish for wish, _ in wishes])
        line.update(zip((v for _, v in wishes), lines, strict=True))

    tops = [min(line[v] for v in column) for column in columns]
    bottoms = [max(line[v] for v in column) for column in columns]
    points: dict[int, tuple[int, int, int]] = {}
    step, floor, heading = 0, 0.0, 1
    for turns, row in enumerate(_rows(tops, bottoms, _crossings(columns, sources), pitch_px)):
        top = min(tops[index] for index in row)
        for index in row:
            for v in columns[index]:
                points[v] = step * pitch_px, round((floor + line[v] - top) * _LINE_PX), turns
            step += heading
        floor += max(bottoms[index] for index in row) - top + _ROW_GAP_LINES
        heading = -heading
        step += heading
    return [points[v] for v in section]


def _by_depth(sources: dict[int, list[int]]) -> list[list[int]]:
    """Group layers by the longest path to them; one with no input waits beside its first reader."""
    depth: dict[int, int] = {}
    needed_at: dict[int, int] = {}
    for v, inputs in sources.items():
        depth[v] = 1 + max((depth[u] for u in inputs), default=-1)
        for u in inputs:
            if not sources[u]:
                needed_at[u] = min(needed_at.get(u, depth[v]), depth[v] - 1)
    levels: list[list[int]] = [[] for _ in range(max(depth.values()) + 1)]
    for v in sources:
        levels[needed_at.get(v, depth[v])].append(v)
    return levels


def _spread(wishes: list[float]) -> list[float]:
    """Return the lines nearest to ascending wishes that are at least 1 apart.

    This is isotonic regression, by pooling adjacent violators.
    """
    pools: list[tuple[float, int]] = []
    for index, wish in enumerate(wishes):
        mean, size = wish - index, 1
        while pools and pools[-1][0] > mean:
            other, count = pools.pop()
            mean, size = (mean * size + other * count) / (size + count), size + count
        pools.append((mean, size))
    means = (mean for mean, size in pools for _ in range(size))
    return [mean + index for index, mean in enumerate(means)]


def _crossings(columns: list[list[int]], sources: dict[int, list[int]]) -> list[int]:
    """Return, for each column, the number of edges that a turn just before it would cut."""
    place = {v: index for index, column in enumerate(columns) for v in column}
    change = [0] * (len(columns) + 1)
    for v, inputs in sources.items():
        for u in inputs:
            change[place[u] + 1] += 1
            change[place[v] + 1] -= 1
    return list(itertools.accumulate(change))


def _rows(
    tops: list[float], bottoms: list[float], crossings: list[int], pitch_px: int
) -> list[range]:
    """Divide the columns into rows that together have about the shape of a screen."""
    count = len(tops)
    heights = sorted(bottom - top for top, bottom in zip(tops, bottoms, strict=True))
    row_px = (heights[count * 9 // 10] + _ROW_GAP_LINES) * _LINE_PX
    length = max(6, math.ceil(math.sqrt(_ASPECT * count * row_px / pitch_px)))
    slack = length // 6
    starts, width = [0], length
    while (ideal := starts[-1] + width) + slack < count:
        near = range(ideal - slack, ideal + slack + 1)
        starts.append(min((crossings[turn], abs(turn - ideal), turn) for turn in near)[2])
        width = length + starts[-1] - ideal  # The next row runs back to the far margin.
    return [range(a, b) for a, b in itertools.pairwise([*starts, count])]
