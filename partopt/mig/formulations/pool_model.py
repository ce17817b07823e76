"""The part of the CP-SAT model that every objective shares: instances, and the rate they give."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ortools.sat.python import cp_model

from partopt.formulations.cpsat_run import Outcome, Values, run_cpsat
from partopt.mig.problem.capacity import capacity, priced_rates
from partopt.mig.problem.gpus import Counts
from partopt.mig.problem.problem import Problem

TICKS = 10**8  # In the highest rate that a model considers.
_FIRST_CUTS = 40


@dataclass
class Budget:
    """What is left of a solve's time, shared by all of its runs."""

    deadline: float  # On the clock of `time.monotonic`.
    seed: int = 0
    threads: int = 1
    interrupted: bool = False

    @property
    def left_s(self) -> float:
        return 0.0 if self.interrupted else max(0.0, self.deadline - time.monotonic())


class PoolModel:
    """Instance counts and a rate. Every rounding favours the rate, so bounds stay true."""

    def __init__(self, problem: Problem, gpus: int, most_qps: float) -> None:
        self.problem = problem
        self.tick_qps = most_qps / TICKS
        self.model = cp_model.CpModel()
        self.rate = self.model.new_int_var(0, TICKS, "rate")
        self.held = {name: self._instances(name, gpus) for name in problem.models}
        self._cuts: set[tuple[str, Counts]] = set()
        draws = random.Random(0)
        for name in problem.models:
            self._serve_every_batch(name)
            for _ in range(_FIRST_CUTS):
                counts = [draws.choice((0, 0, 1, 2, 5, 20)) for _ in problem.gpu.profiles]
                self._bound_rate(name, capacity(problem, name, counts).prices)

    def total(self, index: int) -> cp_model.LinearExprT:
        """Return the instances of one profile, over all models."""
        return sum(held[index] for held in self.held.values())

    def counts(self, values: Values) -> dict[str, Counts]:
        return {name: tuple(map(values, held)) for name, held in self.held.items()}

    def solve(self, budget: Budget, found: Callable[[Values], object], gap: float = 0) -> Outcome:
        """Run CP-SAT, adding the cuts that its solutions break, until they break none."""
        while True:
            seen: list[tuple[dict[str, Counts], int]] = []

            def note(values: Values, seen: list[tuple[dict[str, Counts], int]] = seen) -> None:
                seen.append((self.counts(values), values(self.rate)))
                found(values)

            outcome = run_cpsat(
                self.model,
                budget.left_s,
                threads=budget.threads,
                seed=budget.seed,
                relative_gap=gap,
                parameters={"linearization_level": 2},
                on_solution=note,
            )
            budget.interrupted |= outcome.interrupted
            added = [self._cut_off(counts, ticks * self.tick_qps) for counts, ticks in seen[::-1]]
            if not (added and added[0] and budget.left_s):
                return outcome

    def _instances(self, name: str, gpus: int) -> list[cp_model.IntVar]:
        usable = {index for _, index in self.problem.usable_ms[name]}
        return [
            self.model.new_int_var(0, gpus * len(profile.starts) * (index in usable), "")
            for index, profile in enumerate(self.problem.gpu.profiles)
        ]

    def _serve_every_batch(self, name: str) -> None:
        """(M3) Each batch size has an instance that serves it within the objective."""
        for batch in self.problem.shares:
            able = [self.held[name][i] for b, i in self.problem.usable_ms[name] if b == batch]
            self.model.add(sum(able) >= 1)

    def _bound_rate(self, name: str, prices: Sequence[float]) -> bool:
        """(M4) At any prices, the work of the queries is worth no more than the instances."""
        rates = priced_rates(self.problem, name, prices)
        if rates is None:
            return False
        ticks = tuple(math.ceil(min(rate / self.tick_qps, TICKS)) for rate in rates)
        if (name, ticks) in self._cuts:
            return False
        self._cuts.add((name, ticks))
        self.model.add(self.rate <= cp_model.LinearExpr.weighted_sum(self.held[name], ticks))
        return True

    def _cut_off(self, counts: dict[str, Counts], claimed_qps: float) -> bool:
        priced = {name: capacity(self.problem, name, held) for name, held in counts.items()}
        short = [name for name in priced if priced[name].rate_qps < claimed_qps * (1 - 1e-9)]
        return sum(self._bound_rate(name, priced[name].prices) for name in short) > 0
