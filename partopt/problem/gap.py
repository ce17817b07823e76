"""How far a value is from the optimum, and when that is proven."""

import math
from dataclasses import dataclass
from typing import Self

TOLERANCE = 1e-4


def excess(value: float, reference: float) -> float:
    """Return how far `value` lies above `reference`, as a fraction of it; never below 0."""
    if value <= reference:
        return 0.0
    return value / reference - 1 if reference > 0 else math.inf


def is_proven(value: float, lower_bound: float) -> bool:
    """Return whether `value` is within 0.01% of a lower bound, and so counts as optimal."""
    return excess(value, lower_bound) <= TOLERANCE


@dataclass(frozen=True)
class Gap:
    """The interval that holds `value / optimum - 1`: one point once the optimum is proven."""

    low: float
    high: float

    @classmethod
    def of(cls, value: float, best: float, lower_bound: float) -> Self:
        """Return the gap of a value to minimise, given the best of all methods and a bound."""
        low = excess(value, best)
        return cls(low, low if is_proven(best, lower_bound) else excess(value, lower_bound))

    def __str__(self) -> str:
        return f"{self.low:.2%}" if self.low == self.high else f"{self.low:.2%} to {self.high:.2%}"
