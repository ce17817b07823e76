"""(C17) Crowds of parallel layers, such as attention heads, counted by server and not told apart.

Which of 16 near-equal heads goes where is what makes the plain model stall. Leaving that out is a
relaxation that solves quickly and loses little.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from partopt.formulations.cpsat.placement import Expression, Literal, Placement
from partopt.formulations.cpsat.spreading import Debt, Eviction
from partopt.relaxation.tables import Edges

_LONGEST_RUN = 4
_SPEED_SCALE = 1000


def _shared(edges: Edges, layers: list[int], others: list[int]) -> float | None:
    """If each of `layers` has an edge to one of `others`, return the least bytes on such edges."""
    sizes = [[size for v, size in edges.of(u).items() if v in others] for u in layers]
    return min(map(min, sizes)) if all(sizes) else None


@dataclass(frozen=True)
class Squad:
    """The members of a crowd that run on one server, or in the entry's partition if `early`."""

    server: int
    early: bool
    used: Literal
    count: Expression
    load: Expression
    first: Expression
    """The start of the first of them."""
    last: Expression
    shortest: int


class Crowds:
    """Adds crowds to a placement that was built without their layers."""

    def __init__(
        self, placement: Placement, crowds: list[list[int]], eviction: Eviction | None
    ) -> None:
        self._placement, self._model, self._eviction = placement, placement.model, eviction
        self._t = t = placement.scope.tables
        self.squads = [self._divide(crowd) for crowd in crowds]
        for crowd, squads in zip(crowds, self.squads, strict=True):
            for layer in placement.outputs:
                if (size_bytes := _shared(t.before, crowd, [layer])) is not None:
                    self._follow_layer(squads, layer, size_bytes)
                if (size_bytes := _shared(t.after, crowd, [layer])) is not None:
                    self._feed_layer(squads, layer, size_bytes)
        for (a, earlier), (b, later) in itertools.combinations(
            zip(crowds, self.squads, strict=True), 2
        ):
            self._link(earlier, later, _shared(t.before, b, a), _shared(t.after, a, b))
        self._add_up_loads()
        for size, first in itertools.product(range(1, _LONGEST_RUN + 1), range(len(crowds))):
            if first + size <= len(crowds):
                self._share_servers(
                    [s for squads in self.squads[first : first + size] for s in squads]
                )

    def _add_up_loads(self) -> None:
        """A server's tasks and squads fit in the span, around the eviction if there is one."""
        model, placement, eviction = self._model, self._placement, self._eviction
        for server in range(len(self._t.speed)):
            mine = [squad for squads in self.squads for squad in squads if squad.server == server]
            tasks = [task for task in placement.tasks if server in task.on]
            load = sum(k.ticks[server] * k.on[server] for k in tasks) + sum(s.load for s in mine)
            model.add(placement.span >= load)
            if eviction is not None and server == eviction.home:
                early = eviction.load + sum(squad.load for squad in mine if squad.early)
                model.add(eviction.ends >= early)
                resumes = model.new_bool_var("")
                model.add(load <= early).only_enforce_if(~resumes)
                late = eviction.ends + eviction.ticks + load - early
                model.add(placement.span >= late).only_enforce_if(resumes)

    def _divide(self, crowd: list[int]) -> list[Squad]:
        model, placement, t, eviction = self._model, self._placement, self._t, self._eviction
        rows = np.array(crowd) - placement.scope.segment.first
        windows, horizon = placement.narrowed.windows, placement.horizon
        squads = []
        for server in range(len(t.speed)):
            allowed = rows[placement.narrowed.works[rows, 1, server]]
            times_ms = np.sort(t.task_ms[allowed + placement.scope.segment.first, 1, server])
            evicts = eviction is not None and eviction.home == server
            for early in (False, True)[: (1 + evicts) * bool(len(allowed))]:
                used, count = model.new_bool_var(""), model.new_int_var(0, len(allowed), "")
                load, first, last = (model.new_int_var(0, horizon, "") for _ in range(3))
                model.add(count >= 1).only_enforce_if(used)
                model.add(count + load == 0).only_enforce_if(~used)
                for number, total_ms in enumerate(np.cumsum(times_ms), 1):
                    enough = model.new_bool_var("")
                    model.add(count < number).only_enforce_if(~enough)
                    model.add(count >= number).only_enforce_if(enough)
                    model.add(load >= placement.ticks(total_ms)).only_enforce_if(enough)
                model.add(
                    first >= placement.ticks(windows.ready[allowed, server].min())
                ).only_enforce_if(used)
                model.add(last >= first + load)
                tail = placement.ticks(windows.tail[allowed, server].min())
                model.add(placement.span >= last + tail).only_enforce_if(used)
                if eviction is not None and early:
                    model.add(last <= eviction.ends).only_enforce_if(used)
                elif eviction is not None:
                    wait = eviction.ticks if evicts else 0
                    model.add(first >= eviction.ends + wait).only_enforce_if(used)
                shortest = placement.ticks(times_ms[0])
                squads.append(Squad(server, early, used, count, load, first, last, shortest))
        model.add(sum(squad.count for squad in squads) == len(crowd))
        work_ms = (t.task_ms[crowd, 1] * t.speed).min(axis=1).sum() / t.speed.max()
        paces = [math.ceil(_SPEED_SCALE * t.speed[s.server] / t.speed.max()) for s in squads]
        done = sum(pace * (squad.load + 1) for pace, squad in zip(paces, squads, strict=True))
        model.add(done >= math.floor(_SPEED_SCALE * work_ms / placement.tick_ms))
        return squads

    def _sent(self, squad: Squad, end: Expression, server: int, size_bytes: float) -> Expression:
        """Return when the output of a member that ends at `end` reaches a server."""
        if self._eviction is not None and squad.early and server != squad.server:
            end = self._eviction.ends
        return end + self._placement.delay(squad.server, server, size_bytes)

    def _follow_layer(self, squads: list[Squad], layer: int, size_bytes: float) -> None:
        model, placement, eviction = self._model, self._placement, self._eviction
        for squad in squads:
            arrival = placement.arrival(layer, size_bytes, squad.server)
            model.add(squad.first >= arrival).only_enforce_if(squad.used)
            if eviction is not None and squad.early:
                model.add_bool_or(~squad.used, *eviction.holds(layer))
            elif eviction is not None:
                sent = eviction.ends + placement.delay(eviction.home, squad.server, size_bytes)
                for inside in eviction.holds(layer):
                    model.add(squad.first >= sent).only_enforce_if(squad.used, inside)

    def _feed_layer(self, squads: list[Squad], layer: int, size_bytes: float) -> None:
        model, placement = self._model, self._placement
        for task in (task for task in placement.of_layer[layer] if not task.gathers):
            for squad, (server, on) in itertools.product(squads, task.on.items()):
                arrival = self._sent(squad, squad.last, server, size_bytes)
                if squad.early:  # One partition sends one message.
                    each = placement.ticks(size_bytes * self._t.byte_ms[squad.server, server])
                    arrival += each * (squad.count - 1)
                model.add(task.start >= arrival).only_enforce_if(squad.used, on)

    def _link(
        self, earlier: list[Squad], later: list[Squad], needed: float | None, passed: float | None
    ) -> None:
        """The first of a squad waits for some earlier member; the last feeds some later one."""
        model = self._model
        for squad in later if needed is not None else ():
            sources = [(s, model.new_bool_var("")) for s in earlier if s.early or not squad.early]
            model.add_bool_or(~squad.used, *(chosen for _, chosen in sources))
            for source, chosen in sources:
                model.add_implication(chosen, source.used)
                arrival = self._sent(
                    source, source.first + source.shortest, squad.server, needed or 0.0
                )
                model.add(squad.first >= arrival).only_enforce_if(chosen)
        for squad in earlier if passed is not None else ():
            targets = [(s, model.new_bool_var("")) for s in later if squad.early or not s.early]
            model.add_bool_or(~squad.used, *(chosen for _, chosen in targets))
            for target, chosen in targets:
                model.add_implication(chosen, target.used)
                arrival = self._sent(squad, squad.last, target.server, passed or 0.0)
                model.add(target.last >= arrival + target.shortest).only_enforce_if(chosen)

    def _share_servers(self, squads: list[Squad]) -> None:
        """Squads of one server, and the tasks that fall among them, fit between their ends."""
        model, placement = self._model, self._placement
        for server, early in sorted({(squad.server, squad.early) for squad in squads}):
            mine = [squad for squad in squads if (squad.server, squad.early) == (server, early)]
            low, high = (model.new_int_var(0, placement.horizon, "") for _ in range(2))
            opens, closes = ([model.new_bool_var("") for _ in mine] for _ in range(2))
            load = sum(squad.load for squad in mine)
            some = model.new_bool_var("")
            model.add_max_equality(some, [squad.used for squad in mine])
            model.add_exactly_one(~some, *opens)
            model.add_exactly_one(~some, *closes)
            for squad, is_first, is_last in zip(mine, opens, closes, strict=True):
                model.add(low <= squad.first).only_enforce_if(squad.used)
                model.add(low == squad.first).only_enforce_if(is_first)
                model.add(high >= squad.last).only_enforce_if(squad.used)
                model.add(high == squad.last).only_enforce_if(is_last)
                model.add_bool_and(squad.used).only_enforce_if(is_first)
                model.add_bool_and(squad.used).only_enforce_if(is_last)
            for task in (task for task in placement.tasks if task.ticks.get(server)):
                before, among, after = (model.new_bool_var("") for _ in range(3))
                model.add(before + among + after == task.on[server]).only_enforce_if(some)
                model.add(task.end <= low).only_enforce_if(before)
                model.add(task.start >= high).only_enforce_if(after)
                model.add(task.start >= low).only_enforce_if(among)
                model.add(task.end <= high).only_enforce_if(among)
                load += task.ticks[server] * among
            model.add(high >= low + load).only_enforce_if(some)


