"""One problem on one CPU core, in Numba: BFGS, with a head start before it and a second proof after it.

Both change only how soon the answer comes, and both rest on a design that lies in the core's cache.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from cage_torch.engine import bfgs, vectors
from cage_torch.engine.jit import helper

# Compiled code calls these on arrays, not on the tensors that they declare.
minimise: Any = helper(bfgs.minimise)
v: Any = vectors
# A slow problem holds up no other here, and hundreds of iterations cost less than Newton's method.
MAX_ITERATIONS = 400
# A design of this many entries outgrows the cache, so a rehearsal on every eighth sample costs little.
LEAST_REHEARSED, REHEARSAL_STRIDE, REHEARSAL_ITERATIONS = 160_000, 8, 12
# It takes place at this `_signal`, and counts if it leaves at most this share of the null model's residuals.
LEAST_SIGNAL, MOST_LEFT = 2.0, 0.02
# Taken off the Hessian's diagonal, as a share of it. It outweighs rounding, so a doubtful Hessian fails to factor.
DOUBT = 1e-4


class Problem(NamedTuple):
    """A standardised problem in float32, padded with zeros as `kernels` needs."""

    loss: int
    size: int  # the features and the intercept
    matrix: ndarray
    labels: ndarray
    weights: ndarray
    penalty: ndarray
    diagonal: ndarray
    error_weights: ndarray


@helper
def solve(problem: Problem, coef: ndarray) -> bool:
    """Move `coef` from the null model to the optimum, and return whether it got there."""
    return minimise(*_terms(problem), coef, _null_scores(problem, coef), MAX_ITERATIONS, bfgs.MOST_RELAXATION)[1]


@helper
def rehearse_and_solve(problem: Problem, coef: ndarray) -> bool:
    """As `solve`, for a large logistic problem."""
    scores = _null_scores(problem, coef)
    _rehearse(problem, coef, scores)
    return minimise(*_terms(problem), coef, scores, MAX_ITERATIONS, bfgs.MOST_RELAXATION)[1]


@helper
def prove(problem: Problem, coef: ndarray) -> bool:
    """Whether the samples' own curvature shows `coef` to be the optimum, where a slight penalty could not."""
    return _newton_distance(problem, coef) <= bfgs.TOLERANCE / 2


@helper
def _null_scores(problem: Problem, coef: ndarray) -> ndarray:
    scores = np.empty(len(problem.labels), float32)
    for i in range(len(scores)):
        scores[i] = coef[problem.size - 1]
    return scores


@helper
def _terms(problem: Problem) -> tuple[Any, ...]:
    """The first arguments of `minimise`. A wrapper around it would be tidier, but Numba would optimise it again."""
    loss, _, matrix, labels, weights, penalty, diagonal, error_weights = problem
    return loss, matrix, labels, weights, penalty, diagonal, error_weights


@helper
def _rehearse(problem: Problem, coef: ndarray, scores: ndarray) -> None:
    """Where classes lie far apart, half of the iterations only lengthen `coef`. A few samples can do that.

    If their answer suits all the samples, this writes it to `coef`, `scores` and the problem's diagonal.
    """
    few = _every_few(problem)
    guess, few_scores = coef.copy(), _null_scores(few, coef)
    if not _signal(few, few_scores) >= LEAST_SIGNAL:
        return
    minimise(*_terms(few), guess, few_scores, REHEARSAL_ITERATIONS, bfgs.MOST_RELAXATION)
    guessed_scores = v.combine(np.empty_like(scores), guess, problem.matrix)
    before, _ = _residual_and_information(problem, scores)
    after, information = _residual_and_information(problem, guessed_scores)
    # A sample that is surely wrong adds residual but no curvature. The next step would be wild, and its rounding
    # would stay in the scores.
    if after <= MOST_LEFT * before and after <= 1.5 * information:
        v.copy_unless(coef, False, guess)
        v.copy_unless(scores, False, guessed_scores)
        for k in range(problem.size):
            problem.diagonal[k] = 1 / (information + problem.penalty[k])


@helper
def _signal(problem: Problem, null_scores: ndarray) -> float:
    """The sum of the features' squared correlations with the labels, beyond what chance gives."""
    residual, _ = _derivatives(problem, null_scores)
    gradient = v.project(np.zeros_like(problem.penalty), residual, problem.matrix)
    return (v.dot(gradient, gradient) / v.dot(residual, residual) - problem.size) / len(residual)


@helper
def _every_few(problem: Problem) -> Problem:
    """The same problem on some of its samples, each of which stands for those left out."""
    count = len(problem.labels) // REHEARSAL_STRIDE // 8 * 8
    matrix, by_sample = np.empty((len(problem.matrix), count), float32), np.empty((2, count), float32)
    for k in range(len(matrix)):
        few, every = matrix[k], problem.matrix[k]
        for i in range(count):
            few[i] = every[_place(i)]
    for i in range(count):
        by_sample[0, i], by_sample[1, i] = problem.labels[_place(i)], problem.weights[_place(i)] * REHEARSAL_STRIDE
    loss, size, _, _, _, penalty, diagonal, error_weights = problem
    return Problem(loss, size, matrix, by_sample[0], by_sample[1], penalty, diagonal, error_weights)


@helper
def _place(number: int) -> np.uint64:
    """Samples are taken in runs of eight, which are read together and hold both of two alternating classes."""
    return np.uint64(number // 8 * 8 * REHEARSAL_STRIDE + number % 8)


@helper
def _derivatives(problem: Problem, scores: ndarray) -> tuple[ndarray, ndarray]:
    first, second = np.empty_like(scores), np.empty_like(scores)
    return v.loss_derivatives(first, second, problem.loss, scores, problem.labels, problem.weights)


@helper
def _residual_and_information(problem: Problem, scores: ndarray) -> tuple[float32, float32]:
    residual, curvature = _derivatives(problem, scores)
    total = information = float32(0)
    for i in range(len(scores)):
        total, information = total + abs(residual[i]), information + curvature[i]
    return total, information


@helper
def _newton_distance(problem: Problem, coef: ndarray) -> float:
    """The length of Newton's step, which near the optimum is the distance to it. NaN if float32 cannot tell."""
    matrix, size = problem.matrix, problem.size
    scores = v.combine(np.empty_like(problem.labels), coef, matrix)
    residual, curvature = _derivatives(problem, scores)
    step = v.add_product(v.project(np.zeros_like(coef), residual, matrix), problem.penalty, coef)

    # The Hessian's Cholesky factor, a row at a time, and with it the forward half of the solve.
    factor, weighted = np.empty((size, len(coef)), float32), np.empty_like(scores)
    for k in range(size):
        row = v.project(factor[k], v.multiply(weighted, curvature, matrix[k]), matrix[: k // 4 * 4 + 4])
        for j in range(k):
            row[j] = (row[j] - v.dot(row[:j], factor[j])) / factor[j, j]
        row[k] = np.sqrt((row[k] + problem.penalty[k]) * (1 - DOUBT) - v.dot(row[:k], row))
        step[k] = (step[k] - v.dot(row[:k], step)) / row[k]
    for k in range(size - 1, -1, -1):
        step[k] /= factor[k, k]
        v.add_multiple(step[:k], -step[k], factor[k])
    return np.sqrt(v.dot(step, step))
