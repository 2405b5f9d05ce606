"""Other libraries' models as learners. They run on the host, one training set at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from cage_torch.folds import Stream, generator, k_folds
from cage_torch.learners.learner import Fit
from cage_torch.learners.training import Table, TrainingSet

INNER_FOLDS = 5
LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's `log_loss`


class HostSet(NamedTuple):
    """A training set as other libraries want it."""

    X: np.ndarray  # [samples, genes and then covariates], with no value missing
    y: np.ndarray  # numbers from 0 for the classes that are present, or else the outcome's own targets
    names: list[str]  # of those classes, if any
    folds: np.ndarray  # each sample's inner fold; patients stay whole
    covariates: int  # how many of the columns
    grouped: bool  # whether any samples must stay together
    seed: int


@dataclass(frozen=True, eq=False)
class HostPredictor:
    classifier: Any
    means: np.ndarray  # they stand in for missing values
    present: np.ndarray  # the classes that it was trained on
    classes: int

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        X = filled_features(table, samples, covariates, self.means)
        probabilities = np.zeros((len(X), self.classes))
        if len(self.present) == 1:
            probabilities[:, self.present] = 1
        else:
            probabilities[:, self.present] = self.classifier.predict_proba(X)
        return table.compute.tensor(np.log(probabilities.clip(LEAST_PROBABILITY)))


@dataclass(frozen=True)
class HostLearner:
    train: Callable[[HostSet], Any]  # gives something with `predict_proba`

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        return [self._fit_one(table, each) for each in sets]

    def _fit_one(self, table: Table, training: TrainingSet) -> Fit:
        present, y = np.unique(training.targets, return_inverse=True)
        prepared, means = on_host(table, training)
        prepared = prepared._replace(y=y, names=[training.outcome.stratum_names[number] for number in present])
        classifier = self.train(prepared) if len(present) > 1 else None
        return Fit(HostPredictor(classifier, means, present, len(training.outcome.stratum_names)))


def on_host(table: Table, training: TrainingSet) -> tuple[HostSet, np.ndarray]:
    """The training set, and the means that stand in for its missing values."""
    X = _features(table, table.compute.tensor(training.samples), training.covariates)
    missing = np.isnan(X)
    means = np.nansum(X, 0) / (~missing).sum(0).clip(1)
    rng = generator(training.seed, Stream.INNER_FOLDS)
    prepared = HostSet(
        X=np.where(missing, means, X),
        y=training.targets,
        names=[],
        folds=k_folds(np.unique(training.strata, return_inverse=True)[1], training.groups, INNER_FOLDS, rng),
        covariates=X.shape[1] - len(table.values),
        grouped=len(set(training.groups)) < len(X),
        seed=int(rng.integers(2**31)),
    )
    return prepared, means


def filled_features(table: Table, samples: Tensor, covariates: Tensor | None, means: np.ndarray) -> np.ndarray:
    X = _features(table, samples, None if covariates is None else covariates.cpu().numpy())
    return np.where(np.isnan(X), means, X)


def _features(table: Table, samples: Tensor, covariates: np.ndarray | None) -> np.ndarray:
    genes = table.values.index_select(1, samples).mT.double().cpu().numpy()
    return genes if covariates is None else np.hstack([genes, covariates])
