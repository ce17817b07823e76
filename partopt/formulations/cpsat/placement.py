"""The CP-SAT model of the relaxation (C1 to C7): degrees, servers and times of a segment's tasks.

Times are whole ticks, each rounded down, so that a bound on the model is a bound in real time.
"""

import itertools
import math
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ortools.sat.python import cp_model

from partopt.formulations.cpsat_run import Values
from partopt.formulations.scope import Scope
from partopt.heuristics.search.rows import MAIN
from partopt.relaxation.load import Narrowed, ancestry

Literal = Any
Expression = Any


@dataclass(eq=False)
class Task:
    """A whole layer, a shard or a barrier, which exists only if its layer has its degree."""

    layer: int
    part: int
    degree: int
    present: Literal
    on: dict[int, Literal]
    start: cp_model.IntVar
    end: Expression
    ticks: dict[int, int] = field(default_factory=dict)
    heads: dict[int, int] = field(default_factory=dict)
    tails: dict[int, int] = field(default_factory=dict)
    busy: Expression = 0
    """From its start to its end."""

    @property
    def gathers(self) -> bool:
        """Whether this is a barrier."""
        return self.part == MAIN and self.degree > 1

    def by_server(self, values: dict[int, int]) -> Expression:
        """Return the value for the server that the task is on; anything if it is absent."""
        least = min(values[server] for server in self.on)
        return least + sum(
            (values[s] - least) * on for s, on in self.on.items() if values[s] > least
        )


@dataclass(eq=False)
class Output:
    """Where and when a layer's tensors appear, whatever its degree."""

    on: dict[int, Literal]
    end: Expression


def count_tasks(narrowed: Narrowed) -> int:
    """Return the number of tasks in the model of a narrowed segment."""
    degrees = narrowed.ends.sum(axis=2) > 0
    return int((degrees * (np.arange(degrees.shape[1]) + 1)).sum() - degrees[:, 1].sum())


