"""(C7) Redundant constraints on each server's load, which give the solver its bounds."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from partopt.formulations.cpsat.placement import Expression, Literal, Placement, Task
from partopt.heuristics.search.rows import MAIN
from partopt.relaxation.compiled import Floats

_THRESHOLDS = 5
_SPEED_SCALE = 1000


def bound_loads(placement: Placement) -> None:
    """A set of tasks on one server needs its first head, its load and its last tail."""
    before = placement.ancestry
    first = placement.scope.segment.first
    readers = Counter(
        source
        for task in placement.tasks
        if not task.gathers
        for source in placement.inputs(task.layer)
    )
    _share_the_work(placement)
    for server in range(len(placement.scope.tables.speed)):
        tasks = [task for task in placement.tasks if task.ticks.get(server)]
        _between_thresholds(placement, server, tasks)
        for layer, output in placement.outputs.items():
            row = layer - first
            later = [task for task in tasks if row < 0 or before[task.layer - first, row]]
            if len(later) > 1 and readers[layer] > 1:
                _after_a_fork(placement, server, layer, output.end, later)
            if row >= 0 and len(placement.inputs(layer)) > 1:
                earlier = [task for task in tasks if before[row, task.layer - first]]
                if len(earlier) > 1:
                    _before_a_join(placement, server, layer, earlier)


def paces(speeds: Floats) -> list[int]:
    """Return whole numbers in proportion to the speeds, each rounded up against the fastest."""
    scaled = [math.ceil(_SPEED_SCALE * (speed / speeds.max())) for speed in speeds]
    return [pace // math.gcd(*scaled) for pace in scaled]


def _share_the_work(placement: Placement) -> None:
    """What one server cannot fit between its first head and its last tail, the others must."""
    model, pace = placement.model, paces(placement.scope.tables.speed)
    done: Expression = 0
    for server in range(len(pace)):
        if tasks := [task for task in placement.tasks if task.ticks.get(server)]:
            load = model.new_int_var(0, placement.horizon, "")
            model.add(load == _load(placement, server, tasks))
            head = _least(placement, [(task.heads[server], task.on[server]) for task in tasks])
            tail = _least(placement, [(task.tails[server], task.on[server]) for task in tasks])
            used = _any_on(placement, server, tasks)
            model.add(placement.span >= head + load + tail).only_enforce_if(used)
            idle = min(k.heads[server] for k in tasks) + min(k.tails[server] for k in tasks)
            model.add(placement.span >= load + min(idle, placement.floor))
            model.add(load == 0).only_enforce_if(~used)
            done += pace[server] * load
    work = sum(
        _by_degree(tasks, lambda task: min(pace[s] * ticks for s, ticks in task.ticks.items()))
        for tasks in placement.of_layer.values()
    )
    model.add(done >= work)


def _least(placement: Placement, choices: list[tuple[int, Literal]]) -> Expression:
    """Return a variable that is at least the least value whose literal holds, if one does."""
    values = sorted({value for value, _ in choices})
    if len(values) == 1:
        return values[0]
    least = placement.model.new_int_var(values[0], values[-1], "")
    earlier: list[Literal] = []
    for value, above in itertools.pairwise(values):
        some = placement.model.new_bool_var("")
        placement.model.add_max_equality(some, earlier + [on for v, on in choices if v == value])
        placement.model.add(least >= above).only_enforce_if(~some)
        earlier = [some]
    return least


def _load(placement: Placement, server: int, tasks: Collection[Task]) -> Expression:
    """A layer that can run nowhere else counts for its least time even before it has a degree."""
    load: Expression = 0
    counted = set(tasks)
    for layer in dict.fromkeys(task.layer for task in tasks):
        all_tasks = placement.of_layer[layer]
        working = [task for task in all_tasks if not task.gathers]
        if all(task.on.keys() == {server} and task in counted for task in working):
            load += _by_degree(all_tasks, lambda task: task.ticks.get(server, 0))
        else:
            load += sum(k.ticks[server] * k.on[server] for k in working if k in counted)
    return load


def _by_degree(tasks: list[Task], amount: Callable[[Task], int]) -> Expression:
    """Return the sum of an amount over those tasks of a layer that are present."""
    sums: Counter[int] = Counter()
    for task in tasks:
        sums[task.degree] += amount(task)
    least = min(sums.values())
    return least + sum((sums[k.degree] - least) * k.present for k in tasks if k.part == MAIN)


def _any_on(placement: Placement, server: int, tasks: list[Task]) -> Literal:
    used = placement.model.new_bool_var("")
    placement.model.add_max_equality(used, [task.on[server] for task in tasks])
    return used


def _steps(values: Iterable[int]) -> list[int]:
    """Return the least value, and those that follow the widest gaps."""
    distinct = sorted(set(values))
    gaps = sorted(range(1, len(distinct)), key=lambda i: distinct[i - 1] - distinct[i])
    return distinct[:1] + [distinct[i] for i in gaps[: _THRESHOLDS - 1]]


def _between_thresholds(placement: Placement, server: int, tasks: list[Task]) -> None:
    seen = set()
    for head in _steps(task.heads[server] for task in tasks):
        for tail in _steps(task.tails[server] for task in tasks):
            inside = [t for t in tasks if t.heads[server] >= head and t.tails[server] >= tail]
            if len(inside) < 2 or tuple(inside) in seen:
                continue
            seen.add(tuple(inside))
            idle = min(t.heads[server] for t in inside) + min(t.tails[server] for t in inside)
            if idle > placement.floor:
                idle = placement.floor + (idle - placement.floor) * _any_on(
                    placement, server, inside
                )
            placement.model.add(placement.span >= idle + _load(placement, server, inside))


def _after_a_fork(
    placement: Placement, server: int, layer: int, end: Expression, later: list[Task]
) -> None:
    model = placement.model
    final = placement.of_layer.get(placement.scope.segment.last, [])
    anyway = min((min(task.tails.values()) for task in final if task.part == MAIN), default=0)
    model.add(placement.span >= end + _load(placement, server, later) + anyway)
    tail = min(task.tails[server] for task in later)
    if tail > anyway:
        used = _any_on(placement, server, later)
        model.add(
            placement.span
            >= end + _load(placement, server, later) + anyway + (tail - anyway) * used
        )
    sizes = {task: placement.inputs(task.layer).get(layer) for task in later}
    readers = {task: size for task, size in sizes.items() if size is not None}
    if len(readers) > 1:
        arrival = placement.arrival(layer, min(readers.values()), server)
        tail = min(task.tails[server] for task in readers)
        used = _any_on(placement, server, list(readers))
        model.add(
            placement.span >= arrival + _load(placement, server, readers) + tail
        ).only_enforce_if(used)


def _before_a_join(placement: Placement, server: int, layer: int, earlier: list[Task]) -> None:
    model = placement.model
    used = _any_on(placement, server, earlier)
    busy = min(task.heads[server] for task in earlier) * used + _load(placement, server, earlier)
    for task in (task for task in placement.of_layer[layer] if not task.gathers):
        model.add(task.start >= busy).only_enforce_if(task.present)
