"""The DP of the stay bound (B6): the cheapest alternation of stays and spread segments."""

from typing import NamedTuple

import numpy as np

from partopt.relaxation.compiled import Floats, Ints, compiled, inlined
from partopt.relaxation.tables import Tables, memory_mb, penalty

PRICES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 1.0)
"""Lagrangian prices of a resident byte, as fractions of the time to load it."""
HELPERS_PRICE = PRICES.index(0.5)
"""From this price up, helpers that must fit pay too: this, or the price of a stay beside them."""
LEVELS = 32
"""The bands into which the switches of stays are sorted, from nothing to a full EPC."""
# What a stay passes to the spread segments on both sides: its kind, with its level or its price.
PAYING, RESIDENT, PRICED = 0, 1, 1 + LEVELS
DEBTS = PRICED + len(PRICES)
WORK, WEIGHT, PEAK, SOLO = range(4)
_MANY = 2


class Spread(NamedTuple):
    """A spread segment of a walk, and the debts of the stays around it."""

    segment: int
    helpers_pay: int
    """1 if at most one server overflows, and it is then the entry's or the exit's; else 0."""
    entry: int
    exit: int


class Walk(NamedTuple):
    """The cheapest way through the segments."""

    bound_ms: float
    spread: list[Spread]


@inlined
def _leave(
    arrive: Floats, leave: Floats, back: Ints, stay: tuple[int, int, int], ms: float
) -> None:
    start, end, debt = stay
    if arrive[start, debt] + ms < leave[end, debt]:
        leave[end, debt], back[0, end, debt] = arrive[start, debt] + ms, start


@inlined
def _band(t: Tables, peak: float, weight: float, level_ms: float) -> tuple[int, float]:
    """Return the band of a resident stay, and its half of a switch."""
    memory = memory_mb(t.rules, peak, weight, False)
    swap_ms = t.rules.swap_ms_per_mb * memory + t.rules.swap_ms_per_byte * weight
    return int(min(swap_ms / level_ms, LEVELS - 1)), swap_ms


@compiled
def fill_least_swaps(t: Tables, figures: Floats, level_ms: float, least_ms: Floats) -> None:
    """Lower the entry of each band to the least half of a switch that a stay in it has."""
    for start in range(len(figures) + 1):
        weight = peak = 0.0
        for end in range(start, len(figures) + 1):
            level, swap_ms = _band(t, peak, weight, level_ms)
            least_ms[level] = min(least_ms[level], swap_ms)
            if end < len(figures):
                weight, peak = weight + figures[end, WEIGHT], max(peak, figures[end, PEAK])


@compiled
def _helpers_pay(full: int, entry: int, exit_: int) -> int:
    """Return whether the stays around a segment account for every server that overflows."""
    return int(full == 0 or (full == 1 and min(entry, exit_) < PRICED))


@compiled
def _walk(
    t: Tables,
    figures: Floats,
    spreads: Floats,
    level_ms: float,
    debts: Ints,
    full: int,
    arrive: Floats,
    leave: Floats,
    back: Ints,
) -> None:
    """Fill in, by debt, the least times to a stay's first segment and to the one after its last."""
    count, speed, epc = len(figures), 0.0, 0.0
    for server in range(len(t.speed)):
        speed, epc = max(speed, t.speed[server]), max(epc, t.epc[server])
    overflow, priced = debts[0] == PAYING, debts[-1]
    for start in range(count + 1):
        for debt in debts:
            for entry in debts if start else debts[:0]:
                pay = _helpers_pay(full, entry, debt)
                time_ms = leave[start - 1, entry] + spreads[start - 1, pay, entry, debt]
                if time_ms < arrive[start, debt]:
                    arrive[start, debt], back[1, start, debt] = time_ms, entry
        work = weight = peak = paying_ms = priced_ms = 0.0
        for end in range(start, count + 1):
            if overflow:
                memory = memory_mb(t.rules, peak, weight, False)
                level = _band(t, peak, weight, level_ms)[0]
                time_ms = work * penalty(t.rules, memory, epc) / speed
                _leave(arrive, leave, back, (start, end, RESIDENT + level), time_ms)
                _leave(arrive, leave, back, (start, end, PAYING), paying_ms)
            if priced >= PRICED:
                _leave(arrive, leave, back, (start, end, priced), priced_ms)
            if end < count:
                work, weight = work + figures[end, WORK], weight + figures[end, WEIGHT]
                peak = max(peak, figures[end, PEAK])
                paying_ms += figures[end, -1]
                priced_ms += figures[end, SOLO + max(priced - PRICED, 0)]


def walk(
    t: Tables, figures: Floats, spreads: Floats, level_ms: float, price: int | None, full: int
) -> Walk:
    """Return the cheapest walk, on `full` servers that overflow and others that fit at a price.

    Args:
        figures: By segment: its work, weights and peak, then its time alone at each price.
        spreads: A bound for each `Spread`.
    """
    debts = np.array([*range(PRICED if full else 0), *([] if price is None else [PRICED + price])])
    position = len(figures)
    arrive, leave = np.full((2, position + 1, DEBTS), np.inf)
    arrive[0], back = 0.0, np.zeros((2, position + 1, DEBTS), np.int64)
    if price is None or price < HELPERS_PRICE:
        full = _MANY
    _walk(t, figures, spreads, level_ms, debts, full, arrive, leave, back)
    debt, spread = int(leave[-1].argmin()), []
    while start := int(back[0, position, debt]):
        entry = int(back[1, start, debt])
        spread.append(Spread(start - 1, _helpers_pay(full, entry, debt), entry, debt))
        position, debt = start - 1, entry
    return Walk(float(leave[-1].min()), spread)
