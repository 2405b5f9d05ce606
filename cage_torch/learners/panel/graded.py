"""From a panel's scores to survival or to a measurement, by one slope found out of fold."""

from collections.abc import Sequence

import numpy as np
import torch

from cage_torch.device import Compute
from cage_torch.engine.algebra import dot
from cage_torch.engine.moments import inverse_of
from cage_torch.learners.panel.classes import HeldScores, Link
from cage_torch.learners.training import TrainingSet
from cage_torch.outcomes.family import GradedFamily


def fit_link(held: HeldScores, sets: Sequence[TrainingSet], family: GradedFamily, compute: Compute) -> Link:
    """Sizes are compared by how closely their scores follow the outcome's contrast, by least squares."""
    by_size, samples, is_held = held.scores[:, :, 0].transpose(0, 1), held.samples.cpu().numpy(), held.weights.cpu() > 0
    losses, slopes, fields = torch.zeros_like(by_size), [], []
    for number, training in enumerate(sets):
        # A sample counts once for each panel that held it out: their mean would be steadier than any one panel.
        problem, place = np.nonzero(is_held.numpy() & (held.owner == number)[:, None])
        targets, where = training.targets[samples[problem, place]], (compute.tensor(problem), compute.tensor(place))
        scores = by_size[:, where[0], where[1]]
        scales = inverse_of(scores.std(1, correction=0))
        standard = (scores - scores.mean(1, keepdim=True)) * scales.unsqueeze(1)
        slope = family.slopes(standard, targets, compute)[0] * scales
        final = family.level(training.targets) + slope.unsqueeze(1) * scores
        slopes.append(slope)
        fields.append([family.link(score, targets, compute) for score in final])

        contrast = training.outcome.contrasts(targets)[:, 0]
        aim = compute.tensor(contrast / (contrast.std() or 1))
        correlation = (dot(standard, aim) / len(aim)).clamp(min=0)
        losses[:, where[0], where[1]] = (aim - correlation * standard).square() / 2
    level = compute.tensor([[family.level(each.targets)] for each in sets])
    return Link(level, torch.stack(slopes), losses.transpose(0, 1), fields)
