"""Estimates, paired differences and their 95% intervals, from held-out predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.folds import Stream, generator
from cage_torch.outcomes.outcome import Metric, Outcome
from cage_torch.significance import NORMAL_QUANTILE
from cage_torch.study.batches import exceptions
from cage_torch.study.held_out import HeldOut

DRAWS = 400
# A bootstrap of predictions sees each patient only as a test case. Where patients also train the models
# that judge the others, the variance is about doubled. scripts/simulate.py checks the coverage.
REUSE = 2.1
FEW_PATIENTS = 12  # Small test sets hide more of it: it grows by this over the number of patients.
FEWEST_PATIENTS = 3  # for resampling to show any spread
TOSSES_AN_EXCEPTION = 3  # one sample's rank among many has a variance of 1/12, and a coin toss one of 1/4


class Estimate(NamedTuple):
    estimate: float
    sd: float  # over splits
    low: float = np.nan
    high: float = np.nan

    @classmethod
    def of(cls, by_split: Sequence[float] | np.ndarray | pd.Series) -> "Estimate":
        values = pd.Series(by_split)
        return cls(values.mean(), values.std())


class Resampled(NamedTuple):
    """One model's metrics."""

    by_split: dict[str, np.ndarray]
    overall: dict[str, float]  # the mean over splits, or else the figure of all splits together
    by_draw: dict[str, np.ndarray]  # the same, in each bootstrap draw


class Bootstrap:
    """Each draw gives a patient one weight in every split and for every model.

    So an interval narrows with more patients but not with more repeats, and differences are paired.
    """

    def __init__(self, outcome: Outcome, tested: HeldOut, *, by_cohort: bool = False) -> None:
        """If the splits go `by_cohort`, intervals also allow for the variation between those."""
        self.by_cohort = by_cohort
        self.outcome, self.patients = outcome, np.unique(tested.patient)
        drawn = generator((0,), Stream.BOOTSTRAP).standard_exponential((DRAWS, len(self.patients)))
        self.weights = np.asfortranarray(np.vstack([np.ones(len(self.patients)), drawn]))
        self.sizes = outcome.effective_sizes(tested.targets, tested.patient)
        reuse = REUSE * (1 + FEW_PATIENTS / len(self.patients)) if len(set(tested.split)) > 1 else 1.0
        self.inflation = reuse**0.5
        if np.ptp(tested.batch) > 0:
            # Within batches, only the exceptions tell models apart. A fold that has one shows no variance at all.
            once = np.unique(np.column_stack([tested.patient, tested.batch, outcome.strata(tested.targets)]), axis=0)
            most = max(1.0, TOSSES_AN_EXCEPTION * exceptions(once[:, 2], once[:, 1]) / reuse)
            for name, metric in outcome.metrics.items():
                if not metric.is_loss:
                    self.sizes[name] = min(self.sizes[name], most)

    def resample(self, held_out: HeldOut) -> Resampled:
        scored = []
        for split in held_out.by_split():
            outcome = self.outcome.at(split.cut[0])
            scored.append(outcome.score(split.predicted[None], split.targets, self._weights_of(split), split.batch))
        stacked = {name: np.stack([each[name] for each in scored]) for name in self.outcome.metrics}
        with np.errstate(invalid="ignore"):
            overall = {name: np.nansum(values, 0) / (~np.isnan(values)).sum(0) for name, values in stacked.items()}
        if self.outcome.pools_splits:
            weights = self._weights_of(held_out)
            overall |= self.outcome.pooled_score(held_out.predicted[None], held_out.targets, weights, held_out.batch)
        return Resampled(
            by_split={name: values[:, 0] for name, values in stacked.items()},
            overall={name: values[0] for name, values in overall.items()},
            by_draw={name: values[1:] for name, values in overall.items()},
        )

    def _weights_of(self, held_out: HeldOut) -> np.ndarray:
        """[1 + draws, samples], in which each sample's weights lie together."""
        return self.weights.T[self.patients.searchsorted(held_out.patient)].T

    def estimate(self, model: Resampled, name: str, *, constant: bool = False) -> Estimate:
        """One metric. A `constant` model gives everyone one prediction, so it has no mistakes left to show."""
        found, metric = Estimate.of(model.by_split[name]), self.outcome.metrics[name]
        found = found._replace(estimate=model.overall[name])
        mean, size = found.estimate, self.sizes[name]
        half_width = self._half_width(model.by_draw[name], model.by_split[name], name)
        if np.isnan(mean):
            return found
        if metric.scale == "explained":
            high, low = (1 - each for each in _loss_interval(1 - mean, half_width, 0))
        elif metric.is_loss or metric.scale == "ratio":
            low, high = _loss_interval(mean, half_width, 0 if constant else metric.unseen_error / size)
        elif constant and half_width < 1e-11:
            low, high = mean, mean
        else:
            low, high = _share_interval(mean, half_width, size)
        return found._replace(low=low, high=high)

    def advantage(self, model: Resampled, other: Resampled, name: str) -> Estimate:
        """By how much `model` is the better in one metric."""
        sign = _direction(self.outcome.metrics[name])
        by_split = sign * (model.by_split[name] - other.by_split[name])
        found = Estimate.of(by_split)._replace(estimate=sign * (model.overall[name] - other.overall[name]))
        half_width = self._half_width(model.by_draw[name] - other.by_draw[name], by_split, name)
        if not self.outcome.metrics[name].is_loss:  # Two models that make no mistake here may yet differ.
            half_width = max(half_width, 1 / self.sizes[name])
            return found._replace(low=max(found.estimate - half_width, -1), high=min(found.estimate + half_width, 1))
        return found._replace(low=found.estimate - half_width, high=found.estimate + half_width)

    def _half_width(self, draws: np.ndarray, by_split: np.ndarray, name: str) -> float:
        if len(self.patients) < FEWEST_PATIENTS:
            return np.nan
        standard_error = np.std(draws) * self.inflation
        half_width = NORMAL_QUANTILE * (1 + 1 / self.sizes[name]) * standard_error
        found = by_split[np.isfinite(by_split)]
        if not self.by_cohort or len(found) < 2:
            return float(half_width)
        from scipy.special import stdtrit  # It is slow to load, and only several cohorts need it.

        # What the patients do not explain is a random effect of the cohort, known only from these few.
        between = max(found.var(ddof=1) / len(found) - standard_error**2, 0)
        return float(np.hypot(half_width, stdtrit(len(found) - 1, 0.975) * np.sqrt(between)))


def _direction(metric: Metric) -> int:
    return -1 if metric.is_loss else 1


def _loss_interval(mean: float, half_width: float, unseen: float) -> tuple[float, float]:
    """Losses are skewed, and a confident error may simply not have turned up among so few patients."""
    half_width = np.hypot(half_width, unseen)
    factor = np.exp(min(half_width / max(mean, 1e-300), 2))
    return mean / factor, max(mean * factor, mean + half_width)


def _share_interval(mean: float, half_width: float, size: float) -> tuple[float, float]:
    """Wilson's interval, for as many coin tosses as would be this uncertain.

    A bootstrap of few or no errors is too sure of itself, so they are never more than `size`.
    """
    z = NORMAL_QUANTILE
    if 0 < mean < 1 and half_width > 0:
        size = min(size, mean * (1 - mean) * (z / half_width) ** 2)
    middle = (mean + z**2 / (2 * size)) / (1 + z**2 / size)
    half_width = z * np.sqrt(mean * (1 - mean) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return max(0, min(mean, middle - half_width)), min(1, max(mean, middle + half_width))
