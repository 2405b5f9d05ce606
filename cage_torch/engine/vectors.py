"""The primitives that BFGS is written in, for a whole batch of problems in PyTorch.

A number is [problems, 1, 1], a vector is a row [problems, 1, length], and a matrix is
[problems, rows, length]. What is written to comes first, and is returned.
Each primitive is there again for one problem: in `kernels` for a CPU core, and in `tiles` for a GPU.
"""

import torch
from torch import Tensor

from cage_torch.device import is_checkpoint
from cage_torch.engine import algebra
from cage_torch.engine.losses import Loss


def filled(like: Tensor, value: Tensor) -> Tensor:
    """A new vector as long as `like`."""
    return value.expand_as(like).clone()


def blank_history(matrix: Tensor, like: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Room, in the memory of `matrix`'s device, for `count` rows as long as `like` and a number for each."""
    rows = matrix.new_empty(count, len(like), like.shape[2]).transpose(0, 1)
    return rows, matrix.new_empty(len(like), 1, count)


def put(numbers: Tensor, place: int, value: Tensor) -> None:
    numbers.narrow(2, place, 1).copy_(value)


def dot(left: Tensor, right: Tensor) -> Tensor:
    return algebra.dot(left, right)


def weighted_square(weights: Tensor, vector: Tensor) -> Tensor:
    """Σ weight·value²."""
    return (weights * vector).mul_(vector).sum(2, keepdim=True)


def multiply(out: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return torch.mul(left, right, out=out)


def add_product(out: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """out += left·right, entry by entry."""
    return out.addcmul_(left, right)


def add_multiple(out: Tensor, factor: Tensor, vector: Tensor) -> Tensor:
    """out += factor·vector."""
    return out.addcmul_(vector, factor)


def write_row(matrix: Tensor, number: int, base: Tensor, factor: Tensor, vector: Tensor) -> Tensor:
    """The row of this number = base + factor·vector."""
    return torch.addcmul(base, vector, factor, out=matrix.narrow(1, number, 1))


def project(out: Tensor, vector: Tensor, matrix: Tensor) -> Tensor:
    """out = each row's inner product with `vector`."""
    return torch.bmm(vector, matrix.mT, out=out)


def combine(out: Tensor, amounts: Tensor, matrix: Tensor) -> Tensor:
    """out = Σ amount·row."""
    return torch.bmm(amounts, matrix, out=out)


def add_low_rank(out: Tensor, vector: Tensor, matrix: Tensor, strengths: Tensor, count: int) -> Tensor:
    """out += Σ strength·(row·vector)·row, over the first `count` rows."""
    if count:
        rows = matrix.narrow(1, 0, count)
        out.baddbmm_(torch.bmm(vector, rows.mT).mul_(strengths.narrow(2, 0, count)), rows)
    return out


def loss_derivatives(
    first: Tensor, second: Tensor, loss: Loss, scores: Tensor, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    loss.derivatives(first, second, scores, labels, weights)
    return first, second


def loss_curvature(
    loss: Loss, movement: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor
) -> Tensor:
    return loss.curvature(movement, second, scores, labels, weights)


def at_least(value: Tensor, floor: Tensor) -> Tensor:
    return torch.maximum(value, floor)


def copy_unless(out: Tensor, condition: Tensor, vector: Tensor) -> Tensor:
    return torch.where(condition, out, vector, out=out)


def any_left(finished: Tensor, error: Tensor, iteration: int) -> bool:
    """Whether some problem may be neither finished, nor lost with an `error` of NaN."""
    return not is_checkpoint(iteration, finished.device, 8) or not (finished | error.isnan()).all()
