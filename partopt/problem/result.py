"""What a run of one method found."""

from dataclasses import dataclass
from typing import Literal

from partopt.problem.evaluator import Schedule
from partopt.problem.gap import is_proven
from partopt.problem.plan import Plan


@dataclass(frozen=True)
class Result:
    """A method's plan as the evaluator priced it, and what the method proved."""

    method: str
    schedule: Schedule
    runtime_s: float
    lower_bound_ms: float | None = None  # Heuristics prove no bound.
    bound_argument: str | None = None
    """The argument that gave the bound, by its name in `formulations/`."""
    interrupted: bool = False

    @property
    def plan(self) -> Plan:
        """The decisions."""
        return self.schedule.plan

    @property
    def latency_ms(self) -> float:
        """The evaluator's latency of the plan."""
        return self.schedule.latency_ms

    @property
    def status(self) -> Literal["optimal", "feasible"]:
        """`optimal` only if the latency is within 0.01% of a proven bound."""
        proven = self.lower_bound_ms is not None and is_proven(self.latency_ms, self.lower_bound_ms)
        return "optimal" if proven else "feasible"
