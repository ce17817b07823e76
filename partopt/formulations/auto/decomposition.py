"""The decomposition bound (B4): the relaxation's blocks, solved apart and chained by a DP."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Scope, exit_cases
from partopt.formulations.work_bound import overhead_ms
from partopt.heuristics.search.layerwise import Piece
from partopt.heuristics.search.planner import Planner
from partopt.relaxation.compiled import Floats
from partopt.relaxation.families import Family, families, find_crowds
from partopt.relaxation.load import narrow
from partopt.relaxation.paths import only_on, tails, windows
from partopt.relaxation.segments import Segment

_COARSE = 0.005


class _Case(NamedTuple):
    """A block between two servers, standing for all pairs of servers like them."""

    block: Segment
    entry: int
    exit: int


class Decomposition:
    """Keeps a bound on each block for each pair of entry and exit servers."""

    def __init__(self, incumbent: Incumbent, planner: Planner) -> None:
        self._incumbent, self._layerwise = incumbent, planner.layerwise
        self._t, self._classes = planner.relaxation.tables, planner.relaxation.classes
        self._peers = {server: group for group in self._classes for server in group}
        self._free = np.zeros(len(self._t.speed))
        blocks = [block for block in self._layerwise.blocks if not block.chain]
        self._spans = {block: np.zeros((len(self._free),) * 2) for block in blocks}
        self._families = families(self._t, blocks)
        self._paths_ms: dict[Segment, float] = {}
        self._entered: set[tuple[Segment, int]] = set()
        self._narrowed: set[_Case] = set()
        self._coarsened: set[tuple[Family, int, int]] = set()
        self.exits_ms: dict[Segment, Floats] = {}
        """A bound on the time that follows each block, by its exit's server."""
        self.floors_ms: dict[Segment, Floats] = {}
        """Likewise from each block's entry."""
        self.bound_ms = 0.0

    def chain(self) -> None:
        """Run the DP from the last block to the first, and prove its bound."""
        onward = self._free
        for block in reversed(self._layerwise.blocks):
            exit_ms = self.exits_ms[block] = np.maximum(onward, self._layerwise.tail_ms(block.last))
            if not block.first:
                onward = self._free + windows(self._t, block, self._free, exit_ms).path_ms
            elif block.chain:
                onward = tails(self._t, block, exit_ms)[0]
            else:
                onward = self._layerwise.tail_ms(block.first - 1)
            if not block.chain:
                onward = np.maximum(onward, (self._spans[block] + exit_ms).min(axis=1))
            self.floors_ms[block] = onward
        self.bound_ms = float(onward[0]) + self._t.rules.entry_ms
        extra_ms = overhead_ms(self._incumbent.problem)
        self._incumbent.prove(float(onward[0]) + extra_ms, "decomposition")

    def span_ms(self, segment: Segment) -> float:
        """Return a bound on a block, or on one layer of a chain, wherever it starts and ends."""
        if segment not in self._paths_ms and not self._incumbent.done:
            self._paths_ms[segment] = windows(self._t, segment, self._free, self._free).path_ms
        solved = self._spans[segment].min() if segment in self._spans else 0.0
        return max(float(solved), self._paths_ms.get(segment, 0.0))

    def narrow_new(self, stopped: Callable[[], bool]) -> bool:
        """Give the bounds that need no solver to the cases now in play; return if any was new."""
        known = len(self._entered) + len(self._narrowed)
        t = self._t
        for block in self._spans:
            entry = self._peers[self._layerwise.pieces[block].entry][0]
            if (block, entry) not in self._entered and not stopped():
                self._entered.add((block, entry))
                paths_ms = windows(t, block, only_on(t, entry), self._free).finish[-1].min(axis=0)
                for server in self._exits(block, entry):
                    self._record(_Case(block, entry, server), paths_ms[server])
            for case, cutoff_ms, _ in self._short(block):
                if case not in self._narrowed and not stopped():
                    self._narrowed.add(case)
                    ends_ms = only_on(t, case.entry), only_on(t, case.exit)
                    self._record(case, narrow(t, block, *ends_ms, cutoff_ms).bound_ms)
        self.chain()
        return len(self._entered) + len(self._narrowed) > known

    def jobs(self, slack_ms: float) -> list[Job]:
        """Return a job for each case whose bound is short, sharing `slack_ms` among the blocks."""
        cases = {block: list(self._short(block)) for block in self._spans}
        gaps = {block: max((gap for *_, gap in cases[block]), default=0.0) for block in cases}
        short = sorted(gaps, key=lambda block: -gaps[block])
        while short and gaps[short[-1]] <= slack_ms / len(short):
            slack_ms -= gaps[short.pop()]
        jobs = (
            self._job(case, cutoff_ms, gap_ms, slack_ms / len(short))
            for block in short
            for case, cutoff_ms, gap_ms in cases[block]
            if gap_ms > max(slack_ms / len(short), gaps[block] / 4)
        )
        return list({job.key: job for job in jobs}.values())

    def _exits(self, block: Segment, entry: int) -> list[int]:
        return exit_cases(self._classes, entry if block.first else None)

    def _short(self, block: Segment) -> Iterator[tuple[_Case, float, float]]:
        """Yield each case that might beat the block's schedule, the span to beat, and its gap."""
        piece, exit_ms = self._layerwise.pieces[block], self.exits_ms[block]
        entry = self._peers[piece.entry][0]
        for server in self._exits(block, entry):
            cutoff_ms = piece.span_ms + float(exit_ms[piece.exit] - exit_ms[server])
            gap_ms = cutoff_ms - self._spans[block][entry, server]
            if gap_ms > 1e-9 * cutoff_ms and cutoff_ms > 0:
                yield _Case(block, entry, server), cutoff_ms, gap_ms

    def _job(self, case: _Case, cutoff_ms: float, gap_ms: float, slack_ms: float) -> Job:
        """While a block with crowds is far from its bound, coarser models gain more, and sooner."""
        if find_crowds(self._t, case.block):
            for family, worthwhile in ((self._families[case.block], 0.1), ((case.block,), 0.05)):
                key = family, case.entry, case.exit
                if gap_ms > worthwhile * cutoff_ms and key not in self._coarsened:
                    run = functools.partial(self._coarsen, family, case, cutoff_ms)
                    return Job(key, run, len(family))
        # A case that was solved to a much wider slack is worth solving again.
        precision = round(math.log(slack_ms + 1e-300, 8))
        return Job((case, precision), functools.partial(self._solve, case, cutoff_ms, slack_ms))

    def _scope(self, case: _Case, cutoff_ms: float) -> Scope:
        ends_ms = only_on(self._t, case.entry), only_on(self._t, case.exit)
        return Scope(self._t, self._classes, case.block, *ends_ms, cutoff_ms)

    def _coarsen(
        self,
        family: Family,
        case: _Case,
        cutoff_ms: float,
        seconds: float,
        threads: int,
    ) -> bool:
        from partopt.formulations.cpsat.solving import bound_coarsely  # OR-Tools is slow to import.

        scope = self._scope(case._replace(block=family[0]), cutoff_ms)
        known_ms = float(min(self._spans[block][case.entry, case.exit] for block in family))
        effort = Effort(seconds, threads, _COARSE * cutoff_ms)
        found = bound_coarsely(self._incumbent, scope, family, effort, known_ms)
        for block in family:
            self._record(case._replace(block=block), found.bound_ms)
        if found.finished:
            self._coarsened.add((family, case.entry, case.exit))
        return found.finished

    def _solve(
        self, case: _Case, cutoff_ms: float, slack_ms: float, seconds: float, threads: int
    ) -> bool:
        from partopt.formulations.cpsat.solving import solve_relaxed  # OR-Tools is slow to import.

        effort = Effort(seconds, threads, slack_ms)
        found = solve_relaxed(self._incumbent, self._scope(case, cutoff_ms), effort)
        self._record(case, found.bound_ms)
        if found.rows is not None:
            self._layerwise.remember(case.block, Piece(case.entry, found.rows, np.inf))
        return found.finished

    def _record(self, case: _Case, bound_ms: float) -> None:
        block, entry, server = case
        spans = self._spans[block]
        for a in self._peers[entry] if block.first else self._peers:
            for b in self._peers[server]:
                if not block.first or (a == b) == (entry == server):
                    spans[a, b] = max(spans[a, b], bound_ms)
