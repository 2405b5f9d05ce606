"""Rank features by the training loss of their one-predictor logistic regressions."""

from dataclasses import replace

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.solvers import logistic
from cage_torch.solvers.criteria import training_loss
from cage_torch.solvers.design import Designs, Problems, combine

ROUNDING = 1e-3  # room for float32, in which the bounds are computed


def best_features(problems: Problems, keep: int, compute: Compute) -> Tensor:
    """The `keep` best of each training set's features, best first, as [sets, keep] positions.

    `problems` lists the same number of unpenalised, one-feature problems for each set, set by set.
    The order is that of fitting them all, but features whose loss provably exceeds that of `keep`
    others are not fitted. Equal losses keep their order, and constant features come last.
    """
    sets = len(problems.labels)
    floors = _loss_floors(problems, compute).view(sets, -1)
    features = floors.shape[1]
    keep = min(keep, features)
    first = torch.arange(sets, device=compute.device).unsqueeze(1) * features

    def losses_of(chosen: Tensor) -> Tensor:
        some = replace(problems, subsets=problems.subsets[chosen], owner=problems.owner[chosen])
        return training_loss(some, logistic.solve(some, compute, exact=True), compute)

    promising = (floors.topk(min(2 * keep, features), largest=False).indices + first).flatten()
    losses = torch.full_like(floors, torch.inf)
    losses.view(-1)[promising] = losses_of(promising)
    bar = losses.topk(keep, largest=False).values[:, -1:]
    if len(open_ := (losses.isinf() & (floors <= bar)).flatten().nonzero().squeeze(1)):
        losses.view(-1)[open_] = losses_of(open_)
    # Rounded, so that duplicate features tie on every device.
    return losses.masked_fill(floors.isinf(), torch.inf).round(decimals=9).argsort(dim=1, stable=True)[:, :keep]


def _loss_floors(problems: Problems, compute: Compute) -> Tensor:
    """A lower bound on each loss, or infinity for a constant feature.

    By duality, any probabilities that satisfy the score equations have an entropy no greater than
    the least loss. The least-squares line satisfies them, so it serves wherever it stays within 0 and 1.
    Its entropy falls short of the null model's by at most its sum of squares over p(1 − p): with p the
    prevalence, or over twice that with p the line's most extreme value.
    """
    designs = Designs(problems, torch.float32)

    def work(part: slice) -> Tensor:
        design = designs(part)
        feature, labels = design.matrix[:, 0], design.labels
        prevalence, total = (value.double() for value in design.null_model())
        weighted = feature if design.weights is None else feature * design.weights
        product = combine(labels, weighted.unsqueeze(1).mT)
        slope = product / combine(feature, weighted.unsqueeze(1).mT)
        ends = prevalence + slope * torch.stack([feature.amin(1), feature.amax(1)], 1)
        least = (ends * (1 - ends)).amin(1, keepdim=True)
        gain = slope * product / torch.maximum(prevalence * (1 - prevalence), 2 * least)
        null = total * (torch.special.entr(prevalence) + torch.special.entr(1 - prevalence))
        floor = torch.where(least > ROUNDING, null - gain * (1 + ROUNDING) - ROUNDING, 0)
        return torch.where(design.inverse_scale > 0, floor, torch.inf).squeeze(1)

    return torch.cat(compute.in_chunks(work, len(problems.subsets), problems.bytes_each(torch.float32)))
