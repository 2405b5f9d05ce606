"""`RandomSubsetClassifier`."""

from typing import Any

from cage_torch.estimators.base import Classifier
from cage_torch.learners.averaging.learner import Averaging
from cage_torch.learners.learner import Fit, Learner


class RandomSubsetClassifier(Classifier):
    """Average the probabilities of logistic regressions on random gene subsets, for two classes.

    Args:
        subset_size: genes in each candidate, or all of them if there are fewer.
        n_candidates: how many subsets are drawn.
        weighting: "equal", "aic", or "cv" for the weights of least out-of-fold log-loss.
        l2: the ridge on standardised genes, as 1/C of scikit-learn.
        random_state: draws the subsets.
        value_transform: "auto" takes logs of raw counts or intensities, as the command does; "none" uses `X` as
            given. Also "log2", "asinh" and "counts". Coefficients apply to the transformed values.
        allow_other_scale: in `predict`, warn of samples on another scale than the training data, in place of stopping.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Attributes:
        subsets_, coef_: [candidates, subset_size], columns of `X` and their coefficients.
        intercept_, weights_: [candidates].
        effective_models_: 1/Σweight².

    Example:
        >>> from cage_torch import make_synthetic
        >>> cohort = make_synthetic(40, 100)
        >>> X, y = cohort.to_frame(), cohort.samples["label"]
        >>> RandomSubsetClassifier(subset_size=20, random_state=0).fit(X, y).predict_proba(X).shape
        (40, 2)
    """

    def __init__(
        self,
        subset_size: int = 50,
        n_candidates: int = 50,
        weighting: str = "equal",
        l2: float = 1.0,
        random_state: Any = None,
        device: str = "auto",
        value_transform: str = "auto",
        allow_other_scale: bool = False,
    ) -> None:
        self.subset_size = subset_size
        self.n_candidates = n_candidates
        self.weighting = weighting
        self.l2 = l2
        self.random_state = random_state
        self.device = device
        self.value_transform = value_transform
        self.allow_other_scale = allow_other_scale

    def _learner(self) -> Learner:
        return Averaging(self.subset_size, self.n_candidates, self.weighting, self.l2)

    def _describe(self, fit: Fit) -> None:
        predictor = self.model_.predictor
        self.subsets_, self.coef_ = predictor.genes.numpy(), predictor.coef.numpy()
        self.intercept_, self.weights_ = predictor.intercept.numpy(), predictor.weights.numpy()
        self.effective_models_ = fit.details["effective_models"]
