"""`GuidedSubsetClassifier`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cage_torch.errors import InputError, some
from cage_torch.methods.guided import Guided
from cage_torch.methods.predictor import Fit, Method
from cage_torch.models.base import Classifier


class GuidedSubsetClassifier(Classifier):
    """The recommended model: calibrated, for any number of classes, and with nothing to tune.

    Args:
        covariates: columns of `X` that enter every candidate: names in a DataFrame, else positions.
            In a DataFrame they may be categorical.
        n_candidates, inner_repeats: more of either costs time, and only steadies the result.

    Attributes:
        coef_: each gene's net coefficient, [1, genes] for two classes, else [classes, genes].
        feature_importances_: [genes], the size of the coefficient times the gene's SD, summing to one.
        family_weights_: how much the broad, the sparse and any covariates-only candidates count.
        trust_: the weight on the scores, as against the class shares alone. It is low on noise.
    """

    _multi_class = True

    def __init__(
        self,
        random_state: Any = None,
        device: str = "auto",
        covariates: Sequence[str] | Sequence[int] | None = None,
        n_candidates: int = 10,
        inner_repeats: int = 2,
    ) -> None:
        self.random_state = random_state
        self.device = device
        self.covariates = covariates
        self.n_candidates = n_candidates
        self.inner_repeats = inner_repeats

    def _method(self) -> Method:
        return Guided(self.n_candidates, self.inner_repeats)

    def _split(self, X: Any) -> tuple[Any, pd.DataFrame | None]:
        if self.covariates is None or len(self.covariates) == 0:
            return X, None
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
        names = [self.covariates] if isinstance(self.covariates, str) else list(self.covariates)
        if absent := [name for name in names if name not in frame.columns]:
            raise InputError(f"X has no column for the covariates: {some(absent)}.")
        return frame.drop(columns=names), frame[names]

    def _describe(self, fit: Fit) -> None:
        predictor = self.model_.predictor
        self.coef_ = predictor.net_coef(self.n_features_in_).numpy()
        sizes = np.linalg.norm(self.coef_, axis=0) * self.model_.scale.spread.numpy()
        self.feature_importances_ = sizes / max(sizes.sum(), 1e-300)
        self.family_weights_ = {name: float(weight) for name, weight in fit.extras["families"].items()}
        self.trust_ = float(1 - predictor.weights[0])
