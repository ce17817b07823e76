"""Bounds on segments that are spread over several servers, under the debts of the stay bound."""

import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from partopt.formulations.auto.walks import (
    DEBTS,
    HELPERS_PRICE,
    LEVELS,
    PAYING,
    PRICED,
    PRICES,
    RESIDENT,
    SOLO,
    Spread,
    fill_least_swaps,
)
from partopt.formulations.cpsat.solving import bound_coarsely
from partopt.formulations.cpsat.spreading import Debts
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Scope, exit_cases
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Floats
from partopt.relaxation.families import Family, envelope, families
from partopt.relaxation.paths import only_on
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation, charged

_STEP = 0.13
_SLACK = 0.006
_GROWTH = 2.5
_MOST_CLASSES = 6
"""Each pair of classes of servers is a case, and a bound rises only with all its cases."""
_SECONDS_A_LAYER = 0.015
_PRICE_FELT = 0.6
"""A guess at how much of the price on its weights a spread segment cannot hide."""


class Question(NamedTuple):
    """A `Spread`, for like segments. Without `helpers_pay`, `PAYING` asks nothing of an exit."""

    family: Family
    helpers_pay: int
    entry: int
    exit: int

    def covers(self, other: "Question") -> bool:
        """Return whether a bound that answers this question holds for the other."""
        return (
            self.family == other.family
            and self.helpers_pay <= other.helpers_pay
            and other.entry in _implied(self.entry)
            and other.exit in self.exits
        )

    @property
    def exits(self) -> range:
        """The debts at the exit for which an answer holds."""
        if self.exit == PAYING:
            return range(PRICED if self.helpers_pay else DEBTS)
        return _implied(self.exit)


class Case(NamedTuple):
    """A question for one pair of servers, standing for all pairs like them."""

    question: Question
    home: int
    end: int


class Progress(NamedTuple):
    bound_ms: float
    finished: bool = False
    """A schedule was found at about the bound."""
    seconds: float = 0.0
    """What the last step took."""


