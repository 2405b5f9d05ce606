"""Counting the pairs of samples that a score puts in the right order."""

from typing import NamedTuple

import numpy as np

PAIRS_AT_ONCE = 2**22


class Pairs(NamedTuple):
    """For each sample, the weight of the pairs that it leads. Both are [models or weightings, samples]."""

    in_order: np.ndarray  # with tied scores as a half
    comparable: np.ndarray

    def concordance(self, emphasis: np.ndarray | float = 1.0) -> np.ndarray:
        """NaN if no pair can be compared. `emphasis` weighs each sample's pairs."""
        with np.errstate(invalid="ignore"):
            return (self.in_order * emphasis).sum(1) / (self.comparable * emphasis).sum(1)


def count_pairs(
    scores: np.ndarray, places: np.ndarray, can_lead: np.ndarray, weights: np.ndarray, batches: np.ndarray | None
) -> Pairs:
    """A sample that `can_lead` is compared with those of its batch in later `places`, and should outscore them.

    Either `scores` is [models, samples], or it has one model and `weights` is [weightings, samples].
    """
    in_order, comparable = np.zeros((2, max(len(scores), len(weights)), len(places)))
    leaders, step = np.flatnonzero(can_lead), max(1, PAIRS_AT_ONCE // scores.size)
    for start in range(0, len(leaders), step):
        some = leaders[start : start + step]
        follows = places[:, None] > places[some]
        if batches is not None:
            follows &= batches[:, None] == batches[some]
        credit = (np.sign(scores[:, None, some] - scores[:, :, None]) + 1) / 2 * follows
        in_order[:, some] = (weights @ credit).reshape(-1, len(some))
        comparable[:, some] = weights @ follows.astype(float)
    return Pairs(in_order * weights, comparable * weights)
