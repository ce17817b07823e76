"""95% confidence intervals, by the percentile bootstrap."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def estimate(samples: ArrayLike) -> Estimate:
    """Return the mean, resampling along every axis: seeds and images, say."""
    values = np.asarray(samples, float)
    rng = np.random.default_rng(0)
    means = [
        values[np.ix_(*(rng.integers(size, size=size) for size in values.shape))].mean()
        for _ in range(_RESAMPLES)
    ]
    return Estimate(float(values.mean()), *np.percentile(means, [2.5, 97.5]).tolist())
