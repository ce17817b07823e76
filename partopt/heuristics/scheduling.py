"""The list scheduler of MEDIA, HPA and HEFT: by upward rank, each to its earliest finish."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from partopt.heuristics.estimates import typical_link, typical_server
from partopt.heuristics.timeline import Booking, Position, Timeline
from partopt.problem.evaluator import Price, Share, message_bytes, price_partition
from partopt.problem.graph import Graph
from partopt.problem.plan import Partition, weight_mode
from partopt.problem.problem import Problem

SCREEN_FROM = 24
"""With this many servers, bounding all at once with NumPy beats trying each."""


class _Offer(NamedTuple):
    """The best that one server can do for a partition. The least offer wins."""

    end_ms: float
    server: int
    start_ms: float
    price: Price
    position: Position | None
    """The idle slot that it would take; `None` is after all else."""


def list_schedule(
    problem: Problem,
    graph: Graph,
    groups: Sequence[Sequence[int]],
    insertion: bool,
    streamed: bool,
    barriers: Mapping[int, range] | None = None,
) -> tuple[Partition, ...]:
    """Place groups of layers of `graph`, given in a topological order, and return them as run.

    `barriers` gives the shards of each barrier, whose group must share a server with one.
    """
    home = [0] * len(graph)
    for index, group in enumerate(groups):
        for layer in group:
            home[layer] = index
    beside = {}
    for barrier, shards in (barriers or {}).items():
        if home[barrier] not in (holders := [home[shard] for shard in shards]):
            beside[home[barrier]] = holders
    inboxes = [message_bytes(graph, group, home) for group in groups]
    scheduler = _Scheduler(problem, graph, groups, insertion, streamed)
    for index in _by_rank(problem, groups, inboxes, scheduler.estimates):
        scheduler.place(index, inboxes[index], beside.get(index))
    # The sort is stable, so partitions that take no time still follow those that they need.
    placed = sorted(scheduler.placed.items(), key=lambda item: (item[1].start_ms, item[1].end_ms))
    names, mode = list(graph.position), weight_mode(streamed)
    return tuple(
        Partition(tuple([names[layer] for layer in groups[index]]), offer.server, mode)
        for index, offer in placed
    )


def _by_rank(
    problem: Problem,
    groups: Sequence[Sequence[int]],
    inboxes: Sequence[Mapping[int, float]],
    estimates: Sequence[Price],
) -> Iterator[int]:
    """Yield the groups by falling upward rank; ties never put one before a group it needs."""
    link = typical_link(problem.cluster)
    rank = [0.0] * len(groups)
    followers: list[list[int]] = [[] for _ in groups]
    for index in reversed(range(len(groups))):
        rank[index] += estimates[index].duration_ms
        for sender, size_bytes in inboxes[index].items():
            rank[sender] = max(rank[sender], link.message_ms(size_bytes) + rank[index])
            followers[sender].append(index)
    waiting = [len(inbox) for inbox in inboxes]
    ready = sorted((-rank[i], groups[i][0], i) for i, count in enumerate(waiting) if not count)
    while ready:
        index = heapq.heappop(ready)[-1]
        yield index
        for follower in followers[index]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (-rank[follower], groups[follower][0], follower))


class _Scheduler:
    """The servers as they fill. Times once given stand, even if a server overflows later."""

    def __init__(
        self,
        problem: Problem,
        graph: Graph,
        groups: Sequence[Sequence[int]],
        insertion: bool,
        streamed: bool,
    ) -> None:
        self._costs, self._cluster = problem.costs, problem.cluster
        self._graph, self._groups, self._insertion = graph, groups, insertion
        self._price = partial(price_partition, graph, problem.costs, streamed=streamed)
        typical, servers = typical_server(problem.cluster), problem.cluster.servers
        self.estimates = [self._price(group, typical) for group in groups]
        self.placed: dict[int, _Offer] = {}
        kinds = {typical: 0}  # Equal servers share a price.
        self._kinds = [kinds.setdefault(server, len(kinds)) for server in servers]
        self._shares = [Share()] * len(servers)
        self._timelines = [Timeline() for _ in servers]
        self._screen = None
        if len(servers) >= SCREEN_FROM:
            from partopt.heuristics.screening import Screen

            self._screen = Screen(problem, len(groups), insertion)

    def place(self, index: int, inbox: Mapping[int, float], beside: Sequence[int] | None) -> None:
        """Put a group where it would finish first, on the server of one of `beside` if given."""
        group, estimate = self._groups[index], self.estimates[index]
        messages = [
            (self.placed[sender].server, self.placed[sender].end_ms, size_bytes)
            for sender, size_bytes in inbox.items()
        ]
        offer = partial(self._offer, group, messages, {0: estimate})
        allowed = None if beside is None else {self.placed[other].server for other in beside}
        if self._screen is None or (allowed and len(allowed) < SCREEN_FROM):
            best = min(map(offer, allowed or range(len(self._cluster))))
        else:
            layers = [self._graph.layers[layer] for layer in group]
            best = self._screen.best(layers, estimate, messages, allowed, offer)
        server, price = best.server, best.price
        swap = partial(self._costs.swap_ms, price.memory_mb, price.resident_bytes)
        booking = Booking(len(self.placed), best.start_ms, best.end_ms, (swap(False), swap(True)))
        self.placed[index] = best
        timeline, later = self._timelines[server], None
        if best.position is None:
            timeline.append(booking)
        else:
            later = timeline.insert(booking, best.position)
        self._shares[server] = self._shares[server].plus(price)
        if self._screen is not None:
            self._screen.update(server, self._shares[server], booking, later)

    def _offer(
        self,
        group: Sequence[int],
        messages: Sequence[tuple[int, float, float]],
        prices: dict[int, Price],
        server: int,
    ) -> _Offer:
        costs, cluster, timeline = self._costs, self._cluster, self._timelines[server]
        price = prices.get(self._kinds[server])
        if price is None:
            price = prices[self._kinds[server]] = self._price(group, cluster.servers[server])
        ready_ms = 0.0
        for sender, sent_ms, size_bytes in messages:
            ready_ms = max(ready_ms, sent_ms + cluster.message_ms(sender, server, size_bytes))
        overflows = self._shares[server].plus(price).overflows(costs, cluster.servers[server])
        swap_ms = costs.swap_ms(price.memory_mb, price.resident_bytes, overflows)
        start_ms, position = max(ready_ms, timeline.free_ms[overflows] + swap_ms), None
        if self._insertion and start_ms > ready_ms:
            slot = timeline.slot(ready_ms, price.duration_ms, swap_ms, overflows)
            if slot is not None:
                start_ms, position = slot
        return _Offer(start_ms + price.duration_ms, server, start_ms, price, position)
