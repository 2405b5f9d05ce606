"""The primitives that BFGS is written in, for a whole batch of problems in PyTorch.

A number is [problems, 1, 1], a vector is a row [problems, 1, length], and a matrix is
[problems, rows, length]. What is written to comes first.
`kernels` has each primitive again, for one problem on one CPU core.
"""

import torch
from torch import Tensor

from cage_torch.device import is_checkpoint
from cage_torch.engine import algebra
from cage_torch.engine.losses import Loss


def filled(like: Tensor, value: Tensor) -> Tensor:
    """A new vector as long as `like`."""
    return value.expand_as(like).clone()


def blank_rows(like: Tensor, count: int) -> Tensor:
    """An unwritten matrix whose rows are as long as `like`."""
    return like.new_empty(count, len(like), like.shape[2]).transpose(0, 1)


def row(matrix: Tensor, number: int) -> Tensor:
    return matrix.narrow(1, number, 1)


def blank_list(like: Tensor, count: int) -> Tensor:
    """Room for `count` numbers."""
    return like.new_empty(len(like), 1, count)


def put(numbers: Tensor, place: int, value: Tensor) -> None:
    numbers.narrow(2, place, 1).copy_(value)


def dot(left: Tensor, right: Tensor) -> Tensor:
    return algebra.dot(left, right)


def weighted_square(weights: Tensor, vector: Tensor) -> Tensor:
    """Σ weight·value²."""
    return (weights * vector).mul_(vector).sum(2, keepdim=True)


def multiply(out: Tensor, left: Tensor, right: Tensor) -> None:
    torch.mul(left, right, out=out)


def add_product(out: Tensor, left: Tensor, right: Tensor) -> None:
    """out += left·right, entry by entry."""
    out.addcmul_(left, right)


def add_multiple(out: Tensor, factor: Tensor, vector: Tensor) -> None:
    """out += factor·vector."""
    out.addcmul_(vector, factor)


def assign(out: Tensor, base: Tensor, factor: Tensor, vector: Tensor) -> None:
    """out = base + factor·vector, where `out` is neither."""
    torch.addcmul(base, vector, factor, out=out)


def project(out: Tensor, vector: Tensor, matrix: Tensor) -> None:
    """out = each row's inner product with `vector`."""
    torch.bmm(vector, matrix.mT, out=out)


def combine(out: Tensor, amounts: Tensor, matrix: Tensor) -> None:
    """out = Σ amount·row."""
    torch.bmm(amounts, matrix, out=out)


def add_low_rank(out: Tensor, vector: Tensor, matrix: Tensor, strengths: Tensor, count: int) -> None:
    """out += Σ strength·(row·vector)·row, over the first `count` rows."""
    if count:
        rows = matrix.narrow(1, 0, count)
        out.baddbmm_(torch.bmm(vector, rows.mT).mul_(strengths.narrow(2, 0, count)), rows)


def loss_derivatives(
    first: Tensor, second: Tensor, loss: Loss, scores: Tensor, labels: Tensor, weights: Tensor
) -> None:
    loss.derivatives(first, second, scores, labels, weights)


def loss_curvature(
    loss: Loss, movement: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor
) -> Tensor:
    return loss.curvature(movement, second, scores, labels, weights)


def at_least(value: Tensor, floor: Tensor) -> Tensor:
    return torch.maximum(value, floor)


def copy_unless(out: Tensor, condition: Tensor, vector: Tensor) -> None:
    torch.where(condition, out, vector, out=out)


def all_done(solved: Tensor, error: Tensor, iteration: int) -> bool:
    """Whether every problem is solved, or lost with an `error` of NaN."""
    return is_checkpoint(iteration, solved.device, 8) and bool((solved | error.isnan()).all())
