"""Degrees, servers and weight modes: (M1) to (M3) of formulations/milp.md."""

import itertools
from typing import NamedTuple

from partopt.formulations.milp.nodes import Nodes
from partopt.formulations.milp.options import Option, Options
from partopt.formulations.milp.program import Expression, Program, total
from partopt.problem.graph import Layer
from partopt.problem.problem import Problem


class Choice(NamedTuple):
    """An option, the layer that the node then is, whether it is taken, and the MB paid for."""

    option: Option
    form: Layer
    taken: Expression
    excess_mb: Expression

    @property
    def time_ms(self) -> Expression:
        """The node's time if it takes this option, else 0."""
        return self.option.time_ms * self.taken + self.option.ms_per_mb * self.excess_mb

    @property
    def resident_bytes(self) -> float:
        """The weights that this option keeps in the EPC."""
        return 0.0 if self.option.streamed else self.form.weight_bytes


class Placement:
    """Where and how each node runs. Every other part of the model builds on this one."""

    def __init__(self, program: Program, problem: Problem, nodes: Nodes, horizon_ms: float) -> None:
        self.program, self.problem, self.nodes = program, problem, nodes
        self.horizon_ms = horizon_ms
        self.options = Options(problem, nodes, horizon_ms)
        self.servers = range(len(problem.cluster))
        self.degree: list[dict[int, Expression]] = []
        """For each layer and degree, whether the layer has it."""
        self.choices: list[list[Choice]] = []
        self.present: list[Expression] = []
        self.on: list[list[Expression]] = []
        self.streamed: list[Expression] = []
        self._choose_degrees()
        self._place_each_node_once()
        self._break_symmetry()

    def having(self, i: int, degree: int | None) -> Expression:
        """Return whether the layer of node `i` has a degree; `None` is any."""
        return 1 if degree is None else self.degree[self.nodes.all[i].layer][degree]

    def busy_ms(self, i: int, server: int | None = None) -> Expression:
        """Return the time of node `i`, or its time on one server."""
        return total(c.time_ms for c in self.choices[i] if server in (None, c.option.server))

    def resident_bytes(self, i: int) -> Expression:
        """Return the weights that node `i` keeps in the EPC."""
        return total(choice.resident_bytes * choice.taken for choice in self.choices[i])

    def _choose_degrees(self) -> None:
        """(M1) A layer has one degree."""
        for v in range(len(self.problem.graph)):
            degrees = self.problem.degrees(v)
            if len(degrees) == 1:
                self.degree.append({1: 1})
                continue
            self.degree.append({k: self.program.binary(f"degree_{v}_{k}") for k in degrees})
            self.program.equate("M1", total(self.degree[v].values()), 1)

    def _place_each_node_once(self) -> None:
        """(M2) A node that is present takes one option, of the form that its degree gives it."""
        program = self.program
        for i, node in enumerate(self.nodes.all):
            choices = []
            for index, option in enumerate(self.options.of[i]):
                taken = program.binary(f"option_{i}_{index}")
                room_mb = option.limit_mb - option.allowance_mb
                excess_mb = program.quantity(f"excess_{i}_{index}", room_mb)
                program.require("M2", room_mb * taken - excess_mb)
                choices.append(Choice(option, node.forms[option.degree], taken, excess_mb))
            wanted = {k: self.having(i, k) for k in node.forms}
            if node.is_barrier:  # One form serves every split.
                wanted[2] = 1 - wanted[1]
            for k, needed in wanted.items():
                program.equate(
                    "M2", total(c.taken for c in choices if c.option.degree == k), needed
                )
            on = [program.binary(f"on_{i}_{s}") for s in self.servers]
            for s in self.servers:
                program.equate("M2", total(c.taken for c in choices if c.option.server == s), on[s])
            streamed = program.binary(f"streamed_{i}")
            program.equate("M2", total(c.taken for c in choices if c.option.streamed), streamed)
            self.choices.append(choices)
            self.present.append(total(wanted.values()) if node.optional else 1)
            self.on.append(on)
            self.streamed.append(streamed)

    def _break_symmetry(self) -> None:
        """(M3) Like servers come into use in order, and a layer's shards ascend by server."""
        for group in self.problem.cluster.classes:
            for lower, higher in itertools.pairwise(group):
                # The first nodes give nearly all of the gain, and the rows grow with each one.
                for i, on in enumerate(self.on[:40]):
                    earlier = total(other[lower] for other in self.on[:i])
                    self.program.require("M3", earlier - on[higher])
        for shards in self.nodes.readers:
            for i, j in itertools.pairwise(shards):
                for s in self.servers[1:]:
                    slack = total(self.on[i][:s]) - total(self.on[j][:s])
                    self.program.require("M3", slack)
