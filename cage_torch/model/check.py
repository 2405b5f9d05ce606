"""Noticing that a new cohort is not on the training scale, and naming the cause. docs/methods.md has the rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from cage_torch.errors import some
from cage_torch.model.finding import Finding
from cage_torch.model.handling import Handling
from cage_torch.model.landmarks import AXES, Landmarks, are_whole, share_on_axes, standardised
from cage_torch.model.scale import Scale
from cage_torch.model.transform import FEWEST_GENES, Transform

LEVEL_ERRORS = 5.0  # standard errors of the mean over genes
PATTERN_OVERLAPS = 6.0
LEAST_SHIFT, CLEAR_SHIFT = 0.2, 0.4  # in SDs
CHANGE, LARGE_CHANGE = 0.1, 0.25  # of predictions, for a clear shift and for a slight one to matter
ZEROED_WEIGHT, ZEROED_WEIGHT_IF_ALIGNED = 0.05, 0.25
FEWEST_FOR_AXES = 8


class Shift(NamedTuple):
    """What is left of a cohort's mean when the likeliest mix of strata is taken off, in SDs."""

    mean: np.ndarray  # [landmark genes], before that
    residual: np.ndarray
    level: float  # its average over genes, or 0 if chance explains that
    pattern: float  # its weighted root mean square beyond chance, or 0
    excess: float  # its weighted mean square, over what chance gives on average

    @property
    def size(self) -> float:
        return max(abs(self.level), self.pattern)


