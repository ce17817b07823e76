"""Good schedules of the relaxation: list scheduling, then annealing, block by block."""

import itertools
import random
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np

from partopt.heuristics.search.annealing import Course, anneal
from partopt.heuristics.search.rows import COLUMNS, DEGREE, LAYER, MAIN, PART, SERVER
from partopt.heuristics.search.timing import FREE, Workspace, time_layerwise, workspace
from partopt.relaxation.compiled import Floats, Ints, compiled
from partopt.relaxation.families import topology
from partopt.relaxation.load import narrow
from partopt.relaxation.paths import gathered, may_end_by, only_on, tails
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation, Tables

BUDGET = 3e7
"""Rows timed at an effort of 1, which takes under a second."""
_WINDOW_LAYERS = 160
_MODELS = 6
"""A block tries the schedules of this many like blocks."""


class Piece(NamedTuple):
    """A schedule of one block."""

    entry: int
    """The server of the block's entry; 0 for the first block."""
    rows: Ints
    span_ms: float
    """From the entry's end to the block's end."""

    @property
    def exit(self) -> int:
        """The server on which the block's last layer ends."""
        mains = self.rows[self.rows[:, PART] == MAIN]
        return int(mains[mains[:, LAYER].argmax(), SERVER])


@compiled
def _list_schedule(
    t: Tables, w: Workspace, layers: Ints, rows: Ints, ready: Floats, counts: Ints
) -> int:
    """Give each layer in turn the degree and servers with the least end plus tail."""
    servers, count = len(ready), 0
    for server in range(servers):
        w.state[server, FREE] = w.outside[server, FREE]
    for layer in layers:
        for server in range(servers):
            ready[server] = w.state[server, FREE]
            for edge in range(t.before.start[layer], t.before.start[layer + 1]):
                source = t.before.other[edge]
                host = w.place[source, MAIN]
                delay_ms = t.hop_ms[host, server] + t.before.size[edge] * t.byte_ms[host, server]
                ready[server] = max(ready[server], w.end[source, MAIN] + delay_ms)
        best_ms, degree, home = np.inf, 1, 0
        for shards in range(1, t.most[layer] + 1):
            for at in range(servers):
                if may_end_by(t, layer, shards, ready, at, best_ms - w.tail[layer, at]):
                    score_ms = gathered(t, layer, shards, ready, at, counts) + w.tail[layer, at]
                    if score_ms < best_ms * (1 - 1e-12):
                        best_ms, degree, home = score_ms, shards, at
        end_ms = gathered(t, layer, degree, ready, home, counts)
        part = 0
        for server in range(servers if degree > 1 else 0):
            for _ in range(counts[server]):
                part += 1
                ready[server] += t.task_ms[layer, degree, server]
                w.state[server, FREE] = ready[server]
                rows[count, LAYER], rows[count, PART] = layer, part
                rows[count, DEGREE], rows[count, SERVER] = degree, server
                count += 1
        rows[count, LAYER], rows[count, DEGREE], rows[count, SERVER] = layer, degree, home
        count += 1
        w.place[layer, MAIN] = home
        w.end[layer, MAIN] = w.state[home, FREE] = end_ms
    return count


def solo_rows(layers: Ints, server: int) -> Ints:
    """Return the rows that run these layers whole, in turn, on one server."""
    rows = np.zeros((len(layers), COLUMNS), np.int64)
    rows[:, LAYER], rows[:, DEGREE], rows[:, SERVER] = layers, 1, server
    return rows


