"""`minimum_misclassifications` and `matryoshka`."""

from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError, some
from cage_torch.methods.method2 import Matryoshka, Search, decompose
from cage_torch.methods.rip import Misclassifications, rip
from cage_torch.models.arrays import finite_matrix


def minimum_misclassifications(X: Any, y: Any, *, time_limit: float = 10.0, device: str = "auto") -> Misclassifications:
    """The fewest samples that any hyperplane misclassifies (the MNM), and such a hyperplane.

    `X` is [samples, genes] and `y` has two classes, of which the later in sorted order is positive.
    After `time_limit` seconds the result holds the bounds reached so far, with `proven` false.
    """
    compute = Compute.choose(device)
    table, signs = _prepare(X, y, time_limit, compute)
    return rip(table.double().cpu().numpy(), signs, time_limit, compute.device)


def matryoshka(
    X: Any,
    y: Any,
    *,
    minimal: bool = False,
    max_sets: int | None = None,
    time_limit: float = 10.0,
    device: str = "auto",
) -> Matryoshka:
    """Split the columns of `X` into disjoint sets that each separate the two classes of `y`.

    With `minimal`, no set can spare a gene. `time_limit` bounds the search for the remainder's MNM.
    Enough genes separate any labels, so sets alone prove nothing; `experiment=matryoshka` tests them.
    """
    table, signs = _prepare(X, y, time_limit, Compute.choose(device))
    return decompose(Search(table), signs, minimal, max_sets, time_limit)


def _prepare(X: Any, y: Any, time_limit: float, compute: Compute) -> tuple[Tensor, np.ndarray]:
    matrix = finite_matrix(X, compute)
    labels = np.asarray(y.cpu() if isinstance(y, Tensor) else y)
    if labels.shape != (len(matrix),) or pd.isna(labels).any():
        raise InputError(f"y must hold one label for each of the {len(matrix)} rows of X, with none missing.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise InputError(f"y must have two classes, but has {len(classes)}: {some(classes)}.")
    if not time_limit >= 0:
        raise InputError(f"time_limit must be 0 or more seconds, not {time_limit}.")
    return matrix.mT, 2.0 * codes - 1
