"""`CageClassifier`."""

from typing import Any

import pandas as pd

from cage_torch.methods.cage import Cage
from cage_torch.methods.predictor import Fit, Method
from cage_torch.models.base import Classifier


class CageClassifier(Classifier):
    """An unpenalised logistic regression on the first features of an ordering, for two classes.

    Args:
        method: "ranked_genes", "covariance_pcs", "ranked_covariance_pcs", "correlation_pcs" or
            "ranked_correlation_pcs". None chooses by five-fold cross-validation.
        n_features: how many features, or None to choose likewise, up to `max_features`.
        random_state: draws the folds.

    Attributes:
        method_, n_features_: what was fitted.
        features_: the columns of `X`, or the components counted from 0, in their order.
        status_: "converged", or "separated" if the fit is the one at the stated small ridge.
        coef_, intercept_: the fit as one linear score on the columns of `X`.
        curves_: a DataFrame of training and cross-validated loss, for every point that was tried.
    """

    def __init__(
        self,
        method: str | None = None,
        n_features: int | None = None,
        device: str = "auto",
        max_features: int = 50,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.n_features = n_features
        self.device = device
        self.max_features = max_features
        self.random_state = random_state

    def _method(self) -> Method:
        return Cage(self.method, self.n_features, self.max_features)

    def _describe(self, fit: Fit) -> None:
        assert fit.variants is not None
        self.method_, self.n_features_ = fit.details["method"], fit.details["n_features"]
        self.status_, self.features_ = fit.details["status"], fit.extras["order"]
        self.coef_ = self.model_.predictor.net_coef(self.n_features_in_).numpy()
        self.intercept_ = self.model_.predictor.intercept.numpy()
        self.curves_ = pd.DataFrame(fit.variants.details)
