"""`fit_logistic`: the engine, for arrays, DataFrames and tensors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.arrays import Matrix, Vector, as_tensor, finite_matrix, require_same_samples
from cage_torch.device import Compute
from cage_torch.engine.design import Problems
from cage_torch.errors import InputError
from cage_torch.estimators.subset_fits import SubsetFits, checked_penalty, checked_subsets, per_problem, solved


def fit_logistic(
    X: Matrix,
    y: Vector | Matrix,
    subsets: np.ndarray | Tensor | Sequence[Sequence[int]],
    *,
    l2: float | Vector | Matrix = 1.0,
    sample_weight: Vector | Matrix | None = None,
    device: str | torch.device = "auto",
    exact: bool = False,
    memory_gb: float | None = None,
) -> SubsetFits:
    """Fit one logistic regression per row of `subsets`, on `X` as given.

    Each fit minimises the weighted sum of log-losses + l2/2·‖coef‖² with a free intercept, so `l2` is
    scikit-learn's 1/C. Where no finite optimum exists, the status is "separated" and the fit is the
    one at a ridge of 0.001 on standardised genes.

    Args:
        X: [samples, genes], finite.
        y: 0 or 1; [samples] or [subsets, samples].
        subsets: [subsets, size], columns of `X`.
        l2: one number, [subsets] or [subsets, size].
        sample_weight: [samples] or [subsets, samples]. Zero holds a sample out.
        device: "auto", "cpu", "cuda" or "cuda:N".
        exact: solve to float64 precision. By default, probabilities are within 1e-3 of that.
        memory_gb: the working memory of one chunk.

    Returns:
        `coef` [subsets, size], `intercept` [subsets], a `status` for each, and the `device`.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(50, 10))
        >>> fit_logistic(X, X[:, 0] > 0, subsets=[[0, 1], [2, 3], [4, 5]]).coef.shape
        (3, 2)
    """
    compute = Compute.choose(device, memory_gb)
    matrix = finite_matrix(X, compute)
    require_same_samples(X, y=y if isinstance(y, pd.Series) else None)
    samples, genes = matrix.shape
    chosen = checked_subsets(subsets, genes, compute)
    count, size = chosen.shape

    labels = as_tensor(y, compute, "y")
    if not ((labels == 0) | (labels == 1)).all():
        raise InputError("y must hold 0 and 1 only. Compare it with the positive class first: y == 'tumour'.")
    labels = per_problem(labels, "y", count, samples, compute)
    weights = None
    if sample_weight is not None:
        weights = per_problem(sample_weight, "sample_weight", count, samples, compute)
        labels, weights = torch.broadcast_tensors(labels, weights)
    penalty = checked_penalty(l2, count, size, compute)

    owner = torch.arange(len(labels), device=compute.device).expand(count)
    problems = Problems(matrix.mT, chosen, penalty, owner, labels, weights, standardise=False)
    return solved(problems, compute, exact=exact, like=X)
