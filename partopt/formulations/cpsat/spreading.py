"""(C16) A segment that leaves its entry's server, and what the stays around it owe for weights."""

from typing import NamedTuple

from partopt.formulations.cpsat.boundaries import Eviction, Preload
from partopt.formulations.cpsat.crowds import Crowds
from partopt.formulations.cpsat.dominance import keep_shards_together
from partopt.formulations.cpsat.placement import Expression, Placement
from partopt.formulations.cpsat.squads import EARLY, FREE, LATE, Squad
from partopt.relaxation.compiled import Floats
from partopt.relaxation.families import Crowd


class Debts(NamedTuple):
    """What the entry's server, `home`, and the exit's owe. More never shortens a segment."""

    home: int
    exit: int
    ms_per_byte: float
    """The time to load or evict a byte."""
    loaded_ms: Floats | None
    """If home overflows, the time of each task with that of loading it."""
    eviction_ms: float | None
    """If the entry's partition is resident too, the time to evict what precedes the segment."""
    preload_ms: float | None
    """Likewise for the exit's partition, the time to load what follows the segment."""


def spread(placement: Placement, crowds: list[Crowd], debts: Debts) -> None:
    """Some task runs away from home, and the debts are paid."""
    eviction = preload = None
    if debts.eviction_ms is not None:
        eviction = Eviction(placement, debts.home, debts.eviction_ms, debts.ms_per_byte)
    if debts.preload_ms is not None:
        preload = Preload(placement, debts.exit, debts.preload_ms, debts.ms_per_byte)
    squads = [s for group in Crowds(placement, crowds, eviction, preload).squads for s in group]
    away = [on for task in placement.tasks for s, on in task.on.items() if s != debts.home]
    placement.model.add_bool_or(*away, *(s.used for s in squads if s.server != debts.home))
    ends = [end for end in (eviction, preload) if end is not None]
    keep_shards_together(
        placement,
        [] if debts.loaded_ms is None else [debts.loaded_ms],
        lambda a, b, server: [end.divides(a, b) for end in ends if end.server == server],
    )
    if eviction is not None:
        _after_the_eviction(placement, squads, debts, eviction)
    elif debts.loaded_ms is not None:
        _pay_for_loads(placement, squads, debts)
    if preload is not None:
        _before_the_preload(placement, squads, preload, eviction)


def _load(squads: list[Squad], server: int, *phases: int) -> Expression:
    return sum(s.load for s in squads if s.server == server and s.phase in phases)


def _with_loading(placement: Placement, debts: Debts, early: Eviction | None) -> Expression:
    """Return the time that home spends on loading and running its tasks, but for early ones."""
    assert debts.loaded_ms is not None
    return sum(
        placement.ticks(debts.loaded_ms[task.layer, task.degree, debts.home])
        * (task.on[debts.home] - (0 if early is None else early.members[task]))
        for task in placement.tasks
        if debts.home in task.on and not task.gathers
    )


def _after_the_eviction(
    placement: Placement, squads: list[Squad], debts: Debts, eviction: Eviction
) -> None:
    model, home = placement.model, debts.home
    model.add(eviction.ends >= eviction.load + _load(squads, home, EARLY))
    load = _with_loading(placement, debts, eviction) + _load(squads, home, FREE, LATE)
    _finish(placement, home, eviction.resumes, load)


def _pay_for_loads(placement: Placement, squads: list[Squad], debts: Debts) -> None:
    load = _with_loading(placement, debts, None) + _load(squads, debts.home, FREE, LATE)
    _finish(placement, debts.home, 0, load)


def _finish(placement: Placement, server: int, start: Expression, load: Expression) -> None:
    """If a server has a load at all, the span holds it, and a tail unless the exit is there."""
    model, narrowed = placement.model, placement.narrowed
    busy = model.new_bool_var("")
    model.add(load <= 0).only_enforce_if(~busy)
    model.add(placement.span >= start + load).only_enforce_if(busy)
    final = placement.of_layer.get(placement.scope.segment.last, [])
    others = narrowed.tail[:-1, 1:, server][narrowed.works[:-1, 1:, server]]
    if len(others) and final:
        elsewhere = (~task.on[server] for task in final if server in task.on)
        tail = placement.ticks(others.min())
        model.add(placement.span >= start + load + tail).only_enforce_if(busy, *elsewhere)


def _before_the_preload(
    placement: Placement, squads: list[Squad], preload: Preload, eviction: Eviction | None
) -> None:
    model, server = placement.model, preload.server
    model.add(placement.span >= preload.begins + preload.load + _load(squads, server, LATE))
    if eviction is not None and eviction.server == server:
        model.add(preload.pauses >= eviction.resumes)
