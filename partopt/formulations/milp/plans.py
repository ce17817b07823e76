"""From a plan to the values of the model's decisions, and back."""

from collections.abc import Sequence

from partopt.formulations.milp.model import Model
from partopt.formulations.milp.program import Expression, total
from partopt.problem.evaluator import Schedule
from partopt.problem.plan import Partition, Plan, weight_mode


def encode(model: Model, schedule: Schedule) -> dict[int, float]:
    """Return, by column, the decisions of a plan, with its servers and shards renamed for (M3)."""
    place, parts, column = model.placement, model.partitions, model.program.column
    degrees = [schedule.plan.splits.get(layer.name, 1) for layer in place.problem.graph.layers]
    home, renamed = _canonical_homes(model, schedule, degrees)
    server = {i: renamed[schedule.runs[run].server] for i, run in home.items()}
    values: dict[int, float] = {}
    for i, node in enumerate(place.nodes.all):
        chosen = None
        if i in home:
            price = schedule.runs[home[i]].price
            degree = min(degrees[node.layer], 2) if node.is_barrier else degrees[node.layer]
            key = degree, server[i], price.streamed
            alike = [choice for choice in place.choices[i] if choice.option[:3] == key]
            chosen = next((c for c in alike if c.option.limit_mb >= price.memory_mb), alike[-1])
        values |= {column[c.taken.name]: float(c is chosen) for c in place.choices[i]}
    for (i, j), same in parts.near.items():
        if parts.merges:
            values[column[same.name]] = float(i in home and home[i] == home.get(j))
        for a, b in ((i, j), (j, i)):
            if (i, j) not in parts.routes and (a, b) in parts.before:
                first = a in home and server[a] == server.get(b) and (home[a], a) < (home[b], b)
                merged = parts.merges and home.get(a) == home.get(b)
                values[column[parts.before[a, b].name]] = float(first and not merged)
    return values


def _canonical_homes(
    model: Model, schedule: Schedule, degrees: Sequence[int]
) -> tuple[dict[int, int], dict[int, int]]:
    """Return the partition of each node that is present, and the new number of each server."""
    nodes, runs = model.placement.nodes, schedule.runs
    classes = model.placement.problem.cluster.classes
    unused = {s: queue for group in classes for queue in [iter(group)] for s in group}
    run_of = {row: index for index, run in enumerate(runs) for row in run.members}
    renamed: dict[int, int] = {}
    home: dict[int, int] = {}
    row = 0
    for degree, shards, writer in zip(degrees, nodes.readers, nodes.writers, strict=True):
        held = [run_of[row + index] for index in range(degree)]
        for run in held:
            if runs[run].server not in renamed:
                renamed[runs[run].server] = next(unused[runs[run].server])
        held.sort(key=lambda run: (renamed[runs[run].server], run))
        home.update(zip(shards, held, strict=False))
        row += degree + (degree > 1)
        home[writer] = run_of[row - 1]
    return home, renamed


def decode(model: Model, values: Sequence[float]) -> Plan:
    """Return the plan of a solution."""
    place, parts = model.placement, model.partitions

    def value(expression: Expression) -> float:
        terms = total([expression])
        column = model.program.column
        return float(terms.constant + sum(values[column[v.name]] * a for v, a in terms.items()))

    taken = {i: c for i, cs in enumerate(place.choices) for c in cs if value(c.taken) > 0.5}
    groups: list[list[int]] = []
    splits = {}
    for i in sorted(taken, key=lambda i: value(parts.rank[i])):
        node, degree = place.nodes.all[i], taken[i].option.degree
        if node.is_barrier and degree == 1:
            continue
        if not node.is_barrier and degree > 1:
            splits[place.problem.graph.layers[node.layer].name] = degree
        # Independent partitions may tie in rank, so a node's own need not be the last one.
        group = next((g for g in reversed(groups) if value(parts.same(g[0], i)) > 0.5), None)
        if group is None:
            groups.append(group := [])
        group.append(i)
    partitions = tuple(
        Partition(
            tuple(taken[i].form.name for i in sorted(group)),
            taken[group[0]].option.server,
            weight_mode(taken[group[0]].option.streamed),
        )
        for group in groups
    )
    return Plan(partitions, splits)
