"""The figures of results without their plans, and the gaps among those of one problem."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from partopt.problem.gap import Gap, excess, is_proven


@dataclass(frozen=True)
class Score:
    """What tables and charts show of one result."""

    method: str
    status: str
    latency_ms: float
    lower_bound_ms: float | None
    bound_argument: str | None
    runtime_s: float
    partitions: int
    servers_used: int
    splits: int
    breakdown_ms: Mapping[str, float]

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        """Return the score of a result as it is stored."""
        partitions = record["plan"]["partitions"]
        return cls(
            record["method"],
            record["status"],
            record["latency_ms"],
            record["lower_bound_ms"],
            record["bound_argument"],
            record["runtime_s"],
            len(partitions),
            len({partition["server"] for partition in partitions}),
            len(record["plan"]["splits"]),
            record["breakdown_ms"],
        )

    @property
    def exact(self) -> bool:
        """Whether a solver made it."""
        return self.lower_bound_ms is not None


@dataclass(frozen=True)
class Scoreboard:
    """The scores of one or more methods on the problem that `label` names."""

    label: str
    scores: tuple[Score, ...]
    known_bound_ms: float | None = None
    """A lower bound from elsewhere than these methods."""

    @cached_property
    def best(self) -> Score:
        """The score with the least latency; of equals, a solver's."""
        return min(self.scores, key=lambda score: (score.latency_ms, not score.exact))

    @cached_property
    def lower_bound_ms(self) -> float | None:
        """The best bound, if there is one."""
        bounds = [self.known_bound_ms, *(score.lower_bound_ms for score in self.scores)]
        return max((bound_ms for bound_ms in bounds if bound_ms is not None), default=None)

    @cached_property
    def proven(self) -> bool:
        """Whether the best plan is proven optimal."""
        bound_ms = self.lower_bound_ms
        return bound_ms is not None and is_proven(self.best.latency_ms, bound_ms)

    @property
    def certified_gap(self) -> float:
        """How far the best plan may be from the optimum; infinite with no bound."""
        return excess(self.best.latency_ms, self.lower_bound_ms or 0.0)

    def gap(self, latency_ms: float) -> Gap:
        """Return the gap of a latency. With no bound, the interval has no upper end."""
        return Gap.of(latency_ms, self.best.latency_ms, self.lower_bound_ms or 0.0)

    def score(self, method: str) -> Score | None:
        """Return a method's score, if it has one."""
        return next((score for score in self.scores if score.method == method), None)

    def rows(self) -> list[dict[str, Any]]:
        """Return a tidy row for each score. With no bound, `gap_high` is `None`."""
        bound_ms = self.lower_bound_ms
        return [
            {
                "method": score.method,
                "status": score.status,
                "latency_ms": score.latency_ms,
                "best_ms": self.best.latency_ms,
                "lower_bound_ms": bound_ms,
                "proven": self.proven,
                "gap_low": (gap := self.gap(score.latency_ms)).low,
                "gap_high": None if bound_ms is None else gap.high,
                "runtime_s": score.runtime_s,
                "partitions": score.partitions,
                "servers_used": score.servers_used,
                "splits": score.splits,
                **{f"{cause.replace('-', '')}_ms": ms for cause, ms in score.breakdown_ms.items()},
            }
            for score in self.scores
        ]


def heuristic_gaps(boards: Iterable[Scoreboard]) -> dict[str, list[tuple[Gap, Scoreboard]]]:
    """Return each heuristic's gap on every problem that it has a plan for."""
    gaps: dict[str, list[tuple[Gap, Scoreboard]]] = {}
    for board in boards:
        for score in board.scores:
            if not score.exact:
                gaps.setdefault(score.method, []).append((board.gap(score.latency_ms), board))
    return gaps
