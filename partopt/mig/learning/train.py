"""Advantage actor-critic, with a linear critic and a floor on the policy's entropy."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from partopt.mig.learning.environment import EnsembleEnv
from partopt.mig.learning.policy import DEFAULT_ENTROPY, DEFAULT_STEPS, FEATURES, Array, Policy
from partopt.problem.errors import check_count, check_number

_DISCOUNT = 0.97
_TRACE = 0.6  # The lambda of generalised advantage estimation.
_STEP_SIZE = 0.06
_CRITIC_MEMORY = 0.95


def train(
    env: EnsembleEnv,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    entropy_bits: float = DEFAULT_ENTROPY,
    progress: Callable[[int], object] | None = None,
) -> Policy:
    """Return a policy whose coins average at least about ``entropy_bits`` each."""
    check_count("--steps", steps, 1, 10**9)
    check_count("--seed", seed, 0, 2**31 - 1)
    check_number("--entropy", entropy_bits, most=1)
    rng = np.random.default_rng(seed)
    policy = Policy(env.models, np.zeros((len(env.models), len(FEATURES))))
    critic, adam = _Critic(), _Adam(policy.weights.shape)
    temperature, done = 0.01, 0
    while done < steps:
        seen, actions, rewards = _episode(env, policy, rng)
        advantages = critic.advantages(seen, rewards)
        gradient, bits = _gradient(policy, seen[:-1], actions, advantages, temperature)
        policy.weights[...] += _STEP_SIZE * (1 - 0.9 * done / steps) * adam.step(gradient)
        temperature = max(temperature * np.exp(0.2 * (entropy_bits - bits)), 1e-4)
        done += len(rewards)
        if progress:
            progress(len(rewards))
    return policy


def _episode(
    env: EnsembleEnv, policy: Policy, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    seen = [env.reset(seed=int(rng.integers(2**31)))[0]]
    actions, rewards, over = [], [], False
    while not over:
        actions.append(rng.random(len(env.models)) < policy.chances(seen[-1]))
        after, reward, _, over, _ = env.step(actions[-1])
        seen.append(after)
        rewards.append(reward)
    return np.array(seen), np.array(actions, np.float64), np.array(rewards)


def _gradient(
    policy: Policy, seen: Array, actions: Array, advantages: Array, temperature: float
) -> tuple[Array, float]:
    """Return the gradient of reward plus entropy, and the mean entropy of a live coin in bits."""
    chance = policy.chances(seen).clip(1e-9, 1 - 1e-9)
    log_odds = np.log(chance / (1 - chance))
    pull = (actions - chance) * advantages[:, None] - temperature * chance * (1 - chance) * log_odds
    bits = -(chance * log_odds + np.log(1 - chance)) / np.log(2)
    return (pull[:, :, None] * seen).mean(0), float(bits[seen[:, :, 0] > 0].mean())


class _Critic:
    """State values by least-squares temporal differences, forgetting old episodes."""

    def __init__(self) -> None:
        self._left: Array | float = 0.0
        self._right: Array | float = 0.0

    def advantages(self, seen: Array, rewards: Array) -> Array:
        flat = seen.reshape(len(seen), -1)
        basis = np.column_stack([flat, seen[:, :, FEATURES.index("wait")] ** 2])
        steps = basis[:-1] - _DISCOUNT * basis[1:]
        self._left = _CRITIC_MEMORY * self._left + basis[:-1].T @ steps
        self._right = _CRITIC_MEMORY * self._right + basis[:-1].T @ rewards
        weights = np.linalg.solve(self._left + 0.1 * np.eye(basis.shape[1]), self._right)
        advantages: Array = rewards - steps @ weights
        for step in reversed(range(len(rewards) - 1)):
            advantages[step] += _DISCOUNT * _TRACE * advantages[step + 1]
        advantages -= advantages.mean()
        return advantages


class _Adam:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._mean, self._square, self._steps = np.zeros(shape), np.zeros(shape), 0

    def step(self, gradient: Array) -> Array:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.02 * (gradient**2 - self._square)
        spread = np.sqrt(self._square / (1 - 0.98**self._steps)) + 1e-8
        direction: Array = self._mean / (1 - 0.9**self._steps) / spread
        return direction