class Spreads:
    """Keeps the bounds, and raises one a step at a time."""

    def __init__(self, incumbent: Incumbent, relaxation: Relaxation, parts: list[Segment]) -> None:
        self._incumbent, self._relaxation, self._parts = incumbent, relaxation, parts
        self._t = t = relaxation.tables
        self.ms_per_byte = t.rules.swap_ms_per_byte + t.rules.swap_ms_per_mb / MB
        self.level_ms = self.ms_per_byte * float(t.epc.max()) * MB / LEVELS
        self._charged = [charged(t, price * self.ms_per_byte).task_ms for price in PRICES]
        self._index = {part: index for index, part in enumerate(parts)}
        self._known: dict[Case, Progress] = {}

        degrees = np.maximum(np.arange(t.work.shape[1]), 1)
        exists = np.isfinite(t.task_ms[:, :, 0])
        firsts = [part.first for part in parts]
        self._plain_ms, *solo_ms = (
            np.add.reduceat((times.min(axis=2) * degrees).min(axis=1), firsts)
            for times in (t.task_ms, *self._charged)
        )
        self.figures = np.column_stack(
            [
                np.add.reduceat(np.where(exists, t.work * degrees, np.inf).min(axis=1), firsts),
                np.add.reduceat(t.weight[:, 1], firsts),
                np.maximum.reduceat(np.where(exists, t.activation, np.inf).min(axis=1), firsts),
                *solo_ms,
            ]
        )
        self._swaps_ms = np.full(LEVELS, np.inf)
        fill_least_swaps(t, self.figures, self.level_ms, self._swaps_ms)
        self._families = families(
            t, sorted(parts[1:], key=lambda p: self._plain_ms[self._index[p]])
        )
        self._free_ms = np.array([self._leaving_ms(part) for part in parts])
        self._hopeful = np.ones((len(parts), len(PRICES)), np.bool_)
        self._hopeful[0] = False
        self.bounds_ms = np.zeros((len(parts), 2, DEBTS, DEBTS))
        """For each `Spread`."""

    def _leaving_ms(self, part: Segment) -> float:
        """Some task of a lone layer runs away from its input, and either gathers or is gathered."""
        t, layer = self._t, part.first
        if layer and len(t.speed) == 1:
            return np.inf
        if not layer or len(part.layers) > 1:
            return 0.0
        others = ~np.eye(len(t.speed), dtype=np.bool_)
        send_ms = self._relaxation.message_ms(t.before.of(layer)[layer - 1])[others].min()
        least_ms = np.inf
        for degree in range(1, t.most[layer] + 1):
            task_ms = t.task_ms[layer, degree].min()
            gather_ms = self._relaxation.message_ms(t.gather[layer, degree])[others].min()
            least_ms = min(least_ms, degree * task_ms, task_ms + max(0.0, gather_ms - send_ms))
        return float(send_ms + least_ms)

    def start_from(self, spans_ms: Floats) -> None:
        """Take up a bound on each segment in the relaxation."""
        np.maximum(self._free_ms, spans_ms, out=self._free_ms)
        np.maximum(self.bounds_ms, self._free_ms[:, None, None, None], out=self.bounds_ms)

    def hopes(self) -> Floats:
        """Return the bounds, with a guess for each price that has not been solved for."""
        felt_ms = _PRICE_FELT * (self.figures[:, SOLO:] - self._plain_ms[:, None])
        guess_ms = np.where(self._hopeful, self._free_ms[:, None] + felt_ms, 0.0)
        hopes = self.bounds_ms.copy()
        np.maximum(hopes[:, :, PRICED:], guess_ms[:, None, :, None], out=hopes[:, :, PRICED:])
        return hopes

    def merits(self, walk: Iterable[Spread]) -> dict[Case, float]:
        """Return, for each open case of a walk, what a step may add to it for each second."""
        if len(self._relaxation.classes) > _MOST_CLASSES:
            return {}
        is_open = functools.cache(self._open)
        asked = (self._question(spread, is_open) for spread in walk if spread.segment)
        merits = {}
        for question, count in Counter(q for q in asked if q is not None).items():
            family, cases = question.family, self._cases(question)
            whole = family == self._families[family[0]]
            case = min(cases, key=lambda c: (cases[c].bound_ms, c.home == c.end))
            known = cases[case]
            cost_s = max(_GROWTH * known.seconds, _SECONDS_A_LAYER * len(family[0].layers))
            merits[case] = count * known.bound_ms * (_step(known) if whole else _SLACK / 2) / cost_s
        return merits

    def solved(self, walk: Iterable[Spread]) -> bool:
        """Return whether all that is left for a walk is to tell like segments apart."""
        families = (case.question.family for case in self.merits(walk))
        return all(family != self._families[family[0]] for family in families)

    def _question(self, spread: Spread, is_open: Callable[[Question], bool]) -> Question | None:
        """Like segments are bounded first at any exit, then at their own, and then by halves."""
        part = self._parts[spread.segment]
        family = self._families[part]
        first = Question(family, spread.helpers_pay, spread.entry, PAYING)
        if spread.exit in first.exits and is_open(first):
            return first
        while not is_open(question := Question(family, *spread[1:])):
            if len(family) == 1:
                return None
            half = len(family) // 2
            family = family[:half] if part in family[:half] else family[half:]
        return question

    def _cases(self, question: Question) -> dict[Case, Progress]:
        """Return what is known of each case. A server cannot both fit and overflow."""
        family, helpers_pay, entry, exit_ = question
        classes, rows = self._relaxation.classes, [self._index[part] for part in family]
        moves = bool(helpers_pay or exit_ != PAYING) and (entry >= PRICED) != (exit_ >= PRICED)
        comes_back = helpers_pay and max(entry, exit_) < PRICED
        least = Progress(float(self.bounds_ms[rows, helpers_pay, entry, exit_].min()))
        cases = {}
        for home in (group[0] for group in classes):
            for end in exit_cases(classes, home)[moves : 1 if comes_back else None]:
                case = Case(question, home, end)
                easier = itertools.product(range(helpers_pay + 1), (PAYING, exit_))
                keys = (Case(Question(family, r, entry, x), home, end) for r, x in easier)
                best = max(self._known.get(key, least) for key in keys)
                known = self._known.get(case, best._replace(finished=False))
                cases[case] = known._replace(bound_ms=max(best.bound_ms, least.bound_ms))
        return cases

    def _cutoff_ms(self, question: Question, cases: dict[Case, Progress]) -> float:
        """Only the least case counts, and past the time on one server the walk has better ways."""
        rows = [self._index[part] for part in question.family]
        debts_ms = sum(self._swap_ms(debt) or 0.0 for debt in question[2:])
        alone_ms = 1.05 * float(self.figures[rows, -1].min()) + debts_ms
        return min([alone_ms, *(found.bound_ms for found in cases.values() if found.finished)])

    def _open(self, question: Question) -> bool:
        cases = self._cases(question)
        limit_ms = self._cutoff_ms(question, cases) * (1 - 2 * _SLACK)
        return any(known.bound_ms < limit_ms for known in cases.values())

    def _swap_ms(self, debt: int) -> float | None:
        return float(self._swaps_ms[debt - RESIDENT]) if RESIDENT <= debt < PRICED else None

    def raise_bound(self, case: Case, seconds: float, threads: int) -> Progress:
        """Try one higher cutoff."""
        started = time.monotonic()
        (family, helpers_pay, entry, exit_), home, end = case
        cases = self._cases(case.question)
        known_ms, most_ms = cases[case].bound_ms, self._cutoff_ms(case.question, cases)
        leap = len(family[0].layers) == 1
        cutoff_ms = (
            most_ms
            if leap
            else min(known_ms + _step(cases[case]) * max(known_ms, most_ms / 2), most_ms)
        )
        if (lead_ms := max(known.bound_ms for known in cases.values())) > known_ms * (1 + _SLACK):
            cutoff_ms = min(lead_ms * (1 + 3 * _SLACK), most_ms)
        t = self._t._replace(task_ms=self._t.task_ms.copy())
        if helpers_pay:
            prices = (debt - PRICED for debt in (entry, exit_) if debt >= PRICED)
            t.task_ms[:] = self._charged[min(prices, default=HELPERS_PRICE)]
        for debt, server in ((entry, home), (exit_, end)):
            if debt >= PRICED:
                t.task_ms[:, :, server] = self._charged[debt - PRICED][:, :, server]
            elif helpers_pay:
                t.task_ms[:, :, server] = self._t.task_ms[:, :, server]
        loaded_ms = envelope(self._charged[-1], family) if entry < PRICED else None
        swaps_ms = self._swap_ms(entry), self._swap_ms(exit_)
        debts = Debts(home, end, self.ms_per_byte, loaded_ms, *swaps_ms)
        ends_ms = only_on(t, home), only_on(t, end)
        scope = Scope(t, self._relaxation.classes, family[0], *ends_ms, cutoff_ms)
        effort = Effort(seconds, threads, _SLACK * cutoff_ms)
        found = bound_coarsely(self._incumbent, scope, family, effort, known_ms, debts)
        short = found.bound_ms < cutoff_ms - effort.slack_ms
        return Progress(found.bound_ms, found.finished and short, time.monotonic() - started)

    def record(self, case: Case, found: Progress) -> None:
        """Keep what `raise_bound` found. It holds for every larger debt too."""
        family, helpers_pay, entry, _ = case.question
        self._known[case] = found
        rows = [self._index[part] for part in family]
        cells = np.ix_(rows, range(helpers_pay, 2), _implied(entry), case.question.exits)
        least_ms = min(known.bound_ms for known in self._cases(case.question).values())
        self.bounds_ms[cells] = np.maximum(self.bounds_ms[cells], least_ms)
        if entry >= PRICED and not self._open(case.question):
            self._hopeful[rows, entry - PRICED] = False


def _implied(debt: int) -> range:
    """Return the debts that are at least as heavy."""
    return range(debt, next(end for end in (RESIDENT, PRICED, DEBTS) if debt < end))


def _step(known: Progress) -> float:
    """Return by what fraction to raise a cutoff. Time grows steeply with it."""
    return _STEP / (1 + min(known.seconds, 2.0))
