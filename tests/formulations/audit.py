"""Checks of every bound against an optimum found another way.

The tests run a quick sample. `python -m tests.formulations.audit FIRST LAST` runs any range.
"""

import random
import sys
import time
from dataclasses import replace
from unittest import mock

import numpy as np

from partopt import PRESETS, Cluster, Layer, Link, Partition, Plan, Problem, Server, solve
from partopt.formulations import cpsat
from partopt.formulations.auto.decomposition import Decomposition
from partopt.formulations.auto.fleets import Fleets
from partopt.formulations.auto.rounds import spells
from partopt.formulations.auto.stays import Stays
from partopt.formulations.auto.stretches import Stretches, cut_ends
from partopt.formulations.cpsat import solving
from partopt.formulations.cpsat.spreading import Debts
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Scope
from partopt.formulations.work_bound import overhead_ms, work_bound
from partopt.heuristics.search.planner import Planner
from partopt.problem.graph import MB
from partopt.relaxation import families
from partopt.relaxation.paths import only_on
from partopt.relaxation.segments import SKIP_SPAN, Segment, segments
from partopt.relaxation.tables import Relaxation, charged
from tests.enumeration import optimum
from tests.problems import graph_of, random_problem

SHAPES = [(4, 2, 1), (3, 2, 2), (4, 3, 1), (5, 2, 1), (2, 3, 3)]


def tiny_problem(seed):
    """A problem that can be enumerated."""
    layers, servers, max_split = SHAPES[seed % len(SHAPES)]
    problem = random_problem(seed, layers, servers, max_split)
    splittable = sum(layer.kind != "other" for layer in problem.graph.layers)
    return replace(problem, max_split=min(max_split, 4 - splittable) if splittable < 4 else 1)


def blocky_problem(seed):
    """Repeated forks with crowds and heavy layers between them, where the stay bound bites."""
    rng = random.Random(seed)
    width, depth = rng.choice([(2, 1), (2, 1), (2, 2), (3, 1)])
    size, part = rng.choice([0.05, 0.5, 1]) * MB, rng.choice([0.01, 0.3]) * MB
    heavy, skip = rng.choice([10, 25, 45]), rng.random() < 0.2
    rows = []

    def add(sources, work_ms, weights_mb, output, kind="Other"):
        layer = Layer(
            f"L{len(rows)}", work_ms * rng.uniform(0.7, 1.3), weights_mb * MB, output, kind
        )
        rows.append((layer, output, sources))
        return layer.name

    last = add([], 5, heavy, size)
    for _ in range(2 if width * depth == 2 else 1):
        ends = []
        for _ in range(width):
            end = last
            for _ in range(depth):
                end = add([end], 12, rng.choice([0, heavy / 2]), part)
            ends.append(end)
        last = add(ends + [last] * skip, 8, heavy, size)
        last = add(
            [last], 10, heavy, size, "Linear" if len(rows) < 7 and seed % 3 == 0 else "Other"
        )
    servers = [Server(1, rng.choice([64, 93]))] * rng.choice([2, 3])
    if rng.random() < 0.3:
        servers[-1] = Server(rng.choice([0.7, 1.5]), rng.choice([40, 93]))
    cluster = Cluster(tuple(servers), Link(rng.choice([200, 1000, 10000]), rng.choice([0.5, 5])))
    costs = rng.choice([PRESETS["sgx1"]] * 3 + [PRESETS["sgx1-step"], PRESETS["no-swap"]])
    costs = replace(costs, paging_mb_per_ms=rng.choice([0.5, 1, 4]))
    return Problem(graph_of(*rows), cluster, costs, 2, rng.random() < 0.1)


