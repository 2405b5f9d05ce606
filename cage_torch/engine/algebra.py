"""Products and solves for batches of small matrices."""

import torch
from torch import Tensor


def dot(left: Tensor, right: Tensor) -> Tensor:
    """Inner products along the last axis, which is kept."""
    return (left * right).sum(-1, keepdim=True)


def combine(vector: Tensor, rows: Tensor) -> Tensor:
    """[batch, m] × [batch, m, n] → [batch, n]. On the CPU, `bmm` is ten times faster this way round."""
    return torch.bmm(vector.unsqueeze(1), rows).squeeze(1)


def lower_gram(rows: Tensor, blocks: int = 4) -> Tensor:
    """rows·rowsᵀ on and below the diagonal. The CPU saves time by leaving the blocks above it at zero."""
    if rows.is_cpu and torch.get_num_threads() == 1:
        # NumPy knows the product to be symmetric. With more threads, its own and PyTorch's would compete.
        values = rows.numpy()
        return torch.from_numpy(values @ values.mT)
    size, step = rows.shape[1], max(48, -(-rows.shape[1] // blocks))
    if size <= step or rows.device.type != "cpu":
        return rows @ rows.mT
    gram = rows.new_zeros(len(rows), size, size)
    for start in range(0, size, step):
        gram[:, start:, start : start + step] = rows[:, start:] @ rows[:, start : start + step].mT
    return gram


def solve_positive(matrix: Tensor, right: Tensor) -> Tensor:
    """matrix⁻¹·right, for positive definite matrices, read below the diagonal. It neither waits nor raises."""
    factor = torch.linalg.cholesky_ex(matrix).L
    half = torch.linalg.solve_triangular(factor, right, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)
