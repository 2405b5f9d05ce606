"""What every estimator checks, as scikit-learn expects, before it computes."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data
from torch import Tensor

from cage_torch.arrays import as_tensor
from cage_torch.cohort.cohort import Cohort
from cage_torch.device import Compute
from cage_torch.errors import InputError, some

PLAIN = {np.dtype(name) for name in ("f4", "f8", "i4", "i8")}


def validated(estimator: BaseEstimator, X: Any, compute: Compute, *, reset: bool) -> Tensor:
    """Check `X` as scikit-learn does, and return it on the device. NaN marks a missing value."""
    if isinstance(X, Cohort):
        raise InputError("X must be a matrix, not a Cohort. Pass its `.to_frame()`.")
    # scikit-learn inspects a DataFrame column by column, which at 20,000 genes outlasts the fit.
    if _is_plain(X):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        matrix = as_tensor(X, compute, "X")
        if not matrix.nansum().isfinite() and matrix.isinf().any():
            raise InputError("Input X contains infinity.")
        return matrix
    try:
        array = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan",
        )
    except ValueError as error:
        text = X.select_dtypes(exclude="number").columns if isinstance(X, pd.DataFrame) else []
        if len(text) and "convert" in str(error):
            raise InputError(
                f"These columns of X are not numeric: {some(text)}. Drop them, or name them in "
                "GuidedSubsetClassifier's `covariates`."
            ) from None
        raise InputError(str(error)) from None
    return as_tensor(array, compute, "X")


def _is_plain(X: Any) -> bool:
    """Whether it is a matrix of real numbers as it stands."""
    if isinstance(X, pd.DataFrame):
        return X.size > 0 and set(X.dtypes) <= PLAIN
    if type(X) is np.ndarray:
        return X.ndim == 2 and X.size > 0 and X.dtype in PLAIN
    return isinstance(X, Tensor) and X.ndim == 2 and X.numel() > 0


def compute_after_fit(device: str) -> Compute:
    """An estimator that was fitted on a GPU still predicts on a machine that has none."""
    return Compute.choose(device if torch.cuda.is_available() else "cpu")
