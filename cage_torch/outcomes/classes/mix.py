"""The case mix of a cohort without labels, and the offsets that make a classifier's scores suit it.

Standardising each gene puts a cohort's average patient where the training cohort's was, which is wrong unless the
two have the same mix. But the shape of the scores survives: two humps, whose sizes are the classes' shares.
"""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from cage_torch.errors import InputError, pick, some
from cage_torch.naming import option

SHARES = np.linspace(0.01, 0.99, 99)
SEPARATIONS = np.geomspace(0.5, 16, 16)  # between a class and the rest, in their own SDs
USUAL_SEPARATION, SEPARATION_LOG_SD = 2.5, 0.6
CLEAR_SEPARATION = 4.0  # beyond this, the humps can simply be counted
SAME_MIX, SAME_MIX_SD = 0.6, 0.06  # the prior probability that the mix is about that of training
DEGREES_OF_FREEDOM = 8  # of each hump, so that an outlier is not taken for a class
TEMPER = 0.6  # real humps are neither symmetric nor equally wide
BISECTIONS, SWEEPS, FURTHEST_OFFSET = 24, 8, 6.0


def given_shares(prevalence: Any, names: Sequence[str]) -> np.ndarray:
    """Each class's share, from the last of two classes' share, or from a share for each class by name."""
    setting = option("prevalence")
    if isinstance(prevalence, Real) and len(names) == 2:
        shares = np.array([1 - float(prevalence), float(prevalence)])
    elif isinstance(prevalence, Mapping) and all(isinstance(share, Real) for share in prevalence.values()):
        by_name = {pick(str(name), names, "class"): share for name, share in prevalence.items()}
        shares = np.array([by_name.get(name, np.nan) for name in names], float)
        if np.isnan(shares).sum() == 1:
            shares[np.isnan(shares)] = 1 - np.nansum(shares)
    else:
        example = option("prevalence", {name: round(1 / len(names), 3) for name in names})
        number = f"the share of '{names[1]}', such as 0.2, or " if len(names) == 2 else ""
        raise InputError(f"{setting} must be {number}a share for each class, as in {example}. It is {prevalence!r}.")
    if not ((shares > 0) & (shares < 1)).all() or abs(shares.sum() - 1) > 0.02:
        raise InputError(
            f"{setting} must give each of {some(names)} a share above 0 and below 1, and these must sum to 1. "
            f"It is {prevalence!r}."
        )
    return shares / shares.sum()


def estimate_shares(scores: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share and its posterior SD. `scores` is [1, samples] for two classes, else [classes, samples]."""
    fits = [_Humps(row, SHARES) for row in scores]
    broad = SHARES**0.5 * (1 - SHARES) ** (len(training) - 1.5)
    log_posterior = []
    for fit, share in zip(fits, training[-len(scores) :], strict=True):
        near = np.exp(-(((SHARES - share) / SAME_MIX_SD) ** 2) / 2)
        prior = (1 - SAME_MIX) * broad / broad.sum() + SAME_MIX * near / near.sum()
        log_posterior.append(fit.log_evidence + np.log(prior + 1e-12)[:, None])
    realised = np.array([fit.realised for fit in fits])

    def posterior(tilt: float) -> np.ndarray:
        return _normalised(np.array(log_posterior) + tilt * SHARES[:, None])

    # Shares must sum to one. Tilting all posteriors alike lets the least certain ones take up the slack.
    tilt = 0.0 if len(scores) == 1 else _root(lambda tilt: (posterior(tilt) * realised).sum() - 1, 500)
    weights = posterior(tilt)
    mean = (weights * realised).sum((1, 2))
    sd = np.sqrt((weights * (realised - mean[:, None, None]) ** 2).sum((1, 2)))
    return _of_every_class(mean), np.resize(sd, len(training))


def realised_shares(scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The shares in this very cohort, which differ by chance from those `expected`, as far as the scores show it."""
    fits = [_Humps(row, np.array([share])) for row, share in zip(scores, expected[-len(scores) :], strict=True)]
    return _of_every_class(np.array([(_normalised(fit.log_evidence) * fit.realised).sum() for fit in fits]))


def matching_offsets(predict: Callable[[np.ndarray], np.ndarray], shares: np.ndarray, count: int) -> np.ndarray:
    """What to add to each of `count` scores, for the mean probabilities to be `shares`. `predict` takes the offsets."""
    offsets, first = np.zeros(count), len(shares) - count

    def excess(offset: float) -> float:
        offsets[score] = offset
        return np.exp(predict(offsets)[:, first + score]).mean() - shares[first + score]

    for _ in range(1 if count == 1 else SWEEPS):
        for score in range(count):
            offsets[score] = _root(excess, FURTHEST_OFFSET)
    return offsets


class _Humps:
    """How well a class and the rest explain one score, as [shares, separations]."""

    def __init__(self, score: np.ndarray, shares: np.ndarray) -> None:
        standard = (score - score.mean()) / max(score.std(), 1e-9)
        share, separation = shares[:, None, None], SEPARATIONS[:, None]
        # The score's mean and variance leave the humps no freedom beyond these two numbers.
        width = (1 + share * (1 - share) * separation**2) ** -0.5
        from_rest = standard / width + share * separation
        either = np.logaddexp(np.log1p(-share) + _log_t(from_rest), np.log(share) + _log_t(from_rest - separation))
        log_prior = -((np.log(SEPARATIONS / USUAL_SEPARATION) / SEPARATION_LOG_SD) ** 2) / 2
        self.log_evidence = TEMPER * (either - np.log(width)).sum(2) + log_prior

        log_odds = separation * (from_rest - separation / 2) + np.log(share / (1 - share))
        counted = ((1 + np.tanh(log_odds / 2)) / 2).mean(2)
        clarity = 1 / (1 + (CLEAR_SEPARATION / SEPARATIONS) ** 4)
        self.realised = clarity * counted + (1 - clarity) * shares[:, None]


def _log_t(deviation: np.ndarray) -> np.ndarray:
    """Student's log-density with unit variance, up to a constant."""
    return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(deviation**2 / (DEGREES_OF_FREEDOM - 2))


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max((-2, -1), keepdims=True))
    return weights / weights.sum((-2, -1), keepdims=True)


def _of_every_class(shares: np.ndarray) -> np.ndarray:
    shares = (np.append(1 - shares, shares) if len(shares) == 1 else shares).clip(1e-3)
    return shares / shares.sum()


def _root(rising: Callable[[float], float], furthest: float) -> float:
    """By bisection, which also suits the steps of a vote. With no root in reach, the nearer end."""
    low, high = -furthest, furthest
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2
