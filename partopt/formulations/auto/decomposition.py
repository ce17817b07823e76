"""The decomposition bound (B4): the relaxation's blocks, solved apart and chained by a DP."""

import functools

import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Scope
from partopt.formulations.work_bound import overhead_ms
from partopt.heuristics.search.layerwise import Piece
from partopt.heuristics.search.planner import Planner
from partopt.relaxation.compiled import Floats
from partopt.relaxation.families import envelope, families, find_crowds
from partopt.relaxation.load import narrow
from partopt.relaxation.paths import entered_on, tails, windows
from partopt.relaxation.segments import Segment


class Decomposition:
    """Keeps a bound on each block for each pair of entry and exit servers."""

    def __init__(self, incumbent: Incumbent, planner: Planner) -> None:
        self._incumbent, self._planner = incumbent, planner
        self._t = planner.relaxation.tables
        self._blocks = planner.layerwise.blocks
        self._peers = {s: group for group in planner.relaxation.classes for s in group}
        servers = len(self._t.speed)
        self._spans = {block: np.zeros((servers, servers)) for block in self._blocks}
        self._narrowed: set[tuple[Segment, int]] = set()
        self._coarsened: set[tuple[tuple[Segment, ...], int]] = set()
        self._families = families(self._t, (block for block in self._blocks if not block.chain))
        self.exits_ms: dict[Segment, Floats] = {}
        """A bound on the time that follows each block, by its exit's server."""
        self.floors_ms: dict[Segment, Floats] = {}
        """Likewise from each block's entry."""
        self.bound_ms = 0.0
        self.chain()

    def chain(self) -> None:
        """Run the DP from the last block to the first, and prove its bound."""
        onward = np.zeros(len(self._t.speed))
        for block in reversed(self._blocks):
            exit_ms = self.exits_ms[block] = np.maximum(
                onward, self._planner.layerwise.tail_ms(block.last)
            )
            if block.first:
                paths = tails(self._t, block, exit_ms)[0]
            else:
                paths = np.full_like(onward, windows(self._t, block, onward * 0, exit_ms).path_ms)
            onward = self.floors_ms[block] = np.maximum(
                paths, (self._spans[block] + exit_ms).min(axis=1)
            )
        self.bound_ms = float(onward[0]) + self._t.rules.entry_ms
        self._incumbent.prove(
            float(onward[0]) + overhead_ms(self._incumbent.problem), "decomposition"
        )

    def span_ms(self, segment: Segment) -> float:
        """Return a bound on a block, or on one layer of a chain, wherever it starts and ends."""
        free = np.zeros(len(self._t.speed))
        solved = self._spans[segment].min() if segment in self._spans else 0.0
        return max(float(solved), windows(self._t, segment, free, free).path_ms)

    def narrow_new(self) -> bool:
        """Give each block the load bound for the entry that it now has; return whether any was new."""
        known = len(self._narrowed)
        for block, piece in self._planner.layerwise.pieces.items():
            key = block, self._peers[piece.entry][0]
            if not block.chain and key not in self._narrowed and not self._incumbent.done:
                self._narrowed.add(key)
                exit_ms, cutoff_ms = self._ends(block, piece)
                found = narrow(self._t, block, entered_on(self._t, piece.entry), exit_ms, cutoff_ms)
                self._record(block, piece.entry, found.bound_ms, exit_ms)
        self.chain()
        return len(self._narrowed) > known

    def jobs(self, slack_ms: float) -> list[Job]:
        """Return a job for each block whose bound is short, sharing `slack_ms` among them."""
        pieces = {b: piece for b, piece in self._planner.layerwise.pieces.items() if not b.chain}
        gaps = {
            block: piece.span_ms
            + self.exits_ms[block][piece.exit]
            - self.floors_ms[block][piece.entry]
            for block, piece in pieces.items()
        }
        short = sorted(gaps, key=lambda block: -gaps[block])
        while short and gaps[short[-1]] <= slack_ms / len(short) * (1 + 1e-6):
            slack_ms -= max(gaps[short.pop()], 0.0)
        jobs = (self._job(b, pieces[b], gaps[b], slack_ms / len(short)) for b in short)
        return list({job.key: job for job in jobs}.values())

    def _job(self, block: Segment, piece: Piece, gap_ms: float, slack_ms: float) -> Job:
        """While a block with crowds is far from its bound, coarser models gain more, and sooner."""
        entry, family = self._peers[piece.entry][0], self._families[block]
        if find_crowds(self._t, block):
            for members, worthwhile in ((family, 0.1), ((block,), 0.04)):
                if gap_ms > worthwhile * piece.span_ms and (members, entry) not in self._coarsened:
                    run = functools.partial(self._coarsen, members, entry, piece.span_ms)
                    return Job((members, entry), run, len(members))
        key = block, entry, round(np.log(slack_ms) / np.log(4))
        return Job(key, functools.partial(self._solve, block, piece, slack_ms))

    def _coarsen(
        self,
        family: tuple[Segment, ...],
        entry: int,
        cutoff_ms: float,
        seconds: float,
        threads: int,
    ) -> bool:
        from partopt.formulations.cpsat.solving import bound_coarsely  # OR-Tools is slow to import.

        t, free = (
            self._t._replace(task_ms=envelope(self._t.task_ms, family)),
            np.zeros(len(self._t.speed)),
        )
        scope = Scope(
            t, self._planner.relaxation.classes, family[0], entered_on(t, entry), free, cutoff_ms
        )
        known_ms = min(self._spans[block][entry].min() for block in family)
        found = bound_coarsely(
            self._incumbent, scope, Effort(seconds, threads, 0.0), float(known_ms)
        )
        for block in family:
            self._record(block, entry, found.bound_ms, free)
        if found.finished:
            self._coarsened.add((family, entry))
        return found.finished

    def _ends(self, block: Segment, piece: Piece) -> tuple[Floats, float]:
        """Return the exits, counted from the best of them, and the piece's value under them."""
        exit_ms = self.exits_ms[block] - self.exits_ms[block].min()
        return exit_ms, piece.span_ms + float(exit_ms[piece.exit])

    def _solve(
        self, block: Segment, piece: Piece, slack_ms: float, seconds: float, threads: int
    ) -> bool:
        from partopt.formulations.cpsat.solving import solve_relaxed  # OR-Tools is slow to import.

        exit_ms, cutoff_ms = self._ends(block, piece)
        classes = self._planner.relaxation.classes
        scope = Scope(self._t, classes, block, entered_on(self._t, piece.entry), exit_ms, cutoff_ms)
        found = solve_relaxed(self._incumbent, scope, Effort(seconds, threads, slack_ms))
        self._record(block, piece.entry, found.bound_ms, exit_ms)
        if found.rows is not None:
            self._planner.layerwise.remember(block, Piece(piece.entry, found.rows, np.inf))
        return found.finished and found.rows is None

    def _record(self, block: Segment, entry: int, bound_ms: float, exit_ms: Floats) -> None:
        entries = self._peers[entry] if block.first else slice(None)
        self._spans[block][entries] = np.maximum(self._spans[block][entries], bound_ms - exit_ms)
