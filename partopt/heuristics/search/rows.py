"""A plan as an array with a row for each task, in an order in which the tasks can run.

A task is a whole layer, a shard or a barrier. One with `JOIN` set enters the latest partition of
its server, unless that has another weight mode or has already sent its outputs. So any such array
stands for a plan whose partitions form a DAG.
"""

from collections.abc import Sequence

import numpy as np

from partopt.problem.evaluator import Schedule
from partopt.problem.plan import Partition, Plan, weight_mode
from partopt.problem.splitting import shard_name
from partopt.relaxation.compiled import Ints
from partopt.relaxation.tables import Relaxation

LAYER, PART, DEGREE, SERVER, JOIN, STREAM = range(6)
COLUMNS = 6
MAIN = 0
"""The `PART` of a whole layer or a barrier; shards count from 1."""


def as_rows(rows: Sequence[Sequence[int]]) -> Ints:
    """Return a list of rows as an array."""
    return np.array(rows, np.int64).reshape(-1, COLUMNS)


def to_plan(relaxation: Relaxation, rows: Ints) -> Plan:
    """Return the plan of rows that are listed partition by partition."""
    layers = relaxation.problem.graph.layers
    groups: list[tuple[list[str], int, int]] = []
    splits = {}
    for layer, part, degree, server, join, stream in rows.tolist():
        name = layers[layer].name
        if not join:
            groups.append(([], server, stream))
        groups[-1][0].append(name if part == MAIN else shard_name(name, part - 1))
        if degree > 1:
            splits[name] = degree
    partitions = (
        Partition(tuple(names), relaxation.servers[server], weight_mode(stream == 1))
        for names, server, stream in groups
    )
    return Plan(tuple(partitions), splits)


def from_schedule(relaxation: Relaxation, schedule: Schedule) -> Ints | None:
    """Return the rows of a plan, or `None` if it uses what the relaxation left out."""
    tasks = []
    for layer, whole in enumerate(relaxation.problem.graph.layers):
        degree = schedule.plan.splits.get(whole.name, 1)
        if degree > relaxation.tables.most[layer]:
            return None
        shards = range(1, degree + 1) if degree > 1 else ()
        tasks += [(layer, part, degree) for part in (*shards, MAIN)]
    place = {server: index for index, server in enumerate(relaxation.servers)}
    if not place.keys() >= schedule.shares.keys():
        return None
    return as_rows(
        [
            (*tasks[member], place[run.server], index > 0, run.price.streamed)
            for run in schedule.runs
            for index, member in enumerate(run.members)
        ]
    )
