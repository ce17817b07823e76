"""Whether a plan was made for this network.

Times differ at each measuring, so the test is structure: the layers' names and order, and the
memory that the plan records for each partition, which follows from tensor and weight sizes.
"""

import math

from partopt.datasets.loading import load
from partopt.datasets.results import StoredPlan
from partopt.problem.cluster import MAX_SERVERS
from partopt.problem.errors import InputError, InvalidPlanError
from partopt.problem.evaluator import Schedule, evaluate, price_partition
from partopt.problem.graph import Graph


def match_plan(graph: Graph, stored: StoredPlan) -> Schedule:
    """Return a plan's schedule on a network's layers, or refuse the plan."""
    plan, settings = stored.plan, dict(stored.settings)
    window = settings.pop("layers", None)
    if "cluster" not in settings:
        used = 1 + max([0, *(partition.server for partition in plan.partitions)])
        settings["servers"] = min(used, MAX_SERVERS)
    settings["max_split"] = min(max([1, *plan.splits.values()]), MAX_SERVERS)
    try:
        schedule = evaluate(load(graph, **settings), plan)
    except InvalidPlanError as error:
        listed = {name for partition in plan.partitions for name in partition.layers}
        if graph.position.keys() <= listed:
            raise InputError(f"the plan cannot run on this model: {error}") from None
        origin = f"only the layers {window}" if window else "another model"
        raise InputError(
            f"the plan was made for {origin}: {error} Make one from this model's whole profile."
        ) from None
    if "costs" in settings:
        _compare_memory(schedule, stored)
    return schedule


def _compare_memory(schedule: Schedule, stored: StoredPlan) -> None:
    problem = schedule.problem
    entries = stored.record.get("plan", stored.record)["partitions"]
    for index, (run, entry) in enumerate(zip(schedule.runs, entries, strict=True)):
        recorded_mb = entry.get("memory_mb")
        server = problem.cluster.servers[run.server]
        # Either weight mode will do, so that a plan's modes can be edited.
        needs_mb = [
            price_partition(schedule.graph, problem.costs, run.members, server, mode).memory_mb
            for mode in (False, True)
        ]
        if isinstance(recorded_mb, int | float) and not any(
            math.isclose(recorded_mb, need_mb, rel_tol=1e-9) for need_mb in needs_mb
        ):
            raise InputError(
                f"the plan was made for another model or another --shape: partition {index} needs"
                f" {run.price.memory_mb:.9g} MB here, not {recorded_mb:.9g} MB. Plan again or, if"
                ' you moved layers by hand, delete each "memory_mb" from the plan.'
            )
