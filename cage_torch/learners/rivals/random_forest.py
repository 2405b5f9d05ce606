"""scikit-learn's random forest, tuned and calibrated on held-out folds of its training set."""

from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from scipy.special import log_softmax, softmax

from cage_torch.learners.rivals.graded import Scorer
from cage_torch.learners.rivals.learner import HostSet

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier

TREES = 500
TUNING_TREES = 50  # for each candidate in each fold
WIDTHS = (1, 5)  # the candidates for the features tried at a split, in square roots of the number of features
PRIOR_SHARE = 0.02  # of the vote, given out by class frequency so that no class gets none
POWERS = np.linspace(0, 10, 201)
LEAST_THREADED = 10_000  # values at a tree's root. A smaller tree is mostly Python, which threads only slow down.
Forest = TypeVar("Forest", bound=Any)


class RandomForest:
    """500 trees, whose votes become probabilities in proportion to prior × (votes / prior) ** power.

    A forest's votes are too timid on a clear signal and too bold on none. The power, and the number of features tried
    at a split, are those with the least out-of-fold log-loss. Out-of-bag votes would cost less, but a patient's
    replicates in the bag would flatter them.
    """

    def __init__(self, seed: int, threads: int = 1) -> None:
        self.seed = seed
        self.threads = threads

    def fit(self, X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Self:
        """Fit to X [samples, features] and class numbers y, tuning over the given folds."""
        X = np.asarray(X, dtype=np.float32)  # what the trees would convert it to, each time
        features = X.shape[1]
        self.log_prior = np.log(np.bincount(y) / len(y))
        powers, losses = {}, {}
        for tried in _widths(features):
            evidence = self._out_of_fold_evidence(X, y, folds, tried)
            powers[tried], losses[tried] = _calibrate(evidence, y, self.log_prior)
        best = min(losses, key=lambda tried: losses[tried])
        self.power = powers[best]
        self.forest = self._grow(X, y, trees=TREES, tried=best)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Probabilities [samples, classes], none of them zero."""
        evidence = _evidence(self.forest.predict_proba(X), np.exp(self.log_prior))
        return softmax(self.log_prior + self.power * evidence, axis=1)

    def _grow(self, X: np.ndarray, y: np.ndarray, trees: int, tried: int) -> "RandomForestClassifier":
        from sklearn.ensemble import RandomForestClassifier

        return _grown(RandomForestClassifier(trees, max_features=tried, random_state=self.seed), X, y, self.threads)

    def _out_of_fold_evidence(self, X: np.ndarray, y: np.ndarray, folds: np.ndarray, tried: int) -> np.ndarray:
        """[samples, classes]. There is no evidence for or against a class that the other folds lack."""
        evidence = np.zeros((len(y), len(self.log_prior)))
        for fold in np.unique(folds):
            held = folds == fold
            known, counts = np.unique(y[~held], return_counts=True)
            if len(known) > 1:
                forest = self._grow(X[~held], y[~held], trees=TUNING_TREES, tried=tried)
                evidence[np.ix_(held, known)] = _evidence(forest.predict_proba(X[held]), counts / counts.sum())
        return evidence


def regression_forest(training: HostSet, threads: int) -> Scorer:
    """500 trees, with the number of features tried at a split that has the least out-of-fold squared error."""
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    X, y, out_of_fold = np.asarray(training.X, dtype=np.float32), training.y, {}
    for tried in _widths(X.shape[1]):
        forest = RandomForestRegressor(TUNING_TREES, max_features=tried, random_state=training.seed)
        out_of_fold[tried] = cross_val_predict(forest, X, y, cv=PredefinedSplit(training.folds))
    best = min(out_of_fold, key=lambda tried: np.square(out_of_fold[tried] - y).sum())
    forest = RandomForestRegressor(TREES, max_features=best, random_state=training.seed)
    return Scorer(_grown(forest, X, y, threads).predict, out_of_fold[best])


def _grown(forest: Forest, X: np.ndarray, y: np.ndarray, threads: int) -> Forest:
    from sklearn import config_context

    with config_context(skip_parameter_validation=True):
        forest.set_params(n_jobs=threads if len(X) * forest.max_features >= LEAST_THREADED else 1).fit(X, y)
    # Threads would add up the votes in any order, and so change their last digits.
    forest.set_params(n_jobs=1)
    return forest


def _widths(features: int) -> list[int]:
    return sorted({min(features, int(width * np.sqrt(features))) for width in WIDTHS})


def _evidence(votes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The log of each class's share of the votes over its share of the training samples."""
    return np.log((1 - PRIOR_SHARE) * votes / prior + PRIOR_SHARE)


def _calibrate(evidence: np.ndarray, y: np.ndarray, log_prior: np.ndarray) -> tuple[float, float]:
    """The best power, and its summed log-loss."""
    # As in Platt's scaling, the labels are softened, so that a few samples that all come out right give no certainty.
    doubt = 1 / len(y)
    targets = (1 - doubt) * np.eye(len(log_prior))[y] + doubt * np.exp(log_prior)
    losses = [-np.sum(targets * log_softmax(log_prior + power * evidence, axis=1)) for power in POWERS]
    best = np.argmin(losses)  # the least power wins a tie
    return float(POWERS[best]), float(losses[best])
