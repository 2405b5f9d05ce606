"""The losses that the solver can minimise, in PyTorch. `kernels` has the parts that BFGS needs again, for the CPU.

Samples are on the last axis. A score is a sample's linear predictor.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from cage_torch.engine.algebra import dot

FAR = 100.0


class Loss(ABC):
    number: ClassVar[int]  # by which compiled code knows it
    has_intercept: ClassVar[bool] = True

    @abstractmethod
    def null_model(self, mean: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        """From the labels' mean and the total weight: the intercept, and the curvature along a standardised feature."""

    @abstractmethod
    def derivatives(self, first: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> None:
        """Write the first derivative by each score, and what `curvature` needs of the second."""

    def curvature(self, movement: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """The second derivative along a movement of the scores."""
        return (second * movement).mul_(movement).sum(-1, keepdim=True)

    # Newton's method calls the rest, with each sample's features and score multiplied by its sign.

    def signs(self, labels: Tensor, weights: Tensor) -> Tensor:
        return weights > 0

    @abstractmethod
    def total(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor: ...

    @abstractmethod
    def expansion(self, matrix: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The first derivative by each score, and the Hessian by the coefficients."""

    @abstractmethod
    def help_and_harm(self, movement: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The most that a movement would help any sample, and harm any, if it went on for ever."""

    def length(self, movement: Tensor, scores: Tensor) -> Tensor:
        """How far a movement takes the loss from its quadratic model."""
        return movement.abs().amax(-1, keepdim=True)

    def is_perfect(self, scores: Tensor, unused: Tensor) -> Tensor:
        """Whether these scores themselves prove separation. `unused` counts the samples of no weight."""
        return torch.zeros_like(unused, dtype=torch.bool)


class Logistic(Loss):
    """Σ weight·log-loss, for labels of 0 or 1. A signed score is the log-odds of the wrong class."""

    number = 0

    def null_model(self, mean: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        return mean.logit(), total * mean * (1 - mean)

    def derivatives(self, first: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> None:
        # The chance of the wrong class keeps its digits however small it is, as a slight penalty needs.
        signs = torch.rsub(labels, 1, alpha=2)
        wrong = (scores * signs).sigmoid_()
        torch.mul(wrong, signs, out=first).mul_(weights)
        torch.ops.aten.sigmoid_backward.grad_input(weights, wrong, grad_input=second)

    def signs(self, labels: Tensor, weights: Tensor) -> Tensor:
        return (1 - 2 * labels) * (weights > 0)

    def total(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        return dot(weights, softplus(scores))

    def expansion(self, matrix: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        wrong = scores.sigmoid()
        residual = wrong * weights
        return residual, _weighted_gram(matrix, torch.addcmul(residual, residual, wrong, value=-1))

    def help_and_harm(self, movement: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        return -movement.amin(1, keepdim=True), movement.amax(1, keepdim=True)

    def length(self, movement: Tensor, scores: Tensor) -> Tensor:
        # A sample that is and stays far on its own side, as an extreme outlier may, limits no step.
        far = torch.maximum(scores, scores + movement) < -FAR
        return movement.abs().masked_fill_(far, 0).amax(1, keepdim=True)

    def is_perfect(self, scores: Tensor, unused: Tensor) -> Tensor:
        return (scores >= 0).sum(1, keepdim=True) == unused


class SquaredError(Loss):
    """Σ weight·(score − label)²/2. The solver's tolerances suit labels whose SD is near one."""

    number = 1

    def null_model(self, mean: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        return mean, total

    def derivatives(self, first: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> None:
        torch.sub(scores, labels, out=first).mul_(weights)
        second.copy_(weights)

    def total(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        return dot(weights, (scores - labels).square()) / 2

    def expansion(self, matrix: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        return (scores - labels) * weights, _weighted_gram(matrix, weights)

    def help_and_harm(self, movement: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        largest = movement.abs().amax(1, keepdim=True)
        return largest, largest

    def length(self, movement: Tensor, scores: Tensor) -> Tensor:
        return torch.zeros_like(movement[:, :1])


class Cox(Loss):
    """Minus the log partial likelihood, with Efron's rule for ties.

    `cox_layout` gives the samples' order and labels. Weights are 1, or 0 for padding at the end.
    """

    number = 2
    has_intercept = False

    def null_model(self, mean: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        return torch.zeros_like(mean), (total * mean).clamp(min=1)

    def derivatives(self, first: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> None:
        sets = RiskSets(scores, labels, weights)
        second.copy_(sets.expected_events())
        torch.sub(second, sets.events, out=first)

    def curvature(self, movement: Tensor, second: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        means = RiskSets(scores, labels, weights).means(movement)
        return dot(second, movement.square()) - dot(means, means)

    def total(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        sets = RiskSets(scores, labels, weights)
        return dot(sets.events, sets.totals.log() - sets.scores)

    def expansion(self, matrix: Tensor, scores: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        sets = RiskSets(scores.unsqueeze(1), labels.unsqueeze(1), weights.unsqueeze(1))
        expected, means = sets.expected_events().squeeze(1), sets.means(matrix)
        return expected - sets.events.squeeze(1), _weighted_gram(matrix, expected) - means @ means.mT

    def help_and_harm(self, movement: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        sets = RiskSets(movement, labels, weights)
        above_lowest = movement - movement.cummin(1).values.gather(1, sets.last)
        below_highest = movement.cummax(1).values.gather(1, sets.last) - movement
        return (above_lowest * sets.events).amax(1, keepdim=True), (below_highest * sets.events).amax(1, keepdim=True)


def cox_layout(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order in which `Cox` takes samples, and their labels in that order.

    The latest come first, so that a risk set is a leading run. The censored have a label of 0, and
    the k-th of d tied events has k/d: the share of those d that Efron's rule keeps in its risk set.
    """
    order = np.lexsort((event, -time))
    happened = event[order].astype(bool)
    _, first, tie, sizes = np.unique(-time[order][happened], return_index=True, return_inverse=True, return_counts=True)
    labels = np.zeros(len(time))
    labels[happened] = (np.arange(len(tie)) - first[tie] + 1) / sizes[tie]
    return order, labels


class RiskSets:
    """Each event's risk set: all samples before its run of ties, and its label's share of that run."""

    def __init__(self, scores: Tensor, labels: Tensor, weights: Tensor) -> None:
        self.shares = labels * weights
        self.events = (self.shares > 0).to(scores.dtype)
        places = torch.arange(labels.shape[-1], device=labels.device)
        ends_run = (self.shares == 0) | (self.shares == 1)
        self.last = torch.where(ends_run, places, len(places) - 1).flip(-1).cummin(-1).values.flip(-1)
        self.first = pad(torch.where(ends_run, places + 1, 0).cummax(-1).values, (1, -1))
        self.scores = scores - scores.amax(-1, keepdim=True)
        self.risks = self.scores.exp() * weights
        self.totals = self._sums(self.risks).clamp(min=torch.finfo(scores.dtype).tiny)

    def _sums(self, values: Tensor) -> Tensor:
        running = pad(values.cumsum(-1), (1, 0))
        before, through = (running.gather(-1, places.expand_as(values)) for places in (self.first, self.last + 1))
        return torch.lerp(before, through, self.shares)

    def means(self, values: Tensor) -> Tensor:
        """The risk-weighted mean in each event's risk set, and zero for the censored."""
        return self._sums(values * self.risks) / self.totals * self.events

    def expected_events(self) -> Tensor:
        """Each sample's share of the risk, summed over the events."""
        hazards = self.events / self.totals

        def from_place(values: Tensor, places: Tensor) -> Tensor:
            return pad(values.flip(-1).cumsum(-1).flip(-1), (0, 1)).gather(-1, places.expand_as(values))

        tied = hazards * self.shares
        return self.risks * (from_place(tied, self.first) + from_place(hazards - tied, self.last + 1))


def _weighted_gram(matrix: Tensor, weights: Tensor) -> Tensor:
    return torch.bmm(matrix * weights.unsqueeze(1), matrix.mT)


LOGISTIC, SQUARED_ERROR, COX = Logistic(), SquaredError(), Cox()
