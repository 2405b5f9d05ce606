"""`save_model`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from cage_torch.errors import InputError
from cage_torch.io.model_file import write_model
from cage_torch.methods.model import Model
from cage_torch.models.base import Classifier


def save_model(model: Classifier | Model, path: str | PathLike[str], genes: Sequence[str] | None = None) -> None:
    """Write a fitted classifier, or a loaded model, for `load_model` and `cage_torch.predict`.

    Prediction matches genes by ID, so give `genes` for a classifier that was fitted on a bare array.
    Without them, its genes are named by position: "0", "1" and so on.
    """
    if not isinstance(model, Classifier | Model):
        raise InputError(f"save_model stores cage_torch's own classifiers, not a {type(model).__name__}. Pickle that.")
    if not isinstance(model, Model):
        check_is_fitted(model)
        model = model.model_
    if genes is not None and len(genes) != len(model.genes):
        raise InputError(f"The model has {len(model.genes):,} genes, but {len(genes):,} IDs were given.")
    ids = pd.Index(model.genes if genes is None else genes).astype(str)
    if ids.has_duplicates:
        raise InputError(f"Gene IDs must be distinct, but {ids[ids.duplicated()][0]} is repeated.")
    write_model(replace(model, genes=ids), path)
