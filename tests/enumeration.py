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
    places = list(itertools.product(range(len(cluster)), (False, True)))
    home = [None] * len(graph)

    @functools.cache
    def price(members, server, streamed):
        return price_partition(graph, costs, members, cluster.servers[server], streamed)

    # Company only adds memory, so no layer runs faster than it does alone in its best place.
    least_ms = [
        min(price((v,), *place).duration_ms for place in places) - costs.entry_ms
        for v in range(len(graph))
    ]

    @functools.cache
    def next_partitions(left):
        """Every set of the layers left that needs none of the others left."""
        sets = [()]
        for v in left:
            needs = {u for u in graph.predecessors[v] if u in left}
            sets += [(*members, v) for members in sets if needs.issubset(members)]
        return [(members, tuple(v for v in left if v not in members)) for members in sets[1:]]

    def floor_ms(left, ends, state):
        """A latency that no completion beats: longest paths, with free messages and switches."""
        free_ms = min(state[s][1] if s in state else 0.0 for s in range(len(cluster)))
        finish = {}
        for v in left:
            ready = [finish[u] if u in finish else ends[home[u]] for u in graph.predecessors[v]]
            finish[v] = max([free_ms, *ready]) + least_ms[v]
        setup_ms = len(state) * costs.enclave_start_ms if problem.cold_start else 0.0
        return max([*ends, *finish.values()]) + setup_ms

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
            for server, streamed in places:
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
                later = [*ends, end_ms], {**state, server: (share, end_ms, own)}
                if floor_ms(rest, *later) < best_ms * (1 - 1e-12):
                    extend(rest, [*listed, (members, server, streamed)], *later)

    extend(tuple(range(len(graph))), [], [], {})
    return best_ms, best
