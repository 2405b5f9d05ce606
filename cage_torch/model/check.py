"""Noticing that a new cohort is not on the training scale, and naming the cause. docs/methods.md has the rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.errors import some
from cage_torch.model.finding import Finding
from cage_torch.model.handling import Handling
from cage_torch.model.identity import Identity
from cage_torch.model.landmarks import Landmarks, Standard, are_whole, standardised
from cage_torch.model.scale import Scale, absent_genes
from cage_torch.model.shift import Shift, plates
from cage_torch.model.transform import Transform

LEAST_SHIFT, CLEAR_SHIFT = 0.2, 0.4  # in SDs
CHANGE, LARGE_CHANGE = 0.1, 0.25  # of predictions, for a clear shift and for a slight one to matter
ZEROED_WEIGHT, ZEROED_WEIGHT_IF_ALIGNED = 0.05, 0.25

# How much the cohort's predictions change, on average, if these [samples, landmark genes] are taken off.
ChangeWithout = Callable[[np.ndarray], float]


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

    def finding(self, ids: pd.Index, change_without: ChangeWithout) -> Finding | None:
        """Why the cohort cannot be predicted as it is. Causes come before the shifts that they lead to."""
        identity = self._identity
        return (
            self.zeros(ZEROED_WEIGHT)
            or identity.reversed()
            or (identity.levels_renamed() if self.shift.pattern else None)
            or self._other_units()
            or self.scale.finding(self.raw, self.values, self.transform, ids, self.handling)
            or self._shifted(ids, change_without)
            or (None if self._is_one_stratum else identity.correlation_lost())
        )

    def finding_if_aligned(self) -> Finding | None:
        """What alignment would not mend."""
        identity = self._identity
        return (
            self.zeros(ZEROED_WEIGHT_IF_ALIGNED)
            or identity.reversed()
            or (None if self._is_one_stratum else identity.correlation_lost() or identity.unconfirmed())
        )

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.landmarks.genes.numpy()

    @cached_property
    def _measured(self) -> np.ndarray:
        return self.raw.index_select(1, self.landmarks.genes).numpy()

    @cached_property
    def _transformed(self) -> np.ndarray:
        return self._measured if self.values is self.raw else self.values.index_select(1, self.landmarks.genes).numpy()

    @cached_property
    def _present(self) -> np.ndarray:
        return ~absent_genes(torch.from_numpy(self._measured)).numpy()

    @cached_property
    def _standard(self) -> Standard:
        return standardised(self._transformed, self.scale, self._columns)

    @cached_property
    def _identity(self) -> Identity:
        measured = self._columns[self._present]
        return Identity(
            values=self._transformed,
            present=self._present,
            centre=self.scale.centre.numpy()[measured],
            sd=self.scale.sd.numpy()[measured],
            landmarks=self.landmarks,
            handling=self.handling,
        )

    @cached_property
    def shift(self) -> Shift:
        return Shift.of(self._standard.sums(), self._present, self.landmarks)

    @property
    def _is_one_stratum(self) -> bool:
        """On the training scale, and nearer one stratum than the whole. Its genes need not vary together."""
        mean, means = self.shift.mean, self.landmarks.means.numpy() * self._present
        return not self.shift.size and np.square(mean - means).sum(1).min() < np.square(mean).sum()

    def _matters(self, shift: Shift, group: np.ndarray, change_without: ChangeWithout) -> bool:
        """Whether it changes the predictions of the samples in this mask."""
        if shift.size < LEAST_SHIFT:
            return False
        # Once there is a shift, no one can say how much of the rest is case mix, so both extremes are tried.
        sd = self.scale.sd.numpy()[self._columns]
        change = max(change_without(np.outer(group, each * sd)) for each in (shift.mean, shift.residual))
        return change / group.mean() >= (CHANGE if shift.size > CLEAR_SHIFT else LARGE_CHANGE)

    def _shifted(self, ids: pd.Index, change_without: ChangeWithout) -> Finding | None:
        """A plate, whose shift the rest may dilute or cancel, or else the whole cohort."""
        align = self.handling.option("align", True)
        for group, shift in plates(self._standard, self._present, self.landmarks):
            if self._matters(shift, group, change_without):
                return Finding(
                    f"{group.sum():,} of {len(group):,} new samples are shifted together, from the rest and from the "
                    f"training data's scale, by about {shift.size:.1f} standard deviations a gene: "
                    f"{some(ids[group], 20)}. That is enough to change their predictions.",
                    f"If they are a plate or batch of their own, predict them apart from the rest, with {align}.",
                )
        if not self._matters(self.shift, np.ones(len(ids), bool), change_without):
            return None
        return Finding(
            f"The new samples are shifted from the training data's scale, by about {self.shift.size:.1f} standard "
            f"deviations a gene. No case mix explains that, and it is enough to change the predictions.",
            f"If they come from another lab, platform or batch, set {align}.",
        )

    def zeros(self, least_weight: float) -> Finding | None:
        """Genes that are 0 in every sample, as they hardly ever were in training."""
        if (np.abs(self._measured[0]) > 0).all():
            return None
        marks, count = self.landmarks, len(self.raw)
        sizes, zeros = marks.sizes.numpy()[:, None], marks.zeros.numpy()
        by_chance = ((zeros * sizes + 0.5) / (sizes + 1)).max(0) ** count
        far = (zeros.max(0) == 0) & (self._standard.filled[0] < -4)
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