class LayerwisePlanner:
    """Schedules the blocks from first to last, and remembers its best for the next sweep."""

    def __init__(
        self, relaxation: Relaxation, tables: Tables, blocks: list[Segment], rng: random.Random
    ) -> None:
        self.blocks = blocks
        self.pieces: dict[Segment, Piece] = {}
        """The schedule of each block in the last sweep."""
        self._t, self._w, self._rng = tables, workspace(tables), rng
        self._class = {server: group[0] for group in relaxation.classes for server in group}
        self._known: dict[tuple[Segment, int], list[Piece]] = {}
        self._alike: dict[Hashable, deque[tuple[Segment, Piece]]] = defaultdict(
            lambda: deque(maxlen=_MODELS)
        )
        whole = Segment(0, len(tables.most) - 1)
        self._w.tail[:] = tails(tables, whole, np.zeros(len(tables.speed)))
        self._rank = self._w.tail.min(axis=1) + tables.task_ms.min(axis=(1, 2))
        self._shapes = {block: topology(tables, block) for block in blocks if not block.chain}

    @property
    def path_ms(self) -> float:
        """The path bound on the whole relaxation."""
        return float(self._rank.max())

    def tail_ms(self, layer: int) -> Floats:
        """Return a bound on the time that follows a layer, by its server."""
        return np.array(self._w.tail[layer])

    def remember(self, block: Segment, piece: Piece) -> None:
        """Offer a schedule of a block to later sweeps."""
        self._known.setdefault((block, self._class[piece.entry]), []).append(piece)

    def sweep(
        self,
        budget: float,
        stopped: Callable[[], bool],
        depth: float = 1.0,
        exits_ms: Mapping[Segment, Floats] | None = None,
        floors_ms: Mapping[Segment, Floats] | None = None,
    ) -> Ints:
        """Return rows for the whole graph, after timing about `budget` rows at most.

        Args:
            depth: Scales the steps that a small block gets.
            exits_ms: Better bounds on the time that follows each block, by its exit's server.
            floors_ms: Bounds on each block's span, by its entry's server.
        """
        self._w.outside[:] = 0.0
        share = budget / max(1, sum(len(block.layers) for block in self._shapes))
        scheduled = []
        for block in self.blocks:
            if exits_ms is not None:
                self._w.tail[block.last] = exits_ms[block]
            entry = int(self._w.place[block.first - 1, MAIN]) if block.first else 0
            start_ms = float(self._w.end[block.first - 1, MAIN]) if block.first else 0.0
            order = block.first + np.argsort(
                -self._rank[block.first : block.last + 1], kind="stable"
            )
            small = len(order) <= _WINDOW_LAYERS
            parts = []
            for layers in np.array_split(
                order, 1 if block.chain else -(-len(order) // _WINDOW_LAYERS)
            ):
                rows = self._construct(layers)
                if not block.chain:
                    steps = 0 if stopped() else min(share, depth * 80 * self._tasks(layers) ** 2)
                    if small:
                        floor_ms = 0.0 if floors_ms is None else floors_ms[block][entry]
                        rows = self._improve_block(block, entry, start_ms, floor_ms, rows, steps)
                    else:
                        rows = self._anneal(rows, steps, 0.3, 0.0)
                self._time(rows)
                self._w.outside[:, FREE] = self._w.state[:, FREE]
                parts.append(rows)
            span_ms = float(self._w.state[:, FREE].max()) - start_ms
            piece = self.pieces[block] = Piece(entry, np.concatenate(parts), span_ms)
            if small and not block.chain:
                self._known[block, self._class[entry]] = [piece]
                self._alike[self._shapes[block]].append((block, piece))
            scheduled.append(piece.rows)
        return np.concatenate(scheduled)

    def sweep_twice(self, budget: float, stopped: Callable[[], bool], depth: float) -> Ints:
        """Sweep, and again if some blocks are alike, so that early ones learn from later ones."""
        rows = self.sweep(budget, stopped, depth)
        if len(set(self._shapes.values())) < len(self._shapes) and not stopped():
            rows = self.sweep(budget / 2, stopped, depth / 2)
        return rows

    def _tasks(self, layers: Ints) -> int:
        return int(len(layers) + 2 * np.minimum(self._t.most[layers] - 1, 3).sum())

    def _time(self, rows: Ints) -> float:
        return time_layerwise(self._t, self._w, rows, len(rows))[0]

    def _construct(self, layers: Ints) -> Ints:
        servers = len(self._t.speed)
        rows = np.zeros((len(layers) + self._t.most[layers].sum(), COLUMNS), np.int64)
        scratch = np.empty(servers), np.empty(servers, np.int64)
        return rows[: _list_schedule(self._t, self._w, layers, rows, *scratch)]

    def _improve_block(
        self, block: Segment, entry: int, start_ms: float, floor_ms: float, rows: Ints, steps: float
    ) -> Ints:
        layers = np.arange(block.first, block.last + 1)
        fresh = [rows, *(solo_rows(layers, s) for s in {entry, int(self._t.speed.argmax())})]
        seen = [self._moved(p, entry, 0) for p in self._known.get((block, self._class[entry]), [])]
        alike = (pair for pair in self._alike[self._shapes[block]] if pair[0] != block)
        borrowed = (self._moved(piece, entry, block.first - other.first) for other, piece in alike)
        seen = sorted(seen, key=self._time)[:2] + sorted(borrowed, key=self._time)[:2]
        best = min(itertools.chain(seen, fresh), key=self._time)
        best_ms = self._time(best)
        if not steps:
            return best
        # The bound only saves annealing, so it must not cost more than the annealing does.
        if best_ms > start_ms + floor_ms and steps > self._t.task_ms[0].size * len(self._t.speed):
            ends_ms = only_on(self._t, entry), self._w.tail[block.last]
            floor_ms = max(floor_ms, narrow(self._t, block, *ends_ms, best_ms - start_ms).bound_ms)
        enough_ms = (start_ms + floor_ms) * (1 + 1e-9)
        restarts = min(max(int(steps / (4 * self._tasks(layers) ** 2)), 1), 12)
        runs = [(fresh[run % len(fresh)], 3.0 ** (run % 3)) for run in range(restarts)]
        runs += [(start, 0.4) for start in seen]
        tail = self._w.tail[block.last]
        for number, (start, heat) in enumerate(runs):
            if best_ms > enough_ms:
                # Ending on another server often pays only once the whole block has adapted to it.
                kept_ms = tail[entry]
                tail[entry] += (best_ms - start_ms) * (number == 1 and restarts > 1)
                rows = self._anneal(start, steps / len(runs), heat, enough_ms)
                tail[entry] = kept_ms
                if (latency_ms := self._time(rows)) < best_ms:
                    best, best_ms = rows, latency_ms
        return best

    def _moved(self, piece: Piece, entry: int, offset: int) -> Ints:
        """Return a piece's rows for a block `offset` layers on, entered on another server."""
        names = np.arange(len(self._t.speed))
        names[[entry, piece.entry]] = piece.entry, entry
        rows = piece.rows.copy()
        rows[:, LAYER] += offset
        rows[:, SERVER] = names[rows[:, SERVER]]
        return rows

    def _anneal(self, rows: Ints, steps: float, heat: float, enough_ms: float) -> Ints:
        layers = rows[rows[:, PART] == MAIN, LAYER]
        typical_ms = float(self._t.task_ms[layers, 1].min(axis=1).mean())
        hot_ms = 0.12 * heat * typical_ms * self._rng.uniform(0.6, 1.6) + 1e-300
        cold_ms = min(0.04 * typical_ms + 1e-300, hot_ms / 10)
        seed = self._rng.getrandbits(31)
        course = Course(int(steps) + 1, hot_ms, cold_ms, enough_ms, 0.1 / len(layers), seed)
        return anneal(self._t, self._w, rows, course)[0]
