"""(C17) Crowds of parallel layers, such as attention heads, counted by server and not told apart.

Which of 16 near-equal heads goes where is what makes the plain model stall. Leaving that out is a
relaxation that solves quickly and loses little.
"""

import itertools

from partopt.formulations.cpsat.boundaries import Eviction, Preload
from partopt.formulations.cpsat.placement import Expression, Literal, Placement
from partopt.formulations.cpsat.sharing import share_servers
from partopt.formulations.cpsat.squads import EARLY, LATE, Flow, Flows, Squad, divide
from partopt.relaxation.families import Crowd
from partopt.relaxation.tables import Edges


def _shared(edges: Edges, layers: list[int], others: list[int]) -> float | None:
    """If each of `layers` has an edge to one of `others`, return the least bytes on such edges."""
    sizes = [[size for v, size in edges.of(u).items() if v in others] for u in layers]
    return min(map(min, sizes)) if all(sizes) else None


def _paired(before: Edges, layers: list[int], sources: list[int]) -> bool:
    """Return whether each layer needs just one of the sources, and no two the same."""
    partners = sorted([u for u in before.of(v) if u in sources] for v in layers)
    return partners == [[source] for source in sources]


class Crowds:
    """Adds crowds to a placement that was built without their layers."""

    def __init__(
        self,
        placement: Placement,
        crowds: list[Crowd],
        eviction: Eviction | None = None,
        preload: Preload | None = None,
    ) -> None:
        self._placement, self._model = placement, placement.model
        self._eviction, self._preload = eviction, preload
        self._t = t = placement.scope.tables
        self._flows: Flows = {}
        self.squads = [divide(placement, crowd, eviction, preload) for crowd in crowds]
        groups = [(crowd.layers, squads) for crowd, squads in zip(crowds, self.squads, strict=True)]
        for layers, squads in groups:
            inputs = {}
            for layer in placement.outputs:
                if (size_bytes := _shared(t.before, layers, [layer])) is not None:
                    inputs[layer] = size_bytes
                    self._follow_layer(squads, layer, size_bytes)
                if (size_bytes := _shared(t.after, layers, [layer])) is not None:
                    self._feed_layer(squads, layer, size_bytes)
            if eviction is not None:
                feeds = [(size_bytes, eviction.holds(v)) for v, size_bytes in inputs.items()]
                for squad in squads:
                    eviction.send(feeds, squad.server, squad.first, squad.used)
        for (a, earlier), (b, later) in itertools.combinations(groups, 2):
            needed, passed = _shared(t.before, b, a), _shared(t.after, a, b)
            if needed is not None and _paired(t.before, b, a):
                self._pair_off(earlier, later, needed)
            self._link(earlier, later, needed, passed)
        share_servers(placement, self.squads, self._flows)

    def _sent(self, squad: Squad, end: Expression, server: int, size_bytes: float) -> Expression:
        """Return when the output of a member that ends at `end` reaches a server."""
        if self._eviction is not None and squad.phase == EARLY and server != squad.server:
            end = self._eviction.ends
        return end + self._placement.delay(squad.server, server, size_bytes)

    def _follow_layer(self, squads: list[Squad], layer: int, size_bytes: float) -> None:
        model, placement = self._model, self._placement
        eviction, preload = self._eviction, self._preload
        for squad in squads:
            arrival = placement.arrival(layer, size_bytes, squad.server)
            model.add(squad.first >= arrival).only_enforce_if(squad.used)
            if eviction is not None and squad.phase == EARLY:
                model.add_bool_or(~squad.used, *eviction.holds(layer))
            if preload is not None:
                outside = [~inside for inside in preload.holds(layer)]
                if squad.phase == LATE:
                    model.add(preload.begins >= arrival).only_enforce_if(squad.used, *outside)
                else:
                    model.add_bool_and(outside).only_enforce_if(squad.used)

    def _feed_layer(self, squads: list[Squad], layer: int, size_bytes: float) -> None:
        model, placement, preload = self._model, self._placement, self._preload
        tasks = (task for task in placement.of_layer[layer] if not task.gathers)
        for task, squad in itertools.product(tasks, squads):
            late = [preload.members[task]] if preload and task in preload.members else []
            if squad.phase == LATE:
                model.add_bool_or(~squad.used, ~task.present, *late)
            for server, on in task.on.items():
                arrival = self._sent(squad, squad.last, server, size_bytes)
                if squad.phase == EARLY:  # One partition sends one message.
                    each = placement.ticks(size_bytes * self._t.byte_ms[squad.server, server])
                    arrival += each * (squad.count - 1)
                model.add(task.start >= arrival).only_enforce_if(squad.used, on)
                if preload and preload.server == server and squad.phase != LATE:
                    model.add(preload.begins >= arrival).only_enforce_if(squad.used, *late)

    def _link(
        self, earlier: list[Squad], later: list[Squad], needed: float | None, passed: float | None
    ) -> None:
        """The first of a squad waits for some earlier member; the last feeds some later one."""
        model = self._model
        for target in later if needed is not None else ():
            sources = [s for s in earlier if s.phase <= target.phase]
            for source, chosen in self._one_of(target, sources):
                end = source.first + source.shortest
                arrival = self._sent(source, end, target.server, needed or 0.0)
                model.add(self._wanted(source, target, target.first) >= arrival).only_enforce_if(
                    chosen
                )
        for source in earlier if passed is not None else ():
            targets = [s for s in later if source.phase <= s.phase]
            for target, chosen in self._one_of(source, targets):
                arrival = self._sent(source, source.last, target.server, passed or 0.0)
                start = self._wanted(source, target, target.last - target.shortest)
                model.add(start >= arrival).only_enforce_if(chosen)

    def _pair_off(self, earlier: list[Squad], later: list[Squad], size_bytes: float) -> None:
        """Each earlier member feeds one later one, so the counts flow from squad to squad."""
        model, flows = self._model, {}
        for source, target in itertools.product(earlier, later):
            if source.phase <= target.phase:
                count = model.new_int_var(0, len(source.crowd.layers), "")
                some = model.new_bool_var("")
                model.add(count == 0).only_enforce_if(~some)
                model.add(count >= 1).only_enforce_if(some)
                model.add_bool_and(source.used, target.used).only_enforce_if(some)
                ends = (source.first + number * source.shortest for number in (1, count))
                first, last = (self._sent(source, end, target.server, size_bytes) for end in ends)
                flows[source, target] = Flow(count, some, first)
                for arrival, rest in ((first, count), (last, 1)):
                    start = self._wanted(source, target, target.last - rest * target.shortest)
                    model.add(start >= arrival).only_enforce_if(some)
        for squad in earlier + later:
            model.add(sum(flows[pair].count for pair in flows if squad in pair) == squad.count)
        self._flows |= flows

    def _one_of(self, squad: Squad, partners: list[Squad]) -> list[tuple[Squad, Literal]]:
        """Return a literal for each partner. If the squad is used, one that it meets is chosen."""
        choices = [(partner, self._model.new_bool_var("")) for partner in partners]
        self._model.add_bool_or(~squad.used, *(chosen for _, chosen in choices))
        for partner, chosen in choices:
            flow = self._flows.get((squad, partner)) or self._flows.get((partner, squad))
            self._model.add_implication(chosen, partner.used if flow is None else flow.some)
        return choices

    def _wanted(self, source: Squad, target: Squad, start: Expression) -> Expression:
        """Return when a member that starts at `start` must have its input."""
        if self._preload is not None and source.phase != target.phase == LATE:
            return self._preload.begins
        return start
