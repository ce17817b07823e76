"""(D3) In the relaxation, shards of one server part only to let another task in."""

import itertools
from collections.abc import Callable, Sequence

from partopt.formulations.cpsat.placement import Literal, Placement, Task
from partopt.relaxation.compiled import Floats


def keep_shards_together(
    placement: Placement,
    other_times: Sequence[Floats] = (),
    excuses: Callable[[Task, Task, int], list[Literal]] = lambda a, b, server: [],
) -> None:
    """Run a server's shards of a layer back to back, and if it has them all, do not split.

    Args:
        other_times: Further tables of task times, under which the whole must be no slower either.
        excuses: Further reasons to part two tasks on a server.
    """
    model, t = placement.model, placement.scope.tables
    for barrier in (task for task in placement.tasks if task.gathers):
        if (intruders := _intruders(placement, barrier.layer)) is None:
            continue
        shards = placement.shards(barrier)
        for server in shards[0].on:
            wanted = [task.on[server] for task in intruders if server in task.on]
            for a, b in itertools.pairwise(shards) if not wanted else ():
                apart = (~excuse for excuse in excuses(a, b, server))
                model.add(a.end == b.start).only_enforce_if(a.on[server], b.on[server], *apart)
            tables = (t.task_ms, *other_times)
            pairs = (times[barrier.layer, [1, barrier.degree], server] for times in tables)
            if server in barrier.on and all(
                whole_ms <= len(shards) * shard_ms * (1 + 1e-12) for whole_ms, shard_ms in pairs
            ):
                away = (~shard.on[server] for shard in shards)
                model.add_bool_or(*away, *wanted, *excuses(shards[0], barrier, server))


def _intruders(placement: Placement, layer: int) -> list[Task] | None:
    """Return the tasks that may become ready while a layer runs; `None` if some are omitted."""
    t, segment = placement.scope.tables, placement.scope.segment
    row, inputs = layer - segment.first, t.before.of(layer).items()
    related = placement.ancestry[row] | placement.ancestry[:, row]
    beside = [v for v in segment.layers if v != layer and not related[v - segment.first]]
    if any(other not in placement.of_layer for other in beside):
        return None
    return [
        task
        for other in beside
        for task in placement.of_layer[other]
        if (placement.barriers_queue if task.gathers else not t.before.of(other).items() <= inputs)
    ]
