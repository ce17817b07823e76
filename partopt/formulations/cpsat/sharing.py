"""(C17) Crowds that share a server, where they cannot overlap."""

import functools
import itertools
from collections.abc import Callable

from partopt.formulations.cpsat.placement import Expression, Placement
from partopt.formulations.cpsat.squads import Flows, Squad

_LONGEST_RUN = 4


def share_servers(placement: Placement, crowds: list[list[Squad]], flows: Flows) -> None:
    """Make room on each server for all its squads, and for those of each run of crowds."""
    for server in range(len(placement.scope.tables.speed)):
        load = sum(k.ticks[server] * k.on[server] for k in placement.tasks if server in k.on)
        load += sum(s.load for squads in crowds for s in squads if s.server == server)
        placement.model.add(placement.span >= load)
    ahead = functools.cache(functools.partial(_ahead, placement, flows))
    for size, first in itertools.product(range(1, _LONGEST_RUN + 1), range(len(crowds))):
        run = crowds[first : first + size] if first + size <= len(crowds) else []
        places: dict[tuple[int, int], list[Squad]] = {}
        for squad in itertools.chain(*run):
            places.setdefault((squad.server, squad.phase), []).append(squad)
        for place in sorted(places):
            _fit(placement, places[place], ahead)


def _fit(
    placement: Placement, squads: list[Squad], ahead: Callable[[Squad, Squad], Expression]
) -> None:
    """Squads of one server, and the tasks that fall among them, fit between their ends."""
    model, (anchor, *others), server = placement.model, squads, squads[0].server
    low, high = (model.new_int_var(0, placement.horizon, "") for _ in range(2))
    opens, closes = ([model.new_bool_var("") for _ in squads] for _ in range(2))
    load = sum(squad.load for squad in squads)
    some = model.new_bool_var("")
    model.add_max_equality(some, [squad.used for squad in squads])
    model.add_exactly_one(~some, *opens)
    model.add_exactly_one(~some, *closes)
    for squad, is_first, is_last in zip(squads, opens, closes, strict=True):
        model.add(low <= squad.first).only_enforce_if(squad.used)
        model.add(low == squad.first).only_enforce_if(is_first)
        model.add(high >= squad.last).only_enforce_if(squad.used)
        model.add(high == squad.last).only_enforce_if(is_last)
        model.add_bool_and(squad.used).only_enforce_if(is_first)
        model.add_bool_and(squad.used).only_enforce_if(is_last)
    if others:
        # A difference of rounded loads can be a tick too large.
        done = sum(ahead(squad, anchor) + 1 for squad in others)
        model.add(high >= anchor.first + load - done).only_enforce_if(anchor.used)
    for task in (task for task in placement.tasks if task.ticks.get(server)):
        before, among, after = (model.new_bool_var("") for _ in range(3))
        model.add(before + among + after == task.on[server]).only_enforce_if(some)
        model.add(task.end <= low).only_enforce_if(before)
        model.add(task.start >= high).only_enforce_if(after)
        model.add(task.start >= low).only_enforce_if(among)
        model.add(task.end <= high).only_enforce_if(among)
        load += task.ticks[server] * among
    model.add(high >= low + load).only_enforce_if(some)


def _ahead(placement: Placement, flows: Flows, squad: Squad, anchor: Squad) -> Expression:
    """Return the load that a squad gets done before an earlier crowd starts on its server."""
    model = placement.model
    load, some = model.new_int_var(0, placement.horizon, ""), model.new_bool_var("")
    model.add(load == 0).only_enforce_if(~some)
    model.add(squad.first + load <= anchor.first).only_enforce_if(some)
    if (anchor, squad) in flows:
        counts = []
        for (source, target), flow in flows.items():
            if target is squad and source is not anchor and source.crowd is anchor.crowd:
                counts.append(count := model.new_int_var(0, len(squad.crowd.layers), ""))
                early = model.new_bool_var("")
                model.add(count <= flow.count)
                model.add(count == 0).only_enforce_if(~early)
                model.add(flow.arrival + squad.shortest <= anchor.first).only_enforce_if(early)
        longest = placement.ticks(squad.crowd.longest_ms[squad.server]) + 1
        model.add(load <= longest * sum(counts))
    return load
