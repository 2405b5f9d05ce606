"""`save_model`."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from cage_torch.errors import InputError
from cage_torch.estimators.base import Estimator
from cage_torch.io.paths import PathLike
from cage_torch.model.file import write_model
from cage_torch.model.model import Model


def save_model(model: Estimator | Model, path: PathLike, genes: Sequence[str] | pd.Index | None = None) -> None:
    """Write a fitted estimator, or a loaded model, for `load_model` and `cage_torch.predict`.

    Args:
        model: one of cage_torch's estimators, or a `Model`.
        path: a new file, or an earlier model file to replace.
        genes: [genes], IDs for an estimator that was fitted on a bare array, since prediction matches genes by ID.
            Without them, its genes are named by position: "0", "1" and so on.

    Example:
        >>> save_model(GuidedSubsetClassifier().fit(X, y), "model.h5")  # doctest: +SKIP
    """
    if not isinstance(model, Estimator | Model):
        raise InputError(f"save_model stores cage_torch's own estimators, not a {type(model).__name__}. Pickle that.")
    if not isinstance(model, Model):
        check_is_fitted(model)
        model = model.model_
    if genes is not None and len(genes) != len(model.genes):
        raise InputError(f"The model has {len(model.genes):,} genes, but {len(genes):,} IDs were given.")
    ids = pd.Index(model.genes if genes is None else genes).astype(str)
    if ids.has_duplicates:
        raise InputError(f"Gene IDs must be distinct, but {ids[ids.duplicated()][0]} is repeated.")
    write_model(replace(model, genes=ids), path)
