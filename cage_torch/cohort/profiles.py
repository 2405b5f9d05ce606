"""Samples as profiles that can be compared: a thousand telling genes, free of depth, level and unit."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

GENES = 1024
FEWEST_GENES = 20
# Genes are chosen, and the strongest factors found, on this many samples at most.
SURVEYED = 256
# Among fewer genes than this, two patients may have equal values by chance.
FEWEST_TELLING_GENES = 10
# A cohort of fewer samples cannot give its own gene means and SDs.
FEWEST_TO_STANDARDISE = 4
# In SDs. A few wild values must not make two samples alike.
FURTHEST = 4.0
# Logged values stay below this, and counts and intensities do not.
LARGEST_LOG = 50.0


def checksums(values: np.ndarray) -> np.ndarray:
    """A number for each sample that its values alone decide, in whatever order the genes stand."""
    return values.view(f"u{values.itemsize}").sum(1, dtype=np.uint64)


def identical_profiles(values: np.ndarray, sums: np.ndarray) -> pd.Series:
    """A key that samples with the very same values share. `sums` are their checksums."""
    keys = pd.Series([None] * len(values), dtype=object)
    for suspect in np.flatnonzero(pd.Series(sums).duplicated(keep=False)):
        if np.isfinite(values[suspect]).sum() >= FEWEST_TELLING_GENES:
            keys[suspect] = hashlib.sha256(values[suspect].tobytes()).digest()
    return keys


def spaced(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of these, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def as_floats(values: np.ndarray) -> np.ndarray:
    """A float32 copy, with NaN for whatever is not finite."""
    with np.errstate(over="ignore"):
        copy = values.astype(np.float32)
    copy[np.isinf(copy)] = np.nan
    return copy


def mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of what is not missing, or zero where all is. It keeps the axis."""
    known = ~np.isnan(values)
    if known.all():
        return values.mean(axis, keepdims=True)
    count = np.maximum(known.sum(axis, keepdims=True), 1).astype(values.dtype)
    return np.where(known, values, 0).sum(axis, keepdims=True) / count


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean and SD. A gene that does not vary has no SD, but NaN."""
    mean = mean_of_known(values, 0)[0]
    sd = np.sqrt(mean_of_known(np.square(values - mean), 0)[0])
    return mean, np.where(np.fmax.reduce(values, 0) > np.fmin.reduce(values, 0), sd, np.nan)


def is_unlogged(values: np.ndarray) -> bool:
    """Whether these look like counts or intensities: large, and with a long tail upwards."""
    highest, lowest = np.fmax.reduce(values, None), np.fmin.reduce(values, None)
    if not highest > LARGEST_LOG:
        return False
    mean = mean_of_known(values.ravel(), 0)[0]
    return bool(highest - mean > 2 * (mean - lowest) or lowest >= 0)


def at_equal_depth(values: np.ndarray) -> np.ndarray:
    """Counts or intensities as multiples of their sample's usual value, which a few huge genes cannot sway."""
    usual = np.square(mean_of_known(np.sqrt(np.abs(values)), 1))
    return values / np.where(usual > 0, usual, 1)


def log_like(values: np.ndarray) -> np.ndarray:
    """Counts or intensities on a scale that is logarithmic for all but the faintest, and takes negatives."""
    return np.arcsinh(4 * at_equal_depth(values))


def telling_genes(surveys: list[np.ndarray]) -> np.ndarray:
    """The genes that best tell patients apart in all these cohorts: measured, well expressed and variable.

    Faint genes are mostly counting noise, which replicates do not share.
    """
    merit = np.zeros(surveys[0].shape[1])
    for survey in surveys:
        mean, sd = moments(survey)
        missing = np.isnan(survey).mean(0)
        merit += _standing(mean) + _standing(sd) - 4 * missing
        merit[~(sd > 0)] = -np.inf
    best = np.argsort(-merit, kind="stable")[:GENES]
    return best[np.isfinite(merit[best])]


def _standing(values: np.ndarray) -> np.ndarray:
    """The share of the values that lie below each."""
    _, place, count = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(count) - count)[place] / len(values)


@dataclass(frozen=True, eq=False)
class Standard:
    """The gene means and SDs of one cohort, once each sample's overall level is taken off."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Standard":
        mean = mean_of_known(values, 0)[0]
        sd = moments(_levelled(values, mean))[1]
        return cls(mean, np.where(sd > 0, sd, np.nan))

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Z-scores [samples, genes], with NaN for what is missing."""
        return np.clip(_levelled(values, self.mean) / self.sd, -FURTHEST, FURTHEST)


def _levelled(values: np.ndarray, mean: np.ndarray) -> np.ndarray:
    deviations = values - mean
    return deviations - mean_of_known(deviations, 1)


@dataclass(frozen=True, eq=False)
class Profiles:
    scores: np.ndarray  # [samples, genes] z-scores, with NaN for what is missing
    standards: np.ndarray  # for each sample, the number of the cohort that gave its means and SDs


def profiles_of(values: np.ndarray, order: np.ndarray, cohorts: np.ndarray) -> list[Profiles]:
    """The samples `order`, each standardised within its cohort. `cohorts` is in that order too.

    Counts and intensities give two views, logged and not, as replicates may be close in either. Too few samples or
    genes to compare give none.
    """
    sizes = np.bincount(cohorts, minlength=1)
    if sizes.max() < FEWEST_TO_STANDARDISE or values.shape[1] < FEWEST_GENES:
        return []
    standards = np.where(sizes[cohorts] >= FEWEST_TO_STANDARDISE, cohorts, sizes.argmax())
    unlogged, surveys = {}, []
    for cohort in np.unique(cohorts):
        survey = as_floats(values[spaced(order[cohorts == cohort], SURVEYED)])
        unlogged[cohort] = is_unlogged(survey)
        if cohort in standards:
            surveys.append(log_like(survey) if unlogged[cohort] else survey)
    genes = telling_genes(surveys)
    if len(genes) < FEWEST_GENES:
        return []

    views = []
    for rescale in (log_like, at_equal_depth) if any(unlogged.values()) else (log_like,):
        scores = as_floats(values[np.ix_(order, genes)])
        for cohort in unlogged:
            if unlogged[cohort]:
                scores[cohorts == cohort] = rescale(scores[cohorts == cohort])
        for cohort in np.unique(standards):
            standard = Standard.of(scores[cohorts == cohort])
            scores[standards == cohort] = standard.scores(scores[standards == cohort])
        views.append(Profiles(scores, standards))
    return views
