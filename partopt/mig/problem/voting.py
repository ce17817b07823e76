"""Weighted voting, scored on what real networks predicted for each image."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from partopt.problem.errors import InputError, unknown_name


@dataclass(frozen=True, eq=False)
class Predictions:
    """Every model's answer to every image, clean and under each attack."""

    models: tuple[str, ...]
    attacks: tuple[tuple[str, ...], ...]  # The models attacked; the first, (), is the clean case.
    labels: NDArray[np.int64]  # By image.
    answers: NDArray[np.int64]  # By model, attack and image.

    @property
    def training(self) -> Predictions:
        """Every other image: those from which weights and policies are learnt."""
        return replace(self, labels=self.labels[::2], answers=self.answers[:, :, ::2])

    @property
    def held_out(self) -> Predictions:
        """The remaining images, on which every reported accuracy is measured."""
        return replace(self, labels=self.labels[1::2], answers=self.answers[:, :, 1::2])

    def for_pool(self, models: Sequence[str]) -> Predictions:
        """Keep these models, and the attacks aimed at one or more of them."""
        for model in models:
            if model not in self.models:
                raise unknown_name("model in the prediction table", model, self.models)
        kept = [i for i, hit in enumerate(self.attacks) if not hit or set(hit) & set(models)]
        if len(kept) == 1:
            raise InputError("The prediction table has no attack on any model of this pool.")
        answers = self.answers[[self.models.index(model) for model in models]][:, kept]
        attacks = tuple(self.attacks[i] for i in kept)
        return Predictions(tuple(models), attacks, self.labels, answers)

    def robustness(self) -> dict[str, float]:
        """Return each model's accuracy on the attacked training images, never quite 0."""
        training = self.training
        right = training.answers[:, 1:] == training.labels
        return {
            model: float((hits.sum() + 1) / (hits.size + 2))
            for model, hits in zip(self.models, right, strict=True)
        }

    def vote(self, ensemble: Iterable[str], weights: Mapping[str, float]) -> NDArray[np.float64]:
        """Return, by attack and image, the chance that the vote is right; ties go by lot."""
        members = list(ensemble)
        answers = self.answers[[self.models.index(model) for model in members]]
        agree = answers[:, None] == answers[None]
        support = np.tensordot([weights[model] for model in members], agree, axes=1)
        leading = support >= support.max(0) * (1 - 1e-12)
        # A class counts once, however many members back it.
        lots = leading / agree.sum(0)
        chance: NDArray[np.float64] = (lots * (answers == self.labels)).sum(0) / lots.sum(0)
        return chance
