"""Fixed ways to draw a query's ensemble, which do not look at the queues."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from partopt.mig.problem.problem import inclusion_probabilities
from partopt.mig.simulation.fleet import Fleet
from partopt.problem.errors import check_number, unknown_name

Ensemble = tuple[str, ...]
Selector = Callable[[Fleet, int, float, np.random.Generator], Ensemble]
"""Draws an ensemble of live models, given the fleet, the batch size and the time."""

FIXED_DRAWS = ("sp", "uniform", "all")
_AT_ONCE = 1024


class FixedDraw:
    """Draws by ``SP``, uniform draws, or the whole pool. One object serves one run.

    A size of 2.25 draws three models a quarter of the time, and otherwise two.
    """

    def __init__(self, kind: str = "sp", size: float | None = None) -> None:
        if kind not in FIXED_DRAWS:
            raise unknown_name("selection", kind, FIXED_DRAWS)
        if size is not None:
            check_number("--ensemble", size, least=1)
        self._kind, self._size = kind, size
        self._live: Ensemble = ()
        self._drawn: Iterator[Ensemble] = iter(())

    def __call__(
        self, fleet: Fleet, batch: int, now_ms: float, rng: np.random.Generator
    ) -> Ensemble:
        if self._kind == "all":
            return fleet.live
        if fleet.live is not self._live:
            self._live, self._drawn = fleet.live, self._draws(fleet, rng)
        return next(self._drawn)

    def _draws(self, fleet: Fleet, rng: np.random.Generator) -> Iterator[Ensemble]:
        """Systematic sampling in a random order, which meets the probabilities exactly."""
        live, problem = fleet.live, fleet.problem
        size = min(self._size or problem.ensemble_size, len(live))
        weights = {model: problem.weight(model) if self._kind == "sp" else 1.0 for model in live}
        chances = np.array(list(inclusion_probabilities(weights, size).values()))
        names = np.array([*live, None], dtype=object)
        while True:
            order = rng.random((_AT_ONCE, len(live))).argsort(1)
            points = rng.random((_AT_ONCE, 1)) + np.arange(size)
            hit = (chances[order].cumsum(1)[:, None, :-1] <= points[:, :, None]).sum(2)
            chosen = np.where(points < size, np.take_along_axis(order, hit, 1), len(live))
            for row in names[np.sort(chosen)].tolist():
                yield tuple(row if row[-1] is not None else row[:-1])
