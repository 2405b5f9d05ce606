"""A predictor that can be saved: linear scores on genes, and a rule that turns them into predictions."""

from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from cage_torch.engine.algebra import dot
from cage_torch.learners.samples import of_samples
from cage_torch.learners.stacks import Stackable
from cage_torch.learners.training import Table
from cage_torch.outcomes.classes.calibration import sharpened
from cage_torch.outcomes.continuous.family import with_interval
from cage_torch.outcomes.survival.family import with_survival

LINKS = ("average", "vote", "softmax", "hazard", "interval")


@dataclass(frozen=True, eq=False)
class LinearPredictor(Stackable):
    """Members, each with the score intercept + Σ coef·gene + Σ covariate_coef·covariate, in float64.

    With the link `average`, scores are log-odds of class 1, and their probabilities are averaged with
    `weights`. With `vote`, each member votes by its sign. With `softmax`, each member is a class (or,
    if there is one, class 1 of two), and softmax(log_prior + slope·score) is averaged over `slopes`.
    With `hazard`, the one member is a log hazard ratio, and with `interval` it is a predicted value.
    """

    ragged = ("genes", "coef", "fill", "winsor_limit")

    link: str
    genes: Tensor  # [members, size], rows of the table
    coef: Tensor  # [members, size]
    fill: Tensor  # [members, size], training means that stand in for missing values
    intercept: Tensor  # [members]
    weights: Tensor  # [members], or [slopes] for softmax
    slopes: Tensor | None = None
    log_prior: Tensor | None = None  # [classes]
    winsor_limit: Tensor | None = None  # [members, size]; values are held within this distance of `fill`
    covariate_coef: Tensor | None = None  # [members, columns]
    covariate_fill: Tensor | None = None  # [columns]
    risk_cuts: Tensor | None = None  # [2], the scores between the risk groups
    hazards: Tensor | None = None  # [horizons], cumulative, at a score of zero
    margin: Tensor | None = None  # [1], half the width of a prediction interval

    def tensors(self) -> dict[str, Tensor]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Tensor)}

    def to(self, device: torch.device | str) -> "LinearPredictor":
        moved: dict[str, Any] = {name: value.to(device).contiguous() for name, value in self.tensors().items()}
        return replace(self, **moved)

    def compact(self) -> tuple[Tensor, "LinearPredictor"]:
        """The genes that it lists, and the same predictor on a table of just those."""
        used, renumbered = self.genes.unique(return_inverse=True)
        return used, replace(self, genes=renumbered)

    def predict(self, table: Table, samples: Tensor | slice, covariates: Tensor | None = None) -> Tensor:
        return self.from_scores(self.scores(table, samples, covariates))

    def bytes_each(self, table: Table, samples: int) -> int:
        members, columns = len(self.coef), table.values.shape[1]
        classes = 2 if self.log_prior is None else len(self.log_prior)
        gathered = 12 * members * columns if self.winsor_limit is None else 20 * self.coef.numel() * samples
        return gathered + 40 * self.coef.numel() + 32 * samples * len(self.weights) * classes

    def scores(self, table: Table, samples: Tensor | slice, covariates: Tensor | None = None) -> Tensor:
        """[members, samples]. `covariates` is [samples, columns]."""
        if self.winsor_limit is None:
            scores = of_samples(table.weighted_sums(self.genes, self.coef, self.fill), samples)
        else:
            fill, limit = self.fill.unsqueeze(-1), self.winsor_limit.unsqueeze(-1)
            deviations = (self.values(table, samples).double() - fill).nan_to_num_(0).clamp_(-limit, limit)
            scores = (self.coef.unsqueeze(-2) @ deviations).squeeze(-2) + dot(self.coef, self.fill)
        scores = scores + self.intercept.unsqueeze(-1)
        if self.covariate_coef is not None:
            assert covariates is not None and self.covariate_fill is not None
            known = torch.where(covariates.isnan(), self.covariate_fill.unsqueeze(-2), covariates)
            scores = scores + self.covariate_coef @ known.mT
        return scores

    def values(self, table: Table, samples: Tensor | slice) -> Tensor:
        """Its genes' values, which broadcast to [members, size, samples]."""
        return table.at(self.genes.flatten(-2), samples).unflatten(-2, self.genes.shape[-2:])

    def from_scores(self, scores: Tensor) -> Tensor:
        """[samples, columns], as the outcome defines them."""
        if self.link == "hazard":
            assert self.risk_cuts is not None and self.hazards is not None
            return with_survival(scores[..., 0, :], self.risk_cuts, self.hazards)
        if self.link == "interval":
            assert self.margin is not None
            return with_interval(scores[..., 0, :], self.margin)
        if self.link == "vote":
            # Half a vote for each side keeps a unanimous verdict short of certainty.
            votes = scores.shape[-2]
            share = ((self.weights.unsqueeze(-1) * (scores > 0)).sum(-2) * votes + 0.5) / (votes + 1)
            return torch.stack([1 - share, share], -1).log()
        if self.link == "softmax":
            assert self.slopes is not None and self.log_prior is not None
            return self.averaged(sharpened(scores, self.slopes, self.log_prior))
        return self.averaged(two_class_log_proba(scores))

    def averaged(self, log_proba: Tensor) -> Tensor:
        """The mean, under `weights`, of the probabilities in [members or slopes, samples, classes]."""
        return (log_proba + self.weights.log()[..., None, None]).logsumexp(-3)

    def net_coef(self, genes: int) -> Tensor:
        """Each gene's net coefficient: [effects, genes]."""
        if self.slopes is not None:
            rows, amounts = self.genes, self.coef * dot(self.weights, self.slopes).unsqueeze(-1)
        else:
            weighted = self.coef * self.weights.unsqueeze(-1)
            rows, amounts = self.genes.flatten(-2).unsqueeze(-2), weighted.flatten(-2).unsqueeze(-2)
        return amounts.new_zeros(*amounts.shape[:-1], genes).scatter_add_(-1, rows, amounts)


@dataclass(frozen=True, eq=False)
class WithMembers(Stackable):
    """[1 + members, samples, 2]: a two-class ensemble's log-probabilities, then each member's own."""

    ensemble: LinearPredictor

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None = None) -> Tensor:
        ensemble = self.ensemble
        scores = ensemble.scores(table, samples, covariates)
        own = two_class_log_proba(scores)
        whole = ensemble.averaged(own) if ensemble.link == "average" else ensemble.from_scores(scores)
        return torch.cat([whole.unsqueeze(-3), own], -3)

    def bytes_each(self, table: Table, samples: int) -> int:
        return self.ensemble.bytes_each(table, samples)


def two_class_log_proba(logits: Tensor) -> Tensor:
    """Log-probabilities of classes 0 and 1, on a new last axis."""
    return torch.nn.functional.logsigmoid(torch.stack([-logits, logits], -1))
