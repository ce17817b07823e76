"""The fleet bound (B7), which prices a cold start by the number of servers that a plan uses."""

import functools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import networkx as nx
import numpy as np

from partopt.formulations.auto.jobs import Job
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.work_bound import overhead_ms, work_bound
from partopt.problem.cluster import Cluster, Link, Server
from partopt.problem.plan import Partition, Plan
from partopt.problem.problem import Problem
from partopt.relaxation.tables import Relaxation, charged

_JOB_WEIGHT = 2

Spells = Callable[[Incumbent, Relaxation], Iterator[None]]
"""Solves a problem: each step works until the deadline, which may then be put off."""


class Fleets:
    """Keeps a bound on the warm start of each number of servers, from two up."""

    def __init__(self, incumbent: Incumbent, relaxation: Relaxation, spells: Spells) -> None:
        self._incumbent, self._spells = incumbent, spells
        problem, costs = incumbent.problem, incumbent.problem.costs
        graph = nx.Graph(dict(enumerate(map(list, problem.graph.predecessors))))
        components = nx.number_connected_components(graph)
        self._setups_ms = {
            size: size * costs.enclave_start_ms + max(size - components, 0) * costs.handshake_ms
            for size in range(2, len(problem.cluster) + 1)
        }
        self._solo_ms = _solo_ms(relaxation) + overhead_ms(problem)
        self._warm: dict[int, tuple[Incumbent, Iterator[None]]] = {}

    def prove(self, relaxed_ms: float) -> dict[int, float]:
        """Prove the bound, given one on the relaxation, and return that for each size of fleet."""
        bounds_ms = {}
        for size in reversed(self._setups_ms):
            if size in self._warm:  # What holds for a fleet holds for any smaller one.
                relaxed_ms = max(relaxed_ms, self._warm[size][0].bound_ms)
            bounds_ms[size] = relaxed_ms + self._setups_ms[size]
        self._incumbent.prove(min([self._solo_ms, *bounds_ms.values()]), "fleets")
        return bounds_ms

    def jobs(self, relaxed_ms: float) -> list[Job]:
        """Prove the bound, and return a job for each of the fleets that hold it down most."""
        bounds_ms, ceiling_ms = self.prove(relaxed_ms), self._ceiling_ms()
        lowest = sorted(bounds_ms, key=bounds_ms.__getitem__)[: self._incumbent.threads]
        return [
            Job(("fleet", size), functools.partial(self._work, size, relaxed_ms), _JOB_WEIGHT)
            for size in lowest
            if bounds_ms[size] < ceiling_ms
        ]

    def _ceiling_ms(self) -> float:
        """Return the most that is worth proving: no bound passes a plan of its own problem."""
        incumbent, fleets = self._incumbent, self._warm.copy().items()
        plans_ms = (
            warm.latency_ms - warm.slack_ms + self._setups_ms[size] for size, (warm, _) in fleets
        )
        return min([self._solo_ms, incumbent.latency_ms - incumbent.slack_ms, *plans_ms])

    def _work(self, size: int, relaxed_ms: float, seconds: float, threads: int) -> bool:
        if size not in self._warm:
            self._open(size)
        warm, spells = self._warm[size]
        warm.threads, warm.deadline = threads, time.monotonic() + seconds
        with self._incumbent.braking(warm.stop):
            next(spells)
        warm.deadline = math.inf
        self.prove(relaxed_ms)
        return warm.done

    def _open(self, size: int) -> None:
        def stop_if_ruled_out(_: float, bound_ms: float) -> None:
            if bound_ms + self._setups_ms[size] >= min(self._incumbent.latency_ms, self._solo_ms):
                warm.stop()

        problem = _ideal(self._incumbent.problem, size)
        start = Plan((Partition(tuple(problem.graph.position), 0, "streamed"),))
        warm = Incumbent(problem, start, 0.0, self._incumbent.seed, progress=stop_if_ruled_out)
        warm.prove(work_bound(problem), "work")
        self._warm[size] = warm, self._spells(warm, Relaxation.of(problem))


def _solo_ms(relaxation: Relaxation) -> float:
    """Return a bound on one server, which must wait for every resident byte that it loads."""
    t, swaps = relaxation.tables, relaxation.problem.costs.switch != "never"
    task_ms = charged(t, t.rules.cold_ms_per_byte * swaps).task_ms[:, 1:]
    degrees = np.arange(1, task_ms.shape[1] + 1)[:, None]
    return float((degrees * task_ms).min(axis=1).sum(axis=0).min())


def _ideal(problem: Problem, size: int) -> Problem:
    """Return the warm start on a cluster that is as good as any `size` servers of the real one."""
    cluster = problem.cluster
    speeds = sorted((server.speed for server in cluster.servers), reverse=True)[:size]
    epc_mb = max(server.epc_mb for server in cluster.servers)
    links = {cluster.between(a, b) for a in range(len(cluster)) for b in range(a)}
    link = Link(max(one.bandwidth_mbps for one in links), min(one.rtt_ms for one in links))
    fleet = Cluster(tuple(Server(speed, epc_mb) for speed in speeds), link)
    return replace(problem, cluster=fleet, max_split=problem.max_degree, cold_start=False)
