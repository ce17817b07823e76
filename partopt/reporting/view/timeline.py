"""What the page's timeline and the printed one both show of a schedule."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from partopt.problem.evaluator import Schedule
from partopt.problem.explain import Breakdown, explain


class Transfer(NamedTuple):
    """A message that crosses the network, between two partitions."""

    sender: int
    receiver: int
    size_bytes: float
    arrival_ms: float
    critical: bool


class Lane(NamedTuple):
    """A server that the plan uses."""

    server: int
    label: str
    speed: float
    epc_mb: float
    largest_mb: float
    """The memory of its largest partition. Above the EPC, that partition pages."""
    share_mb: float
    """The memory of all its partitions at once. Above the EPC, the server overflows."""


@dataclass(frozen=True)
class Timeline:
    """The servers, network messages and critical path of a schedule."""

    lanes: list[Lane]
    transfers: list[Transfer]
    breakdown: Breakdown


def timeline(schedule: Schedule) -> Timeline:
    """Return what a timeline shows besides the schedule's runs."""
    runs, problem = schedule.runs, schedule.problem
    breakdown = explain(schedule)
    critical = set(itertools.pairwise(breakdown.critical_path))
    transfers = [
        Transfer(m.sender, index, m.size_bytes, m.arrival_ms, (m.sender, index) in critical)
        for index, run in enumerate(runs)
        for m in run.messages
        if runs[m.sender].server != run.server
    ]
    largest_mb = dict.fromkeys(schedule.shares, 0.0)
    for run in runs:
        largest_mb[run.server] = max(largest_mb[run.server], run.price.memory_mb)
    lanes = []
    for index, share in sorted(schedule.shares.items()):
        server = problem.cluster.servers[index]
        label = f"server {index}" + (f" ({server.name})" if server.name else "")
        share_mb = problem.costs.memory_mb(*share)
        lanes.append(Lane(index, label, server.speed, server.epc_mb, largest_mb[index], share_mb))
    return Timeline(lanes, transfers, breakdown)
