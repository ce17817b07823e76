"""What is to be served: a pool of models, how often each is drawn, the batches, the objective."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from partopt.mig.problem.gpus import Gpu
from partopt.mig.problem.latency import LatencyTable
from partopt.problem.errors import InputError, check_positive, unknown_name

MAX_GPUS = 1024
MAX_MODELS = 64
MAX_BATCH_SIZES = 32
DEFAULT_ENSEMBLE = 3
# Shares of requests at one public image service (Alibaba's 2026 GenAI cluster trace).
DEFAULT_MIX = {1: 0.58, 2: 0.08, 4: 0.19, 8: 0.15}


class NoPlanError(InputError):
    """A method found no plan that serves every model within the objective."""


@dataclass(frozen=True)
class Problem:
    table: LatencyTable
    models: tuple[str, ...]
    slo_ms: float
    mix: Mapping[int, float] = field(default_factory=lambda: DEFAULT_MIX)  # In any unit.
    ensemble: int | None = None  # Models to a query; by default three, or all of a smaller pool.
    weights: Mapping[str, float] | None = None  # Robustness, in any unit; by default equal.

    def __post_init__(self) -> None:
        self._check_pool()
        check_positive("--slo", self.slo_ms)
        check_mix(self.mix)
        for model in self.models:
            for batch in self.shares:
                self._check_servable(model, batch)

    @property
    def gpu(self) -> Gpu:
        return self.table.gpu

    @property
    def ensemble_size(self) -> int:
        return min(DEFAULT_ENSEMBLE, len(self.models)) if self.ensemble is None else self.ensemble

    @cached_property
    def shares(self) -> dict[int, float]:
        """``D[b]``: the share of queries with each batch size that occurs."""
        total = sum(self.mix.values())
        return {batch: share / total for batch, share in sorted(self.mix.items()) if share > 0}

    def weight(self, model: str) -> float:
        return 1.0 if self.weights is None else self.weights[model]

    def vote(self, model: str) -> float:
        """Return a vote above 1 and up to 2, so that no one member outvotes two that agree."""
        return 1 + self.weight(model) / (max(self.weights.values()) if self.weights else 1)

    @cached_property
    def sampling(self) -> dict[str, float]:
        """``SP[m]``: the probability that a query's ensemble includes each model."""
        weights = {model: self.weight(model) for model in self.models}
        return inclusion_probabilities(weights, self.ensemble_size)

    @cached_property
    def usable_ms(self) -> dict[str, dict[tuple[int, int], float]]:
        """Each model's latencies that meet the objective, by batch and profile index."""
        return {
            model: {
                (batch, index): curve[batch]
                for index, profile in enumerate(self.gpu.profiles)
                for curve in [self.table.curve_ms(model, profile)]
                for batch in self.shares
                if curve.get(batch, math.inf) <= self.slo_ms
            }
            for model in self.models
        }

    def _check_pool(self) -> None:
        if not 1 <= len(self.models) <= MAX_MODELS:
            raise InputError(f"A pool holds 1 to {MAX_MODELS} models, not {len(self.models)}.")
        for model in self.models:
            if model not in self.table.cells_ms:
                raise unknown_name("model", model, self.table.models)
            if self.models.count(model) > 1:
                raise InputError(f"The pool names {model!r} twice; name each model once.")
            if self.weights is not None and not 0 < self.weights.get(model, 0) < math.inf:
                raise InputError(f"model {model!r} needs a weight above 0; give --weights.")
        if not 1 <= self.ensemble_size <= len(self.models):
            raise InputError(
                f"An ensemble from this pool holds 1 to {len(self.models)} models, "
                f"not {self.ensemble_size}; change --ensemble."
            )

    def _check_servable(self, model: str, batch: int) -> None:
        curves = {p.name: self.table.curve_ms(model, p) for p in self.gpu.profiles}
        options = [(curve[batch], name) for name, curve in curves.items() if batch in curve]
        if not options:
            raise InputError(
                f"model {model!r} has no usable latency at batch {batch} on any instance size "
                "(missing, flagged or out of memory). Measure it, or change the mix or the pool."
            )
        latency_ms, profile = min(options)
        if latency_ms > self.slo_ms:
            raise InputError(
                f"model {model!r} cannot serve batch {batch} within {self.slo_ms:g} ms: its best "
                f"is {latency_ms:g} ms, on {profile}. Raise --slo, or change the mix or the pool."
            )


def check_mix(mix: Mapping[int, float]) -> None:
    """Refuse a batch mix that is not a distribution, up to scale."""
    for batch, share in mix.items():
        if batch < 1 or not 0 <= share < math.inf:
            raise InputError(
                f"The mix has {batch}={share:g}; batches start at 1, and shares are 0 or more."
            )
    if not 1 <= sum(share > 0 for share in mix.values()) <= MAX_BATCH_SIZES:
        raise InputError(f"The mix needs 1 to {MAX_BATCH_SIZES} batch sizes with a share above 0.")


def inclusion_probabilities(weights: Mapping[str, float], size: float) -> dict[str, float]:
    """Return probabilities that sum to ``size``, in proportion to the weights but at most 1."""
    rest = dict(weights)
    while rest:
        scale = (size - len(weights) + len(rest)) / sum(rest.values())
        heaviest = max(rest, key=rest.__getitem__)
        if rest[heaviest] * scale <= 1:
            break
        del rest[heaviest]
    return {model: weights[model] * scale if model in rest else 1.0 for model in weights}
