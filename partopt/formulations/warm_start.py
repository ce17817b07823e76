"""Starting an exact solve from `search`."""

from partopt.formulations.incumbent import Incumbent
from partopt.formulations.work_bound import overhead_ms
from partopt.heuristics.search.planner import Planner
from partopt.relaxation.tables import Relaxation


def warm_start(incumbent: Incumbent) -> Planner:
    """Offer the plans of `search` as they come, and return its planner."""
    planner = Planner(Relaxation.of(incumbent.problem), incumbent.seed, lambda: incumbent.done)
    if planner.relaxation.complete:
        incumbent.prove(planner.layerwise.path_ms + overhead_ms(incumbent.problem), "paths")
    planner.search(1.0, lambda: offer_best(incumbent, planner))
    incumbent.tolerant = True
    return planner


def offer_best(incumbent: Incumbent, planner: Planner) -> None:
    """Offer the planner's best plan, if it claims to be an improvement."""
    if planner.best.latency_ms < incumbent.latency_ms:
        incumbent.offer(planner.plan)
