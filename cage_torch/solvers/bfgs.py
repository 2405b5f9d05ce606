"""Self-scaling BFGS in float32: the fast path for penalised logistic regressions.

An iteration reads the design twice. The step length comes from the exact curvature along the
direction, and the inverse Hessian is kept as a multiple of a diagonal plus two vectors an iteration,
so it is applied by two small products. Nothing guards against a bad step: a problem is only
reported as solved once its gradient shows it, and the rest go to Newton's method.
"""

import torch
from torch import Tensor

from cage_torch.device import is_checkpoint
from cage_torch.solvers.design import Design, Scratch, dot

MAX_ITERATIONS = 80
# The quasi-Newton step estimates the distance to the optimum, but can miss flat directions. It
# counts with this margin, and may relax the bound from the penalty by at most this factor.
STEP_MARGIN = 8.0
MOST_RELAXATION = 30.0


def solve(design: Design, tolerance: float) -> tuple[Tensor, Tensor]:
    """Return standardised coefficients [problems, features + 1], and which are within `tolerance`."""
    # Every vector is a row, [problems, 1, length]: on the CPU, `bmm` is ten times faster that way round.
    matrix, transposed = design.matrix, design.matrix.mT
    labels, penalty = design.labels.unsqueeze(1), design.penalty.unsqueeze(1)
    weights = None if design.weights is None else design.weights.unsqueeze(1)
    prevalence, total = (value.unsqueeze(1) for value in design.null_model())
    information = total * prevalence * (1 - prevalence)
    error_weights = _error_weights(penalty, information) / tolerance
    inverse = _InverseHessian(1 / (information + penalty), design.scratch)

    coef = torch.zeros_like(penalty)
    coef[..., -1:] = prevalence.logit()
    logits = coef[..., -1:].expand_as(labels).clone()
    answer, length = coef.clone(), torch.zeros_like(prevalence)
    active = torch.ones_like(prevalence, dtype=torch.bool)
    probability, movement, work = design.scratch("by sample", 3, *labels.shape)
    gradient = torch.empty_like(coef)
    on_cpu = matrix.device.type == "cpu"

    for iteration in range(MAX_ITERATIONS):
        torch.sub(torch.sigmoid(logits, out=probability), labels, out=work)
        torch.bmm(work if weights is None else work.mul_(weights), transposed, out=gradient)
        gradient.addcmul_(penalty, coef)
        direction, slope = inverse.advance(gradient, length)

        bound = torch.linalg.vector_norm(gradient.mul_(error_weights), dim=2, keepdim=True)
        if not (on_cpu and bound.amin().item() > MOST_RELAXATION):
            estimate = torch.linalg.vector_norm(direction, dim=2, keepdim=True).mul_(inverse.growth)
            near = (estimate <= tolerance / STEP_MARGIN) & (bound <= MOST_RELAXATION)
            torch.where(active, coef, answer, out=answer)
            active &= ~(near | (bound <= 1))
            if is_checkpoint(iteration, matrix.device, 8) and not (active & (bound == bound)).any():
                break

        torch.bmm(direction, matrix, out=movement)
        torch.ops.aten.sigmoid_backward.grad_input(movement, probability, grad_input=work).mul_(movement)
        curvature = (work if weights is None else work.mul_(weights)).sum(2, keepdim=True)
        curvature += torch.mul(penalty, direction, out=gradient).mul_(direction).sum(2, keepdim=True)
        length = slope / curvature
        coef.addcmul_(direction, length, value=-1)
        logits.addcmul_(movement, length, value=-1)
    return answer.squeeze(1), ~active.flatten()


class _InverseHessian:
    """growth·(diagonal + Σ strength·vector·vectorᵀ), where growth rises as the loss flattens."""

    def __init__(self, diagonal: Tensor, scratch: Scratch) -> None:
        problems, _, features = diagonal.shape
        self.diagonal = diagonal
        self.vectors = scratch("vectors", 2 * MAX_ITERATIONS, problems, features).transpose(0, 1)
        self.strengths = diagonal.new_empty(problems, 1, 2 * MAX_ITERATIONS)
        self.growth = diagonal.new_ones(problems, 1, 1)
        self.work, *self.directions = scratch("by feature", 3, problems, 1, features)
        self.kept = 0
        self.last: tuple[Tensor, Tensor] | None = None

    def advance(self, gradient: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from the step of −length·direction that led to `gradient`.

        Returns the next direction, without the factor `growth`, and its product with the gradient.
        """
        self.directions.reverse()
        kept, scaled = self.kept, torch.mul(gradient, self.diagonal, out=self.directions[0])
        if kept:
            history = self.vectors.narrow(1, 0, kept)
            scaled.baddbmm_(torch.bmm(gradient, history.mT).mul_(self.strengths.narrow(2, 0, kept)), history)
        size = torch.mul(scaled, gradient, out=self.work).sum(2, keepdim=True)
        if self.last is not None:
            # For the step s and the gradient's change y, Hy = scaled − direction. So sᵀy, yᵀHy and
            # the new vectors' products with the gradient all follow from two inner products.
            direction, slope = self.last
            left = torch.mul(direction, gradient, out=self.work).sum(2, keepdim=True)
            drop, gain = slope - left, size - left
            sy, yhy = length * drop, gain + drop
            self.growth = torch.maximum(self.growth, sy / yhy)
            both = torch.addcdiv(yhy, sy, self.growth)
            mix = drop / both
            change = torch.sub(scaled, direction, out=self.vectors.narrow(1, kept, 1))
            secant = torch.addcmul(direction, change, mix, out=self.vectors.narrow(1, kept + 1, 1))
            strengths = torch.cat([both.neg_(), mix * drop], 2).reciprocal_()
            self.strengths.narrow(2, kept, 2).copy_(strengths)
            products = torch.cat([gain, torch.addcmul(left, mix, gain)], 2)
            amounts = strengths.mul_(products)
            scaled.addcmul_(change, amounts.narrow(2, 0, 1)).addcmul_(secant, amounts.narrow(2, 1, 1))
            size += dot(amounts, products)
            self.kept += 2
        self.last = scaled, size
        return self.last


def _error_weights(penalty: Tensor, information: Tensor) -> Tensor:
    """Weights under which the gradient's norm bounds the coefficients' error.

    The objective curves at least as much as the penalty does. The intercept has none, so it
    borrows the weakest feature's, and no floor exceeds a fraction of what the samples provide.
    """
    floor = torch.minimum(penalty, information / 4)
    floor[..., -1] = floor[..., :-1].amin(-1)
    inverse = 1 / floor
    return (inverse * inverse.mean(-1, keepdim=True)).sqrt_()