def swapping_problem(seed):
    """One fork between heavy layers, where every switch costs and good plans change server."""
    rng = random.Random(seed)
    size, part = rng.choice([0.05, 0.3]) * MB, rng.choice([0.01, 0.1]) * MB
    rows = []

    def add(sources, work_ms, weights_mb, output, kind="Other"):
        layer = Layer(f"L{len(rows)}", work_ms * rng.uniform(0.8, 1.2), weights_mb * MB, 0, kind)
        rows.append((layer, output, sources))
        return layer.name

    kinds = ["Other"] * 3
    kinds[rng.randrange(3)] = rng.choice(["Linear", "Conv", "Other"])
    entry = add([add([], 10, rng.choice([2, 10, 39]), 20 * MB)], 1, 0, size)
    fork = [add([entry], 8, rng.choice([0, 4]), size, kind) for kind in kinds[: rng.choice([1, 2])]]
    heads = [add([add(fork, 4, 0, part)], 3, 0, part) for _ in range(2)]
    add([add(heads, 8, rng.choice([0, 4]), 20 * MB, kinds[2])], 10, rng.choice([2, 10, 39]), size)
    link = Link(rng.choice([1000, 3000]), rng.choice([0.5, 3]))
    cluster = Cluster((Server(1, 52),) * rng.choice([2, 3, 4]), link)
    costs = replace(PRESETS["sgx1"], switch="always", jump=4.0, runtime_mb=0.0, hmac_mb_per_ms=0.1)
    return Problem(graph_of(*rows), cluster, costs, 2)


class Witness(Incumbent):
    """Starts from a poor plan, never tires, and notes the best bound of each argument."""

    def __init__(self, problem):
        plan = Plan((Partition(tuple(problem.graph.position), 0, "streamed"),))
        super().__init__(problem, plan, time.monotonic() + 600)
        self.bounds = {}

    def prove(self, bound_ms, argument):
        self.bounds[argument] = max(self.bounds.get(argument, 0.0), bound_ms)


def by_cpsat(problem):
    """Return the latency and bound of the whole model alone, from a poor start."""
    plan = Plan((Partition(tuple(problem.graph.position), 0),))
    incumbent = Incumbent(problem, plan, time.monotonic() + 120)
    cpsat.solve(incumbent)
    return incumbent.latency_ms, incumbent.bound_ms


@mock.patch.object(families, "SMALLEST_CROWD", 2)
@mock.patch("partopt.formulations.auto.stretches._SIZES", (2, 4, 6))
def every_bound(problem):
    """Push each bound as far as it goes, with crowds from two layers up."""
    witness, relaxation = Witness(problem), Relaxation.of(problem)
    witness.prove(work_bound(problem), "work")
    planner = Planner(relaxation, 0)
    witness.prove(planner.layerwise.path_ms + overhead_ms(problem), "paths")
    decomposition = Decomposition(witness, planner)
    decomposition.chain()
    for _ in range(3):
        planner.layerwise.sweep(0, lambda: False, 0, decomposition.exits_ms)
        decomposition.narrow_new(lambda: False)
        for job in decomposition.jobs(witness.slack_ms / 10):
            job.run(10, 1)
        decomposition.chain()
    parts = segments(problem.graph)
    spans_ms = np.array([decomposition.span_ms(part) for part in parts])
    stretches = Stretches(witness, relaxation, parts)
    for _ in range(3):
        for job in stretches.jobs(spans_ms):
            job.run(10, 1)
    stretches.prove(spans_ms)
    if problem.cold_start:
        fleets = Fleets(witness, relaxation, spells)
        for job in (job for _ in range(2) for job in fleets.jobs(decomposition.bound_ms)):
            job.run(0.5, 1)
    elif problem.costs.switch != "never":
        stays = Stays(witness, relaxation, parts)
        stays.prove(spans_ms)
        for job in stays.jobs():
            job.run(10, 1)
        stays.prove(spans_ms)
    return witness.bounds


def check_bounds(problem, best_ms):
    bounds = every_bound(problem)
    assert max(bounds.values()) <= best_ms * (1 + 1e-9) + 1e-12, (bounds, best_ms)
    return bounds


def check_solved(latency_ms, bound_ms, best_ms):
    assert bound_ms <= best_ms * (1 + 1e-9), (bound_ms, best_ms)
    assert latency_ms <= bound_ms * (1 + 1e-4), (latency_ms, bound_ms)


def audit_tiny(seed):
    """Both solvers prove what enumeration finds, and no bound passes it."""
    problem = tiny_problem(seed)
    best_ms = optimum(problem)
    check_solved(*by_cpsat(problem), best_ms)
    result = solve(problem, threads=1)
    check_solved(result.latency_ms, result.lower_bound_ms, best_ms)
    check_bounds(problem, best_ms)


