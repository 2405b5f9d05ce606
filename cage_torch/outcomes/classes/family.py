"""Classes are fitted by logistic regressions, each class against the rest."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.losses import LOGISTIC
from cage_torch.outcomes.classes.calibration import calibrate
from cage_torch.outcomes.family import Calibration, Family
from cage_torch.outcomes.outcome import Outcome


@dataclass(frozen=True)
class Binomial(Family):
    loss = LOGISTIC
    regressions = "logistic regressions"

    outcome: Outcome

    def calibrate(self, scores: Tensor, targets: np.ndarray, compute: Compute) -> Calibration:
        return calibrate(scores, targets, self.outcome.null_prediction(targets), compute)
