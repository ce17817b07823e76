"""Baselines that cut every GPU into instances of one size."""

from __future__ import annotations

import heapq

from partopt.mig.problem.capacity import capacity
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.gpus import Profile
from partopt.mig.problem.packing import pack
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import NoPlanError, Problem


def equal_instances(problem: Problem, gpus: int) -> Plan:
    """Use the one instance size that sustains the highest rate."""
    plans, reasons = [], []
    for profile in problem.gpu.profiles:
        try:
            plans.append(_one_size(problem, gpus, profile))
        except NoPlanError as error:
            reasons.append(str(error))
    if not plans:
        raise NoPlanError("No one instance size serves the pool. " + " ".join(reasons))
    return max(plans, key=lambda plan: evaluate(problem, plan).rate_qps)


def whole_gpus(problem: Problem, gpus: int) -> Plan:
    """Give each model whole GPUs, as without MIG."""
    return _one_size(problem, gpus, problem.gpu.whole)


def _one_size(problem: Problem, gpus: int, profile: Profile) -> Plan:
    """Hand each instance to the bottleneck, which is optimal for a single size."""
    single = problem.gpu.count([profile])
    index = single.index(1)
    spare = gpus * len(profile.starts) - len(problem.models)
    if spare < 0:
        raise NoPlanError(f"{gpus} GPUs hold too few {profile.name} for one to each model.")
    for model, cells in problem.usable_ms.items():
        for batch in problem.shares:
            if (batch, index) not in cells:
                raise NoPlanError(f"On {profile.name}, {model} cannot serve batch {batch} in time.")
    each_qps = {model: capacity(problem, model, single).rate_qps for model in problem.models}
    held = dict.fromkeys(problem.models, 1)
    queue = sorted((rate, model) for model, rate in each_qps.items())
    for _ in range(spare):
        model = queue[0][1]
        held[model] += 1
        heapq.heapreplace(queue, (held[model] * each_qps[model], model))
    return pack(problem.gpu, gpus, {m: tuple(n * one for one in single) for m, n in held.items()})
