"""A measurement is fitted by least squares. A final score is a prediction, in the measurement's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.losses import SQUARED_ERROR
from cage_torch.grouping import padded
from cage_torch.outcomes.family import GradedFamily, Link, WholeRidge, standardised


@dataclass(frozen=True)
class Gaussian(GradedFamily):
    loss = SQUARED_ERROR
    regressions = "linear regressions"
    has_units = True
    winsor_sds = 10.0  # An extreme gene may rightly foretell an extreme value.
    panel_winsor_sds = 3.0
    whole = WholeRidge(ridge=0.3, favour=4)

    coverage: float

    def slopes(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> tuple[Tensor, Tensor]:
        """Under a flat prior above zero, a slope's posterior is a normal that is cut off there."""
        values, real = map(compute.tensor, padded(targets))
        count, sd = compute.tensor([(len(each), each.std()) for each in targets]).split(1, 1)
        correlation = (scores * standardised(values.unsqueeze(1), real)[0]).sum(2) / count
        unexplained = (1 - correlation.square()).clamp(min=1e-12)
        error = (unexplained / count).sqrt()
        log_positive = torch.special.log_ndtr(correlation / error)
        lift = (-(correlation / error).square() / 2 - log_positive).exp() / (2 * np.pi) ** 0.5
        return sd * (correlation + error * lift), log_positive - (count - 1) / 2 * unexplained.log()

    def level(self, targets: np.ndarray) -> float:
        return float(targets.mean())

    def link(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> Link:
        values, real = (compute.tensor(each).unsqueeze(1) for each in padded(targets))
        errors = torch.where(real, (scores - values).abs(), torch.inf).sort().values
        # As in conformal prediction.
        places = compute.tensor([min(len(each), ceil(self.coverage * (len(each) + 1))) - 1 for each in targets])
        return Link("interval", {"margin": errors.gather(2, places.view(-1, 1, 1).expand(-1, scores.shape[1], 1))})


def with_interval(score: Tensor, margin: Tensor) -> Tensor:
    """[samples, columns], as `Continuous` defines them."""
    return torch.stack([score, score - margin, score + margin], -1)
