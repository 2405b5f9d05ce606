"""Self-scaling BFGS in float32: the fast path for penalised regressions.

An iteration reads the design twice, and takes its step length from the exact curvature along the
direction. Nothing guards against a bad step: a problem is only reported as solved once its gradient
shows it, and the rest go to Newton's method.

`minimise` is the one statement of the algorithm. PyTorch runs it on a batch, and `compiled` and `fused` on
one problem at a time, so it may use only arithmetic on numbers and the primitives of `vectors`. For Triton's
sake it has no `break`, puts a constant after the value that it multiplies, and names the result of every
primitive, even of one that works in place.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.engine import vectors as v
from cage_torch.engine.design import Design, Status
from cage_torch.engine.losses import Loss

MAX_ITERATIONS = 80
# The error allowed in the norm of the standardised coefficients. It keeps probabilities within 1e-3, even
# for new patients who lie tens of standard deviations out, as some do on unlogged arrays.
TOLERANCE = 2.5e-4
# The quasi-Newton step estimates the distance to the optimum, but can miss flat directions. It
# counts with this margin, and may relax the bound from the penalty by at most this factor.
STEP_MARGIN = 8.0
MOST_RELAXATION = 30.0
# If the step says that the optimum is reached while the bound is this far off, after this many
# iterations, more of them will not prove it.
HOPELESS, PATIENCE = 300.0, 10
# The inverse Hessian grows to at least this multiple of the scale that would have made its last step exact.
EAGERNESS = 1.25
# Where the penalties together hold less than this much of one coefficient, the optimum may lie far out, and it
# pays to be eager by this much more.
LOOSE, MORE_IF_LOOSE = 5e-3, 1.75
# A penalty under this share of the null model's curvature is next to none, as one of 1 is on raw intensities.
SLIGHT = 1e-3


class Start(NamedTuple):
    """What is known before the first step. All are [problems, features + 1]."""

    penalty: Tensor
    diagonal: Tensor  # of the null model's inverse Hessian
    error_weights: Tensor  # under which the gradient's sum of squares bounds the squared error, in tolerances
    coef: Tensor  # the null model


def start(design: Design) -> Start:
    penalty = design.penalty
    level, information = design.null_model()
    # The objective curves at least as much as the penalty does. The intercept has none, so it
    # borrows the weakest feature's, and no floor exceeds a fraction of what the samples provide.
    floor = torch.minimum(penalty, information / 4)
    floor[:, -1] = floor[:, :-1].amin(1)
    if not design.problems.standardise:
        information = information * _stiffness(floor, information, design.problems.labels.shape[1])
    error_weights = floor.reciprocal_().mul_(floor.mean(1, keepdim=True) / TOLERANCE**2)
    coef = torch.nn.functional.pad(level, (penalty.shape[1] - 1, 0))
    return Start(penalty, (information + penalty).reciprocal_(), error_weights, coef)


def _stiffness(floor: Tensor, information: Tensor, samples: int) -> Tensor | float:
    """Each feature's likely curvature at the optimum, in that of the least penalised one.

    Under a slight penalty, the more features there are for each sample, the likelier the fit is to be
    perfect. The loss is then flat in most directions, and the penalties set the curvature.
    """
    power, least = min(0.75, (floor.shape[1] / samples) ** 2), floor[:, -1:]
    if power < 0.1:
        return 1.0
    return (floor / least).log_().mul_(power * (least < SLIGHT * information)).exp_()


def solve(design: Design) -> tuple[Tensor, Tensor]:
    """Return standardised coefficients [problems, features + 1], and a `Status` for each."""
    begun = start(design)
    scores = begun.coef[:, -1:].expand_as(design.labels).clone()
    rows = [each.unsqueeze(1) for each in (design.labels, design.weights, *begun, scores)]
    run = partial(minimise, iterations=MAX_ITERATIONS, relaxation=MOST_RELAXATION)
    coef, solved = run(design.problems.loss, design.matrix, *rows)
    return coef.squeeze(1), status_of(solved.flatten())


def error_bound(design: Design, coef: Tensor, error_weights: Tensor) -> Tensor:
    """What the gradient at `coef` shows its squared error to be at most, in tolerances, [problems]."""
    labels, weights, coef = design.labels.unsqueeze(1), design.weights.unsqueeze(1), coef.unsqueeze(1)
    scores, residual, curvature = (torch.empty_like(labels) for _ in range(3))
    v.combine(scores, coef, design.matrix)
    v.loss_derivatives(residual, curvature, design.problems.loss, scores, labels, weights)
    gradient = v.project(torch.empty_like(coef), residual, design.matrix)
    v.add_product(gradient, design.penalty.unsqueeze(1), coef)
    return v.weighted_square(error_weights.unsqueeze(1), gradient).flatten()


def status_of(solved: Tensor) -> Tensor:
    return torch.where(solved, Status.CONVERGED, Status.OUT_OF_ITERATIONS).to(torch.int8)


def minimise(
    loss: Loss,
    matrix: Tensor,
    labels: Tensor,
    weights: Tensor,
    penalty: Tensor,
    diagonal: Tensor,
    error_weights: Tensor,
    answer: Tensor,
    scores: Tensor,
    iterations: int,
    relaxation: float,
) -> tuple[Tensor, Tensor]:
    """Move `answer`, whose `scores` are given, to the optimum. Return it, and whether it got there."""
    zero = 0 * v.dot(answer, answer)
    one, minus = zero + 1, zero - 1
    movement, residual, curvature = v.filled(labels, zero), v.filled(labels, zero), v.filled(labels, zero)
    coef, gradient = v.filled(answer, zero), v.filled(answer, zero)
    direction, previous = v.filled(answer, zero), v.filled(answer, zero)
    # The inverse Hessian is growth·(diagonal + Σ strength·row·rowᵀ), and growth rises as the loss flattens.
    history, strengths = v.blank_history(matrix, answer, 2 * iterations)
    growth, length, slope = one, zero, zero
    held = v.dot(penalty, diagonal) / LOOSE
    eagerness = one * MORE_IF_LOOSE / (held * held + 1) + EAGERNESS
    solved, finished = zero > 0, zero > 0
    coef = v.copy_unless(coef, finished, answer)

    iteration, running = 0, True
    while running:
        residual, curvature = v.loss_derivatives(residual, curvature, loss, scores, labels, weights)
        gradient = v.project(gradient, residual, matrix)
        gradient = v.add_product(gradient, penalty, coef)

        direction, previous, last_slope, kept = previous, direction, slope, max(0, 2 * iteration - 2)
        direction = v.multiply(direction, diagonal, gradient)
        direction = v.add_low_rank(direction, gradient, history, strengths, kept)
        slope = v.dot(direction, gradient)
        if iteration > 0:
            # For the last step s and the gradient's change y, Hy = direction − previous. So sᵀy, yᵀHy
            # and the two new rows' products with the gradient all follow from two inner products.
            left = v.dot(previous, gradient)
            drop, gain = last_slope - left, slope - left
            sy, yhy = length * drop, gain + drop
            growth = v.at_least(length * eagerness * last_slope / drop, growth)
            both = yhy + sy / growth
            mix = drop / both
            change = v.write_row(history, kept, direction, minus, previous)
            secant = v.write_row(history, kept + 1, previous, mix, change)
            change_strength, secant_strength = minus / both, one / (mix * drop)
            v.put(strengths, kept, change_strength)
            v.put(strengths, kept + 1, secant_strength)
            along_secant = left + mix * gain
            of_change, of_secant = change_strength * gain, secant_strength * along_secant
            direction = v.add_multiple(direction, of_change, change)
            direction = v.add_multiple(direction, of_secant, secant)
            slope = slope + of_change * gain + of_secant * along_secant

        bound = v.weighted_square(error_weights, gradient)
        estimate = v.dot(direction, direction) * growth * growth
        near = estimate <= (TOLERANCE / STEP_MARGIN) ** 2
        proven = (bound <= 1) | (near & (bound <= relaxation * relaxation))
        answer = v.copy_unless(answer, finished, coef)
        solved = solved | (proven & ~finished)
        finished = finished | proven | (near & (bound > HOPELESS**2) & (iteration >= PATIENCE))
        running = v.any_left(finished, bound, iteration) & (iteration + 1 < iterations)
        if running:
            movement = v.combine(movement, direction, matrix)
            bend = v.loss_curvature(loss, movement, curvature, scores, labels, weights)
            length = slope / (bend + v.weighted_square(penalty, direction))
            step = -length
            coef = v.add_multiple(coef, step, direction)
            scores = v.add_multiple(scores, step, movement)
        iteration += 1
    return answer, solved
