"""Newton's method in float64: exact fits, unpenalised fits, and proof of separation."""

import torch
from torch import Tensor

from cage_torch.device import is_checkpoint
from cage_torch.engine.algebra import combine, dot, solve_positive
from cage_torch.engine.design import Design, Status
from cage_torch.threads import stop_if_abandoned

MAX_ITERATIONS = 200
# Convergence is quadratic, so a last step of this size in every score leaves about its square.
SETTLED = 1e-5
# A score's curvature changes by at most e^x over a move of x, so a Newton step this short descends.
SAFE_MOVE = 1.5
LONGEST_MOVE = 50.0
LARGEST_START = 27.6  # for the intercept of a class that is absent
# Keeps the Hessian of duplicate genes invertible. It alters the path, not the optimum.
DAMPING = 1e-12


def solve(design: Design, guess: Tensor | None = None, *, stretch: bool = False) -> tuple[Tensor, Tensor]:
    """Return standardised coefficients [problems, features + 1] and a `Status` for each.

    It starts from `guess` where that is better than the null model, which one with a NaN never is.
    The coefficients of a separated problem are wherever its path to infinity was stopped.
    `stretch` is for logistic problems whose optimum is finite but far out, where Newton's steps fall short.
    """
    loss, labels, weights, penalty = design.problems.loss, design.labels, design.weights, design.penalty
    signed = design.matrix * loss.signs(labels, weights).unsqueeze(1)
    coef = torch.zeros_like(penalty)
    coef[:, -1:] = design.null_model()[0].nan_to_num(0, LARGEST_START, -LARGEST_START)
    if guess is not None:
        null, guessed = (
            loss.total(combine(each, signed), labels, weights) + dot(penalty, each.square()) / 2
            for each in (coef, guess)
        )
        coef = torch.where(guessed < null, guess, coef)
    scores = combine(coef, signed)
    step, movement = torch.zeros_like(coef), torch.zeros_like(scores)
    longest = torch.zeros_like(coef[:, :1])
    unused = (weights == 0).sum(1, keepdim=True)
    status = torch.full_like(longest, Status.OUT_OF_ITERATIONS, dtype=torch.int8)
    answers, statuses = coef.clone(), status.clone()
    index = torch.arange(len(coef), device=coef.device)
    constant = torch.nn.functional.pad(design.inverse_scale == 0, (0, 1), value=not loss.has_intercept)
    held = (penalty > 0) & ~constant

    for iteration in range(MAX_ITERATIONS):
        stop_if_abandoned()
        active = status == Status.OUT_OF_ITERATIONS
        residual, hessian = loss.expansion(signed, scores, labels, weights)
        gradient = combine(residual, signed.mT).addcmul_(penalty, coef)
        diagonal = hessian.diagonal(dim1=1, dim2=2)
        diagonal.add_(penalty).mul_(1 + DAMPING).add_(1e-300)
        newton = -solve_positive(hessian, gradient.unsqueeze(2)).squeeze(2)

        # A long step that now points uphill overshot: take half of it back.
        overshot = (dot(gradient, step) > 0) & (longest > SAFE_MOVE) | ~newton.isfinite().all(1, keepdim=True)
        move = torch.where(active, torch.where(overshot, -step / 2, newton), 0)
        movement = combine(move, signed)
        gain, harm = loss.help_and_harm(movement, labels, weights)
        settled = torch.maximum(gain, harm) < SETTLED
        if stretch:
            factor = torch.where(overshot, 1, _stretch(move, movement, coef, scores, weights, penalty))
            move, movement = move * factor, movement * factor
        longest = loss.length(movement, scores)
        share = LONGEST_MOVE / longest.clamp(min=LONGEST_MOVE)
        coef = torch.addcmul(coef, move, share)
        scores.addcmul_(movement, share)
        step = torch.where(overshot, -move, move) * share

        status = status.masked_fill(active & settled & ~overshot, Status.CONVERGED)
        if not stretch:
            # No optimum exists if, at no cost in penalty, a direction helps some samples and harms none.
            # Under complete separation the coefficients themselves soon are one; otherwise the step is.
            unheld = ~held.any(1, keepdim=True)
            free = unheld | (dot(move.abs(), held) <= 1e-7 * gain)
            receding = (gain > 0.1) & (harm <= 1e-7 * gain) & free & ~overshot
            if not iteration % 2:
                receding |= loss.is_perfect(scores, unused) & unheld
            status = status.masked_fill(active & receding, Status.SEPARATED)

        if is_checkpoint(iteration, coef.device, 4):
            left = (status == Status.OUT_OF_ITERATIONS).squeeze(1).nonzero().squeeze(1)
            if len(left) == 0:
                break
            if 2 * len(left) <= len(coef):
                answers[index], statuses[index] = coef, status
                index, signed, penalty, held, coef, scores, step, longest, unused, status = (
                    value[left] for value in (index, signed, penalty, held, coef, scores, step, longest, unused, status)
                )
                labels, weights = labels[left], weights[left]
    answers[index], statuses[index] = coef, status
    return answers, statuses.squeeze(1)


def _stretch(move: Tensor, movement: Tensor, coef: Tensor, scores: Tensor, weights: Tensor, penalty: Tensor) -> Tensor:
    """The multiple of a step, from 1 to 2, that Newton's method along its line gives from the step's end."""
    wrong, held_move = (scores + movement).sigmoid_(), penalty * move
    pull = wrong * weights * movement
    slope = pull.sum(1, keepdim=True) + dot(held_move, coef + move)
    bend = dot(pull, (1 - wrong) * movement) + dot(held_move, move)
    return (1 - slope / bend).nan_to_num_(1).clamp_(1, 2)
