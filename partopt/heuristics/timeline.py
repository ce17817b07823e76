"""One server's busy times, with a quick search for the first idle slot that is long enough."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

_BLOCK = 128
_START = attrgetter("start_ms")

Position = tuple[int, int]
"""A block, and the place in it of the booking that a new one would precede."""


class Booking(NamedTuple):
    """A partition on a server."""

    number: int
    """How many were booked before it, on any server."""
    start_ms: float
    end_ms: float
    swap_ms: tuple[float, float]
    """Its half of a switch if the server does not overflow, and if it does."""

    @property
    def evicted_ms(self) -> tuple[float, float]:
        """When the next partition can start to load, in the same two cases."""
        return self.end_ms + self.swap_ms[0], self.end_ms + self.swap_ms[1]


class Timeline:
    """Bookings in time order. Pairs of values are indexed by whether the server overflows.

    Bookings lie in blocks that know their widest gap, so that a search skips the full ones.
    """

    def __init__(self) -> None:
        self.free_ms = (-math.inf, -math.inf)
        """When the last booking has ended and been evicted."""
        self._longest_ms = [-math.inf, -math.inf]
        """The longest gap before any booking, less the neighbours' halves of the switches."""
        self._blocks: list[list[Booking]] = []
        self._last_starts: list[float] = []
        self._gaps: tuple[list[list[float]], ...] = ([], [])
        self._widest: tuple[list[float], ...] = ([], [])

    def slot(
        self, ready_ms: float, duration_ms: float, swap_ms: float, overflows: bool
    ) -> tuple[float, Position] | None:
        """Return the earliest start before some booking that leaves room for both switches."""
        if self._longest_ms[overflows] < duration_ms or self._last_starts[-1] < ready_ms:
            return None
        for position in self._positions(ready_ms, duration_ms + 2 * swap_ms, overflows):
            opens_ms, closes_ms = self._gap(position, overflows)
            start_ms = max(ready_ms, opens_ms + swap_ms)
            if start_ms + duration_ms + swap_ms <= closes_ms:
                return start_ms, position
        return None

    def append(self, booking: Booking) -> None:
        """Book the server after all else."""
        if not self._blocks or len(self._blocks[-1]) >= _BLOCK:
            self._open_block(len(self._blocks))
        self._blocks[-1].append(booking)
        self._last_starts[-1] = booking.start_ms
        for overflows in (False, True):
            closes_ms = booking.start_ms - booking.swap_ms[overflows]
            gap_ms = closes_ms - max(0.0, self.free_ms[overflows])
            self._gaps[overflows][-1].append(gap_ms)
            if gap_ms > self._widest[overflows][-1]:
                self._widest[overflows][-1] = gap_ms
                self._longest_ms[overflows] = max(self._longest_ms[overflows], gap_ms)
        self.free_ms = booking.evicted_ms

    def insert(self, booking: Booking, position: Position) -> Booking:
        """Book a slot that `slot` found, and return the booking that now follows it."""
        block, place = position
        later = self._blocks[block][place]
        self._blocks[block].insert(place, booking)
        for overflows in (False, True):
            around = (self._gap((block, index), overflows) for index in (place, place + 1))
            gaps = self._gaps[overflows][block]
            gaps[place : place + 1] = [closes - max(0.0, opens) for opens, closes in around]
            self._widest[overflows][block] = max(gaps)
            self._longest_ms[overflows] = max(self._widest[overflows])
        if len(self._blocks[block]) >= 2 * _BLOCK:
            self._halve(block)
        return later

    def _positions(self, ready_ms: float, need_ms: float, overflows: bool) -> Iterator[Position]:
        """Yield the gap that `ready_ms` falls in, then each later one that is wide enough."""
        first = bisect_left(self._last_starts, ready_ms)
        place = bisect_left(self._blocks[first], ready_ms, key=_START)
        yield first, place
        for block in _at_least(need_ms, self._widest[overflows], first):
            gaps = self._gaps[overflows][block]
            for index in _at_least(need_ms, gaps, place + 1 if block == first else 0):
                yield block, index

    def _gap(self, position: Position, overflows: bool) -> tuple[float, float]:
        """Return when the booking before has been evicted, and when the next starts to load."""
        block, place = position
        after = self._blocks[block][place]
        closes_ms = after.start_ms - after.swap_ms[overflows]
        if not block and not place:
            return -math.inf, closes_ms
        before = self._blocks[block][place - 1] if place else self._blocks[block - 1][-1]
        return before.evicted_ms[overflows], closes_ms

    def _open_block(self, block: int) -> None:
        self._blocks.insert(block, [])
        self._last_starts.insert(block, -math.inf)
        for gaps, widest in zip(self._gaps, self._widest, strict=True):
            gaps.insert(block, [])
            widest.insert(block, -math.inf)

    def _halve(self, block: int) -> None:
        self._open_block(block)
        bookings = self._blocks[block + 1]
        self._blocks[block : block + 2] = bookings[:_BLOCK], bookings[_BLOCK:]
        self._last_starts[block] = bookings[_BLOCK - 1].start_ms
        for gaps, widest in zip(self._gaps, self._widest, strict=True):
            gaps[block : block + 2] = gaps[block + 1][:_BLOCK], gaps[block + 1][_BLOCK:]
            widest[block : block + 2] = map(max, gaps[block : block + 2])


def _at_least(need: float, values: list[float], first: int) -> Iterator[int]:
    """Yield the indices from `first` on whose values reach `need`."""
    return compress(range(first, len(values)), map(float(need).__le__, values[first:]))
