"""A user's own scikit-learn classifier as a rival."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold

from cage_torch.errors import InputError
from cage_torch.learners.rivals.learner import HostSet


class UsersClassifier:
    """A fresh copy of it, which sees a DataFrame with the genes' IDs, and classes numbered from 0."""

    def __init__(self, name: str, estimator: Any, columns: pd.Index) -> None:
        if not is_classifier(estimator):
            raise InputError(f"The rival '{name}' is a {type(estimator).__name__}, which is not a classifier.")
        self.name, self.estimator, self.columns = name, clone(estimator), columns

    def fit(self, training: HostSet) -> Self:
        settings = self.estimator.get_params()
        unseeded = [name for name, value in settings.items() if _is(name, "random_state") and value is None]
        self.estimator.set_params(**dict.fromkeys(unseeded, training.seed))
        for name, weights in settings.items():
            if (
                _is(name, "class_weight")
                and isinstance(weights, dict)
                and set(map(str, weights)) <= set(training.names)
            ):
                by_name = {str(key): weight for key, weight in weights.items()}
                self.estimator.set_params(**{name: {k: by_name.get(each, 1) for k, each in enumerate(training.names)}})
        inner_folds = PredefinedSplit(training.folds)
        if training.grouped:
            # Its own search would split a patient's samples, and so tune it badly.
            searches = [name for name, value in settings.items() if _is(name, "cv") and _is_plain_folds(value)]
            if len(searches) == 1:
                self.estimator.set_params(**{searches[0]: inner_folds})
        if not hasattr(self.estimator, "predict_proba"):
            self.estimator = CalibratedClassifierCV(self.estimator, cv=inner_folds, ensemble=False)
        try:
            self.estimator.fit(self._frame(training.X), training.y)
        except ValueError as error:
            raise InputError(
                f"The rival '{self.name}' failed on a training set of {len(training.y)}: {error}"
            ) from error
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.estimator.predict_proba(self._frame(X)))

    def _frame(self, X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X, columns=self.columns, copy=False)


def _is(parameter: str, name: str) -> bool:
    return parameter.rpartition("__")[2] == name


def _is_plain_folds(value: object) -> bool:
    return value is None or isinstance(value, int | KFold | StratifiedKFold)
