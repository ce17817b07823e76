"""Bounds on a partition's finish on every server at once, so that few servers are tried."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from partopt.heuristics.timeline import Booking, Timeline
from partopt.problem.evaluator import Price, Share
from partopt.problem.graph import Layer
from partopt.problem.problem import Problem

_ROUNDING = 1e-13
_Times = NDArray[np.float64]


class _Ends(Protocol):
    @property
    def end_ms(self) -> float: ...


_Offer = TypeVar("_Offer", bound=_Ends)


class Screen:
    """The list scheduler's servers as arrays. It changes the speed, and never the choice."""

    def __init__(self, problem: Problem, insertion: bool) -> None:
        self._costs, self._cluster, self._insertion = problem.costs, problem.cluster, insertion
        servers = problem.cluster.servers
        self._speed = np.array([server.speed for server in servers], float)
        self._epc_mb = np.array([server.epc_mb for server in servers], float)
        sizes, self._size_of = np.unique(self._epc_mb, return_inverse=True)
        self._sizes_mb: list[float] = sizes.tolist()
        self._peak_bytes: Any = np.zeros(len(servers))  # `Costs` is typed for single numbers.
        self._resident_bytes: Any = np.zeros(len(servers))
        self._free_ms = np.full((2, len(servers)), -np.inf)
        self._widest_ms = np.full((2, len(servers)), -np.inf)
        self._idle_until_ms = np.full(len(servers), -np.inf)
        """The start of the last booking that had to wait: no later gap has any length."""
        self._links = cache(self._links_from)

    def update(self, server: int, share: Share, timeline: Timeline, booking: Booking) -> None:
        """Take note of a server's new booking."""
        overflows = int(share.overflows(self._costs, self._cluster.servers[server]))
        if booking.start_ms > self._free_ms[overflows, server] + booking.swap_ms[overflows]:
            self._idle_until_ms[server] = booking.start_ms
        self._peak_bytes[server], self._resident_bytes[server], _ = share
        self._free_ms[:, server] = timeline.free_ms
        self._widest_ms[:, server] = timeline.widest_ms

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
        free_ms = np.where(overflows, self._free_ms[1] + swaps[1], self._free_ms[0] + swaps[0])
        ends_ms: _Times = np.maximum(ready_ms, free_ms) + duration_ms
        if not self._insertion:
            return ends_ms
        soonest_ms = ready_ms + duration_ms
        room_ms = np.where(overflows, self._widest_ms[1] - swaps[1], self._widest_ms[0] - swaps[0])
        may_fit = (room_ms >= duration_ms) & (self._idle_until_ms >= soonest_ms)
        return np.where(may_fit | (duration_ms == 0), soonest_ms, ends_ms)

    def _durations(self, layers: Sequence[Layer], price: Price) -> _Times:
        costs = self._costs
        penalty: float | _Times = 1.0
        if price.memory_mb > self._sizes_mb[0]:
            penalties = [costs.penalty(price.memory_mb, epc_mb) for epc_mb in self._sizes_mb]
            penalty = np.array(penalties)[self._size_of]
        if not price.streamed:
            return costs.entry_ms + sum([v.work_ms for v in layers]) * penalty / self._speed
        busy_ms = np.zeros(len(self._speed))
        for v in layers:
            busy_ms += np.maximum(
                v.work_ms * penalty / self._speed, costs.stream_ms(v.weight_bytes)
            )
        return costs.entry_ms + busy_ms

    def _links_from(self, sender: int) -> tuple[_Times, _Times]:
        """Return the fixed time, and the time for each byte, of a message to each server."""
        links = [self._cluster.between(sender, other) for other in range(len(self._cluster))]
        rtt_ms = np.array([link.rtt_ms for link in links], float)
        byte_ms = np.array([link.transfer_ms(1) for link in links])
        rtt_ms[sender] = byte_ms[sender] = 0
        return rtt_ms, byte_ms
