"""(C17) A crowd's members, counted by server and phase."""

import math
from dataclasses import dataclass

import numpy as np

from partopt.formulations.cpsat.boundaries import Eviction, Preload
from partopt.formulations.cpsat.energy import paces
from partopt.formulations.cpsat.placement import Expression, Literal, Placement
from partopt.relaxation.compiled import Ints
from partopt.relaxation.families import Crowd

EARLY, FREE, LATE = range(3)
"""The phases of a squad: in the entry's partition, in neither, or in the exit's."""


@dataclass(frozen=True, eq=False)
class Squad:
    """The members of a crowd that run on one server in one phase."""

    crowd: Crowd
    server: int
    phase: int
    used: Literal
    count: Expression
    load: Expression
    first: Expression
    """The start of the first of them."""
    last: Expression
    shortest: int


@dataclass(frozen=True)
class Flow:
    """The members of one squad that feed those of another, one to one."""

    count: Expression
    some: Literal
    arrival: Expression
    """When the first of their outputs arrives, at the earliest."""


Flows = dict[tuple[Squad, Squad], Flow]


def divide(
    placement: Placement, crowd: Crowd, eviction: Eviction | None, preload: Preload | None
) -> list[Squad]:
    """Return the squads of a crowd. Their counts add up, and so does their work."""
    t = placement.scope.tables
    rows = np.array(crowd.layers) - placement.scope.segment.first
    squads = []
    for server in range(len(t.speed)):
        allowed = rows[placement.narrowed.works[rows, 1, server]]
        ends = {EARLY: eviction, LATE: preload}
        phases = [phase for phase, end in ends.items() if end and end.server == server]
        for phase in [FREE, *phases] if len(allowed) else ():
            squads.append(_squad(placement, crowd, server, phase, allowed))
            _keep_to_phase(placement, squads[-1], eviction, preload)
    placement.model.add(sum(squad.count for squad in squads) == len(crowd.layers))
    pace = paces(t.speed)
    done = sum(pace[squad.server] * (squad.load + 1) for squad in squads)
    work = max(pace) * crowd.work_ms / t.speed.max() / placement.tick_ms
    placement.model.add(done >= math.floor(work))
    return squads


def _squad(placement: Placement, crowd: Crowd, server: int, phase: int, allowed: Ints) -> Squad:
    """`allowed` has the members that may run on the server, as rows of the segment."""
    model, t, windows = placement.model, placement.scope.tables, placement.narrowed.windows
    used, count = model.new_bool_var(""), model.new_int_var(0, len(allowed), "")
    load, first, last = (model.new_int_var(0, placement.horizon, "") for _ in range(3))
    model.add(count >= 1).only_enforce_if(used)
    model.add(count + load == 0).only_enforce_if(~used)
    times_ms = np.sort(t.task_ms[allowed + placement.scope.segment.first, 1, server])
    totals_ms = np.maximum(np.cumsum(times_ms), crowd.totals_ms[: len(allowed), server])
    for number, total_ms in enumerate(totals_ms, 1):
        enough = model.new_bool_var("")
        model.add(count < number).only_enforce_if(~enough)
        model.add(count >= number).only_enforce_if(enough)
        model.add(load >= placement.ticks(total_ms)).only_enforce_if(enough)
    model.add(last >= first + load)
    head = placement.ticks(windows.ready[allowed, server].min())
    tail = placement.ticks(windows.tail[allowed, server].min())
    model.add(first >= head).only_enforce_if(used)
    model.add(placement.span >= last + tail).only_enforce_if(used)
    shortest = placement.ticks(totals_ms[0])
    return Squad(crowd, server, phase, used, count, load, first, last, shortest)


def _keep_to_phase(
    placement: Placement, squad: Squad, eviction: Eviction | None, preload: Preload | None
) -> None:
    first, last, phase, limits = squad.first, squad.last, squad.phase, []
    if eviction is not None:
        opens = eviction.resumes if eviction.server == squad.server else eviction.ends
        limits.append(last <= eviction.ends if phase == EARLY else first >= opens)
    if preload is not None:
        closes = preload.pauses if preload.server == squad.server else preload.begins
        limits.append(first >= preload.begins if phase == LATE else last <= closes)
    for limit in limits:
        placement.model.add(limit).only_enforce_if(squad.used)
