"""Starting an exact solve from `search`."""

from partopt.formulations.incumbent import Incumbent
from partopt.formulations.work_bound import overhead_ms
from partopt.heuristics.search.planner import Planner
from partopt.relaxation.tables import Relaxation


def warm_start(incumbent: Incumbent, relaxation: Relaxation, effort: float = 1.0) -> Planner:
    """Offer the plans of `search` as they come, and return its planner."""
    planner = Planner(relaxation, incumbent.seed, lambda: incumbent.done, incumbent.threads)
    if relaxation.complete:
        incumbent.prove(planner.layerwise.path_ms + overhead_ms(incumbent.problem), "paths")
    planner.search(effort, lambda: offer_best(incumbent, planner))
    incumbent.tolerant = effort >= 1
    return planner


def offer_best(incumbent: Incumbent, planner: Planner) -> None:
    """Offer the planner's best plan, if it claims to be an improvement."""
    if not incumbent.closed and planner.best.latency_ms < incumbent.latency_ms:
        incumbent.offer(planner.plan)
