"""glmnet's Gaussian and Cox elastic nets, tuned as `cv.glmnet` tunes them."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch.engine.losses import COX, SQUARED_ERROR, Loss
from cage_torch.learners.rivals.elastic_net import ALPHA, penalty_factors, whole_path
from cage_torch.learners.rivals.graded import Scorer
from cage_torch.learners.rivals.learner import HostSet
from cage_torch.outcomes.family import GradedFamily


def fit_net(training: HostSet, family: GradedFamily) -> Scorer:
    """At the penalty of least cross-validated loss. A fold's loss is what its samples add to that of the others."""
    X, y, factors = training.X, training.y, penalty_factors(training.X.shape[1], training.covariates)
    fit_path = partial(_path, family.loss)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*solutions for larger")  # Such a path is right as far as it goes.
        path = whole_path(fit_path, X, y, factors)
        if path is None:
            level = family.level(y)
            return Scorer(lambda new: np.full(len(new), level), np.full(len(y), level))
        steps = len(path.coefs_)
        out_of_fold, losses = np.zeros((steps, len(y))), np.zeros(steps)
        for fold in np.unique(training.folds):
            held = training.folds == fold
            own = fit_path(X[~held], y[~held], factors, path.lambda_values_)
            scores = np.full((steps, len(y)), family.level(y)) if own is None else _scores(own, X, steps)
            losses += _loss(family, scores, y) - _loss(family, scores[:, ~held], y[~held])
            out_of_fold[:, held] = (scores - _arbitrary_level(family.loss, scores[:, ~held]))[:, held]
    best = np.nanargmin(losses)
    coef = path.coefs_[best].copy()
    intercept = path.intercepts_[best] - _arbitrary_level(family.loss, X @ coef)
    return Scorer(lambda new: new @ coef + intercept, out_of_fold[best])


def _path(loss: Loss, X: np.ndarray, y: np.ndarray, factors: np.ndarray, penalties: np.ndarray | None = None) -> Any:
    """glmnet's fits at these penalties, or at its own. None if there is nothing to learn."""
    from glmnet import CoxNet, GaussNet
    from glmnet.cox import CoxFamily

    if not np.ptp(X, axis=0).any() or not (y["event"].any() if loss is COX else np.ptp(y)):
        return None
    X, settings = np.array(X, float, order="F"), {"alpha": ALPHA, "penalty_factor": factors, "lambda_values": penalties}
    if loss is SQUARED_ERROR:
        return GaussNet(**settings).fit(X, y.copy())
    # Only the order of the times matters, and glmnet takes none of zero.
    follow_up = pd.DataFrame({"event": np.unique(y["time"], return_inverse=True)[1] + 1.0, "status": 1 * y["event"]})
    return CoxNet(family=CoxFamily(tie_breaking="efron"), **settings).fit(X, follow_up)


def _scores(path: Any, X: np.ndarray, steps: int) -> np.ndarray:
    """[steps, samples]. A path that ended early stays at its end."""
    reached = np.arange(steps).clip(max=len(path.coefs_) - 1)
    return np.asarray(path.coefs_[reached] @ X.T + path.intercepts_[reached, None])


def _arbitrary_level(loss: Loss, scores: np.ndarray) -> np.ndarray | float:
    """The part of the training samples' scores that means nothing, and that differs from fit to fit."""
    return 0.0 if loss.has_intercept else scores.mean(-1, keepdims=True)


def _loss(family: GradedFamily, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    order, labels = family.layout(targets, targets)
    weights = torch.ones(len(labels), dtype=torch.float64)
    return family.loss.total(torch.from_numpy(scores[:, order]), torch.from_numpy(labels), weights)[:, 0].numpy()
