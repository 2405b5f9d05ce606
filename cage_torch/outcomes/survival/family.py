"""Survival is fitted by Cox regressions. A final score is the log of a hazard ratio against the mean patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.losses import COX, cox_layout
from cage_torch.grouping import padded
from cage_torch.outcomes.family import GradedFamily, Link, WholeRidge
from cage_torch.outcomes.survival.curves import baseline_hazard

SLOPES = np.geomspace(0.01, 8, 64)  # for one SD of a score, under an exponential prior
USUAL_SLOPE = 0.5  # that prior's mean


@dataclass(frozen=True)
class ProportionalHazards(GradedFamily):
    loss = COX
    regressions = "Cox regressions (with Efron's rule for ties)"
    whole = WholeRidge(ridge=2, favour=10)

    horizons: tuple[float, ...]

    def layout(self, targets: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return cox_layout(targets["time"], targets["event"])

    def slopes(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> tuple[Tensor, Tensor]:
        orders, labels = zip(*(cox_layout(each["time"], each["event"]) for each in targets), strict=True)
        order, real = (compute.tensor(each).unsqueeze(1) for each in padded(orders))
        ordered = scores.gather(2, order.expand_as(scores)).unsqueeze(2)
        shares, weights = compute.tensor(padded(labels)[0])[:, None, None], real.unsqueeze(1).double()
        slopes, losses = compute.tensor(SLOPES), scores.new_empty(*scores.shape[:2], len(SLOPES))

        def work(some: slice, part: slice) -> None:
            losses[some, part] = COX.total(ordered[some, part] * slopes.unsqueeze(1), shares[some], weights[some])[
                ..., 0
            ]

        compute.in_blocks(work, len(scores), scores.shape[1], 64 * len(SLOPES) * scores.shape[2])
        log_posterior = slopes.log() - slopes / USUAL_SLOPE - losses
        return log_posterior.softmax(2) @ slopes, log_posterior.logsumexp(2)

    def link(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> Link:
        cuts, hazards = [], []
        for filled, own in zip(scores.cpu().numpy(), targets, strict=True):
            on_host = filled[:, : len(own)]
            cuts.append(np.quantile(on_host, [1 / 3, 2 / 3], axis=1).T)
            hazards.append([baseline_hazard(own, score).at(self.horizons) for score in on_host])
        return Link("hazard", {"risk_cuts": compute.tensor(cuts), "hazards": compute.tensor(hazards)})


def with_survival(score: Tensor, risk_cuts: Tensor, hazards: Tensor) -> Tensor:
    """[samples, columns], as `Survival` defines them."""
    score, (low, high) = score.unsqueeze(-1), risk_cuts.unsqueeze(-2).split(1, -1)
    group = (score >= low).double() + (score > high).double()
    return torch.cat([score, group, (-hazards.unsqueeze(-2) * score.clamp(max=300).exp()).exp()], -1)
