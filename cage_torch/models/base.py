"""What the classifiers share: validate, convert, call a method, and keep its model."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d
from torch import Tensor

from cage_torch.cohort.patients import find_patients
from cage_torch.device import Compute, full_precision
from cage_torch.errors import InputError
from cage_torch.methods.covariates import Encoding, encode, learn_encoding
from cage_torch.methods.model import Model
from cage_torch.methods.predictor import Fit, Method
from cage_torch.methods.scale import Scale
from cage_torch.methods.training import Table, TrainingSet
from cage_torch.models.validation import compute_after_fit, validated, warn_if_out_of_step
from cage_torch.transform import Transform


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """After `fit`, `model_` is the `Model` that `save_model` writes, and `device_` is where it ran."""

    _multi_class = False
    device: str
    random_state: Any

    @abstractmethod
    def _method(self) -> Method: ...

    @abstractmethod
    def _describe(self, fit: Fit) -> None:
        """Set the fitted attributes that are particular to the method."""

    def _split(self, X: Any) -> tuple[Any, pd.DataFrame | None]:
        """The genes and the covariates among the columns of `X`."""
        return X, None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to [samples, genes]. Samples with the same entry in `groups` share their inner folds."""
        method, compute = self._method(), Compute.choose(self.device)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        genes, clinical = self._split(X)
        matrix = validated(self, genes, compute, reset=True)
        labels = self._encode(y)
        check_consistent_length(matrix, labels, groups)
        warn_if_out_of_step(X, y=y, groups=groups)
        encoding: Encoding = {} if clinical is None else learn_encoding(clinical)
        ids = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(labels))
        named = None if groups is None else pd.Series(np.asarray(groups))
        training = TrainingSet(
            samples=np.arange(len(labels)),
            labels=labels,
            groups=find_patients(matrix.cpu().numpy(), ids, named),
            classes=len(self.classes_),
            seed=(int(check_random_state(self.random_state).randint(2**31)),),
            covariates=None if clinical is None else encode(clinical, encoding),
        )
        with full_precision(compute.device):
            (fit,) = method(Table(matrix.mT, compute), [training])
        if count := fit.details.get("unconverged"):
            warnings.warn(f"{count} logistic regressions did not converge.", ConvergenceWarning, stacklevel=2)
        names = getattr(self, "feature_names_in_", None)
        self.model_ = Model(
            fit.predictor.to("cpu"),
            pd.RangeIndex(matrix.shape[1]) if names is None else pd.Index(names),
            self.classes_.tolist(),
            Transform(),
            Scale.of(matrix, Transform(), training.samples),
            encoding,
            {"method": type(self).__name__},
        ).remember(matrix, training)
        self.device_ = str(compute.device)
        self._describe(fit)
        return self

    def _encode(self, y: Any) -> np.ndarray:
        y = column_or_1d(y.cpu() if isinstance(y, Tensor) else y, warn=True)
        if pd.isna(y).any():
            raise InputError("Input y contains NaN. Leave out the samples that have no label.")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}; a classifier needs two.")
        if len(self.classes_) > 2 and not self._multi_class:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes; "
                "GuidedSubsetClassifier takes more than two."
            )
        return labels

    def predict_log_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        compute = compute_after_fit(self.device)
        genes, clinical = self._split(X)
        covariates = None if clinical is None else encode(clinical, self.model_.covariates)
        return self.model_.log_proba_aligned(validated(self, genes, compute, reset=False), covariates, compute)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = self._multi_class
        return tags
