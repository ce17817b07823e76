"""(C11 to C15) Memory and what it costs: paging, streaming, switches and the cold start."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from ortools.sat.python import cp_model

from partopt.formulations.cpsat.partitions import Partitions
from partopt.formulations.cpsat.placement import Expression, Literal, Task
from partopt.problem.graph import MB
from partopt.relaxation.tables import Tables

_SCALE = 2**26
"""The most units of memory in a model, and the denominator of a time per unit."""
_STEEPEST = 2**34


def charge_memory(partitions: Partitions, cold_start: bool) -> Expression:
    """State what memory costs, and return what a cold start adds beyond the first enclave."""
    if cold_start or partitions.placement.scope.tables.rules.swap_ms_per_mb or _tight(partitions):
        return _Memory(partitions, cold_start).setup
    # Resident weights are then free, and nothing beats them.
    for task, unit in partitions.units.items():
        partitions.model.add(task.busy == task.by_server(task.ticks))
        partitions.model.add(unit.streamed == 0)
    partitions.keep_apart(dict.fromkeys(partitions.units, 0))
    return 0


def _tight(partitions: Partitions) -> bool:
    """Return whether some EPC might be too small to hold every weight and tensor at once."""
    t, tasks = partitions.placement.scope.tables, partitions.placement.tasks
    made = np.zeros_like(t.weight)
    for producer, size_bytes, _ in partitions.flows:
        made[producer.layer, producer.degree] += size_bytes
    peak_bytes = made.max(axis=1).sum() + max(_activation(t, task) for task in tasks)
    weight_bytes = t.weight[list(partitions.placement.of_layer), 1].sum()
    needed_mb = t.rules.runtime_mb + (t.rules.fragmentation * peak_bytes + weight_bytes) / MB
    return bool(needed_mb > t.epc.min() * (1 - 1e-9))


def _activation(t: Tables, task: Task) -> float:
    return float(t.output[task.layer] if task.gathers else t.activation[task.layer, task.degree])


class _Memory:
    """Sizes are whole units, each rounded down, so that no real plan is cut off."""

    def __init__(self, partitions: Partitions, cold_start: bool) -> None:
        self._partitions, self._model = partitions, partitions.model
        self._placement = placement = partitions.placement
        self._t = t = placement.scope.tables
        self._tasks = placement.tasks
        live_bytes = sum(flow.size_bytes for flow in partitions.flows)
        most_bytes = (
            (t.rules.runtime_mb + t.rules.ring_mb) * MB
            + t.rules.fragmentation * (live_bytes + max(_activation(t, k) for k in self._tasks))
            + sum(map(self._weight, self._tasks))
        )
        self._unit_bytes = max(most_bytes, 1.0) / _SCALE
        self._needs = self._find_peaks()
        self._resident: dict[Task, Expression] = {}
        self._memory: dict[Task, cp_model.IntVar] = {}
        for task in self._tasks:
            self._add_up_memory(task)
            self._slow_down(task)
        self.setup: Expression = 0
        """What a cold start adds beyond the first enclave."""
        servers = sorted({server for task in self._tasks for server in task.on})
        overflows = {}
        for server in servers:
            overflows[server], resident = self._overflow(server)
            if cold_start:
                self._load_first(server, overflows[server], resident)
        self._switch(overflows)
        if cold_start:
            self._start_up(servers)

    def _weight(self, task: Task) -> float:
        return 0.0 if task.gathers else float(self._t.weight[task.layer, task.degree])

    def _units(self, size_bytes: float) -> int:
        return math.floor(min(size_bytes / self._unit_bytes, 2 * _SCALE))

    def _size(self) -> cp_model.IntVar:
        return self._model.new_int_var(0, _SCALE, "")

    def _at_least(
        self,
        ticks: Expression,
        base_ms: float,
        per_byte_ms: float,
        size: Expression,
        when: Sequence[Literal],
    ) -> None:
        """Require `ticks` to cover `base_ms + per_byte_ms * size`, rounded down."""
        scale = _SCALE / self._placement.tick_ms
        slope = math.floor(min(per_byte_ms * self._unit_bytes * scale, _STEEPEST))
        if base_ms * scale > -_STEEPEST * _SCALE:
            base = math.floor(min(base_ms * scale, _STEEPEST * _SCALE)) - _SCALE
            self._model.add(_SCALE * ticks >= base + slope * size).only_enforce_if(when)

    def _find_peaks(self) -> dict[Task, Expression]:
        """(C11) A task needs its activation, and the tensors that wait in its partition."""
        partitions, fragmentation = self._partitions, self._t.rules.fragmentation
        place = {task: index for index, task in enumerate(self._tasks)}
        needs = {}
        for task in self._tasks:
            need = self._units(fragmentation * _activation(self._t, task)) * task.present
            mates = partitions.mates[task]
            for producer, size_bytes, consumers in partitions.flows:
                if place[producer] < place[task] and producer in mates and task not in consumers:
                    later = [mates[c] for c in consumers if place[c] > place[task] and c in mates]
                    if later and size_bytes:
                        waits = partitions.both(mates[producer], partitions.either(later))
                        need += self._units(fragmentation * size_bytes) * waits
            needs[task] = self._size()
            self._model.add(needs[task] == need)
        return needs

    def _add_up_memory(self, task: Task) -> None:
        """(C11) A partition holds the runtime, its peak, and its weights or the ring."""
        model, rules = self._model, self._t.rules
        mates, streamed = self._partitions.mates[task], self._partitions.units[task].streamed
        peak, resident, memory = self._size(), self._size(), self._size()
        model.add(peak >= self._needs[task])
        for mate, same in mates.items():
            model.add(peak >= self._needs[mate]).only_enforce_if(same)
        weights = sum(self._units(self._weight(mate)) * same for mate, same in mates.items())
        weights += self._units(self._weight(task)) * task.present
        model.add(resident >= weights).only_enforce_if(~streamed)
        ring = self._units(rules.ring_mb * MB) * streamed
        model.add(memory == self._units(rules.runtime_mb * MB) + peak + resident + ring)
        self._resident[task], self._memory[task] = resident, memory

    def _slow_down(self, task: Task) -> None:
        """(C12) A task pays its partition's penalty, and waits for its weights if they stream."""
        if task.gathers:
            return
        model, t, ticks = self._model, self._t, self._placement.ticks
        busy, memory = task.busy, self._memory[task]
        streaming = ticks(t.stream_ms[task.layer, task.degree])
        model.add(busy >= streaming).only_enforce_if(self._partitions.units[task].streamed)
        pages = model.new_bool_var("")
        for server, on in task.on.items():
            plain_ms, epc_bytes = (
                t.work[task.layer, task.degree] / t.speed[server],
                t.epc[server] * MB,
            )
            model.add(memory <= self._units(epc_bytes)).only_enforce_if(on, ~pages)
            model.add(busy >= ticks(t.rules.jump * plain_ms)).only_enforce_if(on, pages)
            base_ms = plain_ms * (t.rules.jump - t.rules.slope * t.rules.knee)
            self._at_least(busy, base_ms, plain_ms * t.rules.slope / epc_bytes, memory, [on, pages])

    def _overflow(self, server: int) -> tuple[Literal, Expression]:
        """(C13) Return whether a server's whole share is too large for it, and its weights."""
        model, partitions, rules = self._model, self._partitions, self._t.rules
        tasks = [task for task in self._tasks if server in task.on]
        streaming = [partitions.both(t.on[server], partitions.units[t].streamed) for t in tasks]
        resident = sum(
            self._units(self._weight(task)) * (task.on[server] - streams)
            for task, streams in zip(tasks, streaming, strict=True)
        )
        rest = self._units(rules.runtime_mb * MB) + resident
        rest += self._units(rules.ring_mb * MB) * partitions.either(streaming)
        epc, overflows = self._units(self._t.epc[server] * MB), model.new_bool_var("")
        # Overflowing can pay on a cold start, so it too needs a witness. Each rounding lost a unit.
        lost = len(self._tasks) + len(partitions.flows) + 3
        witnesses = []
        for task in tasks:
            model.add(rest + self._needs[task] <= epc).only_enforce_if(task.on[server], ~overflows)
            if rules.cold_ms_per_byte:
                witnesses.append(witness := model.new_bool_var(""))
                model.add_implication(witness, task.on[server])
                model.add(rest + self._needs[task] + lost > epc).only_enforce_if(witness)
        if witnesses:
            model.add_bool_or(~overflows, *witnesses)
        return overflows, resident

    def _switch(self, overflows: dict[int, Literal]) -> None:
        """(C14) Between two partitions of a server, the one is evicted and the other loaded."""
        model, partitions, rules = self._model, self._partitions, self._t.rules
        per_byte_ms = rules.swap_ms_per_mb / MB + rules.swap_ms_per_byte
        halves = {
            task: model.new_int_var(0, _STEEPEST * bool(per_byte_ms), "") for task in self._tasks
        }
        for task, half in halves.items():
            if rules.swap_ms_per_mb:
                self._at_least(half, 0.0, per_byte_ms, self._memory[task], [task.present])
            for server, on in task.on.items() if rules.swap_ms_per_byte else ():
                self._at_least(
                    half, 0.0, per_byte_ms, self._resident[task], [on, overflows[server]]
                )
        partitions.keep_apart(halves)

    def _load_first(self, server: int, overflows: Literal, resident: Expression) -> None:
        """(C15) A cold server first loads its resident weights, or those of its first partition."""
        model, partitions, per_byte_ms = (
            self._model,
            self._partitions,
            self._t.rules.cold_ms_per_byte,
        )
        begins = model.new_int_var(0, self._placement.horizon + partitions.entry, "")
        total = self._size()
        model.add(total == resident)
        self._at_least(begins, 0.0, per_byte_ms, total, [~overflows])
        firsts = []
        for task in (task for task in self._tasks if server in task.on):
            start = partitions.units[task].start + partitions.entry
            model.add(start >= begins).only_enforce_if(task.on[server])
            firsts.append(first := model.new_bool_var(""))
            model.add_implication(first, task.on[server])
            for other in partitions.mates[task]:
                if (other, task) in self._placement.precedes:
                    model.add_implication(first, ~self._placement.precedes[other, task])
            self._at_least(begins, 0.0, per_byte_ms, self._resident[task], [first])
        model.add_bool_or(~overflows, *firsts)

    def _start_up(self, servers: list[int]) -> None:
        """(C15) Each server used is created, and each pair that talks shakes hands."""
        model, partitions, ticks = self._model, self._partitions, self._placement.ticks
        used = [
            partitions.either([task.on[server] for task in self._tasks if server in task.on])
            for server in servers
        ]
        talks = {pair: model.new_bool_var("") for pair in itertools.combinations(servers, 2)}
        for producer, _, consumers in partitions.flows:
            for consumer, (a, on_a) in itertools.product(consumers, producer.on.items()):
                for b, on_b in consumer.on.items():
                    if a != b:
                        model.add_bool_or(~on_a, ~on_b, talks[min(a, b), max(a, b)])
        self.setup = ticks(self._t.rules.enclave_ms) * (sum(used) - 1)
        self.setup += ticks(self._t.rules.handshake_ms) * sum(talks.values())
