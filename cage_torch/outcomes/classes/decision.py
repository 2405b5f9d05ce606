"""What the user asks of a test's calls, and the operating point that gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cage_torch.errors import InputError, some
from cage_torch.naming import option
from cage_torch.outcomes.classes.mix import given_shares
from cage_torch.outcomes.classes.operating_point import OperatingPoint
from cage_torch.wording import series

RULES = ("sensitivity", "specificity", "threshold")
MARGIN = 1e-3  # of a score, so that a tie is called as the rule asks


class OutOfFold(NamedTuple):
    """Predictions for a training set's samples, by models that were fitted without them."""

    scores: np.ndarray  # higher for the positive class
    targets: np.ndarray
    weights: np.ndarray


@dataclass
class Decision:
    """The settings under `decision`. docs/settings.md explains each."""

    sensitivity: float | None = None
    specificity: float | None = None
    threshold: float | None = None
    prevalence: Any = None  # a number, or a share for each class

    @property
    def rules(self) -> list[str]:
        return [name for name in RULES if getattr(self, name) is not None]

    @property
    def is_learned(self) -> bool:
        """Whether the threshold takes out-of-fold predictions to find."""
        return self.sensitivity is not None or self.specificity is not None

    def check(self, classes: Sequence[str]) -> None:
        """`classes` is empty for an outcome that has none."""
        asked = [option(f"decision.{name}") for name, value in vars(self).items() if value is not None]
        if asked and not classes:
            raise InputError(f"{asked[0]} is for calling classes, and this outcome has none.")
        if len(self.rules) > 1:
            raise InputError(f"{series(asked[: len(self.rules)])} each fix the threshold, so give only one of them.")
        for name in self.rules:
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < 1:
                raise InputError(f"{asked[0]} must be a share above 0 and below 1, such as 0.9, not {value!r}.")
            if len(classes) > 2 and (name, value) != ("threshold", 0.5):
                raise InputError(
                    f"{asked[0]} needs two classes, but there are {len(classes)}: {some(classes)}. Set one against "
                    f"the rest with {option('data.positive')}, or call the most probable class with "
                    f"{option('decision.threshold', 0.5)}."
                )
        if self.prevalence is not None:
            given_shares(self.prevalence, classes)

    def applied_to(self, point: OperatingPoint, classes: Sequence[str], shares: np.ndarray) -> OperatingPoint:
        """The point at any given prevalence and threshold. `shares` are those of the training set."""
        if self.prevalence is not None:
            point = point.for_population(given_shares(self.prevalence, classes), shares)
        if self.threshold is not None:
            cut = (1 - float(self.threshold), float(self.threshold)) if len(classes) == 2 else None
            point = replace(point, cut=cut, is_fixed=True)
        return point

    def learn(self, tested: OutOfFold) -> float | None:
        """The score that gives the asked sensitivity or specificity, or None if a class has no prediction."""
        kept, share = (1, self.sensitivity) if self.specificity is None else (0, self.specificity)
        assert share is not None
        sign = 1 if kept else -1
        evidence = sign * tested.scores
        own, other = ((tested.targets == target) & (tested.weights > 0) for target in (kept, 1 - kept))
        if not own.any() or not other.any():
            return None
        limit = _exceeded_by(share, evidence[own], tested.weights[own])
        # Room between the classes costs nothing, so half of it is taken.
        below = evidence[other & (evidence < limit)]
        limit = (limit + below.max()) / 2 if len(below) else limit
        return sign * (float(limit) - MARGIN)


def _exceeded_by(share: float, values: np.ndarray, weights: np.ndarray) -> float:
    """What this share of new values would exceed. On average, k / (n + 1) of them lie below the k-th of n."""
    order = values.argsort()
    weights = weights[order] / weights.mean()
    below = (weights.cumsum() - weights / 2 + 0.5) / (len(values) + 1)
    return float(np.interp(1 - share, below, values[order]))
