"""Routers, which choose the instance that a model's request joins.

An instance serves in order and its service times are known, so its whole queue is one number:
the time at which it will be free.
"""

from __future__ import annotations

from collections.abc import Callable

Lane = tuple[float, list[tuple[float, int]]]
"""A service time in ms, and a heap of (free at, instance number) for one size of one model."""

Router = Callable[[list[Lane], float, float], Lane]
"""Chooses among lanes, smallest size first, given the time and the deadline."""


def earliest_finish(lanes: list[Lane], now_ms: float, deadline_ms: float) -> Lane:
    best, best_ms = lanes[0], float("inf")
    for lane in lanes:
        free_ms = lane[1][0][0]
        finish_ms = lane[0] + (free_ms if free_ms > now_ms else now_ms)
        if finish_ms < best_ms:
            best, best_ms = lane, finish_ms
    return best


def smallest_in_time(lanes: list[Lane], now_ms: float, deadline_ms: float) -> Lane:
    """Garrison's rule: the smallest instance that meets the deadline, else the earliest finish."""
    for lane in lanes:
        free_ms = lane[1][0][0]
        if lane[0] + (free_ms if free_ms > now_ms else now_ms) <= deadline_ms:
            return lane
    return earliest_finish(lanes, now_ms, deadline_ms)


def first_come(lanes: list[Lane], now_ms: float, deadline_ms: float) -> Lane:
    """The instance that is free first, whatever its size: one queue to a model."""
    return min(lanes, key=lambda lane: lane[1][0])


PLANNED = "planned"  # Sees only the sizes to which the evaluator sends the batch.
ROUTERS: dict[str, Router] = {
    PLANNED: earliest_finish,
    "aware": smallest_in_time,
    "fcfs": first_come,
}
