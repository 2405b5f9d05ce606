"""A model's memory of its training samples: enough to know them again, and too little to read their values back."""

import hashlib
from dataclasses import dataclass

import numpy as np

from cage_torch.cohort import profiles, replicates
from cage_torch.cohort.profiles import FEWEST_GENES, FEWEST_TO_STANDARDISE, SURVEYED, Profiles, Standard
from cage_torch.cohort.replicates import Bar, Likeness
from cage_torch.grouping import sets_of

MOST_SUMS = 256
FEWEST_GENES_A_SUM = 2
STEPS_PER_SD = 24
FEWEST_GENES_PRESENT = 1 / 4


@dataclass(frozen=True, eq=False)
class Sketch:
    """Each training sample as up to 256 bytes, each a sum of the z-scores of several genes, with random signs.

    Such sums keep the distances between samples, but there are at most half as many as genes, so no value can be solved
    for. Every field is an array, and `Sketch(**fields)` restores a stored one.
    """

    genes: np.ndarray  # [chosen] positions among the model's genes
    mean: np.ndarray  # [chosen]
    sd: np.ndarray  # [chosen]
    sums: np.ndarray  # [samples, sums] int8
    patients: np.ndarray  # [samples], equal for replicates

    @classmethod
    def of(cls, values: np.ndarray) -> "Sketch":
        """Sketch `values` [samples, genes]. With too few samples or genes it is empty, and recognises nothing."""
        order = np.argsort(profiles.checksums(values), kind="stable")
        genes = np.empty(0, int)
        if len(values) > replicates.FEWEST_PATIENTS:
            genes = profiles.telling_genes([profiles.as_floats(values[profiles.spaced(order, SURVEYED)])])
        count = min(MOST_SUMS, len(genes) // FEWEST_GENES_A_SUM)
        if count < FEWEST_GENES:
            nothing = np.empty(0, np.float32)
            return cls(genes[:0], nothing, nothing, np.empty((0, 0), np.int8), np.empty(0, int))
        genes = genes[: len(genes) // count * count]
        chosen = profiles.as_floats(values[np.ix_(order, genes)])
        standard = Standard.of(chosen)
        scores = standard.scores(chosen)
        sums = np.clip(np.rint(_summed(scores, count) * STEPS_PER_SD), -127, 127).astype(np.int8)
        patients = replicates.find_replicates(Likeness(Profiles(scores, np.zeros(len(scores), int))))
        return cls(genes, standard.mean, standard.sd, sums, patients)

    def recognises(self, values: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Which of `values` [samples, the same genes, NaN where absent] are training patients, besides those `known`.

        Each is tried on the training cohort's scale and, if there are enough of them, on their own.
        """
        seen = np.zeros(len(values), bool) if known is None else known.copy()
        if not self.sums.size or seen.all():
            return seen
        chosen = profiles.as_floats(values[:, self.genes])
        views = [(Standard(self.mean, self.sd).scores(chosen), replicates.PAIR)]
        if len(values) >= FEWEST_TO_STANDARDISE:
            own_scale = profiles.log_like(chosen) if profiles.is_unlogged(chosen) else chosen
            views.append((Standard.of(own_scale).scores(own_scale), replicates.RESCALED_PAIR))
        training = Likeness(Profiles(self.sums / np.float32(STEPS_PER_SD), np.zeros(len(self.sums), int)))
        typical = training.own_variance(sets_of(self.patients))
        for scores, bar in views:
            seen[~seen] = self._matches(scores[~seen], training, bar, typical)
        return seen

    def _matches(self, scores: np.ndarray, training: Likeness, bar: Bar, typical: float) -> np.ndarray:
        """Test each new sample against its nearest training sample, as one would a pair of replicates."""
        samples, count = self.sums.shape
        present = (~np.isnan(scores)).mean(1)
        sums = _summed(scores, count)
        nearest = replicates.nearest(training.directions_of(sums), training.directions, 1)[:, 0]
        matches = np.zeros(len(scores), bool)
        for new in np.flatnonzero(present >= FEWEST_GENES_PRESENT):
            old = nearest[new]
            others = training.neighbours[old]
            others = others[self.patients[others] != self.patients[old]][: replicates.neighbours_for(count)]
            rows = np.vstack([sums[new], training.scores[old], training.scores[others]])
            covariance, freedom = replicates.residual_covariance(rows, 2, 1 / samples)
            if replicates.agreement(covariance, freedom).beats_chance(samples):
                whole = _with_all_genes(covariance, present[new], training.scores[old])
                matches[new] = replicates.agreement(whole, freedom).clears(bar, typical)
        return matches


def _summed(scores: np.ndarray, count: int) -> np.ndarray:
    """[samples, count] signed sums of every count-th gene, scaled to keep the variance. NaN adds nothing."""
    samples, genes = scores.shape
    # Stored sketches depend on these signs, and a hash, unlike a random generator, never changes.
    signs = np.where(np.frombuffer(hashlib.shake_128(b"sketch").digest(genes), np.uint8) % 2, 1, -1).astype(np.float32)
    signed = (np.nan_to_num(scores) * signs).reshape(samples, genes // count, count)
    return signed.sum(1) / np.float32(np.sqrt(genes / count))


def _with_all_genes(covariance: np.ndarray, present: float, old: np.ndarray) -> np.ndarray:
    """The residual covariance of a new and an old sample, had the new one all the genes and not just a share.

    The old sample's neighbours cannot predict a part of a factor as they do the whole, which adds variance too.
    """
    predictable = max(np.square(old).mean() - covariance[1, 1], 0)
    cross = covariance[0, 1] / present
    variance = covariance[0, 0] / present - (1 - present) * predictable
    return np.array([[variance, cross], [cross, covariance[1, 1]]])
