"""`GuidedSubsetClassifier`, and what the guided models of other outcomes share with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cage_torch.estimators.base import Classifier, Estimator
from cage_torch.learners.guided.learner import Guided
from cage_torch.learners.learner import Fit, Learner


class GuidedEstimator(Estimator):
    """The guided model's settings and fitted attributes, for any outcome."""

    coef_: np.ndarray
    feature_importances_: np.ndarray

    def __init__(
        self,
        random_state: Any = None,
        device: str = "auto",
        covariates: Sequence[str] | Sequence[int] | None = None,
        n_candidates: int = 10,
        inner_repeats: int = 2,
        value_transform: str = "auto",
        allow_other_scale: bool = False,
    ) -> None:
        self.random_state = random_state
        self.device = device
        self.covariates = covariates
        self.n_candidates = n_candidates
        self.inner_repeats = inner_repeats
        self.value_transform = value_transform
        self.allow_other_scale = allow_other_scale

    def _learner(self) -> Learner:
        return Guided(self.n_candidates, self.inner_repeats)

    def _describe(self, fit: Fit) -> None:
        predictor = self.model_.predictor
        self.coef_ = predictor.net_coef(self.n_features_in_).numpy()
        sizes = np.linalg.norm(self.coef_, axis=0) * self.model_.scale.sd.numpy()
        self.feature_importances_ = sizes / max(sizes.sum(), 1e-300)
        self.family_weights_ = {name: float(weight) for name, weight in fit.extras["guides"].items()}


class GuidedSubsetClassifier(GuidedEstimator, Classifier):
    """The recommended model: calibrated, for any number of classes, and with nothing to tune.

    Args:
        random_state: draws the inner folds and the subsets.
        covariates: columns of `X` that enter every candidate: names in a DataFrame, else positions.
            In a DataFrame they may be categorical.
        n_candidates, inner_repeats: more of either costs time, and only steadies the result.
        value_transform: "auto" takes logs of raw counts or intensities, as the command does; "none" uses `X` as
            given. Also "log2", "asinh" and "counts". Coefficients apply to the transformed values.
        allow_other_scale: in `predict`, warn of samples on another scale than the training data, in place of stopping.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Attributes:
        coef_: each gene's net coefficient, [1, genes] for two classes, else [classes, genes].
        feature_importances_: [genes], the size of the coefficient times the gene's SD, summing to one.
        family_weights_: how much the broad, the sparse and any covariates-only candidates count.
        trust_: the weight on the scores, as against the class shares alone. It is low on noise.

    Example:
        >>> from cage_torch import make_synthetic
        >>> cohort = make_synthetic(40, 100)
        >>> X, y = cohort.to_frame(), cohort.samples["label"]
        >>> GuidedSubsetClassifier(random_state=0).fit(X, y).predict_proba(X).shape
        (40, 2)
    """

    _multi_class = True

    def _describe(self, fit: Fit) -> None:
        super()._describe(fit)
        self.trust_ = float(1 - self.model_.predictor.weights[0])
