"""(C16) A segment that leaves its entry's server, and what that server still owes for weights."""

from typing import NamedTuple

from partopt.formulations.cpsat.placement import Literal, Placement, Task
from partopt.heuristics.search.rows import MAIN
from partopt.relaxation.compiled import Floats


class Debt(NamedTuple):
    """What the entry's server owes. A larger debt never shortens a segment."""

    per_byte_ms: float = 0.0
    """It pays this for each resident byte of the segment."""
    eviction_ms: float = 0.0
    """It is blocked this long once the entry's partition ends."""


def spread(placement: Placement, home: int, debt: Debt, charged_ms: Floats) -> None:
    """Restrict a placement whose entry is on `home`; `charged_ms` are task times with the debt."""
    model = placement.model
    model.add_bool_or(on for task in placement.tasks for s, on in task.on.items() if s != home)
    mine = [task for task in placement.tasks if home in task.on]
    if debt.per_byte_ms:
        load = sum(
            placement.ticks(charged_ms[task.layer, task.degree, home]) * task.on[home]
            for task in mine
            if not task.gathers
        )
        model.add(placement.span >= load)
    if debt.eviction_ms:
        _evict(placement, home, mine, placement.ticks(debt.eviction_ms))


def _evict(placement: Placement, home: int, mine: list[Task], eviction: int) -> None:
    """Tasks in the entry's partition send nothing before it ends; the rest wait for the eviction."""
    model, t = placement.model, placement.scope.tables
    ends = model.new_int_var(0, placement.horizon, "")
    early = {task: model.new_bool_var("") for task in mine}
    for task, inside in early.items():
        model.add_implication(inside, task.on[home])
        model.add(task.end <= ends).only_enforce_if(inside)
        model.add(task.start >= ends + eviction).only_enforce_if(task.on[home], ~inside)
    model.add(ends >= sum(task.ticks[home] * inside for task, inside in early.items()))
    late = {task: task.on[home] - inside for task, inside in early.items()}
    resumes = model.new_bool_var("")
    for task in mine:
        model.add(resumes >= late[task])
    model.add(placement.span >= ends + eviction * resumes + sum(k.ticks[home] * x for k, x in late.items()))

    for task in placement.tasks:
        feeds: list[tuple[float, list[Literal]]] = []
        if task.gathers:
            size_bytes = t.gather[task.layer, task.degree]
            feeds += ((size_bytes, [early[s]] if s in early else []) for s in placement.shards(task))
        for source, size_bytes in () if task.gathers else placement.inputs(task.layer):
            makers = [k for k in placement.of_layer.get(source, []) if k.part == MAIN and k in early]
            entry = source not in placement.of_layer
            feeds.append((size_bytes, [placement.true] if entry else [early[k] for k in makers]))
        if task in early:
            for _, inside in feeds:
                model.add_bool_or(~early[task], *inside)
        for server, on in task.on.items():
            if server != home:
                byte_ms = t.byte_ms[home, server]
                transfer = sum(placement.ticks(size * byte_ms) * sum(inside) for size, inside in feeds)
                arrival = ends + placement.ticks(t.hop_ms[home, server]) + transfer
                for literal in (literal for _, inside in feeds for literal in inside):
                    model.add(task.start >= arrival).only_enforce_if(on, literal)
    for server in range(len(t.speed)):
        away = [task for task in placement.tasks if server in task.on and server != home]
        if away:
            used = model.new_bool_var("")
            model.add_max_equality(used, [task.on[server] for task in away])
            load = sum(task.ticks[server] * task.on[server] for task in away)
            first = placement.ticks(t.hop_ms[home].min(where=t.byte_ms[home] > 0, initial=1e300))
            last = min(task.tails[server] for task in away)
            model.add(placement.span >= ends + load + (first + last) * used)
