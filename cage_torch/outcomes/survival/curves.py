"""Kaplan and Meier's and Breslow's estimates, as step functions of time."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Steps(NamedTuple):
    times: np.ndarray  # distinct and rising
    values: np.ndarray  # one more than the times: the value before the first, and then from each on

    def at(self, times: ArrayLike, *, just_before: bool = False) -> np.ndarray:
        side: Literal["left", "right"] = "left" if just_before else "right"
        return np.asarray(self.values[np.searchsorted(self.times, np.asarray(times, float), side)])


class _Tally(NamedTuple):
    times: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    at_risk: np.ndarray


def _tally(targets: np.ndarray, weights: np.ndarray | None) -> _Tally:
    times, place = np.unique(targets["time"], return_inverse=True)
    weights = np.ones(len(targets)) if weights is None else weights
    events, censored = (np.bincount(place, weights * side) for side in (targets["event"], ~targets["event"]))
    return _Tally(times, events, censored, (events + censored)[::-1].cumsum()[::-1])


def kaplan_meier(targets: np.ndarray, weights: np.ndarray | None = None) -> Steps:
    """The chance of having had no event."""
    tally = _tally(targets, weights)
    return Steps(tally.times, np.append(1, (1 - tally.events / tally.at_risk).cumprod()))


def still_followed(targets: np.ndarray) -> Steps:
    """The chance of not having been censored. At one time, events come before censoring."""
    tally = _tally(targets, None)
    return Steps(tally.times, np.append(1, (1 - tally.censored / (tally.at_risk - tally.events).clip(1)).cumprod()))


def baseline_hazard(targets: np.ndarray, scores: np.ndarray) -> Steps:
    """The cumulative hazard at a score of zero, with Efron's rule for ties."""
    risk = _tally(targets, np.exp(scores.clip(-300, 300)))
    counts = _tally(targets, None).events.astype(int)
    place = np.repeat(np.arange(len(counts)), counts)
    gone = (np.arange(len(place)) - (counts.cumsum() - counts)[place]) / counts[place]
    jumps = np.bincount(place, 1 / (risk.at_risk[place] - gone * risk.events[place]), len(counts))
    return Steps(risk.times, np.append(0, jumps.cumsum()))
