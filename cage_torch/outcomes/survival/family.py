"""Survival is fitted by Cox regressions. A final score is the log of a hazard ratio against the mean patient."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.losses import COX, cox_layout
from cage_torch.outcomes.family import GradedFamily, WholeRidge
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

    def slopes(self, scores: Tensor, targets: np.ndarray, compute: Compute) -> tuple[Tensor, Tensor]:
        order, labels = map(compute.tensor, cox_layout(targets["time"], targets["event"]))
        slopes = compute.tensor(SLOPES)
        losses = COX.total(scores[:, None, order] * slopes.unsqueeze(1), labels, torch.ones_like(labels)).squeeze(2)
        log_posterior = slopes.log() - slopes / USUAL_SLOPE - losses
        return log_posterior.softmax(1) @ slopes, log_posterior.logsumexp(1)

    def link(self, score: Tensor, targets: np.ndarray, compute: Compute) -> dict[str, Any]:
        on_host = score.cpu().numpy()
        baseline = baseline_hazard(targets, on_host)
        return {
            "link": "hazard",
            "risk_cuts": compute.tensor(np.quantile(on_host, [1 / 3, 2 / 3])),
            "hazards": compute.tensor(baseline.at(self.horizons)),
        }


def with_survival(score: Tensor, risk_cuts: Tensor, hazards: Tensor) -> Tensor:
    """[samples, columns], as `Survival` defines them."""
    score = score.unsqueeze(1)
    group = (score >= risk_cuts[0]).double() + (score > risk_cuts[1]).double()
    return torch.cat([score, group, (-hazards * score.clamp(max=300).exp()).exp()], 1)
