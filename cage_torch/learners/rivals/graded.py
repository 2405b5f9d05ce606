"""Other libraries' models of survival or of a measurement, as learners.

They give one score a sample. As for our own, the rest of a prediction comes from its out-of-fold values.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.learners.learner import Fit
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.rivals.learner import HostSet, filled_features, on_host
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.outcomes.family import GradedFamily

Score = Callable[[np.ndarray], np.ndarray]  # from [samples, features] to [samples]


class Scorer(NamedTuple):
    score: Score
    out_of_fold: np.ndarray  # [training samples]


def cross_fitted(fit: Callable[[HostSet], Score], training: HostSet) -> Scorer:
    """Fit to the whole training set, and again without each of its inner folds."""
    out_of_fold = np.zeros(len(training.y))
    for fold in np.unique(training.folds):
        held = training.folds == fold
        part = training._replace(X=training.X[~held], y=training.y[~held], folds=training.folds[~held])
        out_of_fold[held] = fit(part)(training.X[held])
    return Scorer(fit(training), out_of_fold)


@dataclass(frozen=True, eq=False)
class ScoringPredictor:
    score: Score
    means: np.ndarray
    link: LinearPredictor  # whose one gene is that score

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        scores = self.score(filled_features(table, samples, covariates, self.means))
        return self.link.predict(Table(table.compute.tensor(scores[None], torch.float64), table.compute), slice(None))


@dataclass(frozen=True)
class ScoringLearner:
    train: Callable[[HostSet], Scorer]
    family: GradedFamily

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        return [self._fit_one(table, each) for each in sets]

    def _fit_one(self, table: Table, training: TrainingSet) -> Fit:
        compute, (prepared, means) = table.compute, on_host(table, training)
        scorer = self.train(prepared)
        scores = compute.tensor(scorer.out_of_fold, torch.float64)
        one = scores.new_ones(1)
        if self.family.has_units:
            name, fields = self.family.link(scores[None, None], [training.targets], compute)
            slope, intercept, fields = one, 0 * one, {field: each[0] for field, each in fields.items()}
        else:
            found = self.family.calibrate(scores[None, None, None], [training.targets], compute)
            slope, intercept, (name, fields) = found.mixture[0], -found.mixture[0] * scores.mean(), found.link
        link = LinearPredictor(
            name,
            genes=one.new_zeros(1, 1, dtype=torch.int64),
            coef=slope[None],
            fill=scores.mean().view(1, 1),
            intercept=intercept,
            **{field: each[0] for field, each in fields.items()} | {"weights": one},
        )
        return Fit(ScoringPredictor(scorer.score, means, link))
