"""From a panel's scores to survival or to a measurement, by one slope found out of fold."""

from collections.abc import Sequence

import numpy as np

from cage_torch.device import Compute
from cage_torch.engine.algebra import dot
from cage_torch.grouping import padded
from cage_torch.learners.panel.classes import HeldScores, Scaling
from cage_torch.learners.training import TrainingSet
from cage_torch.outcomes.family import GradedFamily, standardised


def fit_scaling(held: HeldScores, sets: Sequence[TrainingSet], family: GradedFamily, compute: Compute) -> Scaling:
    """Sizes are compared by how closely their scores follow the outcome's contrast, by least squares."""
    # A sample counts once for each panel that held it out: their mean would be steadier than any one panel.
    is_held = held.weights.cpu().numpy().reshape(len(sets), -1) > 0
    samples = held.samples.cpu().numpy().reshape(is_held.shape)
    targets = [each.targets[own[kept]] for each, own, kept in zip(sets, samples, is_held, strict=True)]
    places, real = map(compute.tensor, padded([np.flatnonzero(each) for each in is_held]))
    by_set = held.scores[:, :, 0].unflatten(0, (len(sets), -1)).transpose(1, 2)
    scores = by_set.flatten(2).take_along_dim(places.unsqueeze(1), 2)

    standard, scales = standardised(scores, real)
    slope = family.slopes(standard, targets, compute)[0] * scales
    level = compute.tensor([[family.level(each.targets)] for each in sets])
    link = family.link(level.unsqueeze(2) + slope.unsqueeze(2) * scores, targets, compute)

    contrasts = [sets[0].outcome.contrasts(each)[:, 0] for each in targets]
    aim = compute.tensor(padded([each / (each.std() or 1) for each in contrasts])[0]).unsqueeze(1)
    correlation = (dot(standard, aim) / real.sum(1).view(-1, 1, 1)).clamp(min=0)
    losses = (aim - correlation * standard).square() / 2
    by_problem = losses.take_along_dim(compute.tensor((is_held.cumsum(1) - 1).clip(0)).unsqueeze(1), 2)
    return Scaling(level, slope, by_problem.view(by_set.shape).transpose(1, 2).flatten(0, 1), link)
