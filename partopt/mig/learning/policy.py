"""A policy that draws each model with a chance that depends on the queues and the batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partopt.mig.simulation.fleet import Fleet
from partopt.mig.simulation.selection import Ensemble
from partopt.problem.errors import unknown_name

FEATURES = ("live", "late", "wait", "service", "pool_wait", "batch")
MOST_FEATURE = 4.0
DEFAULT_STEPS = 600_000
DEFAULT_ENTROPY = 0.5
DEFAULT_LATE_PENALTY = 2.0
Array = NDArray[np.float64]


def observe(fleet: Fleet, models: Sequence[str], batch: int, now_ms: float) -> Array:
    """Return the features of each model, with times as shares of the objective; 0 if not live."""
    slo_ms = fleet.problem.slo_ms
    times = {model: fleet.forecast(model, batch, now_ms) for model in fleet.live}
    pool_wait = sum([wait for wait, _ in times.values()]) / len(times) / slo_ms
    size = math.log2(batch) / 4
    rows = {
        model: (1, wait + service > slo_ms, wait / slo_ms, service / slo_ms, pool_wait, size)
        for model, (wait, service) in times.items()
    }
    absent = (0,) * len(FEATURES)
    features: Array = np.array([rows.get(model, absent) for model in models], np.float64)
    return np.minimum(features, MOST_FEATURE, out=features)


def ensemble_of(models: Sequence[str], seen: Array, action: NDArray[np.bool_]) -> Ensemble:
    """Return the live models chosen or, if there are none, the one that would finish first."""
    rows = seen.tolist()
    chosen = [m for m, row, on in zip(models, rows, action.tolist(), strict=True) if on and row[0]]
    if chosen:
        return tuple(chosen)
    return (min((row[2] + row[3], m) for m, row in zip(models, rows, strict=True) if row[0])[1],)


@dataclass(frozen=True, eq=False)
class Policy:
    """Independent coins, one to a model, whose log-odds are linear in its features."""

    models: tuple[str, ...]
    weights: Array  # By model and feature.

    def chances(self, seen: Array) -> Array:
        chances: Array = 0.5 + 0.5 * np.tanh(0.5 * (seen * self.weights).sum(-1))
        return chances

    def check_covers(self, models: Sequence[str]) -> None:
        for model in models:
            if model not in self.models:
                raise unknown_name("model for this policy", model, self.models)

    def __call__(
        self, fleet: Fleet, batch: int, now_ms: float, rng: np.random.Generator
    ) -> Ensemble:
        seen = observe(fleet, self.models, batch, now_ms)
        return ensemble_of(self.models, seen, rng.random(len(seen)) < self.chances(seen))
