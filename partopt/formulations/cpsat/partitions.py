"""(C8 to C10) Which tasks share a partition, when partitions run, and their messages."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ortools.sat.python import cp_model

from partopt.formulations.cpsat.placement import Expression, Literal, Placement, Task
from partopt.heuristics.search.rows import MAIN

_MOST_TRANSITIVE = 60


class Flow(NamedTuple):
    """A tensor between tasks."""

    producer: Task
    size_bytes: float
    consumers: list[Task]


@dataclass(frozen=True)
class Unit:
    """The partition that a task is in, as that task sees it."""

    start: cp_model.IntVar
    end: cp_model.IntVar
    streamed: Literal
    leads: Literal
    """The task is the partition's first in canonical order."""
    rank: Expression


class Partitions:
    """Partitions on top of a placement. Time 0 is one entry after the request comes."""

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.model = placement.model
        self.entry = placement.ticks(placement.scope.tables.rules.entry_ms)
        self.mates: dict[Task, dict[Task, Literal]] = {task: {} for task in placement.tasks}
        """For each task, the literals that put others in its partition."""
        self.units: dict[Task, Unit] = {}
        self.flows = self._flows()
        self._needs: dict[tuple[int, Task], Literal | None] = {}
        self._group_tasks()
        self._run_partitions_whole()
        self._enter_one_at_a_time()
        self._send_messages()

    def together(self, a: Task, b: Task) -> Literal | None:
        """Return the literal for two tasks in one partition, or `None` if they never are."""
        return a.present if a is b else self.mates[a].get(b)

    def both(self, a: Literal, b: Literal) -> Literal:
        """Return a literal for the conjunction."""
        if a is self.placement.true or b is self.placement.true:
            return b if a is self.placement.true else a
        joint = self.model.new_bool_var("")
        self.model.add_bool_and(a, b).only_enforce_if(joint)
        self.model.add_bool_or(~a, ~b, joint)
        return joint

    def either(self, literals: list[Literal]) -> Literal:
        """Return a literal for the disjunction."""
        if len(literals) == 1:
            return literals[0]
        some = self.model.new_bool_var("")
        self.model.add_bool_or(~some, *literals)
        self.model.add_bool_and(~literal for literal in literals).only_enforce_if(~some)
        return some

    def keep_apart(self, halves: Mapping[Task, Expression]) -> None:
        """(C14) Between two partitions of a server lie both their halves of a switch."""
        model, placement = self.model, self.placement
        for (a, b), goes in placement.precedes.items():
            earlier, later, apart = self.units[a], self.units[b], (goes, ~self.mates[a][b])
            model.add(later.start >= earlier.end + halves[a] + halves[b]).only_enforce_if(apart)
            if not self.entry:
                model.add(later.rank > earlier.rank).only_enforce_if(apart)
        for server in sorted({server for task in placement.tasks for server in task.on}):
            tasks = [task for task in placement.tasks if server in task.on]
            entries = sum(self.both(self.units[k].leads, k.on[server]) for k in tasks)
            load = sum(task.ticks[server] * task.on[server] for task in tasks)
            model.add(placement.span >= load + self.entry * (entries - 1))

    def _flows(self) -> list[Flow]:
        placement, t = self.placement, self.placement.scope.tables
        readers: dict[int, tuple[float, list[Task]]] = {}
        flows: list[Flow] = []
        for task in placement.tasks:
            if task.gathers:
                size_bytes = t.gather[task.layer, task.degree]
                flows += (Flow(shard, size_bytes, [task]) for shard in placement.shards(task))
                continue
            for edge in range(t.inputs.start[task.layer], t.inputs.start[task.layer + 1]):
                readers.setdefault(t.inputs.other[edge], (t.inputs.size[edge], []))[1].append(task)
        for tensor, (size_bytes, consumers) in readers.items():
            makers = placement.of_layer.get(t.producer[tensor], [])
            flows += (Flow(task, size_bytes, consumers) for task in makers if task.part == MAIN)
        return flows

    def _group_tasks(self) -> None:
        """(C8) Sharing a partition is an equivalence between tasks on one server.

        C9 and C14 imply that it is transitive. Saying so pays only while it takes few clauses.
        """
        model, tasks = self.model, self.placement.tasks
        for a, b in itertools.combinations(tasks, 2):
            if (a, b) in self.placement.precedes:
                self.mates[a][b] = self.mates[b][a] = model.new_bool_var("")
        whole = [task for task in tasks if task.degree == 1]
        constraints = model.proto.constraints  # Far quicker than `add_bool_or` for so many.
        for task in whole if len(whole) <= _MOST_TRANSITIVE else ():
            mates = ((mate, same) for mate, same in self.mates[task].items() if mate.degree == 1)
            for (a, with_a), (b, with_b) in itertools.combinations(mates, 2):
                clause = [-with_a.index - 1, -with_b.index - 1]
                if b in self.mates[a]:
                    clause.append(self.mates[a][b].index)
                constraints.add().bool_or.literals.extend(clause)

    def _run_partitions_whole(self) -> None:
        """(C9) A partition is entered once, and runs its tasks in canonical order in one mode."""
        model, placement = self.model, self.placement
        for task in placement.tasks:
            earlier = {mate: same for mate, same in self.mates[task].items() if mate in self.units}
            unit = self.units[task] = Unit(
                model.new_int_var(-self.entry, placement.horizon, ""),
                model.new_int_var(0, placement.horizon, ""),
                model.new_bool_var(""),
                self.both(task.present, ~self.either(list(earlier.values()))),
                # Without entries, time alone would let instant partitions form a cycle.
                0 if self.entry else model.new_int_var(0, len(placement.tasks), ""),
            )
            model.add(unit.start + self.entry <= task.start).only_enforce_if(task.present)
            model.add(unit.start + self.entry == task.start).only_enforce_if(unit.leads)
            model.add(unit.end >= task.end).only_enforce_if(task.present)
            model.add(unit.end <= placement.span)
            model.add_implication(unit.streamed, task.present)
            for mate, same in earlier.items():
                other = self.units[mate]
                model.add_implication(same, placement.precedes[mate, task])
                for a, b in zip(
                    (other.start, other.end, other.streamed, other.rank),
                    (unit.start, unit.end, unit.streamed, unit.rank),
                    strict=True,
                ):
                    if not isinstance(a, int):
                        model.add(a == b).only_enforce_if(same)

    def _enter_one_at_a_time(self) -> None:
        """(C5) A server's tasks do not overlap, each with the entry before it if it leads."""
        model, horizon = self.model, self.placement.horizon
        intervals: dict[int, list[cp_model.IntervalVar]] = {}
        for task, unit in self.units.items():
            start = model.new_int_var(-self.entry, horizon, "")
            size = model.new_int_var(min(task.ticks.values()), 2 * horizon + self.entry + 1, "")
            model.add(start == task.start - self.entry * unit.leads)
            model.add(size == task.busy + self.entry * unit.leads)
            model.add(task.end == start + size)
            for server, on in task.on.items():
                interval = model.new_optional_interval_var(start, size, task.end, on, "")
                intervals.setdefault(server, []).append(interval)
        for group in intervals.values():
            model.add_no_overlap(group)

    def _send_messages(self) -> None:
        """(C10) A partition waits for one message from each partition that it needs."""
        model, placement = self.model, self.placement
        for sender, receiver in dict.fromkeys(
            (f.producer, c) for f in self.flows for c in f.consumers
        ):
            source, target = self.units[sender], self.units[receiver]
            same = self.together(sender, receiver)
            apart = [sender.present, receiver.present, *([] if same is None else [~same])]
            model.add(target.start >= source.end).only_enforce_if(apart)
            if not self.entry:
                model.add(target.rank > source.rank).only_enforce_if(apart)
            self._cross_a_link(sender, receiver)
        entry = placement.scope.segment.first - 1
        for task in (task for task in placement.tasks if not task.gathers):
            if (size_bytes := placement.inputs(task.layer).get(entry)) is not None:
                for server, on in task.on.items():
                    arrival = placement.arrival(entry, size_bytes, server)
                    model.add(self.units[task].start + self.entry >= arrival).only_enforce_if(on)

    def _cross_a_link(self, sender: Task, receiver: Task) -> None:
        model, placement, t = self.model, self.placement, self.placement.scope.tables
        links: dict[tuple[float, float], Literal] = {}
        for (a, on_a), (b, on_b) in itertools.product(sender.on.items(), receiver.on.items()):
            if a != b:
                link = max(0.0, t.hop_ms[a, b] - t.rules.entry_ms), t.byte_ms[a, b]
                if link not in links:
                    links[link] = model.new_bool_var("")
                model.add_bool_or(~on_a, ~on_b, links[link])
        cargo: list[tuple[float, Expression]] = []
        for index, flow in enumerate(self.flows if links else ()):
            if flow.producer is sender and receiver in flow.consumers:
                cargo.append((flow.size_bytes, 1))
                continue
            made = self.together(flow.producer, sender) if flow.size_bytes else None
            if made is not None and (needed := self._needed(index, receiver)) is not None:
                carried = model.new_bool_var("")
                model.add_bool_or(~made, ~needed, carried)
                cargo.append((flow.size_bytes, carried))
        for (rtt_ms, byte_ms), crosses in links.items():
            transfer = sum(placement.ticks(size * byte_ms) * carried for size, carried in cargo)
            arrival = self.units[sender].end + placement.ticks(rtt_ms) + transfer
            model.add(self.units[receiver].start >= arrival).only_enforce_if(crosses)

    def _needed(self, index: int, task: Task) -> Literal | None:
        """Return the literal for a tensor that some task in this one's partition consumes."""
        if (index, task) not in self._needs:
            sharing = (self.together(consumer, task) for consumer in self.flows[index].consumers)
            possible = [same for same in sharing if same is not None]
            self._needs[index, task] = self.either(possible) if possible else None
        return self._needs[index, task]
