"""How much of the outcome a few columns explain by themselves."""

from typing import NamedTuple

import numpy as np

from cage_torch.folds import Stream, generator, shuffles_within
from cage_torch.significance import p_value

PERMUTATIONS = 499
MOST_SAMPLES = 2000
STRICT_LEVEL = 0.01  # for a column that nobody had suspected
TELLING_SHARE = 0.1  # of the outcome's variance


class Association(NamedTuple):
    explained: float  # the share of the outcome's variance, beyond what chance gives
    p_value: float


class Associations:
    """Tests any number of columns against one set of permutations, which no seed of the user's sways."""

    def __init__(self, contrasts: np.ndarray, parts: np.ndarray) -> None:
        """`contrasts` is [samples, contrasts]. What differs between `parts` of the study does not count."""
        self.contrasts, self.parts = contrasts, parts
        rng = generator((0,), Stream.PERMUTATION)
        self.samples = np.sort(rng.permutation(len(parts))[:MOST_SAMPLES])
        parts = parts[self.samples]
        centred = centred_within(contrasts[self.samples], parts)
        order = np.vstack([np.arange(len(parts)), shuffles_within(parts, PERMUTATIONS, rng)])
        self.outcomes = centred[order.T].reshape(len(parts), -1)  # [samples, permutations × contrasts]
        self.total = max(np.square(centred).sum(), 1e-300)

    def within(self, blocks: np.ndarray) -> "Associations":
        """The same, but for what differs between these blocks too."""
        return Associations(self.contrasts, crossed(self.parts, blocks))

    def of_categories(self, codes: np.ndarray) -> Association:
        codes = codes[self.samples]
        order = np.argsort(codes, kind="stable")
        _, starts, counts = np.unique(codes[order], return_index=True, return_counts=True)
        return self._judge(np.add.reduceat(self.outcomes[order], starts) / np.sqrt(counts)[:, None])

    def of_numbers(self, columns: np.ndarray) -> Association:
        """`columns` is [samples, columns], with none missing."""
        return self._judge(basis_of(columns[self.samples]).T @ self.outcomes)

    def _judge(self, projections: np.ndarray) -> Association:
        shares = np.square(projections).sum(0).reshape(PERMUTATIONS + 1, -1).sum(1) / self.total
        by_chance = shares[1:].mean()
        return Association(float((shares[0] - by_chance) / max(1 - by_chance, 1e-9)), p_value(shares[0], shares[1:]))


def crossed(*codes: np.ndarray) -> np.ndarray:
    """A number from 0 for each combination of these codes."""
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


def centred_within(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """[samples, columns], less the mean of each sample's block."""
    blocks = np.unique(blocks, return_inverse=True)[1]
    return values - means_by(values, blocks)[blocks]


def means_by(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    sums = np.zeros((numbers.max() + 1, values.shape[1]))
    np.add.at(sums, numbers, values)
    return sums / np.bincount(numbers)[:, None]


def basis_of(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span what varies in these."""
    centred = columns - columns.mean(0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > 1e-9 * (1 + np.abs(columns).max(0, initial=0))
    left, singular, _ = np.linalg.svd(centred[:, varies] / lengths[varies], full_matrices=False)
    return left[:, singular > 1e-6]
