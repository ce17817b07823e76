"""A PuLP problem that stays well scaled, whatever the units and sizes of what it models.

Every column runs from 0 to 1 and every row is divided by its largest coefficient. A term too
small for a solver to see is replaced by its most favourable value, which only relaxes the row.
"""

import math
from array import array
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import pulp

Expression: TypeAlias = Any
"""A PuLP variable or affine expression, or a number."""

_LARGEST = 100.0
_SMALLEST = 1e-6 * _LARGEST


class AbandonedError(Exception):
    """The model is no longer wanted, or has outgrown its budget."""


class Program:
    """Columns and rows. `affordable` is asked, given the number of rows, whether to go on."""

    def __init__(self, affordable: Callable[[int], bool]) -> None:
        self.problem = pulp.LpProblem("partopt", pulp.LpMinimize)
        self.variables: list[Expression] = []
        self.column: dict[str, int] = {}
        self.integers: list[int] = []
        self._starts, self._columns = array("i"), array("i")
        self._values, self._lower, self._upper = array("d"), array("d"), array("d")
        self._affordable = affordable

    def binary(self, name: str) -> Expression:
        """Return a new variable that is 0 or 1."""
        self.integers.append(len(self.column))
        return self._variable(name, pulp.LpInteger)

    def fraction(self, name: str) -> Expression:
        """Return a new variable from 0 to 1."""
        return self._variable(name, pulp.LpContinuous)

    def quantity(self, name: str, most: float, least: float = 0.0) -> Expression:
        """Return a new amount, in any unit, from `least` to `most`."""
        return (most - least) * self.fraction(name) + least if most > least else least

    def require(self, label: str, slack: Expression, when: Expression | None = None) -> None:
        """Add `slack >= 0`, or require it only where `when`, which is at most 1, reaches 1."""
        slack = total([slack])
        shortfall = -slack.constant - sum([value for _, value in slack.items() if value < 0])
        if shortfall <= 0:
            return
        if when is not None:
            slack = slack + shortfall * (1 - when)
        terms, constant = list(slack.items()), slack.constant
        scale = _LARGEST / (max([abs(value) for _, value in terms], default=0.0) or 1.0)
        kept = []
        for variable, value in terms:
            if abs(value) * scale >= _SMALLEST:
                kept.append(value * scale * variable)
            elif value > 0:
                constant += value
        self._add(label, total([*kept, constant * scale]), False)

    def equate(self, label: str, left: Expression, right: Expression) -> None:
        """Add `left == right`, for sums of variables with coefficients of 1."""
        self._add(label, total([left]) - right, True)

    def match(self, label: str, left: Expression, right: Expression, when: Expression) -> None:
        """Require two amounts to be equal where `when` is 1."""
        self.require(label, left - right, when)
        self.require(label, right - left, when)

    def matrix(self) -> dict[str, Any]:
        """Return the rows in compressed form, as the solver's process takes them."""
        limits = len(self._starts), self._lower, self._upper
        entries = len(self._values), self._starts, self._columns, self._values
        return {"width": len(self.column), "integers": self.integers, "rows": (*limits, *entries)}

    def _variable(self, name: str, category: str) -> Expression:
        self._check()
        self.column[name] = len(self.column)
        self.variables.append(self.problem.add_variable(name, 0, 1, category))
        return self.variables[-1]

    def _add(self, label: str, expression: Expression, exact: bool) -> None:
        self._check()
        terms = [(self.column[v.name], value) for v, value in expression.items() if value]
        if not terms:
            return
        row = expression == 0 if exact else expression >= 0
        self.problem.addConstraint(row, f"{label}_{len(self._starts)}")
        self._starts.append(len(self._values))
        self._columns.extend([column for column, _ in terms])
        self._values.extend([value for _, value in terms])
        self._lower.append(-expression.constant)
        self._upper.append(-expression.constant if exact else math.inf)

    def _check(self) -> None:
        if not self._affordable(len(self._starts)):
            raise AbandonedError


def total(terms: Iterable[Expression]) -> Expression:
    """Return a sum as a new expression."""
    return pulp.lpSum(terms)
