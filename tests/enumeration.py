"""The optimum of a tiny problem, by trying every plan: what solvers and bounds are tested against.

Plans grow a partition at a time, and the evaluator prices each whole one. A beginning is dropped
only if it cannot beat the best plan so far, or if it is another's list in a different order.
"""

import functools
import itertools
import math

from partopt import InvalidPlanError, Partition, Plan, evaluate
from partopt.problem.evaluator import Share, message_bytes, price_partition
from partopt.problem.plan import weight_mode
from partopt.problem.splitting import expand


def optimum(problem):
    """Return the least latency of any plan."""
    return evaluate(problem, best_plan(problem)).latency_ms


def best_plan(problem):
    """Return a plan of the least latency."""
    best = math.inf, None
    layers = problem.graph.layers
    for degrees in itertools.product(*map(problem.degrees, range(len(layers)))):
        splits = {layer.name: k for layer, k in zip(layers, degrees, strict=True) if k > 1}
        best = _improve(problem, splits, *best)
    return best[1]


def _improve(problem, splits, best_ms, best):
    """Return the better of `best` and every plan with these splits, after its latency."""
    costs, cluster = problem.costs, problem.cluster
    graph = expand(problem.graph, costs, splits)
    hosts = range(len(cluster))
    home = [None] * len(graph)

    @functools.cache
    def price(members, server, streamed):
        return price_partition(graph, costs, members, cluster.servers[server], streamed)

    # Company only adds memory, so no layer runs faster than it does alone in its better mode.
    least_ms = [
        [min(price((v,), s, m).duration_ms for m in (False, True)) - costs.entry_ms for s in hosts]
        for v in range(len(graph))
    ]
    # The shards of a layer are alike, so they may as well be listed in order.
    waits_for = [set(sources) for sources in graph.predecessors]
    for name, degree in splits.items():
        for v in range(graph.position[name] - degree + 1, graph.position[name]):
            waits_for[v].add(v - 1)

    @functools.cache
    def next_partitions(left):
        """Every set of the layers left that needs none of the others left."""
        sets = [()]
        for v in left:
            needs = waits_for[v].intersection(left)
            sets += [(*members, v) for members in sets if needs.issubset(members)]
        return [(members, tuple(v for v in left if v not in members)) for members in sets[1:]]

    def hopeless(left, listed, ends, state):
        """Whether the best plan is as fast as the longest path, or as the work shared evenly."""
        setup_ms = len(state) * costs.enclave_start_ms if problem.cold_start else 0.0
        limit_ms = best_ms * (1 - 1e-12) - setup_ms
        free = [state[s][1] if s in state else 0.0 for s in hosts]
        if max(ends) >= limit_ms:
            return True
        if sum(free) + sum(min(least_ms[v]) for v in left) >= limit_ms * len(hosts):
            return True
        for s, (share, _, last) in state.items():  # More work there must wait for an eviction.
            overflows = share.overflows(costs, cluster.servers[s])
            free[s] += costs.swap_ms(last.memory_mb, last.resident_bytes, overflows)
        if problem.cold_start:  # Another server costs its enclave too.
            extra = [0.0 if s in state else costs.enclave_start_ms for s in hosts]
        else:
            extra = [0.0] * len(hosts)
        finish = {}  # For each layer left, its earliest end on each server.
        for v in left:
            ready = free
            for u, size in graph.predecessors[v].items():
                sources = finish.get(u) or {listed[home[u]][1]: ends[home[u]]}
                arrivals = [
                    min(end + cluster.message_ms(t, s, size) for t, end in sources.items())
                    for s in hosts
                ]
                ready = list(map(max, ready, arrivals))
            finish[v] = {s: ready[s] + least_ms[v][s] for s in hosts}
            if min(finish[v][s] + extra[s] for s in hosts) >= limit_ms:
                return True
        return False

    def extend(left, listed, ends, state):
        """`ends` are never too late: they count an overflow only once it is certain.

        `state` holds each used server's share, and the end and price of its last partition.
        """
        nonlocal best_ms, best
        if not left:
            partitions = tuple(
                Partition(tuple(graph.layers[v].name for v in members), s, weight_mode(streamed))
                for members, s, streamed in listed
            )
            try:
                schedule = evaluate(problem, Plan(partitions, splits))
            except InvalidPlanError:  # A barrier away from all its shards.
                return
            if schedule.latency_ms < best_ms:
                best_ms, best = schedule.latency_ms, schedule.plan
            return
        for members, rest in next_partitions(left):
            for v in members:
                home[v] = len(listed)
            messages = message_bytes(graph, members, home)
            for server, streamed in itertools.product(hosts, (False, True)):
                # Independent neighbours on two servers commute: list the lower server first.
                if listed and server < listed[-1][1] and len(listed) - 1 not in messages:
                    continue
                own = price(members, server, streamed)
                if server in state:
                    share, start_ms, previous = state[server]
                    share = share.plus(own)
                    overflows = share.overflows(costs, cluster.servers[server])
                    for side in (previous, own):
                        start_ms += costs.swap_ms(side.memory_mb, side.resident_bytes, overflows)
                else:
                    share = Share().plus(own)
                    start_ms = costs.load_ms(own.resident_bytes) if problem.cold_start else 0.0
                for sender, size in messages.items():
                    arrival_ms = ends[sender] + cluster.message_ms(listed[sender][1], server, size)
                    start_ms = max(start_ms, arrival_ms)
                end_ms = start_ms + own.duration_ms
                longer = (
                    [*listed, (members, server, streamed)],
                    [*ends, end_ms],
                    {**state, server: (share, end_ms, own)},
                )
                if not hopeless(rest, *longer):
                    extend(rest, *longer)

    extend(tuple(range(len(graph))), [], [], {})
    return best_ms, best
