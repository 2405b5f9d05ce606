"""How far new samples, or some of them, lie from any mix of the training strata."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cage_torch.model.landmarks import Landmarks, Standard, Sums, main_axes, some_rows

LEVEL_ERRORS = 5.0  # standard errors of the mean over genes
PATTERN_OVERLAPS = 6.0
FEWEST_IN_GROUP = 5
MOST_SHARED = 0.25  # of a plate's shift, by the other samples
# A group that was picked for lying apart must lie further out than ordinary samples do one by one.
GROUP_LEVEL_SDS, GROUP_OVERLAPS = 3.0, 5.0


class Shift(NamedTuple):
    """What is left of some samples' mean when the likeliest mix of strata is taken off, in SDs."""

    mean: np.ndarray  # [landmark genes], before that
    residual: np.ndarray
    level: float  # its average over genes, or 0 if chance explains that
    pattern: float  # its weighted root mean square beyond chance, or 0
    excess: float  # its weighted mean square, over what chance gives on average

    @classmethod
    def of(cls, sums: Sums, present: np.ndarray, marks: Landmarks, *, picked: bool = False) -> "Shift":
        """From the landmark genes of samples that may have been `picked` by their values."""
        means, sizes, usable = marks.means.numpy(), marks.sizes.numpy(), present.copy()
        heard = np.maximum(sums.heard, 1)
        mean = sums.total / heard
        # One wild gene says nothing about the cohort.
        outside = np.maximum(mean - means.max(0), means.min(0) - mean)
        usable[outside.argmax()] &= outside.max() < 1
        weights = marks.weights.numpy() * usable
        if not weights.any():
            return cls(mean * 0, mean * 0, 0, 0, 0)
        weights /= weights.sum()

        mix = _nearest_mix(mean, means, weights)
        residual = (mean - mix @ means) * usable
        # Samples are further out on SDs that were estimated without them, and genes with gaps are less certain.
        trained = sizes.sum()
        variance = (weights @ (1 / heard) + mix**2 @ (1 / sizes)) * (trained + 1) / (trained - 3)

        level = residual.sum() / usable.sum()
        level_sd = np.sqrt(marks.level_sd**2 + 1 / usable.sum() - 1 / len(usable))
        between_strata = means.mean(1) ** 2 @ sizes / trained
        within_sd = np.sqrt(max(level_sd**2 - between_strata, 0))
        if abs(level) < max(LEVEL_ERRORS * level_sd * np.sqrt(variance), GROUP_LEVEL_SDS * within_sd * picked):
            level = 0.0
        square, by_chance = weights @ residual**2, variance * marks.distance
        one_outlier = 1.5 * (marks.most_distance - marks.distance) / sums.samples**2
        overlap = max(marks.overlap, marks.distance * np.linalg.norm(weights))
        margin = PATTERN_OVERLAPS * variance * overlap + GROUP_OVERLAPS * marks.overlap * picked
        pattern = np.sqrt(square - by_chance) if square > 1.2 * by_chance + margin + one_outlier else 0.0
        return cls(mean * usable, residual, level, pattern, square / max(by_chance, 1e-12))

    @property
    def size(self) -> float:
        return max(abs(self.level), self.pattern)


def plates(standard: Standard, present: np.ndarray, marks: Landmarks) -> Iterator[tuple[np.ndarray, Shift]]:
    """Masks of the samples that have a shift which the others lack, each with that shift."""
    if len(standard.filled) < 2 * FEWEST_IN_GROUP:
        return
    for group in _groups_apart(standard.filled, marks):
        shift = Shift.of(standard.sums(group), present, marks, picked=True)
        if not shift.size:
            continue
        others = Shift.of(standard.sums(~group), present, marks).residual
        own_level = shift.level and others[present].mean() / shift.level < MOST_SHARED
        own_pattern = shift.pattern and others @ shift.residual < MOST_SHARED * (shift.residual @ shift.residual)
        if own_level or own_pattern:
            yield group, shift


def _groups_apart(filled: np.ndarray, marks: Landmarks) -> Iterator[np.ndarray]:
    """Either side of the best cut, by the samples' level and by their main pattern other than the strata."""
    means, weights = (each.numpy().astype(filled.dtype) for each in (marks.means, marks.weights))
    nearest = (means**2 @ weights - 2 * filled @ (means * weights).T).argmin(1)
    residuals = filled - means[nearest]
    residuals -= residuals.mean(0)
    for position in (residuals.mean(1), residuals @ main_axes(some_rows(residuals), 1)[0]):
        upper = _upper_group(position)
        if min(upper.sum(), (~upper).sum()) >= FEWEST_IN_GROUP:
            yield from sorted((upper, ~upper), key=np.count_nonzero)


def _upper_group(position: np.ndarray) -> np.ndarray:
    """Those above the cut that leaves the least variance within its two sides."""
    ordered, below = np.sort(position).astype(float), np.arange(1, len(position))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    return position > ordered[between.argmax()]


def _nearest_mix(mean: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shares of the strata whose mean is closest, dropping in turn any that would be negative."""
    kept, mix = list(range(len(means))), np.zeros(len(means))
    while True:
        last, root = means[kept[-1]], np.sqrt(weights)
        shares = np.linalg.lstsq(((means[kept[:-1]] - last) * root).T, (mean - last) * root, rcond=None)[0]
        shares = np.append(shares, 1 - shares.sum())
        if shares.min() >= 0:
            mix[kept] = shares
            return mix
        del kept[shares.argmin()]
