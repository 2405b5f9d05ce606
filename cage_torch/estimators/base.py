"""What the models share: validate, convert, call a learner, and keep its model."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d
from torch import Tensor

from cage_torch.arrays import Matrix, Vector, require_same_samples
from cage_torch.cohort.frames import flat_ids
from cage_torch.cohort.patients import find_patients
from cage_torch.console import Console
from cage_torch.device import Compute, full_precision
from cage_torch.errors import InputError, some
from cage_torch.estimators.validation import compute_after_fit, validated
from cage_torch.learners.learner import Fit, Learner
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.model.covariate_check import check_covariates
from cage_torch.model.covariates import encode, learn_encoding
from cage_torch.model.handling import Handling
from cage_torch.model.matching import require_most_values
from cage_torch.model.model import Model
from cage_torch.model.transform import FEWEST_GENES, Transform, survey
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome

RARE = 2  # samples. In cross-validation, those of a rare category may be a whole fold.


class Estimator(BaseEstimator, ABC):
    """After `fit`, `model_` is the `Model` that `save_model` writes, and `device_` is where it ran."""

    device: str
    random_state: Any
    value_transform: str
    allow_other_scale: bool
    model_: Model
    device_: str

    @abstractmethod
    def _learner(self) -> Learner: ...

    @abstractmethod
    def _observe(self, y: Any) -> tuple[Outcome, np.ndarray]:
        """Check `y`, and give the outcome and its targets."""

    @abstractmethod
    def _describe(self, fit: Fit) -> None:
        """Set the fitted attributes that are particular to the method."""

    def _covariate_columns(self) -> Sequence[str] | Sequence[int]:
        covariates = getattr(self, "covariates", None)
        if covariates is None:
            return []
        return [covariates] if isinstance(covariates, str) else covariates

    def fit(self, X: Matrix, y: Vector, groups: Vector | None = None) -> Self:
        """Decide the transform, and fit.

        Args:
            X: [samples, genes]: an array, a DataFrame, a sparse matrix or a tensor. NaN is a missing value.
            y: [samples], the outcome. Rows are paired by position, so two indexes of IDs must agree.
            groups: [samples]. Samples with the same entry share their inner folds.
        """
        learner, compute = self._learner(), Compute.choose(self.device)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        genes, clinical = self._split(X)
        matrix = validated(self, genes, Compute.choose("cpu"), reset=True)
        outcome, targets = self._observe(y)
        check_consistent_length(matrix, targets, groups)
        require_same_samples(X, y=y, groups=groups)
        if isinstance(genes, pd.DataFrame):
            _require_no_outcome(genes.columns, matrix.numpy(), outcome.recorded(targets))

        encoding = {} if clinical is None else learn_encoding(clinical)
        named = {} if groups is None else {"groups": pd.Series(np.asarray(groups))}
        training = TrainingSet(
            samples=np.arange(len(targets)),
            targets=targets,
            groups=find_patients(matrix.numpy(), _sample_ids(X, len(targets)), named, guess=False).numbers,
            outcome=outcome,
            seed=(int(check_random_state(self.random_state).randint(2**31)),),
            covariates=None if clinical is None else encode(clinical, encoding),
        )
        transform = Transform()
        if self.value_transform != "none":
            transform = Transform.decide(
                self.value_transform, survey(matrix, compute), training.samples, training.strata
            )
        if transform.kind == "none":
            table = Table(matrix.to(compute.device).mT, compute)  # On the CPU, that spares a copy.
        else:
            table = Table.of(matrix, transform, compute)
        with full_precision(compute.device):
            (fit,) = learner.fit(table, [training])
        if fit.unconverged:
            warnings.warn(f"{fit.unconverged} regressions did not converge.", ConvergenceWarning, stacklevel=2)

        assert isinstance(fit.predictor, LinearPredictor)
        self.model_ = Model.assemble(
            fit.predictor,
            expression=matrix,
            training=training,
            genes=flat_ids(genes.columns) if isinstance(genes, pd.DataFrame) else pd.RangeIndex(matrix.shape[1]),
            transform=transform,
            covariates=encoding,
            about={"method": type(self).__name__},
        )
        self.device_ = str(compute.device)
        self._describe(fit)
        return self

    def _split(self, X: Any) -> tuple[Any, pd.DataFrame | None]:
        """The genes and the covariates among the columns of `X`."""
        names = list(self._covariate_columns())
        if not names:
            return X, None
        frame = (
            X if isinstance(X, pd.DataFrame) else pd.DataFrame(X.toarray() if hasattr(X, "toarray") else np.asarray(X))
        )
        if absent := [name for name in names if name not in frame.columns]:
            raise InputError(f"X has no column for the covariates: {some(absent)}.")
        return frame.drop(columns=names), frame[names]

    def _predict(self, X: Matrix) -> np.ndarray:
        """[samples, columns], as the outcome defines them."""
        check_is_fitted(self)
        model, compute = self.model_, compute_after_fit(self.device)
        genes, clinical = self._split(X)
        matrix = validated(self, genes, Compute.choose("cpu"), reset=False)
        self._require_training_genes(genes)
        covariates = None if clinical is None else encode(clinical, model.covariates)
        handling = Handling(allow_other_scale=self.allow_other_scale)
        ids = _sample_ids(X, len(matrix))
        if not self.allow_other_scale and matrix.shape[1] >= FEWEST_GENES:  # Of a few, most may be missing by chance.
            remedy = "To go on with their training means in place of them, set allow_other_scale=True."
            require_most_values(matrix.numpy(), ids, model.scale.gaps, remedy)
        if clinical is not None:
            check_covariates(clinical, model.covariates, model.covariate_ranges, handling, Console(), rare=RARE)
        model.check(matrix, covariates, ids, handling, Console())
        return model.predict_matrix(matrix, covariates, compute)

    def _require_training_genes(self, genes: Any) -> None:
        """scikit-learn compares only names that are text, and Entrez IDs are not."""
        trained_on = self.model_.genes
        if not isinstance(genes, pd.DataFrame) or isinstance(trained_on, pd.RangeIndex):
            return
        if not isinstance(genes.columns, pd.RangeIndex) and not flat_ids(genes.columns).equals(trained_on):
            raise InputError(
                f"The columns of X ({some(genes.columns, 3)}) are not those that it was fitted on "
                f"({some(trained_on, 3)}), in that order. `.model_.predict(X)` matches genes by ID."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    _multi_class = False
    classes_: np.ndarray

    def _observe(self, y: Any) -> tuple[Outcome, np.ndarray]:
        y = column_or_1d(y.cpu() if isinstance(y, Tensor) else y, warn=True)
        if pd.isna(y).any():
            raise InputError("Input y contains NaN. Leave out the samples that have no label.")
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}; a classifier needs two.")
        if len(self.classes_) > 2 and not self._multi_class:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes; "
                "GuidedSubsetClassifier takes more than two."
            )
        return Classes(tuple(self.classes_.tolist())), targets

    def predict_log_proba(self, X: Matrix) -> np.ndarray:
        """[samples, classes]. `X` has the columns, and is in the units, of the training data."""
        return self._predict(X)

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """[samples, classes], in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Matrix) -> np.ndarray:
        """[samples], each one's most probable class."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> float:
        """The accuracy."""
        require_same_samples(X, y=y)
        return float(super().score(X, y, sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._multi_class
        return tags


def _require_no_outcome(columns: pd.Index, values: np.ndarray, recorded: Sequence[np.ndarray]) -> None:
    """Stop on a table that still holds the columns from which `y` was taken."""
    for each in recorded:
        suspects = np.flatnonzero(np.isclose(values[np.argmax(each)], each.max(), atol=0))
        copies = suspects[np.isclose(values[:, suspects], each[:, None], atol=0).all(0)]
        if len(copies) and np.ptp(each) > 0:
            raise InputError(f"X holds the outcome itself, in {some(columns[copies])}. Drop that from X.")


def _sample_ids(X: object, count: int) -> pd.Index:
    return flat_ids(X.index) if isinstance(X, pd.DataFrame) else pd.RangeIndex(count)
