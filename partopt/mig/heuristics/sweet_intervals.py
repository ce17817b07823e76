"""Sweet intervals: the batch sizes that use each instance size well."""

from __future__ import annotations

from partopt.mig.problem.gpus import Profile
from partopt.mig.problem.latency import LatencyTable
from partopt.mig.problem.problem import Problem

KNEE_SHARE = 0.8


def knee(table: LatencyTable, model: str, profile: Profile) -> int | None:
    """Return the smallest batch that reaches 80% of the size's peak throughput, if any runs."""
    throughput = {batch: batch / ms for batch, ms in table.curve_ms(model, profile).items()}
    enough = KNEE_SHARE * max(throughput.values(), default=0)
    return min((batch for batch in throughput if throughput[batch] >= enough), default=None)


def sweet_sizes(problem: Problem, model: str) -> dict[int, int]:
    """Return ``GS``: for each batch size, the index of the profile that suits it.

    That is the smallest size that meets the objective and whose knee the batch does not pass,
    or else the one with the highest knee. Knees need not grow with size.
    """
    knees = [knee(problem.table, model, profile) or 0 for profile in problem.gpu.profiles]
    usable = problem.usable_ms[model]
    return {
        batch: min((max(batch - knees[index], 0), index) for b, index in usable if b == batch)[1]
        for batch in problem.shares
    }
