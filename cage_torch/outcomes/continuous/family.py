"""A measurement is fitted by least squares. A final score is a prediction, in the measurement's own units."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.losses import SQUARED_ERROR
from cage_torch.outcomes.family import GradedFamily, WholeRidge


@dataclass(frozen=True)
class Gaussian(GradedFamily):
    loss = SQUARED_ERROR
    regressions = "linear regressions"
    has_units = True
    winsor_sds = 10.0  # An extreme gene may rightly foretell an extreme value.
    panel_winsor_sds = 3.0
    whole = WholeRidge(ridge=0.3, favour=4)

    coverage: float

    def slopes(self, scores: Tensor, targets: np.ndarray, compute: Compute) -> tuple[Tensor, Tensor]:
        """Under a flat prior above zero, a slope's posterior is a normal that is cut off there."""
        count, sd = len(targets), float(targets.std())
        correlation = scores @ compute.tensor((targets - targets.mean()) / (sd or 1)) / count
        unexplained = (1 - correlation.square()).clamp(min=1e-12)
        error = (unexplained / count).sqrt()
        log_positive = torch.special.log_ndtr(correlation / error)
        lift = (-(correlation / error).square() / 2 - log_positive).exp() / (2 * np.pi) ** 0.5
        return sd * (correlation + error * lift), log_positive - (count - 1) / 2 * unexplained.log()

    def level(self, targets: np.ndarray) -> float:
        return float(targets.mean())

    def link(self, score: Tensor, targets: np.ndarray, compute: Compute) -> dict[str, Any]:
        errors = (score - compute.tensor(targets)).abs()
        rank = min(len(targets), ceil(self.coverage * (len(targets) + 1)))  # as in conformal prediction
        return {"link": "interval", "margin": errors.sort().values[rank - 1 : rank]}


def with_interval(score: Tensor, margin: Tensor) -> Tensor:
    """[samples, columns], as `Continuous` defines them."""
    return torch.stack([score, score - margin, score + margin], 1)
