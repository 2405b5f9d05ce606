"""`fit_logistic`: the engine, for arrays, DataFrames and tensors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.arrays import Matrix, Vector, as_tensor, finite_matrix, require_same_samples
from cage_torch.device import Compute
from cage_torch.engine import logistic
from cage_torch.engine.design import Problems, Status
from cage_torch.errors import InputError


@dataclass(frozen=True)
class LogisticFits:
    """One fit per subset. `coef` and `intercept` are float64, and tensors if `X` was one."""

    coef: Any  # [subsets, size]
    intercept: Any  # [subsets]
    status: np.ndarray  # [subsets]: "converged", "separated" or "out_of_iterations"
    device: str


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
) -> LogisticFits:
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
    chosen = _subsets(subsets, genes, compute)
    count, size = chosen.shape

    labels = as_tensor(y, compute, "y")
    if not ((labels == 0) | (labels == 1)).all():
        raise InputError("y must hold 0 and 1 only. Compare it with the positive class first: y == 'tumour'.")
    labels = _per_problem(labels, "y", count, samples, compute)
    weights = None
    if sample_weight is not None:
        weights = _per_problem(sample_weight, "sample_weight", count, samples, compute)
        labels, weights = torch.broadcast_tensors(labels, weights)
    penalty = as_tensor(l2, compute, "l2")
    if penalty.ndim == 1 and len(penalty) not in (1, count):
        raise InputError(
            f"l2 has {len(penalty)} values for {count} subsets. For one a gene, give it shape (1, {size})."
        )
    penalty = _per_problem(penalty[:, None] if penalty.ndim == 1 else penalty, "l2", count, size, compute, 1)

    owner = torch.arange(len(labels), device=compute.device).expand(count)
    problems = Problems(matrix.mT, chosen, penalty, owner, labels, weights, standardise=False)
    fits = logistic.solve(problems, compute, exact=exact)
    codes = fits.status.cpu().numpy()
    if unfinished := int((codes == Status.OUT_OF_ITERATIONS).sum()):
        warnings.warn(f"{unfinished} of {count} fits did not converge; see .status.", stacklevel=2)
    status = np.array([member.name.lower() for member in Status])[codes]
    if isinstance(X, Tensor):
        return LogisticFits(fits.coef.to(X.device), fits.intercept.to(X.device), status, str(compute.device))
    return LogisticFits(fits.coef.cpu().numpy(), fits.intercept.cpu().numpy(), status, str(compute.device))


def _subsets(subsets: Any, genes: int, compute: Compute) -> Tensor:
    try:
        chosen = subsets if isinstance(subsets, Tensor) else torch.from_numpy(np.array(subsets))
    except (TypeError, ValueError):
        raise InputError("subsets must be rows of column indices, all of one length.") from None
    if chosen.ndim != 2 or chosen.shape[1] == 0 or chosen.is_floating_point() or chosen.dtype == torch.bool:
        raise InputError(
            f"subsets must be whole numbers, subsets × size, not {chosen.dtype} of shape {tuple(chosen.shape)}."
        )
    chosen = chosen.to(compute.device, torch.int64)
    if len(chosen) and not 0 <= chosen.amin() <= chosen.amax() < genes:
        raise InputError(f"subsets run from {chosen.amin()} to {chosen.amax()}, but X has columns 0 to {genes - 1}.")
    return chosen


def _per_problem(values: Any, name: str, count: int, width: int, compute: Compute, or_width: int = -1) -> Tensor:
    """Check values that are either shared or given for each problem, and return [1 or count, width]."""
    tensor = torch.atleast_2d(as_tensor(values, compute, name))
    if tensor.ndim != 2 or len(tensor) not in (1, count) or tensor.shape[1] not in (width, or_width):
        raise InputError(f"{name} has shape {tuple(tensor.shape)}, which does not fit ({count}, {width}).")
    if tensor.numel() and not 0 <= tensor.amin() <= tensor.amax() < torch.inf:
        raise InputError(f"{name} must be finite and not negative.")
    return tensor
