"""Triton's versions of the primitives in `vectors`, for one problem in one block of a GPU's threads.

A vector is held in registers, padded with zeros to a power of two, so nothing is changed in place and
`out` gives only a shape. The design is never built: its tiles are read from the table as they are needed.

Threads share memory, so every store stands between two barriers: the first lets earlier loads finish,
and the second shows the store to later ones. Loops use `while`, since the interpreter of Triton 3.6 cannot
take a `range` of a run-time length under NumPy 2.4.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from triton.language import tensor

from cage_torch.engine import losses

LOGISTIC = tl.constexpr(losses.Logistic.number)
# The samples in a tile of the design, and the rows in a tile of the history.
TILE, HISTORY_TILE = tl.constexpr(16), tl.constexpr(8)


class Matrix(NamedTuple):
    """Where a problem's design lies in the table. The row after its features is the intercept's."""

    table: tensor  # a pointer
    starts: tensor  # of each feature's row in the table
    columns: tensor  # a pointer to each sample's place in a row
    centre: tensor  # in the table's precision
    inverse_scale: tensor
    features: tensor
    samples: tensor
    by_sample: tensor  # a pointer to room for a vector of samples
    history: tensor  # a pointer to room for `blank_history`


@triton.jit
def places(like: tensor) -> tensor:
    return tl.arange(0, like.shape[0])


@triton.jit
def store(pointers: tensor, values: tensor) -> None:
    tl.debug_barrier()
    tl.store(pointers, values)
    tl.debug_barrier()


@triton.jit
def filled(like: tensor, value: tensor) -> tensor:
    return tl.full(like.shape, 0, tl.float32) + value


@triton.jit
def blank_history(matrix: Matrix, like: tensor, count: tl.constexpr) -> tuple[tensor, tensor]:
    return matrix.history, matrix.history + count * like.shape[0]


@triton.jit
def put(numbers: tensor, place: tensor, value: tensor) -> None:
    store(numbers + place, value)


@triton.jit
def dot(left: tensor, right: tensor) -> tensor:
    return tl.sum(left * right, 0)


@triton.jit
def weighted_square(weights: tensor, vector: tensor) -> tensor:
    return tl.sum(weights * vector * vector, 0)


@triton.jit
def multiply(out: tensor, left: tensor, right: tensor) -> tensor:
    return left * right


@triton.jit
def add_product(out: tensor, left: tensor, right: tensor) -> tensor:
    return out + left * right


@triton.jit
def add_multiple(out: tensor, factor: tensor, vector: tensor) -> tensor:
    return out + factor * vector


@triton.jit
def write_row(matrix: tensor, number: tensor, base: tensor, factor: tensor, vector: tensor) -> tensor:
    row = base + factor * vector
    store(matrix + number * row.shape[0] + places(row), row)
    return row


@triton.jit
def centred_tile(matrix: Matrix, samples: tensor) -> tensor:
    """[features, these samples], centred but not scaled. It is zero for a missing value, and past either end."""
    is_sample, is_feature = samples < matrix.samples, places(matrix.starts) < matrix.features
    columns = tl.load(matrix.columns + samples, mask=is_sample, other=0)
    inside = is_feature[:, None] & is_sample[None, :]
    values = tl.load(matrix.table + (matrix.starts[:, None] + columns[None, :]), mask=inside, other=0)
    return tl.where(inside & (values == values), values - matrix.centre[:, None], 0).to(tl.float32)


@triton.jit
def project(out: tensor, vector: tensor, matrix: Matrix) -> tensor:
    # Registers cannot be sliced, so the vector reaches the tiles through memory.
    store(matrix.by_sample + places(vector), vector)
    products = tl.full((out.shape[0], TILE), 0, tl.float32)
    first = 0
    while first < matrix.samples:
        samples = first + tl.arange(0, TILE)
        products = tl.fma(centred_tile(matrix, samples), tl.load(matrix.by_sample + samples)[None, :], products)
        first += TILE
    return tl.where(places(out) == matrix.features, tl.sum(vector, 0), tl.sum(products, 1) * matrix.inverse_scale)


@triton.jit
def combine(out: tensor, amounts: tensor, matrix: Matrix) -> tensor:
    intercept = tl.sum(tl.where(places(amounts) == matrix.features, amounts, 0), 0)
    scaled = amounts * matrix.inverse_scale
    tl.debug_barrier()
    first = 0
    while first < matrix.samples:
        samples = first + tl.arange(0, TILE)
        tl.store(matrix.by_sample + samples, tl.sum(centred_tile(matrix, samples) * scaled[:, None], 0) + intercept)
        first += TILE
    tl.debug_barrier()
    return tl.load(matrix.by_sample + places(out), mask=places(out) < matrix.samples, other=0)


@triton.jit
def add_low_rank(out: tensor, vector: tensor, matrix: tensor, strengths: tensor, count: tensor) -> tensor:
    terms = tl.full((HISTORY_TILE, out.shape[0]), 0, tl.float32)
    first = 0
    while first < count:
        numbers = first + tl.arange(0, HISTORY_TILE)
        written = numbers < count
        rows = tl.load(matrix + numbers[:, None] * out.shape[0] + places(out)[None, :], mask=written[:, None], other=0)
        amounts = tl.sum(rows * vector[None, :], 1) * tl.load(strengths + numbers, mask=written, other=0)
        terms += amounts[:, None] * rows
        first += HISTORY_TILE
    return out + tl.sum(terms, 0)


@triton.jit
def loss_derivatives(
    first: tensor, second: tensor, loss: tensor, scores: tensor, labels: tensor, weights: tensor
) -> tuple[tensor, tensor]:
    if loss == LOGISTIC:
        signs = 1 - 2 * labels
        wrong = 1 / (1 + tl.exp(-signs * scores))
        first, second = signs * wrong * weights, wrong * (1 - wrong) * weights
    else:
        first, second = (scores - labels) * weights, weights
    return first, second


@triton.jit
def loss_curvature(
    loss: tensor, movement: tensor, second: tensor, scores: tensor, labels: tensor, weights: tensor
) -> tensor:
    return weighted_square(second, movement)


@triton.jit
def at_least(value: tensor, floor: tensor) -> tensor:
    return tl.maximum(value, floor)


@triton.jit
def copy_unless(out: tensor, condition: tensor, vector: tensor) -> tensor:
    return tl.where(condition, out, vector)


@triton.jit
def any_left(finished: tensor, error: tensor, iteration: tensor) -> tensor:
    return ~finished & (error == error)
