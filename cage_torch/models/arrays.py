"""From the arrays that users pass to tensors on the device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError


def as_tensor(values: Any, compute: Compute, name: str) -> Tensor:
    """Numbers as float32 if they came so, else as float64. On the CPU this may share the user's memory."""
    if isinstance(values, Tensor):
        tensor = values.detach()
    else:
        try:
            array = np.asarray(values)
            array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers: {error}.") from None
        shareable = array.flags.writeable and min(array.strides, default=0) >= 0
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
