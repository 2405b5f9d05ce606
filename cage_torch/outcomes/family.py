"""How an outcome is regressed on genes: the part of it that needs PyTorch, and that only learners use."""

from abc import ABC, abstractmethod
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.losses import Loss
from cage_torch.engine.moments import inverse_of

MIXING_STEPS = 4
# Each sample also trains the models that score the others, so out-of-fold evidence for a mixture counts twice.
TEMPER = 0.5


class Calibration(NamedTuple):
    """The final score is Σ mixture·score − midpoint."""

    mixture: Tensor  # [models]
    midpoint: Tensor  # [members]
    shares: Tensor  # [models], how much each counts; they sum to one
    link: dict[str, Any]  # the fields of a `LinearPredictor` that turn its score into a prediction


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
    def calibrate(self, scores: Tensor, targets: np.ndarray, compute: Compute) -> Calibration:
        """From several models' out-of-fold scores, [models, members, samples], to one model's predictions."""


class GradedFamily(Family):
    """An outcome whose samples lie along one scale, so that one score, times a positive slope, predicts it."""

    has_units: ClassVar[bool] = False  # whether any model's score is a prediction as it stands

    @abstractmethod
    def slopes(self, scores: Tensor, targets: np.ndarray, compute: Compute) -> tuple[Tensor, Tensor]:
        """For each of these standardised [scores, samples]: the posterior mean slope, and the log evidence."""

    @abstractmethod
    def link(self, score: Tensor, targets: np.ndarray, compute: Compute) -> dict[str, Any]:
        """`Calibration.link`, from a final score's out-of-fold values."""

    def level(self, targets: np.ndarray) -> float:
        """The mean sample's final score."""
        return 0.0

    def calibrate(self, scores: Tensor, targets: np.ndarray, compute: Compute) -> Calibration:
        """Average over a lattice of mixtures, each at its own slope, in proportion to its evidence."""
        scores, lattice = scores[:, 0], compute.tensor(_lattice(len(scores)))
        centred, scales = scores - scores.mean(1, keepdim=True), inverse_of(scores.std(1, correction=0))
        mixed = (lattice * scales) @ centred
        mixed_scales = inverse_of(mixed.std(1, correction=0))
        slopes, evidence = self.slopes(mixed * mixed_scales.unsqueeze(1), targets, compute)
        posterior = (TEMPER * evidence).softmax(0)
        mixture = (posterior * slopes * mixed_scales) @ lattice * scales
        level = mixture.new_full((1,), self.level(targets))
        link = self.link(level + mixture @ centred, targets, compute) | {"weights": torch.ones_like(level)}
        return Calibration(mixture, -level, posterior @ lattice, link)


def _lattice(models: int) -> np.ndarray:
    """[mixtures, models]: every way to share a few equal parts among the models."""
    parts = [each for each in product(range(MIXING_STEPS + 1), repeat=models) if sum(each) == MIXING_STEPS]
    return np.array(parts) / MIXING_STEPS
