"""(C16) A segment that leaves its entry's server, and what that server still owes for weights."""

from typing import NamedTuple

from partopt.formulations.cpsat.placement import Literal, Placement
from partopt.heuristics.search.rows import MAIN
from partopt.relaxation.compiled import Floats


class Debt(NamedTuple):
    """What the entry's server, `home`, owes. A larger debt never shortens a segment."""

    home: int
    charged_ms: Floats | None = None
    """Task times that include a charge for resident weights, which it pays on its own tasks."""
    eviction_ms: float = 0.0
    """It is blocked this long once the entry's partition ends."""


class Eviction:
    """The entry's partition sends nothing before it ends, and is then evicted."""

    def __init__(self, placement: Placement, debt: Debt) -> None:
        self._placement = placement
        model, home, t = placement.model, debt.home, placement.scope.tables
        self.home, self.ticks = home, placement.ticks(debt.eviction_ms)
        self.ends = model.new_int_var(0, placement.horizon, "")
        self._early = {task: model.new_bool_var("") for task in placement.tasks if home in task.on}
        for task, early in self._early.items():
            model.add_implication(early, task.on[home])
            model.add(task.end <= self.ends).only_enforce_if(early)
            model.add(task.start >= self.ends + self.ticks).only_enforce_if(task.on[home], ~early)
        self.load = sum(task.ticks[home] * early for task, early in self._early.items())
        for task in placement.tasks:
            if task.gathers:
                shards = placement.shards(task)
                size_bytes = t.gather[task.layer, task.degree]
                feeds = [(size_bytes, [self._early[s]] if s in self._early else []) for s in shards]
            else:
                feeds = [
                    (size, self.holds(source))
                    for source, size in placement.inputs(task.layer).items()
                ]
            for _, inside in feeds if task in self._early else ():
                model.add_bool_or(~self._early[task], *inside)
            for server, on in ((s, on) for s, on in task.on.items() if s != home):
                byte_ms = t.byte_ms[home, server]
                transfer = sum(
                    placement.ticks(size * byte_ms) * sum(inside) for size, inside in feeds
                )
                arrival = self.ends + placement.ticks(t.hop_ms[home, server]) + transfer
                model.add(task.start >= self.ends).only_enforce_if(on)
                for early in (early for _, inside in feeds for early in inside):
                    model.add(task.start >= arrival).only_enforce_if(on, early)

    def holds(self, layer: int) -> list[Literal]:
        """Return literals, of which one is true if a layer ends in the entry's partition."""
        if layer not in self._placement.of_layer:
            return [self._placement.true]
        tasks = self._placement.of_layer[layer]
        return [self._early[task] for task in tasks if task.part == MAIN and task in self._early]
