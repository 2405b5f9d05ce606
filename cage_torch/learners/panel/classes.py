"""What is particular to classes: from a panel's scores to probabilities, by one slope found out of fold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from cage_torch.device import Compute
from cage_torch.learners.training import TrainingSet
from cage_torch.outcomes.family import Link

# The slope, for one SD of the score, has a gamma prior of shape 2 and this scale, which is also its mode.
USUAL_SLOPE = 2.0
SLOPE_RANGE = (0.005, 50.0)
BISECTIONS = 12
# Genes are chosen for their luck too, which puts a small class's mean further out than new patients will be.
MIDPOINT_KEPT = 0.75


class HeldScores(NamedTuple):
    """The panels' scores of the samples that each problem held out."""

    scores: Tensor  # [problems, sizes, members, samples]
    samples: Tensor  # [problems, samples], positions in the training set
    weights: Tensor  # [problems, samples]; a sample's sum to one over the problems, and filling has none
    owner: np.ndarray  # [problems], their training sets


class Scaling(NamedTuple):
    """The model's scores are level + slope × the panel's."""

    level: Tensor  # [sets, members]
    slope: Tensor  # [sets, sizes]
    losses: Tensor  # [problems, sizes, samples], out of fold
    link: Link  # whose fields are [sets, sizes, ...]


def midpoints(means: Tensor) -> Tensor:
    """Where a score is neutral: about halfway between its class and the closest other.

    `means` is [..., members, classes], of scores that average zero.
    """
    members, classes = means.shape[-2:]
    own = torch.eye(classes, dtype=torch.bool, device=means.device)[-members:]
    return MIDPOINT_KEPT * ((means * own).sum(-1) + means.masked_fill(own, -torch.inf).amax(-1)) / 2


def fit_scaling(held: HeldScores, targets: Tensor, sets: Sequence[TrainingSet], compute: Compute) -> Scaling:
    """The most probable slope for each training set and size. `targets` is [problems, samples]."""
    log_shares = compute.tensor(np.stack([each.null_prediction() for each in sets]))
    owner, (_, sizes, members, _) = compute.tensor(held.owner), held.scores.shape
    classes = log_shares.shape[1]
    level = log_shares if members == classes else log_shares.diff()
    truth = one_hot(targets, classes).mT.unsqueeze(1).double()
    weighted = held.scores * held.weights[:, None, None]

    def logits(slope: Tensor) -> Tensor:
        return torch.addcmul(level[owner][:, None, :, None], slope[owner][:, :, None, None], held.scores)

    # The log-posterior is concave, so the sign of its derivative says which half of the range to keep.
    low, high = map(math.log, SLOPE_RANGE)
    log_slope = level.new_full((len(sets), sizes), (low + high) / 2)
    for step in range(BISECTIONS):
        slope = log_slope.exp()
        expected = logits(slope).softmax(2) if members == classes else logits(slope).sigmoid_()
        by_problem = (truth[:, :, -members:] - expected).mul_(weighted).sum((2, 3))
        derivative = (1 / slope - 1 / USUAL_SLOPE).index_add_(0, owner, by_problem)
        log_slope += derivative.sign() * (high - low) / 2 ** (step + 2)

    slope = log_slope.exp()
    log_proba = pad(logits(slope), (0, 0, classes - members, 0)).log_softmax(2)
    link = Link("softmax", {"log_prior": level.new_zeros(len(sets), sizes, classes)})
    return Scaling(level, slope, -(log_proba * truth).sum(2), link)
