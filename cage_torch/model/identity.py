"""Whether a new cohort's values belong to the genes that they are named for, and run the same way as in training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cage_torch.model.finding import Finding
from cage_torch.model.handling import Handling
from cage_torch.model.landmarks import AXES, Landmarks, share_on_axes, some_rows

FEWEST_LEVELS = 5  # genes, for their levels to be compared
MANY_LEVELS = 100  # With fewer, two platforms' levels may seem unrelated by chance.
FEWEST_FOR_AXES = 8  # samples
CLEAR = 3.0  # standard errors of a correlation
REVERSED = -0.6
SHUFFLES = 200


@dataclass(frozen=True, eq=False)
class Identity:
    """The evidence is which genes are high, and which vary together. Both outlast a change of scale."""

    values: np.ndarray  # transformed [samples, landmark genes]
    present: np.ndarray  # which of those genes were measured
    centre: np.ndarray  # of the measured genes, in training
    sd: np.ndarray
    landmarks: Landmarks
    handling: Handling

    @cached_property
    def _levels(self) -> np.ndarray:
        levels = self.values.mean(0, dtype=float)
        gapped = np.isnan(levels) & self.present
        levels[gapped] = np.nanmean(self.values[:, gapped], 0, dtype=float)
        return levels[self.present]

    @cached_property
    def _correlation(self) -> float:
        return _correlation(self._levels, self.centre)

    def _is_clear(self, correlation: float) -> bool:
        """Whether it is positive beyond chance, by Fisher's z."""
        return bool(correlation > np.tanh(CLEAR / np.sqrt(max(len(self.centre) - 3, 1))))

    @cached_property
    def _levels_agree(self) -> bool:
        """With those of any stratum, which is all that centred data have."""
        of_strata = self.centre + self.sd * self.landmarks.means.numpy()[:, self.present]
        return any(self._is_clear(_correlation(self._levels, levels)) for levels in of_strata)

    @cached_property
    def _both_have_levels(self) -> bool:
        """Centred and z-scored genes have none."""
        if len(self.centre) < FEWEST_LEVELS:
            return False
        return _are_distinct(self.centre, self.sd) and _are_distinct(
            self._levels, np.nanstd(self.values[:, self.present], 0, dtype=float)
        )

    @cached_property
    def _varying(self) -> np.ndarray:
        return np.fmax.reduce(self.values) > np.fmin.reduce(self.values)

    @cached_property
    def _standard(self) -> np.ndarray:
        """[samples, varying genes], by the new cohort's own means and SDs."""
        values = self.values[:, self._varying].astype(float)
        return np.nan_to_num((values - np.nanmean(values, 0)) / np.nanstd(values, 0))

    def reversed(self) -> Finding | None:
        if not (self._correlation < REVERSED and self._is_clear(-self._correlation) and self._both_have_levels):
            return None
        return Finding(
            "The new values run the other way, as qPCR's Ct does beside expression: genes that were high in training "
            f"are low here (their means correlate at {self._correlation:.2f}). Aligning them would reverse the calls.",
            f"Turn them round first, as 40 - Ct does, and then set {self.handling.option('align', True)}.",
        )

    def levels_renamed(self) -> Finding | None:
        """The usual levels are all there, but under other genes' names."""
        new, old = self._levels, self.centre
        if len(old) < FEWEST_LEVELS or not _are_distinct(old, self.sd):
            return None
        as_named, in_order = np.mean((new - old) ** 2), np.mean((np.sort(new) - np.sort(old)) ** 2)
        if in_order < 0.2 * as_named and self._correlation < max(0.3, 2 / np.sqrt(len(old))):
            return _scrambled("Genes that were high in training are no higher than others here")
        return None

    def correlation_lost(self) -> Finding | None:
        """A batch of one class lacks the correlation that the classes cause, but its levels vouch for it."""
        by_chance = AXES / len(self.present)
        if len(self.values) < FEWEST_FOR_AXES or self.landmarks.on_axes < 10 * by_chance or self._levels_agree:
            return None
        varying = self._varying
        if varying.mean() < 0.5:
            return None
        share = share_on_axes(self._standard, self.landmarks.axes.numpy()[:, varying])
        if share < 1.6 * by_chance * varying.mean():
            return _scrambled("Genes that rose and fell together in training are unrelated here")
        return None

    def unconfirmed(self) -> Finding | None:
        """For a cohort on any scale, if neither kind of evidence bears its IDs out."""
        if len(self.centre) < FEWEST_LEVELS or self._levels_agree or self._correlation_agrees():
            return None
        evidence = "Neither the genes' levels nor the way that they vary together is as in training"
        # Ratios lie about zero, at levels that depend on the lab's reference.
        are_amounts = self._both_have_levels and min(np.mean(self.centre > 0), np.mean(self._levels > 0)) > 0.9
        if are_amounts and (len(self.centre) >= MANY_LEVELS or self.levels_renamed()):
            return _scrambled(evidence)
        return Finding(f"The new samples' gene IDs cannot be confirmed. {evidence}.", _CHECK_IDS, stops=False)

    def _correlation_agrees(self) -> bool:
        """Whether samples vary more along the training axes, or between the strata, than with the genes shuffled."""
        marks, standard = self.landmarks, some_rows(self._standard)
        rng = np.random.default_rng(0)
        shuffles = [rng.permutation(standard.shape[1]) for _ in range(SHUFFLES)]
        for directions in (marks.axes, marks.means * marks.weights):
            along = directions.numpy()[:, self._varying].T
            by_chance = max(np.square(standard @ along[order]).sum() for order in shuffles)
            if np.square(standard @ along).sum() > by_chance:
                return True
        return False


_CHECK_IDS = "Check that the IDs were not sorted or shifted apart from their values."


def _scrambled(evidence: str) -> Finding:
    return Finding(f"The gene IDs of the new samples look scrambled. {evidence}.", _CHECK_IDS)


def _are_distinct(levels: np.ndarray, sd: np.ndarray) -> bool:
    return bool(levels.std() > np.median(sd) / 2)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    if len(first) < FEWEST_LEVELS:
        return 0.0
    first, second = first - first.mean(dtype=float), second - second.mean(dtype=float)
    spread = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / spread) if spread else 0.0
