"""Reach a rate from a running plan, touching the fewest instances."""

from __future__ import annotations

from ortools.sat.python import cp_model

from partopt.formulations.cpsat_run import Values
from partopt.mig.formulations.pool_model import Budget, Cuts, PoolModel
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.gpus import Slot
from partopt.mig.problem.plan import Instance, Placed, Plan
from partopt.mig.problem.problem import Problem


def touched(old: Plan, new: Plan) -> tuple[int, int]:
    """Return how many instances are stopped, and how many started."""
    return len(old.without(new)), len(new.without(old))


def least_change(
    problem: Problem, old: Plan, fresh: Plan, rate_qps: float, budget: Budget
) -> tuple[Plan, bool]:
    """Return a plan that sustains the rate, as ``fresh`` does and on as many GPUs.

    It stops the fewest instances of ``old``, then starts the fewest; the flag says whether
    that is proven.
    """
    gpus = len(fresh.gpus)
    pool = PoolModel(Cuts(problem), gpus, rate_qps, budget)
    kept = {
        (number, instance): pool.model.new_bool_var("")
        for number, instance in old
        if number < gpus and instance.model in problem.models
    }
    started = [
        {slot: pool.model.new_bool_var("") for slot in problem.gpu.slots} for _ in range(gpus)
    ]
    _keep_slices_apart(pool, kept, started)
    _count_instances(pool, kept, started)
    flags = [flag for slots in started for flag in slots.values()]
    pool.model.minimize(sum(flags) - (gpus * problem.gpu.whole.slices + 1) * sum(kept.values()))
    best, last = fresh, fresh

    def keep(values: Values) -> None:
        nonlocal best, last
        last = _read_plan(pool, values, kept, started)
        if touched(old, last) <= touched(old, best) and evaluate(problem, last).sustains(rate_qps):
            best = last

    outcome = pool.solve(keep)
    return best, outcome.verdict == "solved" and touched(old, best) <= touched(old, last)


Kept = dict[Placed, cp_model.IntVar]
Started = list[dict[Slot, cp_model.IntVar]]


def _keep_slices_apart(pool: PoolModel, kept: Kept, started: Started) -> None:
    """(R1) A memory slice belongs to at most one instance, kept or started."""
    users = [[(p.mask(start), flag) for (p, start), flag in slots.items()] for slots in started]
    for (number, instance), flag in kept.items():
        users[number].append((instance.mask, flag))
    for on_gpu in users:
        for position in range(pool.problem.gpu.whole.memory_slices):
            pool.model.add_at_most_one(flag for mask, flag in on_gpu if mask >> position & 1)


def _count_instances(pool: PoolModel, kept: Kept, started: Started) -> None:
    """(R2) A model has its kept instances, and the models share the started ones."""
    for index, profile in enumerate(pool.problem.gpu.profiles):
        old = [(i.model, flag) for (_, i), flag in kept.items() if i.profile == profile]
        for name, held in pool.held.items():
            pool.model.add(held[index] >= sum(flag for model, flag in old if model == name))
        new = [slots[profile, start] for slots in started for start in profile.starts]
        pool.model.add(pool.total(index) == sum(new) + sum(flag for _, flag in old))


def _read_plan(pool: PoolModel, values: Values, kept: Kept, started: Started) -> Plan:
    profiles = pool.problem.gpu.profiles
    waiting = {
        profile: [name for name, held in pool.counts(values).items() for _ in range(held[index])]
        for index, profile in enumerate(profiles)
    }
    gpus: list[list[Instance]] = [[] for _ in started]
    for (number, instance), flag in kept.items():
        if values(flag):
            gpus[number].append(instance)
            waiting[instance.profile].remove(instance.model)
    for instances, slots in zip(gpus, started, strict=True):
        instances += [Instance(p, s, waiting[p].pop()) for (p, s), f in slots.items() if values(f)]
    return Plan(tuple(tuple(sorted(instances, key=lambda i: i.start)) for instances in gpus))
