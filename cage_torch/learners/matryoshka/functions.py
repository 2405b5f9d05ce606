"""`minimum_misclassifications` and `matryoshka`."""

import numpy as np
import pandas as pd
from torch import Tensor

from cage_torch.arrays import Matrix, Vector, finite_matrix, require_same_samples
from cage_torch.device import Compute
from cage_torch.errors import InputError, some
from cage_torch.learners.matryoshka.rip import Misclassifications, rip
from cage_torch.learners.matryoshka.search import Matryoshka, Search, decompose


def minimum_misclassifications(
    X: Matrix, y: Vector, *, time_limit: float = 10.0, device: str = "auto"
) -> Misclassifications:
    """The fewest samples that any hyperplane misclassifies (the MNM), and such a hyperplane.

    Args:
        X: [samples, genes], finite.
        y: [samples], of two classes. The later in sorted order is positive.
        time_limit: after so many seconds, the result holds the bounds reached so far, with `proven` false.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The `mnm`, its `lower_bound`, whether it is `proven`, and the hyperplane's `coef` [genes] and `intercept`.

    Example:
        >>> minimum_misclassifications([[1], [2], [3], [4]], [0, 1, 0, 1]).mnm
        1
    """
    compute = Compute.choose(device)
    table, signs = _prepare(X, y, time_limit, compute)
    return rip(table.double().cpu().numpy(), signs, time_limit, compute.device)


def matryoshka(
    X: Matrix,
    y: Vector,
    *,
    minimal: bool = False,
    max_sets: int | None = None,
    time_limit: float = 10.0,
    device: str = "auto",
) -> Matryoshka:
    """Split the columns of `X` into disjoint sets that each separate the two classes of `y`.

    Enough genes separate any labels, so sets alone prove nothing; the experiment "matryoshka" tests them.

    Args:
        X: [samples, genes], finite.
        y: [samples], of two classes.
        minimal: reduce each set until it cannot spare a gene.
        max_sets: stop after so many.
        time_limit: seconds for the remainder's MNM.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The `sets` as columns of `X`, their `hyperplanes`, the `remainder` with its `mnm`, and a `trace` of the fits.

    Example:
        >>> [each.tolist() for each in matryoshka([[1, 5], [2, 4], [3, 2], [4, 1]], [0, 0, 1, 1]).sets]
        [[0], [1]]
    """
    table, signs = _prepare(X, y, time_limit, Compute.choose(device))
    return decompose(Search(table), signs, minimal=minimal, max_sets=max_sets, time_limit=time_limit)


def _prepare(X: Matrix, y: Vector, time_limit: float, compute: Compute) -> tuple[Tensor, np.ndarray]:
    matrix = finite_matrix(X, compute)
    require_same_samples(X, y=y)
    labels = np.asarray(y.cpu() if isinstance(y, Tensor) else y)
    if labels.shape != (len(matrix),) or pd.isna(labels).any():
        raise InputError(f"y must hold one label for each of the {len(matrix)} rows of X, with none missing.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise InputError(f"y must have two classes, but has {len(classes)}: {some(classes)}.")
    if not time_limit >= 0:
        raise InputError(f"time_limit must be 0 or more seconds, not {time_limit}.")
    return matrix.mT, 2.0 * codes - 1
