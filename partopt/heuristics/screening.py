"""Bounds on a partition's finish on every server at once, so that few servers are tried."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from partopt.heuristics.timeline import Booking
from partopt.problem.evaluator import Price, Share
from partopt.problem.graph import Layer
from partopt.problem.problem import Problem

_ROUNDING = 1e-13
_Times = NDArray[np.float64]


class _Ends(Protocol):
    @property
    def end_ms(self) -> float: ...


_Offer = TypeVar("_Offer", bound=_Ends)


class _Gaps:
    """The idle time before each booking on any server, by the booking's number."""

    def __init__(self, bookings: int) -> None:
        self._count = 0
        self._server = np.zeros(bookings, int)
        self._opens_ms = np.zeros((2, bookings))
        self._closes_ms = np.zeros((2, bookings))
        self._width_ms = np.zeros(bookings)
        """As it was when last changed; an overflow since then has only narrowed it."""

    def book(
        self, server: int, booking: Booking, later: Booking | None, free_ms: _Times, overflows: bool
    ) -> None:
        opens_ms, closes_ms, new = self._opens_ms, self._closes_ms, booking.number
        self._count = new + 1
        self._server[new] = server
        closes_ms[:, new] = [booking.start_ms - swap_ms for swap_ms in booking.swap_ms]
        if later is None:
            opens_ms[:, new] = free_ms
        else:
            opens_ms[:, new] = opens_ms[:, later.number]
            opens_ms[:, later.number] = booking.evicted_ms
        for gap in (new,) if later is None else (new, later.number):
            self._width_ms[gap] = closes_ms[int(overflows), gap] - opens_ms[int(overflows), gap]

    def hasten(
        self,
        starts_ms: _Times,
        ready_ms: _Times,
        duration_ms: _Times,
        swap_ms: _Times,
        overflows: NDArray[np.bool_],
    ) -> None:
        """Lower each server's start to that of its first gap that fits."""
        if not (least_ms := duration_ms.min()):  # Every gap would have to be looked at.
            starts_ms[:] = ready_ms
            return
        late = self._closes_ms[0, : self._count] >= (ready_ms + duration_ms).min()
        gaps = np.flatnonzero(late & (self._width_ms[: self._count] >= least_ms * (1 - _ROUNDING)))
        if len(gaps):
            on = self._server[gaps]
            rows = overflows[on].astype(int)
            start_ms = np.maximum(ready_ms[on], self._opens_ms[rows, gaps] + swap_ms[on])
            fits = start_ms + duration_ms[on] + swap_ms[on] <= self._closes_ms[rows, gaps]
            np.minimum.at(starts_ms, on[fits], start_ms[fits])


class Screen:
    """The list scheduler's servers as arrays. It changes a choice only where ends tie to
    within rounding.
    """

    def __init__(self, problem: Problem, bookings: int, insertion: bool) -> None:
        self._costs, self._cluster = problem.costs, problem.cluster
        servers = problem.cluster.servers
        self._speed = np.array([server.speed for server in servers], float)
        self._epc_mb = np.array([server.epc_mb for server in servers], float)
        sizes, self._size_of = np.unique(self._epc_mb, return_inverse=True)
        self._sizes_mb: list[float] = sizes.tolist()
        self._peak_bytes: Any = np.zeros(len(servers))  # `Costs` is typed for single numbers.
        self._resident_bytes: Any = np.zeros(len(servers))
        self._free_ms = np.full((2, len(servers)), -np.inf)
        self._gaps = _Gaps(bookings) if insertion else None
        self._links = cache(self._links_from)

    def update(self, server: int, share: Share, booking: Booking, later: Booking | None) -> None:
        """Take note of a server's new booking, which comes last or just before `later`."""
        self._peak_bytes[server], self._resident_bytes[server], _ = share
        if self._gaps is not None:
            overflows = share.overflows(self._costs, self._cluster.servers[server])
            self._gaps.book(server, booking, later, self._free_ms[:, server], overflows)
        if later is None:
            self._free_ms[:, server] = booking.evicted_ms

    def best(
        self,
        layers: Sequence[Layer],
        price: Price,
        messages: Sequence[tuple[int, float, float]],
        allowed: Collection[int] | None,
        offer: Callable[[int], _Offer],
    ) -> _Offer:
        """Return the offer that ends first, asking servers in the order of their bounds.

        A message is its sender's server, the time at which it leaves, and its bytes.
        """
        ends_ms = self._bounds(layers, price, messages)
        if allowed is not None:
            barred = np.ones(len(ends_ms), bool)
            barred[list(allowed)] = False
            ends_ms[barred] = np.inf
        offers: dict[int, _Offer] = {}
        while (server := int(ends_ms.argmin())) not in offers:
            offers[server] = offer(server)
            if offers[server].end_ms > ends_ms[server] * (1 + _ROUNDING):
                ends_ms[server] = offers[server].end_ms
        return offers[server]

    def _bounds(
        self, layers: Sequence[Layer], price: Price, messages: Sequence[tuple[int, float, float]]
    ) -> _Times:
        costs = self._costs
        ready_ms = np.zeros(len(self._speed))
        for sender, sent_ms, size_bytes in messages:
            rtt_ms, byte_ms = self._links(sender)
            np.maximum(ready_ms, sent_ms + (rtt_ms + size_bytes * byte_ms), out=ready_ms)
        duration_ms = self._durations(layers, price)
        peak_bytes: Any = np.maximum(self._peak_bytes, price.peak_bytes)
        resident_bytes = self._resident_bytes + price.resident_bytes
        overflows = self._epc_mb < costs.memory_mb(peak_bytes, resident_bytes, price.streamed)
        swaps = [costs.swap_ms(price.memory_mb, price.resident_bytes, o) for o in (False, True)]
        swap_ms = np.where(overflows, swaps[1], swaps[0])
        free_ms = np.where(overflows, self._free_ms[1], self._free_ms[0])
        starts_ms: _Times = np.maximum(ready_ms, free_ms + swap_ms)
        if self._gaps is not None:
            self._gaps.hasten(starts_ms, ready_ms, duration_ms, swap_ms, overflows)
        return starts_ms + duration_ms

    def _durations(self, layers: Sequence[Layer], price: Price) -> _Times:
        costs = self._costs
        penalty: float | _Times = 1.0
        if price.memory_mb > self._sizes_mb[0]:
            penalties = [costs.penalty(price.memory_mb, epc_mb) for epc_mb in self._sizes_mb]
            penalty = np.array(penalties)[self._size_of]
        busy_ms: _Times = np.zeros(len(self._speed))
        if price.streamed:
            for v in layers:
                compute_ms = v.work_ms * penalty / self._speed
                busy_ms += np.maximum(compute_ms, costs.stream_ms(v.weight_bytes))
        else:
            busy_ms += sum([v.work_ms for v in layers]) * penalty / self._speed
        busy_ms += costs.entry_ms
        return busy_ms

    def _links_from(self, sender: int) -> tuple[_Times, _Times]:
        """Return the fixed time, and the time for each byte, of a message to each server."""
        links = [self._cluster.between(sender, other) for other in range(len(self._cluster))]
        rtt_ms = np.array([link.rtt_ms for link in links], float)
        byte_ms = np.array([link.transfer_ms(1) for link in links])
        rtt_ms[sender] = byte_ms[sender] = 0
        return rtt_ms, byte_ms
