"""What `fit_logistic` and `fit_cox` share: checking their arguments, and handing back the engine's answers."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cage_torch.arrays import as_tensor
from cage_torch.device import Compute
from cage_torch.engine import solver
from cage_torch.engine.design import Problems, Status
from cage_torch.errors import InputError


@dataclass(frozen=True)
class SubsetFits:
    """One fit per subset. `coef` and `intercept` are float64, and tensors if `X` was one."""

    coef: Any  # [subsets, size]
    intercept: Any  # [subsets]
    status: np.ndarray  # [subsets]: "converged", "separated" or "out_of_iterations"
    device: str


def solved(problems: Problems, compute: Compute, *, exact: bool, like: object) -> SubsetFits:
    fits = solver.solve(problems, compute, exact=exact)
    codes = fits.status.cpu().numpy()
    if unfinished := int((codes == Status.OUT_OF_ITERATIONS).sum()):
        warnings.warn(f"{unfinished} of {len(codes)} fits did not converge; see .status.", stacklevel=3)
    status = np.array([member.name.lower() for member in Status])[codes]
    if isinstance(like, Tensor):
        return SubsetFits(fits.coef.to(like.device), fits.intercept.to(like.device), status, str(compute.device))
    return SubsetFits(fits.coef.cpu().numpy(), fits.intercept.cpu().numpy(), status, str(compute.device))


def checked_penalty(l2: Any, count: int, size: int, compute: Compute) -> Tensor:
    penalty = as_tensor(l2, compute, "l2")
    if penalty.ndim == 1 and len(penalty) not in (1, count):
        raise InputError(
            f"l2 has {len(penalty)} values for {count} subsets. For one a gene, give it shape (1, {size})."
        )
    return per_problem(penalty[:, None] if penalty.ndim == 1 else penalty, "l2", count, size, compute, 1)


def checked_subsets(subsets: Any, genes: int, compute: Compute) -> Tensor:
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


def per_problem(values: Any, name: str, count: int, width: int, compute: Compute, or_width: int = -1) -> Tensor:
    """Check values that are either shared or given for each problem, and return [1 or count, width]."""
    tensor = torch.atleast_2d(as_tensor(values, compute, name))
    if tensor.ndim != 2 or len(tensor) not in (1, count) or tensor.shape[1] not in (width, or_width):
        raise InputError(f"{name} has shape {tuple(tensor.shape)}, which does not fit ({count}, {width}).")
    if tensor.numel() and not 0 <= tensor.amin() <= tensor.amax() < torch.inf:
        raise InputError(f"{name} must be finite and not negative.")
    return tensor
