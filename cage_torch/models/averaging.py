"""`RandomSubsetClassifier`."""

from typing import Any

from cage_torch.methods.averaging import Averaging
from cage_torch.methods.predictor import Fit, Method
from cage_torch.models.base import Classifier


class RandomSubsetClassifier(Classifier):
    """Average the probabilities of logistic regressions on random gene subsets, for two classes.

    Args:
        subset_size: genes in each candidate, or all of them if there are fewer.
        n_candidates: how many subsets are drawn.
        weighting: "equal", "aic", or "cv" for the weights of least out-of-fold log-loss.
        l2: the ridge on standardised genes, as 1/C of scikit-learn.

    Attributes:
        subsets_, coef_: [candidates, subset_size], columns of `X` and their coefficients.
        intercept_, weights_: [candidates].
        effective_models_: 1/Σweight².
    """

    def __init__(
        self,
        subset_size: int = 50,
        n_candidates: int = 50,
        weighting: str = "equal",
        l2: float = 1.0,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.subset_size = subset_size
        self.n_candidates = n_candidates
        self.weighting = weighting
        self.l2 = l2
        self.random_state = random_state
        self.device = device

    def _method(self) -> Method:
        return Averaging(self.subset_size, self.n_candidates, self.weighting, self.l2)

    def _describe(self, fit: Fit) -> None:
        predictor = self.model_.predictor
        self.subsets_, self.coef_ = predictor.genes.numpy(), predictor.coef.numpy()
        self.intercept_, self.weights_ = predictor.intercept.numpy(), predictor.weights.numpy()
        self.effective_models_ = fit.details["effective_models"]
