"""`CageClassifier`."""

from typing import Any

import pandas as pd

from cage_torch.estimators.base import Classifier
from cage_torch.learners.cage.learner import Cage
from cage_torch.learners.learner import Fit, Learner


class CageClassifier(Classifier):
    """An unpenalised logistic regression on the first features of an ordering, for two classes.

    Args:
        method: "ranked_genes", "covariance_pcs", "ranked_covariance_pcs", "correlation_pcs" or
            "ranked_correlation_pcs". None chooses by five-fold cross-validation.
        n_features: how many features, or None to choose likewise, up to `max_features`.
        random_state: draws the folds.
        value_transform: "auto" takes logs of raw counts or intensities, as the command does; "none" uses `X` as
            given. Also "log2", "asinh" and "counts". Coefficients apply to the transformed values.
        allow_other_scale: in `predict`, warn of samples on another scale than the training data, in place of stopping.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Attributes:
        method_, n_features_: what was fitted.
        features_: the columns of `X`, or the components counted from 0, in their order.
        status_: "converged", or "separated" if the fit is the one at the stated small ridge.
        coef_, intercept_: the fit as one linear score on the columns of `X`.
        curves_: a DataFrame of training and cross-validated loss, for every point that was tried.

    Example:
        >>> from cage_torch import make_synthetic
        >>> cohort = make_synthetic(40, 100)
        >>> X, y = cohort.to_frame(), cohort.samples["label"]
        >>> CageClassifier("ranked_genes", 3).fit(X, y).predict_proba(X).shape
        (40, 2)
    """

    def __init__(
        self,
        method: str | None = None,
        n_features: int | None = None,
        device: str = "auto",
        max_features: int = 50,
        random_state: Any = 0,
        value_transform: str = "auto",
        allow_other_scale: bool = False,
    ) -> None:
        self.method = method
        self.n_features = n_features
        self.device = device
        self.max_features = max_features
        self.random_state = random_state
        self.value_transform = value_transform
        self.allow_other_scale = allow_other_scale

    def _learner(self) -> Learner:
        return Cage(self.method, self.n_features, self.max_features)

    def _describe(self, fit: Fit) -> None:
        assert fit.variants is not None
        self.method_, self.n_features_ = fit.details["method"], fit.details["n_features"]
        self.status_, self.features_ = fit.details["status"], fit.extras["order"]
        self.coef_ = self.model_.predictor.net_coef(self.n_features_in_).numpy()
        self.intercept_ = self.model_.predictor.intercept.numpy()
        self.curves_ = pd.DataFrame(fit.variants.details)
