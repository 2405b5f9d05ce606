"""Products and solves for batches of small matrices."""

import numpy as np
import torch
from torch import Tensor

from cage_torch.threads import ONE_BLAS_THREAD, in_threads

LEAST_THREADED = 20_000_000  # products for each thread


def dot(left: Tensor, right: Tensor) -> Tensor:
    """Inner products along the last axis, which is kept."""
    return (left * right).sum(-1, keepdim=True)


def combine(vector: Tensor, rows: Tensor) -> Tensor:
    """[batch, m] × [batch, m, n] → [batch, n]. On the CPU, `bmm` is ten times faster this way round."""
    return torch.bmm(vector.unsqueeze(1), rows).squeeze(1)


def gram(rows: Tensor) -> Tensor:
    """rows·rowsᵀ. NumPy knows the product to be symmetric, and so takes half of PyTorch's time.

    Its own threads would go on spinning, and hold PyTorch's up. So ours each take some of the columns.
    """
    if not rows.is_cpu:
        return rows @ rows.mT
    threads = max(1, min(torch.get_num_threads(), rows.numel() * rows.shape[1] // LEAST_THREADED))
    with ONE_BLAS_THREAD:
        first, *others = in_threads(lambda part: part @ part.mT, np.array_split(rows.numpy(), threads, 2), threads)
    return torch.from_numpy(sum(others, first))


def solve_positive(matrix: Tensor, right: Tensor) -> Tensor:
    """matrix⁻¹·right, for positive definite matrices, read below the diagonal. It neither waits nor raises."""
    factor = torch.linalg.cholesky_ex(matrix).L
    half = torch.linalg.solve_triangular(factor, right, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)
