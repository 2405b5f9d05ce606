"""Classes are fitted by logistic regressions, each class against the rest."""

from collections.abc import Sequence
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

    def calibrate(self, scores: Tensor, targets: Sequence[np.ndarray], compute: Compute) -> Calibration:
        log_shares = np.stack([self.outcome.null_prediction(each) for each in targets])
        return calibrate(scores, targets, log_shares, compute)
