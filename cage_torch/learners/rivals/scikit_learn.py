"""A user's own scikit-learn or scikit-survival estimator as a rival."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold
from sklearn.pipeline import Pipeline

from cage_torch.errors import InputError
from cage_torch.learners.rivals.learner import HostSet


class UsersEstimator:
    """A fresh copy of it, which sees a DataFrame with the genes' IDs."""

    def __init__(self, name: str, estimator: Any, columns: pd.Index) -> None:
        self.name, self.estimator, self.columns = name, clone(estimator), columns

    def _prepare(self, training: HostSet) -> None:
        settings = self.estimator.get_params()
        unseeded = [name for name, value in settings.items() if _is(name, "random_state") and value is None]
        self.estimator.set_params(**dict.fromkeys(unseeded, training.seed))
        if training.grouped:
            # Its own search would split a patient's samples, and so tune it badly.
            searches = [name for name, value in settings.items() if _is(name, "cv") and _is_plain_folds(value)]
            if len(searches) == 1:
                self.estimator.set_params(**{searches[0]: PredefinedSplit(training.folds)})

    def _fit(self, training: HostSet) -> None:
        try:
            self.estimator.fit(self._frame(training.X), training.y)
        except (ValueError, ArithmeticError) as error:
            raise InputError(
                f"The rival '{self.name}' failed on a training set of {len(training.y)}: {error}"
            ) from error

    def _frame(self, X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X, columns=self.columns, copy=False)


class UsersScorer(UsersEstimator):
    """A regressor, or a model of survival that takes a structured array of (event, time)."""

    def fit(self, training: HostSet) -> Self:
        is_survival = training.y.dtype.names is not None
        if is_classifier(self.estimator) or (is_survival and is_regressor(self.estimator) and not self._knows_risk()):
            wanted = "a model of survival, such as scikit-survival's" if is_survival else "a regressor"
            raise InputError(f"The rival '{self.name}' is a {type(self.estimator).__name__}, which is not {wanted}.")
        self._prepare(training)
        self._fit(training)
        return self

    def score(self, X: np.ndarray) -> np.ndarray:
        """Some of scikit-survival's models predict a time, which falls as the risk rises."""
        sign = 1 if getattr(_innermost(self.estimator), "_predict_risk_score", True) else -1
        return sign * np.asarray(self.estimator.predict(self._frame(X)), float).reshape(len(X))

    def _knows_risk(self) -> bool:
        return hasattr(_innermost(self.estimator), "_predict_risk_score")


class UsersClassifier(UsersEstimator):
    """It sees classes numbered from 0."""

    def fit(self, training: HostSet) -> Self:
        if not is_classifier(self.estimator):
            raise InputError(
                f"The rival '{self.name}' is a {type(self.estimator).__name__}, which is not a classifier."
            )
        self._prepare(training)
        for name, weights in self.estimator.get_params().items():
            if (
                _is(name, "class_weight")
                and isinstance(weights, dict)
                and set(map(str, weights)) <= set(training.names)
            ):
                by_name = {str(key): weight for key, weight in weights.items()}
                self.estimator.set_params(**{name: {k: by_name.get(each, 1) for k, each in enumerate(training.names)}})
        if not hasattr(self.estimator, "predict_proba"):
            self.estimator = CalibratedClassifierCV(self.estimator, cv=PredefinedSplit(training.folds), ensemble=False)
        self._fit(training)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.estimator.predict_proba(self._frame(X)))


def _innermost(estimator: Any) -> Any:
    """The model inside any pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return _innermost(estimator[-1])
    if hasattr(estimator, "cv") and hasattr(estimator, "estimator"):
        return _innermost(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator


def _is(parameter: str, name: str) -> bool:
    return parameter.rpartition("__")[2] == name


def _is_plain_folds(value: object) -> bool:
    return value is None or isinstance(value, int | KFold | StratifiedKFold)
