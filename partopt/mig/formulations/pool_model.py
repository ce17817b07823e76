"""The part of the CP-SAT model that every objective shares: instances that sustain a rate."""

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

_TICKS = 10**9  # In the rate to sustain.
_FIRST_CUTS = 40

Cut = tuple[float, ...]
"""Queries a second for an instance of each profile; their sum bounds a model's rate."""


@dataclass
class Budget:
    """What is left of a solve's time, shared by all of its runs."""

    deadline: float  # On the clock of `time.monotonic`.
    seed: int = 0
    threads: int = 1
    keep_on_interrupt: bool = True
    interrupted: bool = False

    def interrupt(self) -> None:
        """End the solve after Ctrl-C."""
        self.interrupted = True
        if not self.keep_on_interrupt:
            raise KeyboardInterrupt

    @property
    def left_s(self) -> float:
        return 0.0 if self.interrupted else max(0.0, self.deadline - time.monotonic())

    def run(
        self,
        model: cp_model.CpModel,
        most_s: float = math.inf,
        found: Callable[[Values], object] | None = None,
    ) -> Outcome:
        outcome = run_cpsat(
            model,
            min(self.left_s, most_s),
            threads=self.threads,
            seed=self.seed,
            parameters={"linearization_level": 2},
            on_solution=found,
        )
        if outcome.interrupted:
            self.interrupt()
        return outcome


class Cuts:
    """The cuts found so far for each model. They hold at every rate."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.known: dict[str, dict[Cut, None]] = {name: {} for name in problem.models}
        draws = random.Random(0)
        for name in problem.models:
            for _ in range(_FIRST_CUTS):
                counts = [draws.choice((0, 0, 1, 2, 5, 20)) for _ in problem.gpu.profiles]
                self.learn(name, counts, math.inf)

    def learn(self, name: str, counts: Sequence[int], rate_qps: float) -> Cut | None:
        """Return the cut that is tight at these instances, if they miss the rate and it is new."""
        priced = capacity(self.problem, name, counts)
        rates = priced_rates(self.problem, name, priced.prices)
        if rates is None or priced.rate_qps >= rate_qps:
            return None
        cut = tuple(float(f"{rate * (1 + 1e-11):.12g}") for rate in rates)
        if cut in self.known[name]:
            return None
        self.known[name][cut] = None
        return cut


class PoolModel:
    """Each model's instance counts. Every rounding favours the rate, so bounds stay true."""

    def __init__(self, cuts: Cuts, gpus: int, rate_qps: float, budget: Budget) -> None:
        self.problem = cuts.problem
        self._cuts, self._gpus, self._rate_qps, self._budget = cuts, gpus, rate_qps, budget
        self.model = cp_model.CpModel()
        self.held = {name: self._instances(self.model, name) for name in self.problem.models}
        self._need_whole_slices()

    def total(self, index: int) -> cp_model.LinearExprT:
        """Return the instances of one profile, over all models."""
        return sum(held[index] for held in self.held.values())

    def counts(self, values: Values) -> dict[str, Counts]:
        return {name: tuple(map(values, held)) for name, held in self.held.items()}

    def solve(self, found: Callable[[Values], object], most_s: float = math.inf) -> Outcome:
        """Run CP-SAT, adding the cuts that its answer breaks, until it breaks none."""
        while True:
            outcome = self._budget.run(self.model, most_s, found)
            counts = self.counts(outcome.values) if outcome.values else {}
            learnt = {n: self._cuts.learn(n, held, self._rate_qps) for n, held in counts.items()}
            for name, cut in learnt.items():
                if cut:
                    self._sustain_rate(self.model, self.held[name], cut)
            if not (any(learnt.values()) and self._budget.left_s):
                return outcome

    def _instances(self, model: cp_model.CpModel, name: str) -> list[cp_model.IntVar]:
        cells = self.problem.usable_ms[name]
        usable = {index for _, index in cells}
        held = [
            model.new_int_var(0, self._gpus * len(profile.starts) * (index in usable), "")
            for index, profile in enumerate(self.problem.gpu.profiles)
        ]
        for batch in self.problem.shares:
            # (M3) Each batch size has an instance that serves it within the objective.
            model.add(sum(held[index] for b, index in cells if b == batch) >= 1)
        for cut in self._cuts.known[name]:
            self._sustain_rate(model, held, cut)
        return held

    def _sustain_rate(self, model: cp_model.CpModel, held: list[cp_model.IntVar], cut: Cut) -> None:
        """(M4) At any prices, the work of the queries is worth no more than the instances."""
        ticks = [math.ceil(min(rate / self._rate_qps, 1) * _TICKS) for rate in cut]
        model.add(cp_model.LinearExpr.weighted_sum(held, ticks) >= _TICKS - 1)

    def _need_whole_slices(self) -> None:
        """(M5) A model takes at least the slices that it would need with the GPUs to itself."""
        slices = [profile.slices for profile in self.problem.gpu.profiles]
        for name, held in self.held.items():
            if not self._budget.left_s:
                return
            alone = cp_model.CpModel()
            alone.minimize(cp_model.LinearExpr.weighted_sum(self._instances(alone, name), slices))
            least = math.ceil((self._budget.run(alone, most_s=1).bound or 0) - 1e-6)
            self.model.add(cp_model.LinearExpr.weighted_sum(held, slices) >= least)
