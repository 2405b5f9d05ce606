"""`fit_cox`: the engine's Cox regressions, for arrays, DataFrames and tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cage_torch.arrays import Matrix, finite_matrix, require_same_samples
from cage_torch.device import Compute
from cage_torch.engine.design import Problems
from cage_torch.engine.losses import COX, cox_layout
from cage_torch.errors import InputError
from cage_torch.estimators.subset_fits import SubsetFits, checked_penalty, checked_subsets, solved
from cage_torch.outcomes.survival.reading import targets_of


def fit_cox(
    X: Matrix,
    y: Matrix,
    subsets: np.ndarray | Tensor | Sequence[Sequence[int]],
    *,
    l2: float | Matrix = 1.0,
    device: str | torch.device = "auto",
    exact: bool = False,
    memory_gb: float | None = None,
) -> SubsetFits:
    """Fit one Cox regression per row of `subsets`, on `X` as given, with Efron's rule for ties.

    Each fit minimises minus the log partial likelihood + l2/2·‖coef‖², so `l2` is `theta` in R's
    `ridge(..., scale = FALSE)`. The other arguments and the result are as for `fit_logistic`, and the
    intercept is what gives the mean sample a score of zero.

    Args:
        y: [samples] of (event, time), as for `GuidedSubsetSurvival`.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(50, 10))
        >>> y = np.rec.fromarrays([X[:, 1] < 1, np.exp(X[:, 0] + X[:, 9])], names="event,time")
        >>> fit_cox(X, y, subsets=[[0, 1], [2, 3], [4, 5]]).coef.shape
        (3, 2)
    """
    compute = Compute.choose(device, memory_gb)
    matrix, targets = finite_matrix(X, compute), targets_of(y)
    if len(targets) != len(matrix):
        raise InputError(f"y has {len(targets):,} samples, but X has {len(matrix):,}.")
    require_same_samples(X, y=y)
    chosen = checked_subsets(subsets, matrix.shape[1], compute)
    order, labels = cox_layout(targets["time"], targets["event"])
    problems = Problems(
        table=matrix.mT,
        subsets=chosen,
        penalty=checked_penalty(l2, len(chosen), chosen.shape[1], compute),
        owner=chosen.new_zeros(len(chosen)),
        labels=compute.tensor(labels[None]),
        columns=compute.tensor(order[None]),
        standardise=False,
        loss=COX,
    )
    return solved(problems, compute, exact=exact, like=X)