def audit_blocky(seed):
    """No bound passes the best plan of the plain formulation."""
    problem = blocky_problem(seed)
    return check_bounds(problem, solve(problem, "cpsat", threads=1, time_limit_s=1).latency_ms)


def audit_cold(seed):
    """No bound passes the optimum of a cold start that is cheap enough to use several servers."""
    problem, rng = tiny_problem(seed), random.Random(seed)
    costs = replace(
        problem.costs,
        create_ms=rng.choice([0, 1, 5]),
        attestation_ms=rng.choice([0, 1, 5]),
        sigma_ms=0,
        tls_ms=0,
        paging_mb_per_ms=rng.choice([1, 10, 1000]),
    )
    problem = replace(problem, costs=costs, cold_start=True)
    best_ms = optimum(problem)
    return check_bounds(problem, best_ms).get("fleets", 0.0) / best_ms


@mock.patch.object(families, "SMALLEST_CROWD", 2)
def audit_swapping(seed):
    """Under the debts that a good plan has, no bound on its fork passes the time that it takes.

    Return the bound's share of that time, or `None` if the plan keeps the fork on one server.
    """
    problem = swapping_problem(seed)
    schedule = solve(problem, "cpsat", threads=1, time_limit_s=1).schedule
    graph, relaxation = problem.graph, Relaxation.of(problem)
    parts, t = segments(graph, SKIP_SPAN), relaxation.tables
    index, fork = max(enumerate(parts), key=lambda pair: len(pair[1].layers))
    runs = {schedule.graph.layers[m].name: run for run in schedule.runs for m in run.members}
    entry, last = runs[f"L{fork.first - 1}"], runs[f"L{fork.last}"]
    inside = {name for name in runs if int(name[1:].split("#")[0]) in fork.layers}
    if all(runs[name].server == entry.server for name in inside):
        return None
    ms_per_byte = problem.costs.load_ms(1.0)

    def swap_ms(run):
        members = (schedule.graph.layers[member] for member in run.members)
        weights = (layer.weight_bytes for layer in members if layer.name not in inside)
        return None if run.price.streamed else ms_per_byte * sum(weights)

    swaps_ms = swap_ms(entry), swap_ms(last)
    debts = Debts(
        entry.server, last.server, ms_per_byte, charged(t, ms_per_byte).task_ms, *swaps_ms
    )
    span_ms = np.diff(cut_ends(schedule, parts))[index]
    ends_ms = only_on(t, entry.server), only_on(t, last.server)
    scope = Scope(t, relaxation.classes, fork, *ends_ms, 1.1 * span_ms)
    found = solving.bound_coarsely(
        Witness(problem), scope, (fork,), Effort(10, 1, 0.01), 0.0, debts
    )
    assert found.bound_ms <= span_ms * (1 + 1e-9), (found.bound_ms, span_ms)
    return found.bound_ms / span_ms


def audit_dominance(seed):
    """Keeping shards together leaves the relaxation's optimum as it is."""
    problem = random_problem(seed, 5 + seed % 2, 2, 2 + seed % 2)
    problem = replace(problem, costs=replace(problem.costs, gamma=1 - 0.05 * (seed % 3)))
    relaxation, witness = Relaxation.of(problem), Witness(problem)
    everything, free = Segment(0, len(problem.graph) - 1), np.zeros(2)
    scope = Scope(relaxation.tables, relaxation.classes, everything, free, free, witness.latency_ms)
    effort = Effort(10, 1, 1e-5 * witness.latency_ms)
    with mock.patch.object(solving, "keep_shards_together"):
        plain = solving.solve_relaxed(witness, scope, effort)
    found = solving.solve_relaxed(witness, scope, effort)
    assert abs(found.bound_ms - plain.bound_ms) <= effort.slack_ms, (found, plain)


AUDITS = audit_tiny, audit_blocky, audit_cold, audit_swapping, audit_dominance

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    for seed in seeds:
        for audit in AUDITS:
            try:
                audit(seed)
            except Exception as error:
                print(audit.__name__, seed, repr(error), flush=True)
    print(f"Checked {len(AUDITS) * len(seeds)} problems.")