@dataclass(frozen=True, eq=False)
class Inspection:
    """One new cohort beside what a model knows of its training samples."""

    raw: Tensor  # [samples, genes], in the model's order
    values: Tensor  # the same, transformed
    genes: pd.Index
    transform: Transform
    scale: Scale
    landmarks: Landmarks
    handling: Handling

    def finding(self, ids: pd.Index, change_without: Callable[[np.ndarray], float]) -> Finding | None:
        """`change_without` says how much predictions change if this much is taken off each landmark gene."""
        named = self.zeros(ZEROED_WEIGHT) or self._scrambled_levels() or self._other_units()
        odd = self.scale.finding(self.raw, self.values, self.transform, ids, self.handling)
        return named or odd or self._shifted(change_without) or self.scrambled()

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.landmarks.genes.numpy()

    @cached_property
    def _measured(self) -> np.ndarray:
        return self.raw.numpy()[:, self._columns]

    @cached_property
    def _present(self) -> np.ndarray:
        return ~np.isnan(self._measured).all(0)

    @cached_property
    def shift(self) -> Shift:
        marks, count = self.landmarks, len(self.raw)
        means, sizes, usable = marks.means.numpy(), marks.sizes.numpy(), self._present.copy()
        standard = standardised(self.values, self.scale, self._columns)
        mean = np.nansum(standard, 0) / np.isfinite(standard).sum(0).clip(1)
        # One wild gene says nothing about the cohort.
        outside = np.maximum(mean - means.max(0), means.min(0) - mean)
        usable[outside.argmax()] &= outside.max() < 1
        weights = marks.weights.numpy() * usable
        if not weights.any():
            return Shift(mean * 0, mean * 0, 0, 0, 0)
        weights /= weights.sum()

        mix = _nearest_mix(mean, means, weights)
        residual = (mean - mix @ means) * usable
        # Samples are further out on SDs that were estimated without them, and genes with gaps are less certain.
        trained = sizes.sum()
        heard = np.isfinite(standard).sum(0).clip(1)
        variance = (weights @ (1 / heard) + mix**2 @ (1 / sizes)) * (trained + 1) / (trained - 3)

        level = residual.sum() / usable.sum()
        level_sd = np.sqrt(marks.level_sd**2 + 1 / usable.sum() - 1 / len(usable))
        if abs(level) < LEVEL_ERRORS * level_sd * np.sqrt(variance):
            level = 0.0
        square, by_chance = weights @ residual**2, variance * marks.distance
        one_outlier = 1.5 * (marks.most_distance - marks.distance) / count**2
        overlap = max(marks.overlap, marks.distance * np.linalg.norm(weights))
        beyond_chance = square > 1.2 * by_chance + PATTERN_OVERLAPS * variance * overlap + one_outlier
        pattern = np.sqrt(square - by_chance) if beyond_chance else 0.0
        return Shift(mean * usable, residual, level, pattern, square / max(by_chance, 1e-12))

    def _shifted(self, change_without: Callable[[np.ndarray], float]) -> Finding | None:
        shift = self.shift
        if shift.size < LEAST_SHIFT:
            return None
        # Once there is a shift, no one can say how much of the rest is case mix, so both extremes are tried.
        sd = self.scale.sd.numpy()[self._columns]
        change = max(change_without(shift.mean * sd), change_without(shift.residual * sd))
        if change < (CHANGE if shift.size > CLEAR_SHIFT else LARGE_CHANGE):
            return None
        return Finding(
            f"The new samples are shifted from the training data's scale, by about {shift.size:.1f} standard "
            f"deviations a gene. No case mix explains that, and it is enough to change the predictions.",
            f"If they come from another lab, platform or batch, set {self.handling.option('align', True)}.",
        )

    def zeros(self, least_weight: float) -> Finding | None:
        """Genes that are 0 in every sample, as they hardly ever were in training."""
        marks, count = self.landmarks, len(self.raw)
        sizes, zeros = marks.sizes.numpy()[:, None], marks.zeros.numpy()
        by_chance = ((zeros * sizes + 0.5) / (sizes + 1)).max(0) ** count
        far = (zeros.max(0) == 0) & (standardised(self.values[:1], self.scale, self._columns)[0] < -4)
        zeroed = self._present & ~np.nan_to_num(self._measured).any(0) & ((by_chance < 1e-3) | far)
        weights = marks.weights.numpy() * zeroed
        if weights.sum() < least_weight or count * np.count_nonzero(weights) < 2:
            return None
        weightiest = self._columns[np.argsort(-weights)[: np.count_nonzero(weights)]]
        return Finding(
            f"Genes that carry {weights.sum():.0%} of the model's weight are zero in every new sample, unlike in "
            f"training: {some(self.genes[weightiest], 5)}.",
            "If zeros were filled in for genes that were not measured, leave those cells empty.",
        )

    def _other_units(self) -> Finding | None:
        """Depth is free, so counts per million pass. TPM differs from them gene by gene, by length."""
        if self.transform.kind != "counts" or self.shift.excess < 1.5:
            return None
        totals = self.raw.nansum(1)
        counted = are_whole(self._measured) and not ((totals - 1e6).abs() < 1e3).all()
        logged = np.nanmax(self._measured) < 30
        if counted == self.landmarks.whole_counts or logged or (counted and not self.shift.pattern):
            return None
        units = ["normalised values, such as TPM or FPKM", "read counts"]
        return Finding(
            f"The new samples are in other units: they look like {units[counted]}, but the model was trained on "
            f"{units[not counted]}.",
            f"Give values in the units of the training data, or set {self.handling.option('align', True)}.",
        )

    def _scrambled_levels(self) -> Finding | None:
        """The usual levels are all there, but under other genes' names."""
        columns = self._columns[self._present]
        if len(columns) < FEWEST_GENES or not self.shift.pattern:
            return None
        new, old = np.nanmean(self.values.numpy()[:, columns], 0), self.scale.centre.numpy()[columns]
        as_named, in_order = np.mean((new - old) ** 2), np.mean((np.sort(new) - np.sort(old)) ** 2)
        distinct = old.var() > np.median(self.scale.sd.numpy()[columns]) ** 2 / 4
        if distinct and in_order < 0.2 * as_named and np.corrcoef(new, old)[0, 1] < 0.3:
            return _scrambled("Genes that were high in training are no higher than others here")
        return None

    def scrambled(self) -> Finding | None:
        """Genes that vary together do so on any platform, so this holds for a cohort on any scale."""
        values = self.values.numpy()[:, self._columns].astype(float)
        varying = np.fmax.reduce(values) > np.fmin.reduce(values)
        by_chance = AXES / len(varying)
        if len(values) < FEWEST_FOR_AXES or varying.mean() < 0.5 or self.landmarks.on_axes < 10 * by_chance:
            return None
        values = values[:, varying]
        standard = np.nan_to_num((values - np.nanmean(values, 0)) / np.nanstd(values, 0))
        if share_on_axes(standard, self.landmarks.axes.numpy()[:, varying]) < 1.6 * by_chance * varying.mean():
            return _scrambled("Genes that rose and fell together in training are unrelated here")
        return None


def _scrambled(evidence: str) -> Finding:
    return Finding(
        f"The gene IDs of the new samples look scrambled. {evidence}.",
        "Check that the IDs were not sorted or shifted apart from their values.",
    )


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
