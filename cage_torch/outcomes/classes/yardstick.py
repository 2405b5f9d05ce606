"""Log-odds in units that mean the same in every fit, however far each was shrunk."""

from typing import NamedTuple

import numpy as np

from cage_torch.outcomes.classes.operating_point import OperatingPoint, as_shares

FURTHEST_LOG_ODDS = 30.0
LEAST_SD = 1e-3
DECIMALS = 8  # Past these, equal scores differ by rounding.


class Yardstick(NamedTuple):
    """The mean and SD of a fit's log-odds over its own training samples. The default changes nothing."""

    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def of(cls, log_proba: np.ndarray) -> "Yardstick":
        log_odds = log_proba[:, 1] - log_proba[:, 0]
        return cls(float(log_odds.mean()), max(float(log_odds.std()), LEAST_SD))

    def scores(self, log_proba: np.ndarray) -> np.ndarray:
        """[samples] in these units, from [samples, 2]."""
        return ((log_proba[:, 1] - log_proba[:, 0] - self.mean) / self.sd).round(DECIMALS)

    def point_at(self, score: float) -> OperatingPoint:
        """The point that calls the positive class above this score."""
        log_odds = np.clip(self.mean + self.sd * score, -FURTHEST_LOG_ODDS, FURTHEST_LOG_ODDS)
        return OperatingPoint(cut=as_shares(np.exp([0, log_odds])))
