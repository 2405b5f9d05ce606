"""`GuidedSubsetSurvival` and `GuidedSubsetRegressor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import column_or_1d
from torch import Tensor

from cage_torch.arrays import Matrix, Vector, require_same_samples
from cage_torch.errors import InputError
from cage_torch.estimators.guided import GuidedEstimator
from cage_torch.learners.learner import Fit
from cage_torch.outcomes.continuous.outcome import Continuous
from cage_torch.outcomes.outcome import Outcome
from cage_torch.outcomes.survival.outcome import Survival
from cage_torch.outcomes.survival.reading import targets_of


class GuidedSubsetSurvival(GuidedEstimator):
    """The recommended model for a follow-up time. `y` is a structured array of (event, time), as in scikit-survival.

    Args:
        horizons: the times at which survival is predicted. By default, the quartiles of the events' times.

    The other arguments are those of `GuidedSubsetClassifier`.

    Attributes:
        coef_: [genes], each one's net log hazard ratio.
        horizons_: the times of `predict_survival`'s columns.
        feature_importances_, family_weights_: as for `GuidedSubsetClassifier`.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(50, 100))
        >>> y = np.rec.fromarrays([X[:, 1] < 1, np.exp(X[:, 0])], names="event,time")
        >>> list(GuidedSubsetSurvival(random_state=0, horizons=[1, 2]).fit(X, y).predict_survival(X))
        ['risk_score', 'risk_group', 'survival_at_1', 'survival_at_2']
    """

    def __init__(
        self,
        random_state: Any = None,
        device: str = "auto",
        covariates: Sequence[str] | Sequence[int] | None = None,
        n_candidates: int = 10,
        inner_repeats: int = 2,
        value_transform: str = "auto",
        allow_other_scale: bool = False,
        horizons: float | Sequence[float] | None = None,
    ) -> None:
        super().__init__(
            random_state=random_state,
            device=device,
            covariates=covariates,
            n_candidates=n_candidates,
            inner_repeats=inner_repeats,
            value_transform=value_transform,
            allow_other_scale=allow_other_scale,
        )
        self.horizons = horizons

    def _observe(self, y: Any) -> tuple[Outcome, np.ndarray]:
        targets = targets_of(y)
        outcome = Survival.of(targets, self.horizons)
        self.horizons_ = np.array(outcome.horizons)
        return outcome, targets

    def _describe(self, fit: Fit) -> None:
        super()._describe(fit)
        self.coef_ = self.coef_[0]

    def predict(self, X: Matrix) -> np.ndarray:
        """[samples], the risk score: the log of the hazard ratio against the mean training patient."""
        return self._predict(X)[:, 0]

    def predict_survival(self, X: Matrix) -> pd.DataFrame:
        """A row for each sample, with its risk score, its risk group, and its chance of surviving to each horizon."""
        predicted = self._predict(X)
        table = self.model_.outcome.tabulate(predicted)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def score(self, X: Matrix, y: Matrix) -> float:
        """Harrell's concordance."""
        require_same_samples(X, y=y)
        predicted, targets = self._predict(X), targets_of(y)
        if len(targets) != len(predicted):
            raise InputError(f"y has {len(targets):,} samples, but X has {len(predicted):,}.")
        return float(self.model_.outcome.score(predicted[None], targets)["concordance"][0])


class GuidedSubsetRegressor(RegressorMixin, GuidedEstimator):
    """The recommended model for a measurement. Its arguments are those of `GuidedSubsetClassifier`.

    Attributes:
        coef_: [genes], each one's net coefficient.
        feature_importances_, family_weights_: as for `GuidedSubsetClassifier`.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(50, 100))
        >>> GuidedSubsetRegressor(random_state=0).fit(X, X[:, 0] + X[:, 1]).predict_interval(X).shape
        (50, 2)
    """

    def _observe(self, y: Any) -> tuple[Outcome, np.ndarray]:
        y = column_or_1d(y.cpu() if isinstance(y, Tensor) else y, warn=True)
        if pd.isna(y).any():
            raise InputError("Input y contains NaN. Leave out the samples that have no value.")
        if len(y) == 1:
            raise InputError("y has only 1 sample, which is too few to learn from.")
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return Continuous.of(targets), targets

    def _describe(self, fit: Fit) -> None:
        super()._describe(fit)
        self.coef_ = self.coef_[0]

    def predict(self, X: Matrix) -> np.ndarray:
        """[samples], in the units of `y`."""
        return self._predict(X)[:, 0]

    def predict_interval(self, X: Matrix) -> np.ndarray:
        """[samples, 2]: the ends of an interval that holds the true value for 90% of new samples."""
        return self._predict(X)[:, 1:]

    def score(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> float:
        """R²."""
        require_same_samples(X, y=y)
        return float(super().score(X, y, sample_weight))
