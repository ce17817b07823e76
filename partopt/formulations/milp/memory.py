"""The memory of partitions and of servers: (M9) to (M12)."""

from partopt.formulations.milp.partitions import Partitions
from partopt.formulations.milp.placement import Placement
from partopt.formulations.milp.program import Expression, total
from partopt.problem.graph import MB


class Memory:
    """Amounts are bounded from below, and from above too where a cold start could gain by more.

    A server may count as overflowing once its share is `overflow_margin` of its EPC too large.
    """

    def __init__(self, placement: Placement, parts: Partitions, overflow_margin: float) -> None:
        self._placement, self._parts = placement, parts
        self._program, self._nodes = placement.program, placement.nodes
        self._costs, self._cold = placement.problem.costs, placement.problem.cold_start
        options = placement.options
        self.largest_mb = [max((o.limit_mb for o in each), default=0.0) for each in options.of]
        self.held_bytes: list[Expression] = []
        """For each node, the activation that its partition holds while it runs."""
        self.resident_bytes: list[Expression] = []
        """For each node, the weights that its partition keeps in the EPC."""
        self.memory_mb: list[Expression] = []
        self.overflows: list[Expression] = []
        if parts.merges:
            self._hold_activations()
            self._sum_resident_weights()
            self._pay_for_paging()
        if self._cold or self._costs.switch == "overflow":
            for server in placement.servers:
                self._flag_overflow(server, overflow_margin)

    def _hold_activations(self) -> None:
        """(M9) A node holds its own activation, and the tensors that wait in its partition."""
        place, program, same = self._placement, self._program, self._parts.same
        for i, node in enumerate(self._nodes.all):
            amounts = [choice.form.activation_bytes * choice.taken for choice in place.choices[i]]
            runs = 1 - place.having(i, 1) if node.is_barrier else 1
            for index, (producer, sizes, consumers) in enumerate(self._nodes.bystanders(i)):
                most = max(sizes.values())
                if not most:
                    continue
                waiting = program.quantity(f"waiting_{i}_{index}", most)
                size = total(size * place.having(producer, k) for k, size in sizes.items())
                readers = [same(i, consumer) for consumer in consumers if consumer > i]
                for reader in readers:
                    absent = 3 - same(producer, i) - reader - runs
                    program.require("M9", waiting - size + most * absent)
                if self._cold:
                    program.require("M9", size - waiting)
                    for needed in (same(producer, i), total(readers), runs):
                        program.require("M9", most * needed - waiting)
                amounts.append(waiting)
            held = program.quantity(f"held_{i}", place.options.held_bytes[i])
            program.require("M9", held - total(amounts))
            if self._cold:
                program.require("M9", total(amounts) - held)
            self.held_bytes.append(held)

    def _sum_resident_weights(self) -> None:
        """(M10) A resident partition keeps the weights of all its nodes."""
        place, program = self._placement, self._program
        weights = [{k: form.weight_bytes for k, form in n.forms.items()} for n in self._nodes.all]
        ranges = [(min(each.values()), max(each.values())) for each in weights]
        surplus = [
            total((size - least) * place.having(j, k) for k, size in weights[j].items())
            for j, (least, _) in enumerate(ranges)
        ]
        most_bytes = place.options.weight_bytes
        for i in range(len(self._nodes)):
            amounts = []
            for j, (least, most) in enumerate(ranges):
                if j != i and most:
                    same = self._parts.same(i, j)
                    # A shard weighs more than its least where its layer has fewer shards.
                    extra = program.quantity(f"weight_{i}_{j}", most - least)
                    program.require("M10", extra - surplus[j] + (most - least) * (1 - same))
                    amounts += [least * same, extra]
            resident = program.quantity(f"resident_{i}", most_bytes)
            slack = resident - place.resident_bytes(i)
            program.require("M10", slack)
            program.require("M10", slack - total(amounts) + most_bytes * place.streamed[i])
            self.resident_bytes.append(resident)

    def _pay_for_paging(self) -> None:
        """(M11) A partition's memory is its largest need, and each node's option must cover it."""
        place, program, costs = self._placement, self._program, self._costs
        for i, choices in enumerate(place.choices):
            memory = program.quantity(f"memory_{i}", self.largest_mb[i])
            need = self._need_mb(self.held_bytes[i], self.resident_bytes[i], place.streamed[i])
            program.require("M11", memory - need + costs.runtime_mb * (1 - place.present[i]))
            covered = total(c.option.allowance_mb * c.taken + c.excess_mb for c in choices)
            program.require("M11", covered - memory)
            self.memory_mb.append(memory)
        for (i, j), same in self._parts.near.items():
            program.match("M11", self.memory_mb[i], self.memory_mb[j], same)

    def _flag_overflow(self, s: int, margin: float) -> None:
        """(M12) A server overflows if its share exceeds its EPC; on a cold start, only if."""
        place, program = self._placement, self._program
        epc_mb = place.problem.cluster.servers[s].epc_mb
        overflows = program.binary(f"overflows_{s}")
        streams = program.fraction(f"streams_{s}")
        here = [[c for c in choices if c.option.server == s] for choices in place.choices]
        streaming = [total(c.taken for c in choices if c.option.streamed) for choices in here]
        for streamed in streaming:
            program.require("M12", streams - streamed)
        ample_bytes = 2 * epc_mb * MB  # Any more overflows no harder, and spoils the scale.
        weights = total(min(c.resident_bytes, ample_bytes) * c.taken for cs in here for c in cs)
        weights_bytes = program.quantity(f"share_{s}", place.options.weight_bytes)
        program.require("M12", weights_bytes - weights)
        peak_bytes = program.quantity(f"peak_{s}", max(place.options.held_bytes))
        for held, on in zip(self.held_bytes, place.on, strict=True):
            program.require("M12", peak_bytes - held, on[s])
        share_mb = self._need_mb(peak_bytes, weights_bytes, streams)
        program.require("M12", epc_mb - share_mb, 1 - overflows)
        if self._cold:
            program.require("M12", total(streaming) - streams)
            program.require("M12", weights - weights_bytes)
            program.require("M12", share_mb - epc_mb * (1 + margin), overflows)
            witnesses = [program.binary(f"witness_{i}_{s}") for i in range(len(self._nodes))]
            for witness, held, on in zip(witnesses, self.held_bytes, place.on, strict=True):
                program.require("M12", on[s] - witness)
                program.require("M12", held - peak_bytes, witness)
            # An unused server is free to overflow: it may have to, if the runtime alone does.
            for on in place.on:
                program.require("M12", total(witnesses) - overflows - on[s] + 1)
        self.overflows.append(overflows)

    def _need_mb(self, peak: Expression, resident: Expression, streams: Expression) -> Expression:
        costs = self._costs
        weighed = (costs.fragmentation / MB) * peak + (1 / MB) * resident
        return costs.runtime_mb + weighed + costs.ring_mb * streams
