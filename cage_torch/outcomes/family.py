"""How an outcome is regressed on genes: the part of it that needs PyTorch, and that only learners use.

It takes many training sets at once. Their targets come as a list, and their scores filled up to one length.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.algebra import combine, dot
from cage_torch.engine.losses import Loss
from cage_torch.engine.moments import inverse_of
from cage_torch.grouping import padded

MIXING_STEPS = 4
# Each sample also trains the models that score the others, so out-of-fold evidence for a mixture counts twice.
TEMPER = 0.5


class Link(NamedTuple):
    """The fields of a `LinearPredictor` that turn its score into a prediction."""

    name: str
    fields: dict[str, Tensor]  # each with a first axis for the training sets


class Calibration(NamedTuple):
    """The final score is Σ mixture·score − midpoint."""

    mixture: Tensor  # [sets, models]
    midpoint: Tensor  # [sets, members]
    shares: Tensor  # [sets, models], how much each counts; they sum to one
    link: Link


class WholeRidge(NamedTuple):
    """What suits a ridge regression on nearly all genes."""

    ridge: float  # relative to the kernel's mean diagonal
    favour: float  # for variable genes: a gene's prior variance is this power of SD / (SD + the median SD)


class Family(ABC):
    loss: ClassVar[Loss]
    regressions: ClassVar[str]  # as a methods paragraph calls them
    winsor_sds: ClassVar[float] = 2.5  # genes are winsorised at this many standard deviations
    panel_winsor_sds: ClassVar[float] = 1.0  # Each of a few genes weighs much, so they are winsorised harder.
    whole: ClassVar[WholeRidge | None] = None  # where a signal is often spread over very many genes

    def layout(self, targets: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The order in which the loss takes these samples, and their labels in that order."""
        return np.arange(len(targets)), contrast

    @abstractmethod
    def calibrate(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> Calibration:
        """From several models' out-of-fold scores, [sets, models, members, samples], to one model's predictions."""


class GradedFamily(Family):
    """An outcome whose samples lie along one scale, so that one score, times a positive slope, predicts it."""

    has_units: ClassVar[bool] = False  # whether any model's score is a prediction as it stands

    @abstractmethod
    def slopes(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> tuple[Tensor, Tensor]:
        """For each of these `standardised` [sets, scores, samples]: the posterior mean slope, and the log evidence."""

    @abstractmethod
    def link(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> Link:
        """From final scores' out-of-fold values, [sets, scores, samples], to fields that have both those axes."""

    def level(self, targets: np.ndarray) -> float:
        """The mean sample's final score."""
        return 0.0

    def calibrate(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> Calibration:
        """Average over a lattice of mixtures, each at its own slope, in proportion to its evidence."""
        lattice, real = compute.tensor(_lattice(scores.shape[1])), compute.tensor(padded(targets)[1])
        standard, scales = standardised(scores[:, :, 0], real)
        mixed, mixed_scales = standardised(lattice @ standard, real)
        slopes, evidence = self.slopes(mixed, targets, compute)
        posterior = (TEMPER * evidence).softmax(1)
        of_standard = (posterior * slopes * mixed_scales) @ lattice
        level = compute.tensor([[self.level(each)] for each in targets])
        name, fields = self.link((level + combine(of_standard, standard)).unsqueeze(1), targets, compute)
        fields = {field: each[:, 0] for field, each in fields.items()} | {"weights": torch.ones_like(level)}
        return Calibration(of_standard * scales, -level, posterior @ lattice, Link(name, fields))


def standardised(scores: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """[sets, scores, samples] with a mean of 0, a variance of 1 and zero for filling; and the factors that did it."""
    real = real.unsqueeze(1).double()
    share = real / real.sum(2, keepdim=True)
    centred = (scores - scores[..., :1]) * real  # A constant then becomes exactly zero.
    centred -= dot(centred, share) * real
    scales = inverse_of(dot(centred.square(), share).sqrt())
    return centred * scales, scales.squeeze(2)


def _lattice(models: int) -> np.ndarray:
    """[mixtures, models]: every way to share a few equal parts among the models."""
    parts = [each for each in product(range(MIXING_STEPS + 1), repeat=models) if sum(each) == MIXING_STEPS]
    return np.array(parts) / MIXING_STEPS
