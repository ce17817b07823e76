"""(C16) The resident partitions that a spread segment shares with the stays around it."""

from collections.abc import Iterator

from partopt.formulations.cpsat.placement import Expression, Literal, Placement, Task
from partopt.heuristics.search.rows import MAIN


class _Boundary:
    """One partition on a server that overflows, and the time to move its weights in or out."""

    def __init__(
        self, placement: Placement, server: int, outside_ms: float, ms_per_byte: float
    ) -> None:
        """`outside_ms` is the time for the weights that it has outside the segment."""
        self._placement, self.server = placement, server
        model, weight = placement.model, placement.scope.tables.weight
        self.members = {k: model.new_bool_var("") for k in placement.tasks if server in k.on}
        self.load = sum(task.ticks[server] * inside for task, inside in self.members.items())
        self.swap: Expression = placement.ticks(outside_ms)
        for task, inside in self.members.items():
            model.add_implication(inside, task.on[server])
            if not task.gathers:
                self.swap += placement.ticks(ms_per_byte * weight[task.layer, task.degree]) * inside

    def holds(self, layer: int) -> list[Literal]:
        """Return literals, of which one is true if a layer ends in this partition."""
        tasks = self._placement.of_layer.get(layer, [])
        return [self.members[task] for task in tasks if task.part == MAIN and task in self.members]

    def divides(self, a: Task, b: Task) -> Literal:
        """Return a literal that holds only if just one of two tasks is a member."""
        model = self._placement.model
        apart = model.new_bool_var("")
        model.add(self.members[a] + self.members[b] == 1).only_enforce_if(apart)
        return apart

    def _feeds(self, task: Task) -> Iterator[tuple[Task | int, float, list[Literal]]]:
        """Yield each shard or layer that a task needs, its bytes, and whether it is a member."""
        placement = self._placement
        if task.gathers:
            size_bytes = placement.scope.tables.gather[task.layer, task.degree]
            for shard in placement.shards(task):
                yield shard, size_bytes, [self.members[shard]] if shard in self.members else []
        else:
            for source, size_bytes in placement.inputs(task.layer).items():
                yield source, size_bytes, self.holds(source)


class Eviction(_Boundary):
    """The entry's partition sends nothing before it `ends`, and is then evicted."""

    def __init__(
        self, placement: Placement, server: int, outside_ms: float, ms_per_byte: float
    ) -> None:
        super().__init__(placement, server, outside_ms, ms_per_byte)
        model = placement.model
        self.ends = model.new_int_var(0, placement.horizon, "")
        self.resumes = model.new_int_var(0, (2 + len(self.members)) * (placement.horizon + 1), "")
        model.add(self.resumes == self.ends + self.swap)
        for task, early in self.members.items():
            model.add(task.end <= self.ends).only_enforce_if(early)
            model.add(task.start >= self.resumes).only_enforce_if(task.on[server], ~early)
        for task in placement.tasks:
            feeds = [(size_bytes, inside) for _, size_bytes, inside in self._feeds(task)]
            for _, inside in feeds if task in self.members else ():
                model.add_bool_or(~self.members[task], *inside)
            for other, on in task.on.items():
                if other != server:
                    model.add(task.start >= self.ends).only_enforce_if(on)
                self.send(feeds, other, task.start, on)

    def send(
        self, feeds: list[tuple[float, list[Literal]]], server: int, start: Expression, on: Literal
    ) -> None:
        """Of a task's inputs, each with its bytes, those made here leave as one message."""
        placement, t = self._placement, self._placement.scope.tables
        if server != self.server:
            byte_ms = t.byte_ms[self.server, server]
            transfer = sum(placement.ticks(size * byte_ms) * sum(inside) for size, inside in feeds)
            arrival = self.ends + placement.ticks(t.hop_ms[self.server, server]) + transfer
            for early in (early for _, inside in feeds for early in inside):
                placement.model.add(start >= arrival).only_enforce_if(on, early)

    def holds(self, layer: int) -> list[Literal]:
        """Return literals, of which one is true if a layer ends in the entry's partition."""
        inner = layer in self._placement.of_layer
        return super().holds(layer) if inner else [self._placement.true]


class Preload(_Boundary):
    """The exit's partition `begins` once it has all its inputs, and once it has been loaded."""

    def __init__(
        self, placement: Placement, server: int, outside_ms: float, ms_per_byte: float
    ) -> None:
        super().__init__(placement, server, outside_ms, ms_per_byte)
        model, horizon = placement.model, placement.horizon
        self.begins = model.new_int_var(0, horizon, "")
        self.pauses = model.new_int_var(-(1 + len(self.members)) * (horizon + 1), horizon, "")
        model.add(self.pauses == self.begins - self.swap)
        if placement.scope.segment.last in placement.of_layer:
            model.add_bool_or(self.holds(placement.scope.segment.last))
        if (
            stays := placement.outputs[placement.scope.segment.first - 1].on.get(server)
        ) is not None:
            model.add(self.pauses >= 0).only_enforce_if(stays)
        for task, late in self.members.items():
            model.add(task.start >= self.begins).only_enforce_if(late)
            model.add(task.end <= self.pauses).only_enforce_if(task.on[server], ~late)
        for task in placement.tasks:
            lates = [self.members[task]] if task in self.members else []
            for source, size_bytes, inside in self._feeds(task):
                for member in inside:
                    model.add_bool_or(~member, ~task.present, *lates)
                for late in lates:
                    arrival = placement.arrival(source, size_bytes, server)
                    model.add(self.begins >= arrival).only_enforce_if(late, *(~m for m in inside))
