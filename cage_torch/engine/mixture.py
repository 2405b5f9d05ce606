"""Mixture weights of greatest likelihood, by a primal-dual interior-point method."""

import torch
from torch import Tensor

from cage_torch.engine.algebra import combine, dot, solve_positive
from cage_torch.threads import stop_if_abandoned

ITERATIONS = 30
CENTRING = 0.2


def mixture_weights(likelihood: Tensor, counted: Tensor) -> Tensor:
    """Maximise Σ counted·log(Σ weight·likelihood) over weights that are not negative and sum to one.

    `likelihood` is [batch, members, samples] and `counted` is [batch, samples]. With `counted` scaled
    to sum to one, subtracting Σ weight from the objective makes the weights sum to one by themselves.
    """
    likelihood = likelihood.clamp(min=1e-100)
    counted = counted / counted.sum(1, keepdim=True)
    members = likelihood.shape[1]
    weights = torch.full_like(likelihood[:, :, 0], 1 / members)
    slack = torch.ones_like(weights)
    for _ in range(ITERATIONS):
        stop_if_abandoned()
        ratio = likelihood / combine(weights, likelihood).unsqueeze(1)
        barrier = (CENTRING * dot(weights, slack) / members).clamp(min=1e-11)
        target = combine(counted, ratio.mT) - 1 + barrier / weights
        step = _solve(slack / weights, ratio * counted.sqrt().unsqueeze(1), target)
        slack_step = (barrier - slack * step) / weights - slack
        fall = torch.maximum(-step / weights, -slack_step / slack).amax(1, keepdim=True)
        length = 0.95 / fall.clamp(min=0.95)
        weights, slack = weights + length * step, slack + length * slack_step
    return weights / weights.sum(1, keepdim=True)


def _solve(diagonal: Tensor, factor: Tensor, right: Tensor) -> Tensor:
    """(diagonal + factor·factorᵀ)⁻¹·right, in the space of the members or of the samples, whichever is smaller."""
    members, samples = factor.shape[1:]
    if members <= samples:
        return solve_positive(factor @ factor.mT + torch.diag_embed(diagonal), right.unsqueeze(2)).squeeze(2)
    scaled = factor / diagonal.unsqueeze(2)
    inner = factor.mT @ scaled
    inner.diagonal(dim1=1, dim2=2).add_(1)
    return right / diagonal - (scaled @ solve_positive(inner, combine(right, scaled).unsqueeze(2))).squeeze(2)
