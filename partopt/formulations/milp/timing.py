"""When nodes and partitions run, and the latency: (M13) to (M19)."""

import functools
import itertools
import operator

from partopt.formulations.milp.memory import Memory
from partopt.formulations.milp.messages import message_ms
from partopt.formulations.milp.nodes import members
from partopt.formulations.milp.partitions import Partitions
from partopt.formulations.milp.placement import Placement
from partopt.formulations.milp.program import Expression, total


class Timing:
    """A node runs from `start` to `finish`, and its partition from `opens` to `closes`."""

    def __init__(self, placement: Placement, parts: Partitions, memory: Memory) -> None:
        self._placement, self._parts, self._memory = placement, parts, memory
        self._program, self._nodes = placement.program, placement.nodes
        self._costs = placement.problem.costs
        horizon_ms, quantity = placement.horizon_ms, placement.program.quantity
        options = placement.options
        windows = list(enumerate(zip(options.earliest_ms, options.latest_ms, strict=True)))
        self._start = [quantity(f"start_{i}", late, early) for i, (early, late) in windows]
        self._finish = [quantity(f"finish_{i}", late, early) for i, (early, late) in windows]
        self._opens, self._closes = self._start, self._finish
        if parts.merges:
            self._opens = [quantity(f"opens_{i}", late) for i, (_, late) in windows]
            self._closes = [quantity(f"closes_{i}", horizon_ms, early) for i, (early, _) in windows]
        self._makespan = quantity("makespan", horizon_ms)
        self.latency = self._program.fraction("latency")
        """The latency as a fraction of the horizon."""

        self._run_nodes_in_turn()
        self._wait_for_messages()
        if parts.merges:
            self._keep_partitions_atomic()
            self._switch_between_partitions()
        self._bound_by_load()
        setup_ms = 0.0
        if placement.problem.cold_start:
            self._load_weights_first()
            setup_ms = self._set_up_enclaves()
        self._program.require("M19", horizon_ms * self.latency - self._makespan - setup_ms)

    def _run_nodes_in_turn(self) -> None:
        """(M13) A node takes its option's time, and a server runs one node at a time."""
        program, parts, start, finish = self._program, self._parts, self._start, self._finish
        for i in range(len(self._nodes)):
            program.require("M13", finish[i] - start[i] - self._placement.busy_ms(i))
            program.require("M13", self._makespan - finish[i])
        for (i, j), same in parts.near.items():
            if (i, j) not in parts.routes:
                program.require("M13", start[j] - finish[i], parts.before[i, j] + same)
                if (j, i) in parts.before:
                    program.require("M13", start[i] - finish[j], parts.before[j, i])

    def _wait_for_messages(self) -> None:
        """(M14) A partition opens after the message from each one that it needs."""
        program, parts, costs = self._program, self._parts, self._costs
        for i, j in self._nodes.edges:
            delay_ms = message_ms(self._placement, parts, i, j)
            # The same for the nodes themselves, which needs no big M and so carries the LP bound.
            switch_ms = min(self._least_swap_ms(i) + self._least_swap_ms(j), self._beyond_ms)
            gap_ms = costs.entry_ms * parts.apart(i, j) + switch_ms * parts.before[i, j]
            program.require("M14", self._start[j] - self._finish[i] - delay_ms - gap_ms)
            if parts.merges:
                excused_ms = self._placement.horizon_ms * (1 - parts.apart(i, j))
                program.require("M14", self._opens[j] - self._closes[i] - delay_ms + excused_ms)

    @property
    def _beyond_ms(self) -> float:
        """A time that no plan within the horizon can afford, to stand for any longer one."""
        return 2 * self._placement.horizon_ms

    def _least_swap_ms(self, i: int) -> float:
        costs = self._costs
        sizes_mb = [
            costs.partition_mb(c.form.activation_bytes, c.form.weight_bytes, c.option.streamed)
            for c in self._placement.choices[i]
        ]
        return costs.swap_ms(min(sizes_mb, default=0.0), 0.0, overflows=False)

    def _keep_partitions_atomic(self) -> None:
        """(M15) Nodes run after their partition opens and is entered, and before it closes."""
        program = self._program
        for i in range(len(self._nodes)):
            program.require("M15", self._start[i] - self._opens[i] - self._costs.entry_ms)
            program.require("M15", self._closes[i] - self._finish[i])
        for (i, j), same in self._parts.near.items():
            program.match("M15", self._opens[i], self._opens[j], same)
            program.match("M15", self._closes[i], self._closes[j], same)

    def _switch_between_partitions(self) -> None:
        """(M16) Between two partitions of a server, one is evicted and the other loaded."""
        program, parts = self._program, self._parts
        crowded = [program.fraction(f"crowded_{i}") for i in range(len(self._nodes))]
        swaps = [self._swap_ms(i, others) for i, others in enumerate(crowded)]
        free = [closes + swap_ms for closes, (swap_ms, _) in zip(self._closes, swaps, strict=True)]
        due = [opens - swap_ms for opens, (swap_ms, _) in zip(self._opens, swaps, strict=True)]
        for (i, j), before in parts.before.items():
            program.require("M16", due[j] - free[i], before)
            for end in (i, j):
                if swaps[end][1]:
                    program.require("M16", crowded[end] - before)

    def _swap_ms(self, i: int, crowded: Expression) -> tuple[Expression, bool]:
        """Return a partition's half of a switch, and whether it is charged only if `crowded`.

        A partition that is alone on its server never pays, so its half may exceed the horizon.
        """
        place, program, memory, costs = self._placement, self._program, self._memory, self._costs
        most_ms = costs.swap_ms(memory.largest_mb[i], place.options.weight_bytes, overflows=True)
        if not most_ms:
            return 0.0, False
        capped = most_ms > place.horizon_ms
        swap_ms = program.quantity(f"swap_{i}", min(most_ms, place.horizon_ms))
        charged = crowded if capped else 1
        if costs.switch == "always":
            program.require("M16", swap_ms - costs.rate_ms_per_mb * memory.memory_mb[i], charged)
            return swap_ms, capped
        swapping = program.fraction(f"swapping_{i}")
        for on, overflows in zip(place.on[i], memory.overflows, strict=True):
            program.require("M16", swapping - on - overflows - charged + 2)
        program.require("M16", swap_ms - costs.load_ms(1.0) * memory.resident_bytes[i], swapping)
        return swap_ms, capped

    def _bound_by_load(self) -> None:
        """(M17) Between a fork and its join, each server needs time for all that it runs."""
        nodes, place = self._nodes, self._placement
        spans = [(self._costs.entry_ms, (1 << len(nodes)) - 1, self._makespan)]
        for join, sources in enumerate(nodes.inputs):
            common = (nodes.ancestors[i] | 1 << i for i in sources)
            fork = functools.reduce(operator.and_, common, nodes.ancestors[join]).bit_length() - 1
            if len(sources) > 1 and fork >= 0:
                inside = nodes.ancestors[join] & nodes.descendants[fork]
                spans.append((self._finish[fork], inside, self._start[join]))
            elif len(sources) > 1:
                spans.append((self._costs.entry_ms, nodes.ancestors[join], self._start[join]))
        for (begins, inside, ends), s in itertools.product(spans, place.servers):
            load_ms = total(place.busy_ms(i, s) for i in members(inside))
            self._program.require("M17", ends - begins - load_ms)

    def _load_weights_first(self) -> None:
        """(M18) A cold server loads all its weights, or its first partition's if it overflows."""
        place, program, costs = self._placement, self._program, self._costs
        for s, overflows in enumerate(self._memory.overflows):
            here = [c for choices in place.choices for c in choices if c.option.server == s]
            loads = [min(costs.load_ms(c.resident_bytes), self._beyond_ms) * c.taken for c in here]
            ready_ms = program.quantity(f"ready_{s}", place.horizon_ms)
            program.require("M18", ready_ms - total(loads), 1 - overflows)
            for opens, on in zip(self._opens, place.on, strict=True):
                program.require("M18", opens - ready_ms, on[s])
        earlier: list[list[Expression]] = [[] for _ in self._opens]
        if costs.switch == "never":  # Under the other rules, later partitions load theirs too.
            for (_, j), before in self._parts.before.items():
                earlier[j].append(before)
        for i, opens in enumerate(self._opens):
            load_ms = costs.load_ms(1.0) * self._memory.resident_bytes[i]
            program.require("M18", opens - load_ms, 1 - total(earlier[i]))

    def _set_up_enclaves(self) -> Expression:
        """(M19) A cold start pays for each server used and each pair of servers that talk."""
        place, program, costs = self._placement, self._program, self._costs
        used = [program.fraction(f"used_{s}") for s in place.servers]
        for on, s in itertools.product(place.on, place.servers):
            program.require("M19", used[s] - on[s])
        program.require("M19", total(used) - 1)
        pairs = itertools.combinations(place.servers, 2)
        talk = {(s, t): program.fraction(f"talk_{s}_{t}") for s, t in pairs}
        for routes in self._parts.routes.values():
            crossing: dict[tuple[int, int], list[Expression]] = {}
            for _, s, t, taken in routes:
                if s != t:
                    crossing.setdefault((min(s, t), max(s, t)), []).append(taken)
            for pair, ways in crossing.items():
                program.require("M19", talk[pair] - total(ways))
        # Each component of the graph links the servers that it uses, and has a source.
        sources = sum(not inputs for inputs in place.problem.graph.predecessors)
        program.require("M19", total(talk.values()) - total(used) + sources)
        handshake_ms = min(costs.handshake_ms, self._beyond_ms)
        return costs.enclave_start_ms * total(used) + handshake_ms * total(talk.values())