def leave_home(placement: Placement, debt: Debt, squads: list[list[Squad]]) -> None:
    """(C16) Some task runs away from home, and home is busy for its tasks' charged times."""
    home = debt.home
    away = [on for task in placement.tasks for server, on in task.on.items() if server != home]
    away += (squad.used for group in squads for squad in group if squad.server != home)
    placement.model.add_bool_or(away)
    if debt.charged_ms is not None:
        load = sum(
            placement.ticks(debt.charged_ms[task.layer, task.degree, home]) * task.on[home]
            for task in placement.tasks
            if home in task.on and not task.gathers
        )
        load += sum(squad.load for group in squads for squad in group if squad.server == home)
        placement.model.add(placement.span >= load)
        final = placement.scope.segment.last
        others = placement.narrowed.tail[:-1, 1:, home][placement.narrowed.works[:-1, 1:, home]]
        at_home = [task.on[home] for task in placement.of_layer.get(final, []) if home in task.on]
        if len(others) and final in placement.of_layer:
            # Home's last task then has a tail, unless home runs nothing, which proves no more.
            busy = placement.model.new_bool_var("")
            placement.model.add(load == 0).only_enforce_if(~busy)
            tail = placement.ticks(others.min())
            placement.model.add(placement.span >= load + tail).only_enforce_if(
                busy, *(~on for on in at_home)
            )