class Placement:
    """Minimises the segment's span, among spans below the cutoff."""

    def __init__(
        self,
        scope: Scope,
        narrowed: Narrowed,
        tick_ms: float,
        elastic: bool,
        omitted: Container[int] = (),
    ) -> None:
        """An `elastic` task may take longer than it does alone. `omitted` layers get none."""
        self.scope, self.narrowed, self.tick_ms = scope, narrowed, tick_ms
        self.model = model = cp_model.CpModel()
        self.horizon = math.ceil(scope.cutoff_ms / tick_ms - 1e-6) - 1
        self.floor = min(self.ticks(narrowed.bound_ms), self.horizon)
        self.span = model.new_int_var(self.floor, self.horizon, "")
        self.true: Literal = model.new_constant(1)
        self.tasks: list[Task] = []
        self.of_layer: dict[int, list[Task]] = {}
        self.outputs: dict[int, Output] = {}
        self.ancestry = ancestry(scope.tables, scope.segment)
        self.precedes: dict[tuple[Task, Task], Literal] = {}
        """Both tasks are on one server, in this order."""
        self._arrivals: dict[tuple[int | Task, float, int], Expression] = {}
        self._elastic = elastic
        self.barriers_queue = not omitted
        """Whether a barrier must wait for its server. A model that only bounds need not say so."""
        if scope.segment.first:
            servers = np.flatnonzero(np.isfinite(scope.entry_ms)).tolist()
            on = self._choice(servers, self.true)
            end = sum(self.ticks(scope.entry_ms[server]) * on[server] for server in servers)
            self.outputs[scope.segment.first - 1] = Output(on, end)
        for layer in (layer for layer in scope.segment.layers if layer not in omitted):
            self._choose_degree_and_servers(layer)
            self._gather_beside_a_shard(layer)
            self._wait_for_inputs(layer)
        if elastic:
            self._sequence()
        else:
            self._run_one_at_a_time()
        self._break_symmetry()
        for part, floor_ms in scope.floors:
            start = self.outputs[part.first - 1].end if part.first else 0
            end = self.span if part.last == scope.segment.last else self.outputs[part.last].end
            model.add(end >= start + self.ticks(floor_ms))
        self.objective: Expression = self.span

    def branch_on(self, tasks: list[Task]) -> None:
        """Have the solver place these tasks first, in this order."""
        choices = [on for task in tasks for on in task.on.values() if on is not self.true]
        self.model.add_decision_strategy(choices, cp_model.CHOOSE_FIRST, cp_model.SELECT_MAX_VALUE)

    def ticks(self, time_ms: float) -> int:
        """Round a time down. Whatever passes the horizon is just past it."""
        return math.floor(min(time_ms / self.tick_ms + 1e-7, self.horizon + 1))

    def delay(self, sender: int, receiver: int, size_bytes: float) -> int:
        """Return the ticks from one task's end to the start of a task that it feeds."""
        t = self.scope.tables
        return self.ticks(t.hop_ms[sender, receiver] + size_bytes * t.byte_ms[sender, receiver])

    def inputs(self, layer: int) -> dict[int, float]:
        """Return the bytes that a layer takes from each layer of the model, or from its entry."""
        edges = self.scope.tables.before.of(layer)
        return {source: size for source, size in edges.items() if source in self.outputs}

    def arrival(self, source: int | Task, size_bytes: float, server: int) -> Expression:
        """Return the earliest that a task on `server` can start, given this layer or shard."""
        key = source, size_bytes, server
        if key not in self._arrivals:
            output = source if isinstance(source, Task) else self.outputs[source]
            delays = {sender: self.delay(sender, server, size_bytes) for sender in output.on}
            usual = max(delays.values())
            savings = sum((usual - d) * output.on[s] for s, d in delays.items() if d < usual)
            self._arrivals[key] = output.end + usual - savings
        return self._arrivals[key]

    def placed(self, values: Values) -> list[tuple[Task, int]]:
        """Return each task of a solution with its server, in an order in which they can run."""
        chosen = [(task, s) for task in self.tasks for s, on in task.on.items() if values(on)]
        return sorted(chosen, key=lambda pair: (values(pair[0].start), values(pair[0].end)))

    def _choice(self, keys: list[int], present: Literal) -> dict[int, Literal]:
        """Return a literal for each key, of which exactly one holds if `present`, else none."""
        if len(keys) == 1:
            return {keys[0]: present}
        chosen = {key: self.model.new_bool_var("") for key in keys}
        self.model.add_exactly_one(~present, *chosen.values())
        return chosen

    def _choose_degree_and_servers(self, layer: int) -> None:
        """(C1) A layer has one degree, and each task of that degree one server."""
        model, row = self.model, layer - self.scope.segment.first
        degrees = np.flatnonzero(self.narrowed.ends[row].any(axis=1)).tolist()
        tasks = self.of_layer[layer] = []
        for degree, present in self._choice(degrees, self.true).items():
            parts = (*range(1, degree + 1), MAIN) if degree > 1 else (MAIN,)
            tasks += (self._task(layer, part, degree, present) for part in parts)
        self.tasks += tasks
        mains = [task for task in tasks if task.part == MAIN]
        if len(mains) == 1:
            self.outputs[layer] = Output(mains[0].on, mains[0].end)
            return
        on = self._choice(sorted({server for task in mains for server in task.on}), self.true)
        earliest = min(task.heads[s] + task.ticks[s] for task in mains for s in task.on)
        end = model.new_int_var(min(earliest, self.horizon), self.horizon, "")
        for server, chosen in on.items():
            model.add(sum(task.on[server] for task in mains if server in task.on) == chosen)
        for task in mains:
            model.add(end == task.end).only_enforce_if(task.present)
        tails = {server: self.ticks(self.narrowed.windows.tail[row, server]) for server in on}
        model.add(self.span >= end + sum(tails[server] * chosen for server, chosen in on.items()))
        self.outputs[layer] = Output(on, end)

    def _task(self, layer: int, part: int, degree: int, present: Literal) -> Task:
        """(C2) A task lies between its head and its tail."""
        model, narrowed = self.model, self.narrowed
        row, gathers = layer - self.scope.segment.first, part == MAIN and degree > 1
        servers = np.flatnonzero((narrowed.ends if part == MAIN else narrowed.works)[row, degree])
        head_ms = narrowed.windows.finish[row, degree] if gathers else narrowed.windows.ready[row]
        tail_ms = narrowed.windows.tail[row] if gathers else narrowed.tail[row, degree]
        busy_ms = self.scope.tables.task_ms[layer, degree] * (not gathers)
        ticks, heads, tails = (
            {server: self.ticks(times[server]) for server in servers.tolist()}
            for times in (busy_ms, head_ms, tail_ms)
        )
        earliest = min(*heads.values(), self.horizon)
        latest = max(self.horizon - ticks[server] - tails[server] for server in ticks)
        start = model.new_int_var(earliest, max(earliest, latest), "")
        on = self._choice(list(ticks), present)
        task = Task(layer, part, degree, present, on, start, start, ticks, heads, tails)
        task.busy = task.by_server(ticks)
        if self._elastic and not gathers:
            task.busy = model.new_int_var(min(ticks.values()), self.horizon + 1, "")
            model.add(task.busy >= task.by_server(ticks))
        task.end = start + task.busy
        if not isinstance(task.busy, int):
            task.end = model.new_int_var(earliest, 2 * self.horizon + 1, "")
            model.add(task.end == start + task.busy)
        model.add(start >= task.by_server(heads)).only_enforce_if(present)
        model.add(self.span >= task.end + task.by_server(tails)).only_enforce_if(present)
        return task

    def _gather_beside_a_shard(self, layer: int) -> None:
        """(C3) A barrier shares a server with a shard, and waits for the message of each."""
        for barrier in (task for task in self.of_layer[layer] if task.gathers):
            shards = self.shards(barrier)
            size_bytes = self.scope.tables.gather[layer, barrier.degree]
            for server, on in barrier.on.items():
                self.model.add_bool_or(~on, *(shard.on[server] for shard in shards))
                for shard in shards:
                    arrival = self.arrival(shard, size_bytes, server)
                    self.model.add(barrier.start >= arrival).only_enforce_if(on)

    def shards(self, barrier: Task) -> list[Task]:
        """Return the shards that a barrier joins."""
        tasks = self.of_layer[barrier.layer]
        return [task for task in tasks if task.degree == barrier.degree and task.part != MAIN]

    def _wait_for_inputs(self, layer: int) -> None:
        """(C4) A layer or shard starts once each input has reached its server."""
        for task in (task for task in self.of_layer[layer] if not task.gathers):
            for source, size_bytes in self.inputs(layer).items():
                self.model.add(task.start >= self.outputs[source].end).only_enforce_if(task.present)
                for server, on in task.on.items():
                    arrival = self.arrival(source, size_bytes, server)
                    self.model.add(task.start >= arrival).only_enforce_if(on)

    def _run_one_at_a_time(self) -> None:
        """(C5) The tasks of a server do not overlap."""
        queued = [task for task in self.tasks if self.barriers_queue or not task.gathers]
        for server in range(len(self.scope.tables.speed)):
            self.model.add_no_overlap(
                self.model.new_optional_fixed_size_interval_var(
                    task.start, task.ticks[server], task.on[server], ""
                )
                for task in queued
                if server in task.on
            )

    def _sequence(self) -> None:
        """(C5) Of two tasks on one server, one goes first.

        With this, the Booleans alone fix every time, and the solver need not try ticks one by one.
        """
        first = self.scope.segment.first
        for a, b in itertools.combinations(self.tasks, 2):
            servers = a.on.keys() & b.on.keys()
            if not servers or (a.layer == b.layer and a.degree != b.degree):
                continue
            # Equal shards on one server may as well run in order.
            fixed = a.layer == b.layer or self.ancestry[b.layer - first, a.layer - first]
            orders = [(a, b)] if fixed else [(a, b), (b, a)]
            for earlier, later in orders:
                goes = self.precedes[earlier, later] = self.model.new_bool_var("")
                self.model.add(earlier.end <= later.start).only_enforce_if(goes)
            chosen = [self.precedes[order] for order in orders]
            self.model.add_at_most_one(chosen)
            for server in a.on:
                if server in servers:
                    self.model.add_bool_or(~a.on[server], ~b.on[server], *chosen)
                for goes in chosen:
                    self.model.add_bool_or(
                        ~goes, ~a.on[server], *([b.on[server]] if server in servers else [])
                    )
            for goes in chosen:
                self.model.add_implication(goes, a.present)

    def _break_symmetry(self) -> None:
        """(C6) Shards go in order of server, and interchangeable servers come into use in order."""
        model, scope = self.model, self.scope
        for barrier in (task for task in self.tasks if task.gathers):
            for first, second in itertools.pairwise(self.shards(barrier)):
                for server, on in second.on.items():
                    model.add_bool_or(~on, *(lit for s, lit in first.on.items() if s <= server))
                    model.add(first.end <= second.start).only_enforce_if(on, first.on[server])
        weight = {v: max(max(t.ticks.values()) for t in self.of_layer[v]) for v in self.of_layer}
        order = [t for v in sorted(weight, key=lambda v: -weight[v]) for t in self.of_layer[v]]
        for group in scope.classes:
            alike: dict[tuple[object, ...], list[int]] = {}
            for server in group:
                entry_ms = scope.entry_ms[server] if scope.segment.first else 0.0
                usable = tuple(server in task.on for task in order)
                alike.setdefault((entry_ms, scope.exit_ms[server], usable), []).append(server)
            for servers in alike.values():
                for lower, higher in itertools.pairwise(servers):
                    opened: list[Literal] = []
                    for task in [task for task in order if lower in task.on][:40]:
                        model.add_bool_or(~task.on[higher], *opened)
                        opened.append(task.on[lower])
