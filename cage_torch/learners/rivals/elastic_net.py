"""The elastic net, fitted by glmnet's own solver and tuned as `cv.glmnet` tunes it."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import softmax

ALPHA = 0.5  # the lasso's share of the penalty
# A covariate's penalty, as a share of a gene's. With none at all, a rare level that happens to hold one class
# would get an infinite coefficient, and the next patient at that level could get a probability of zero.
COVARIATE_PENALTY = 0.1
LEAD_IN_STEPS = 30  # penalties at which covariates may enter, before the first gene does
LEAST_PROBABILITY = 1e-5  # `cv.glmnet` clips here when it scores a fold


class ElasticNet:
    """`cv.glmnet` with alpha 0.5 at `lambda.min`: binomial for two classes, multinomial for more.

    The last `unpenalised` columns are covariates, which bear a tenth of a gene's penalty. The solver draws no
    random numbers and runs on one thread, so `seed` and `threads` change nothing.
    """

    def __init__(self, seed: int, threads: int = 1, unpenalised: int = 0) -> None:
        self.seed = seed
        self.threads = threads
        self.unpenalised = unpenalised

    def fit(self, X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Self:
        """Fit to X [samples, features] and class numbers y, choosing the penalty by deviance over the given folds."""
        factors = penalty_factors(X.shape[1], self.unpenalised)
        with warnings.catch_warnings():
            # A path that ends early is still right as far as it goes, and only that part is used.
            warnings.filterwarnings("ignore", message=".*solutions for larger")
            path = whole_path(_path, X, y, factors)
            if path is None:
                self.coefficients = np.zeros((X.shape[1], y.max() + 1))
                self.intercepts = np.log(np.bincount(y))
                return self
            losses = [_held_out_loss(X, y, folds == fold, factors, path.lambda_values_) for fold in np.unique(folds)]
        best = np.sum(losses, axis=0).argmin()  # the strongest penalty wins a tie
        self.coefficients, self.intercepts = _solution(path, best)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Probabilities [samples, classes]."""
        return softmax(X @ self.coefficients + self.intercepts, axis=1)


def penalty_factors(features: int, covariates: int) -> np.ndarray:
    return np.where(np.arange(features) < features - covariates, 1.0, COVARIATE_PENALTY)


def whole_path(path: Callable[..., Any], X: np.ndarray, y: np.ndarray, factors: np.ndarray) -> Any:
    """The path on all samples. The genes alone set its penalties, or it could end before any of them entered."""
    is_gene = factors == 1
    genes_alone = path(X[:, is_gene], y, factors[is_gene])
    if is_gene.all():
        return genes_alone
    if genes_alone is None:
        return path(X, y, factors)
    # The solver needs small steps from the empty model. No standardised column enters while its own penalty exceeds 1.
    penalties = genes_alone.lambda_values_
    lead_in = np.geomspace(1 / COVARIATE_PENALTY, penalties[0], LEAD_IN_STEPS, endpoint=False)
    return path(X, y, factors, np.concatenate([lead_in, penalties]))


def _path(X: np.ndarray, y: np.ndarray, factors: np.ndarray, penalties: np.ndarray | None = None) -> Any:
    """glmnet's fits at these penalties, or at its own. None if there is nothing to learn."""
    from glmnet import LogNet, MultiClassNet

    classes = np.unique(y)
    if len(classes) < 2 or not _class_means_differ(X, y):
        return None
    family = LogNet if len(classes) == 2 else MultiClassNet
    model = family(alpha=ALPHA, penalty_factor=factors, lambda_values=penalties)
    return model.fit(np.array(X, dtype=float, order="F"), y)


def _class_means_differ(X: np.ndarray, y: np.ndarray) -> bool:
    """Whether any column could enter the model. If none can, glmnet has no penalty to start from."""
    shifted = np.subtract(X, X[0], dtype=float)  # so that a constant column's means are exactly equal
    means = [shifted[y == number].mean(axis=0) for number in np.unique(y)]
    return bool(np.any(np.ptp(means, axis=0) > 1e-9 * np.ptp(shifted, axis=0)))


def _solution(path: Any, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients [features, classes] and intercepts [classes] at a step of the path, or at its end if sooner."""
    step = min(step, len(path.coefs_) - 1)
    coefficients, intercepts = path.coefs_[step], path.intercepts_[step]
    if coefficients.ndim == 1:  # binomial: the first class is the reference
        return np.column_stack([np.zeros_like(coefficients), coefficients]), np.array([0.0, intercepts])
    return coefficients.copy(), intercepts.copy()


def _held_out_loss(
    X: np.ndarray, y: np.ndarray, held: np.ndarray, factors: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """One fold's summed log-loss at each penalty. A class that the other folds lack favours none, and is left out."""
    losses = np.zeros(len(penalties))
    path = _path(X[~held], y[~held], factors, penalties)
    if path is None:
        return losses
    known = np.unique(y[~held])
    scored = held & np.isin(y, known)
    values, is_true_class = X[scored].astype(float), y[scored, None] == known
    for step in range(len(penalties)):
        coefficients, intercepts = _solution(path, step)
        probabilities = softmax(values @ coefficients + intercepts, axis=1)[is_true_class]
        losses[step] = -np.log(probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)).sum()
    return losses
