"""Repetition in a network: segments of one shape (D2), and crowds of like layers in a segment."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from partopt.relaxation.compiled import Floats
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Tables

SMALLEST_CROWD = 6

Family = tuple[Segment, ...]


class Crowd(NamedTuple):
    """Like layers of a family's first segment, with times that hold in each of its segments."""

    layers: list[int]
    totals_ms: Floats
    """By count, from 1, and server: the least time of so many members."""
    longest_ms: Floats
    """By server: the most that one member takes."""
    work_ms: float
    """The least time of them all on servers of speed 1."""


def topology(t: Tables, segment: Segment) -> Hashable:
    """Return a key that is equal for segments whose schedules can stand in for each other."""
    starts = t.before.start[segment.first : segment.last + 2]
    sources = np.maximum(t.before.other[starts[0] : starts[-1]] - segment.first, -2)
    columns = sources, np.diff(starts), t.most[segment.first : segment.last + 1]
    return segment.first > 0, *(column.tobytes() for column in columns)


def shape(t: Tables, segment: Segment) -> Hashable:
    """Return a key that is equal for segments that differ only in their tasks' times."""
    edges = slice(t.before.start[segment.first], t.before.start[segment.last + 1])
    layers = slice(segment.first, segment.last + 1)
    columns = t.before.size[edges], t.gather[layers], t.weight[layers, 1]
    return topology(t, segment), *(column.tobytes() for column in columns)


def families(t: Tables, segments: Iterable[Segment]) -> dict[Segment, Family]:
    """Return, for each segment, all those of its shape."""
    alike: dict[Hashable, list[Segment]] = {}
    for segment in segments:
        alike.setdefault(shape(t, segment), []).append(segment)
    return {segment: family for family in map(tuple, alike.values()) for segment in family}


def envelope(by_layer: Floats, family: Family) -> Floats:
    """Return a table in which the family's first segment has the least figures of any of them."""
    least = by_layer.copy()
    members = [by_layer[segment.first : segment.last + 1] for segment in family]
    least[family[0].first : family[0].last + 1] = np.min(members, axis=0)
    return least


def find_crowds(t: Tables, segment: Segment) -> list[list[int]]:
    """Return the large sets of unsplittable layers with one depth and like edges, by depth."""
    depth: dict[int, int] = {}
    alike: dict[tuple[int, int, int], list[int]] = {}
    for layer in segment.layers:
        sources = t.before.of(layer)
        depth[layer] = 1 + max((depth.get(source, 0) for source in sources), default=0)
        if t.most[layer] == 1:
            key = depth[layer], len(sources), len(t.after.of(layer))
            alike.setdefault(key, []).append(layer)
    return [alike[key] for key in sorted(alike) if len(alike[key]) >= SMALLEST_CROWD]


def least_crowds(t: Tables, family: Family) -> list[Crowd]:
    """Return a family's crowds. Ranking members first loses far less than their envelope does."""
    offsets = np.array([segment.first - family[0].first for segment in family])
    crowds = []
    for layers in find_crowds(t, family[0]):
        times_ms = t.task_ms[offsets[:, None] + layers, 1]
        totals_ms = np.sort(times_ms, axis=1).cumsum(axis=1).min(axis=0)
        work_ms = (times_ms * t.speed).min(axis=2).sum(axis=1).min()
        crowds.append(Crowd(layers, totals_ms, times_ms.max(axis=(0, 1)), float(work_ms)))
    return crowds
