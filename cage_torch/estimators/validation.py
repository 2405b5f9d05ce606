"""What every estimator checks, as scikit-learn expects, before it computes."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data
from torch import Tensor

from cage_torch.arrays import as_tensor
from cage_torch.cohort.cohort import Cohort
from cage_torch.device import Compute
from cage_torch.errors import InputError, some


def validated(estimator: BaseEstimator, X: Any, compute: Compute, *, reset: bool) -> Tensor:
    """Check `X` as scikit-learn does, and return it on the device. NaN marks a missing value."""
    if isinstance(X, Cohort):
        raise InputError("X must be a matrix, not a Cohort. Pass its `.to_frame()`.")
    if isinstance(X, Tensor) and X.ndim == 2 and X.numel():
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        matrix = as_tensor(X, compute, "X")
        if matrix.isinf().any():
            raise InputError("Input X contains infinity.")
        return matrix
    if (
        isinstance(X, pd.DataFrame)
        and X.size
        and set(X.dtypes) <= {np.dtype(name) for name in ("f4", "f8", "i4", "i8")}
    ):
        # scikit-learn inspects a DataFrame column by column, which at 20,000 genes outlasts the fit.
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return as_tensor(check_array(X.to_numpy(), ensure_all_finite="allow-nan"), compute, "X")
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


def compute_after_fit(device: str) -> Compute:
    """An estimator that was fitted on a GPU still predicts on a machine that has none."""
    return Compute.choose(device if torch.cuda.is_available() else "cpu")
