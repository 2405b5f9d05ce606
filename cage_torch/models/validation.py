"""What every estimator checks, as scikit-learn expects, before it computes."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError
from cage_torch.models.arrays import as_tensor


def validated(estimator: BaseEstimator, X: Any, compute: Compute, *, reset: bool) -> Tensor:
    """Check `X` as scikit-learn does, and return it on the device. NaN marks a missing value."""
    if isinstance(X, Tensor) and X.ndim == 2 and X.numel():
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        matrix = as_tensor(X, compute, "X")
        if matrix.isinf().any():
            raise InputError("Input X contains infinity.")
        return matrix
    if isinstance(X, pd.DataFrame) and X.size and set(X.dtypes) <= {np.dtype("f4"), np.dtype("f8")}:
        # scikit-learn inspects a DataFrame column by column, which at 20,000 genes outlasts the fit.
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return as_tensor(check_array(X.to_numpy(), ensure_all_finite="allow-nan"), compute, "X")
    array = validate_data(estimator, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
    return as_tensor(array, compute, "X")


def compute_after_fit(device: str) -> Compute:
    """An estimator that was fitted on a GPU still predicts on a machine that has none."""
    return Compute.choose(device if torch.cuda.is_available() else "cpu")
