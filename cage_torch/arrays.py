"""From the arrays that users pass to tensors on the device."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError, some


class Sparse(Protocol):
    def toarray(self) -> np.ndarray: ...


Matrix: TypeAlias = np.ndarray | pd.DataFrame | Tensor | Sparse | Sequence[Sequence[float]]
Vector: TypeAlias = np.ndarray | pd.Series | Tensor | Sequence[Any]


def as_tensor(values: Any, compute: Compute, name: str) -> Tensor:
    """Numbers as float32 if they came so, else as float64. On the CPU this may share the user's memory."""
    if isinstance(values, Tensor):
        tensor = values.detach().to_dense()
    else:
        try:
            array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
            array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers: {error}.") from None
        shareable = array.flags.writeable and all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
        tensor = torch.from_numpy(array if shareable else array.copy())
    return tensor.to(compute.device, torch.float32 if tensor.dtype == torch.float32 else torch.float64)


def finite_matrix(X: Any, compute: Compute) -> Tensor:
    matrix = as_tensor(X, compute, "X")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"X must be samples × genes, but its shape is {tuple(matrix.shape)}.")
    if not matrix.sum().isfinite() and not matrix.isfinite().all():
        sample, gene = (~matrix.isfinite()).nonzero()[0].tolist()
        raise InputError(f"X[{sample}, {gene}] is {matrix[sample, gene]}, but X must be finite here.")
    return matrix


def require_same_samples(X: object, **columns: object) -> None:
    """Rows are paired by position, as in scikit-learn. Sample IDs can show that this was not meant."""
    if not isinstance(X, pd.DataFrame):
        return
    for name, column in columns.items():
        if isinstance(column, pd.Series | pd.DataFrame) and len(column) == len(X) and _disagree(X.index, column.index):
            raise InputError(
                f"The indexes of X ({some(X.index, 3)}) and {name} ({some(column.index, 3)}) disagree, so their rows "
                f"may not be the same samples. To pair them by ID, pass {name}.loc[X.index]; to pair them by "
                f"position, as for a deliberate shuffle, pass {name}.to_numpy()."
            )


def _disagree(one: pd.Index, other: pd.Index) -> bool:
    """Whether both hold IDs, and these differ. Numbers that the other index does not share are mere positions."""
    ids, other_ids = one.map(str), other.map(str)
    if one.equals(other) or ids.equals(other_ids):
        return False
    if set(ids) == set(other_ids):
        return True
    if any(index.equals(pd.RangeIndex(len(index))) for index in (one, other)):
        return False
    numbered = any(index.dtype.kind in "iu" for index in (one, other))
    return not numbered or bool(ids.isin(other_ids).any())
