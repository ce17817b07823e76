"""The one evaluator: it checks any plan and gives the query rate that the plan sustains."""

from __future__ import annotations

from dataclasses import dataclass

from partopt.mig.problem.capacity import Capacity, capacity, unserved_batches
from partopt.mig.problem.gpus import Gpu
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem
from partopt.problem.errors import InvalidPlanError


@dataclass(frozen=True)
class Evaluation:
    capacities: dict[str, Capacity]

    @property
    def bottleneck(self) -> str:
        return min(self.capacities, key=lambda model: self.capacities[model].rate_qps)

    @property
    def rate_qps(self) -> float:
        """The rate at which the bottleneck's instances are always busy."""
        return self.capacities[self.bottleneck].rate_qps

    def sustains(self, rate_qps: float) -> bool:
        return self.rate_qps >= rate_qps * (1 - 1e-9)


def evaluate(problem: Problem, plan: Plan) -> Evaluation:
    """Price a plan, or raise `InvalidPlanError` with the reason that it cannot run."""
    check_layouts(problem.gpu, plan)
    counts = plan.counts(problem.gpu)
    for model in counts:
        if model not in problem.models:
            raise InvalidPlanError(f"The plan serves {model!r}, which is not in the pool.")
    for model in problem.models:
        if model not in counts:
            raise InvalidPlanError(f"The plan gives model {model!r} no instance.")
        if unserved := unserved_batches(problem, model, counts[model]):
            raise InvalidPlanError(
                f"No instance of {model!r} serves batch {unserved[0]} within {problem.slo_ms:g} ms."
            )
    return Evaluation({model: capacity(problem, model, counts[model]) for model in problem.models})


def check_layouts(gpu: Gpu, plan: Plan) -> None:
    """Raise `InvalidPlanError` unless the GPU accepts every layout of the plan."""
    for number, instances in enumerate(plan.gpus):
        used = 0
        for instance in instances:
            where = f"GPU {number}: {instance.profile.name} at slice {instance.start}"
            if (instance.profile, instance.start) not in gpu.slots:
                raise InvalidPlanError(f"{where} is not a placement that the {gpu.name} allows.")
            if used & instance.mask:
                raise InvalidPlanError(f"{where} shares memory slices with another instance.")
            used |= instance.mask
