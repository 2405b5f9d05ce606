"""Whether the expression bears out what sample IDs only suggest."""

import numpy as np
import pandas as pd

from cage_torch.cohort.profiles import SURVEYED, spaced
from cage_torch.cohort.replicates import FEW_PATIENTS, Likeness

MOST_NAMESAKES = 6
FEWEST_SETS = 4
# In SDs of the likeness to unrelated samples: for the middle one of many pairs, and for a pair on its own.
ALIKE_TOGETHER, ALIKE_ALONE = 2.0, 3.0
# By chance a sample's nearest is a namesake, even within one of several classes, far less often than this.
SHARE_NEAREST, TIMES_CHANCE = 1 / 3, 5


def confirms_stems(likeness: Likeness, stems: pd.Series) -> bool:
    """Whether the samples of a stem are few, and each other's nearest far more often than chance would have it."""
    codes = pd.factorize(stems)[0]
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    patients = len(sizes) + (codes < 0).sum()
    if (sizes > 1).sum() < FEWEST_SETS or sizes.max() > MOST_NAMESAKES or patients < FEW_PATIENTS:
        return False
    named = np.flatnonzero((codes >= 0) & (sizes[codes] > 1))
    share = (codes[likeness.neighbours[named, 0]] == codes[named]).mean()
    chance = (sizes[codes[named]] - 1).mean() / (len(codes) - 1)
    return bool(share > max(SHARE_NEAREST, TIMES_CHANCE * chance))


def may_be_the_same(likeness: Likeness, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For pairs of samples that have one ID in two cohorts, whether the expression allows that they are one patient.

    If the pairs are alike as a whole, all are. If not, the cohorts merely number their samples alike, and a pair must
    stand out on its own.
    """
    standing = _standing_out(likeness, first, second)
    # A cohort that is too small to standardise may be on any scale, so being unlike proves nothing.
    untold = likeness.standards[first] == likeness.standards[second]
    together = untold.all() or np.median(standing[~untold]) > ALIKE_TOGETHER
    return together | untold | (standing > ALIKE_ALONE)


def _standing_out(likeness: Likeness, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By how many SDs each second sample is more like its first than like the others of the first's cohort."""
    standing = np.zeros(len(first))
    for cohort in np.unique(likeness.standards[first]):
        pairs = likeness.standards[first] == cohort
        others = spaced(np.flatnonzero(likeness.standards == cohort), SURVEYED)
        directions = likeness.directions[second[pairs]]
        own = (directions * likeness.directions[first[pairs]]).sum(1)
        unrelated = np.where(others == first[pairs, None], np.nan, directions @ likeness.directions[others].T)
        sd = np.maximum(np.nanstd(unrelated, 1), directions.shape[1] ** -0.5)
        standing[pairs] = (own - np.nanmean(unrelated, 1)) / sd
    return standing
