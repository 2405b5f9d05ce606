"""How a classifier's probabilities become calls, and which population they speak of."""

from dataclasses import dataclass, replace

import numpy as np

Shares = tuple[float, ...]  # one for each class, summing to one


@dataclass(frozen=True)
class OperatingPoint:
    """With no field set, probabilities are the predictor's own, and the most probable class is called."""

    # The call is the class whose probability is the largest multiple of its cut. Of two, the last cut is the threshold.
    cut: Shares | None = None
    is_fixed: bool = False  # whether the cut was given as a probability, and so holds in every population
    prevalence: Shares | None = None  # in the population where the test will be used
    assumed: Shares | None = None  # the shares that the predictor's own probabilities start from

    @property
    def threshold(self) -> float | None:
        return self.cut[1] if self.cut is not None and len(self.cut) == 2 else None

    def calls(self, log_proba: np.ndarray) -> np.ndarray:
        """From [..., classes]. A tie goes to the more probable class."""
        if self.cut is None:
            return log_proba.argmax(-1)
        return (log_proba - np.log(self.cut) * (1 - 1e-9)).argmax(-1)

    @property
    def shift(self) -> np.ndarray | None:
        """What restating adds to each class's log-probability, before they are made to sum to one again."""
        if self.prevalence is None or self.assumed is None:
            return None
        return np.log(self.prevalence) - np.log(self.assumed)

    def restate(self, log_proba: np.ndarray) -> np.ndarray:
        """The predictor's own [..., classes] for the population, by Bayes' rule."""
        return log_proba if self.shift is None else _normalised(log_proba + self.shift)

    def for_population(self, prevalence: np.ndarray, assumed: np.ndarray) -> "OperatingPoint":
        """A cut that is not fixed moves with the probabilities. `assumed` serves if this point knows none."""
        own = self.assumed or as_shares(assumed)
        cut = self.cut
        if cut is not None and not self.is_fixed:
            cut = as_shares(np.array(cut) * prevalence / (self.prevalence or own))
        return replace(self, cut=cut, prevalence=as_shares(prevalence), assumed=own)

    def own_cut(self) -> np.ndarray:
        """The cut that gives the same calls from the predictor's own probabilities. It is empty if none is needed."""
        if self.shift is None:
            return np.array(self.cut or ())
        return np.exp(_normalised(np.log(self.cut or 1.0) - self.shift))


def as_shares(amounts: np.ndarray) -> Shares:
    return tuple((amounts / amounts.sum()).tolist())


def _normalised(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
