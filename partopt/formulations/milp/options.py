"""The ways in which each node can run, and the time window that leaves it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from partopt.formulations.milp.nodes import Nodes
from partopt.problem.cluster import Server
from partopt.problem.costs import Costs
from partopt.problem.graph import Layer
from partopt.problem.problem import Problem


class Option(NamedTuple):
    """A form, server and weight mode, and the node's time there as its partition's memory grows.

    It takes `time_ms` up to `allowance_mb`, then `ms_per_mb` more for each MB up to `limit_mb`.
    """

    degree: int
    server: int
    streamed: bool
    time_ms: float
    allowance_mb: float
    limit_mb: float
    ms_per_mb: float = 0.0


def can_merge(problem: Problem) -> bool:
    """Return whether layers could gain by sharing a partition. If not, each gets its own."""
    return problem.cold_start or problem.costs.switch != "never" or problem.costs.entry_ms > 0


class Options:
    """Every option of every node that a plan no slower than `horizon_ms` could take."""

    def __init__(self, problem: Problem, nodes: Nodes, horizon_ms: float) -> None:
        costs = problem.costs
        merges = can_merge(problem)
        self.held_bytes = [
            max(form.activation_bytes for form in node.forms.values())
            + sum(max(flow.sizes.values()) for flow in (nodes.bystanders(i) if merges else ()))
            for i, node in enumerate(nodes.all)
        ]
        """For each node, the most activation that a partition can hold while it runs."""
        self.weight_bytes = sum(layer.weight_bytes for layer in problem.graph.layers)
        # The margin covers sums that the evaluator rounds in another order.
        largest_mb = [
            costs.partition_mb(max(self.held_bytes), self.weight_bytes, streamed) * (1 + 1e-9)
            for streamed in (False, True)
        ]
        every = [
            [
                Option(degree, index, streamed, *curve)
                for degree, form in node.forms.items()
                for index, server in enumerate(problem.cluster.servers)
                for streamed in (False, True)
                for curve in _curves(costs, form, server, streamed, largest_mb[streamed] * merges)
            ]
            for node in nodes.all
        ]

        # An optional shard may be absent, so it lengthens no path.
        least_ms = [
            0.0 if node.optional else min(option.time_ms for option in options)
            for node, options in zip(nodes.all, every, strict=True)
        ]
        self.earliest_ms = [costs.entry_ms] * len(nodes)
        self.latest_ms = [horizon_ms] * len(nodes)
        for i, j in nodes.edges:
            self.earliest_ms[j] = max(self.earliest_ms[j], self.earliest_ms[i] + least_ms[i])
        for i, j in reversed(nodes.edges):
            self.latest_ms[i] = min(self.latest_ms[i], self.latest_ms[j] - least_ms[j])
        self.of = [
            [_within(option, end - start) for option in options if option.time_ms <= end - start]
            for options, start, end in zip(every, self.earliest_ms, self.latest_ms, strict=True)
        ]


def _curves(
    costs: Costs, layer: Layer, server: Server, streamed: bool, largest_mb: float
) -> Iterator[tuple[float, float, float, float]]:
    """Yield the curve of a partition that fits the EPC, then of one that pages, where possible."""
    own_mb = costs.partition_mb(layer.activation_bytes, layer.weight_bytes, streamed)
    largest_mb = max(largest_mb, own_mb)
    fitting_ms = costs.layer_ms(layer, server.speed, 1.0, streamed)
    if largest_mb <= server.epc_mb:
        yield fitting_ms, largest_mb, largest_mb, 0.0
        return
    flat_mb = max(own_mb, math.nextafter(server.epc_mb, math.inf), costs.knee * server.epc_mb)
    penalty = costs.penalty(flat_mb, server.epc_mb)
    paging_ms = costs.layer_ms(layer, server.speed, penalty, streamed)
    if own_mb <= server.epc_mb and fitting_ms < paging_ms:
        yield fitting_ms, server.epc_mb, server.epc_mb, 0.0
    ms_per_mb = layer.work_ms / server.speed * costs.slope / server.epc_mb
    hidden_ms = paging_ms - costs.layer_ms(layer, server.speed, penalty, False)  # By streaming.
    allowance_mb = min(largest_mb, flat_mb + hidden_ms / ms_per_mb) if ms_per_mb else largest_mb
    yield paging_ms, allowance_mb, largest_mb, ms_per_mb


def _within(option: Option, window_ms: float) -> Option:
    if not option.ms_per_mb:
        return option
    limit_mb = option.allowance_mb + (window_ms - option.time_ms) / option.ms_per_mb
    return option._replace(limit_mb=min(option.limit_mb, limit_mb))
