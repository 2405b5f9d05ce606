"""What a test is worth in a population: predictive values, and the precision-recall and decision curves."""

from typing import NamedTuple

import numpy as np

from cage_torch.outcomes.outcome import Bounded


def predictive_values(sensitivity: Bounded, specificity: Bounded, prevalence: float) -> dict[str, Bounded]:
    """PPV and NPV by Bayes' rule. A mean of the splits' own would flatter, as small ones often have no false call."""
    return {
        "ppv": _predictive_value(sensitivity, specificity, prevalence),
        "npv": _predictive_value(specificity, sensitivity, 1 - prevalence),
    }


def _predictive_value(found: Bounded, cleared: Bounded, share: float) -> Bounded:
    """Of a call that finds so much of its class and clears so much of the other.

    The two rates come from different patients, so their margins add in quadrature, on the scale of log-odds.
    """
    true, false = share * np.array(found), (1 - share) * (1 - np.array(cleared))
    if not true[0] + false[0] > 0:
        return Bounded(np.nan, np.nan, np.nan)
    log_true, log_false = np.log(true.clip(1e-300)), np.log(false.clip(1e-300))
    margins = np.hypot(log_true[1:] - log_true[0], log_false[1:] - log_false[0])
    bounds = log_true[0] - log_false[0] + margins * [-1, 1]
    low, high = (1 + np.tanh(bounds / 2)) / 2
    return Bounded(true[0] / (true[0] + false[0]), low, high)


class Rates(NamedTuple):
    """The shares of all the positive and of all the negative samples that each threshold calls positive."""

    true: np.ndarray
    false: np.ndarray


def rates_at(thresholds: np.ndarray, risks: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Rates:
    def share_reaching(among: np.ndarray) -> np.ndarray:
        order = risks[among].argsort()
        below = np.append(0, weights[among][order].cumsum())
        return 1 - below[risks[among][order].searchsorted(thresholds)] / below[-1]

    return Rates(share_reaching(positive), share_reaching(~positive))


def precision(rates: Rates, prevalence: float) -> np.ndarray:
    return prevalence * rates.true / (prevalence * rates.true + (1 - prevalence) * rates.false)


def net_benefit(rates: Rates, thresholds: np.ndarray, prevalence: float) -> np.ndarray:
    """True positives a patient, less false ones at the threshold's odds."""
    return prevalence * rates.true - (1 - prevalence) * rates.false * thresholds / (1 - thresholds)
