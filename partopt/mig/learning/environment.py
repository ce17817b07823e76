"""The simulator as a Gymnasium environment: a step draws one query's ensemble."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from partopt.mig.learning.policy import (
    DEFAULT_LATE_PENALTY,
    FEATURES,
    MOST_FEATURE,
    Array,
    ensemble_of,
    observe,
)
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem
from partopt.mig.problem.voting import Predictions
from partopt.mig.simulation.fleet import Fleet
from partopt.mig.simulation.routers import PLANNED
from partopt.mig.simulation.selection import Ensemble
from partopt.mig.simulation.workload import poisson
from partopt.problem.errors import check_number

_TRAINING_STREAM = 1


class EnsembleEnv(gymnasium.Env[Array, Any]):
    """The reward is the vote's attacked accuracy on the training images, less a late penalty.

    An episode runs one of the deployments on Poisson arrivals, at a share of its plan's rate
    drawn from ``loads``.
    """

    def __init__(
        self,
        deployments: Sequence[tuple[Problem, Plan]],
        predictions: Predictions,
        *,
        loads: tuple[float, float] = (0.3, 1.2),
        late_penalty: float = DEFAULT_LATE_PENALTY,
        queries: int = 500,
        router: str = PLANNED,
    ) -> None:
        check_number("--late-penalty", late_penalty)
        self.models = tuple(sorted({m for problem, _ in deployments for m in problem.models}))
        self._deployments = [(p, plan, evaluate(p, plan).rate_qps) for p, plan in deployments]
        self._training = predictions.for_pool(self.models).training
        self._votes = {m: problem.vote(m) for problem, _ in deployments for m in problem.models}
        self._loads, self._penalty, self._length = loads, late_penalty, queries
        self._router = router
        self._accuracy = functools.cache(self._score)
        shape = (len(self.models), len(FEATURES))
        self.observation_space = gymnasium.spaces.Box(0, MOST_FEATURE, shape, np.float64)
        self.action_space = gymnasium.spaces.MultiBinary(len(self.models))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        # A stream of its own, so that no seed given to a simulation replays a training episode.
        rng = np.random.default_rng([int(self.np_random.integers(2**63)), _TRAINING_STREAM])
        problem, plan, rate_qps = self._deployments[rng.integers(len(self._deployments))]
        workload = poisson(problem, rate_qps * rng.uniform(*self._loads), self._length + 1, rng)
        self._fleet = Fleet(problem, plan, self._router, problem.shares)
        self._queries = list(
            zip(workload.batches.tolist(), workload.arrival_ms.tolist(), strict=True)
        )
        self._next = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        batch, now_ms = self._queries[self._next]
        ensemble = ensemble_of(self.models, self._seen, np.asarray(action, bool))
        late = self._fleet.serve(ensemble, batch, now_ms) - now_ms > self._fleet.problem.slo_ms
        self._next += 1
        reward = self._accuracy(ensemble) - self._penalty * late
        return self._observe(), reward, False, self._next == self._length, {"late": late}

    def _observe(self) -> Array:
        self._seen = observe(self._fleet, self.models, *self._queries[self._next])
        return self._seen

    def _score(self, ensemble: Ensemble) -> float:
        return float(self._training.vote(ensemble, self._votes)[1:].mean())
