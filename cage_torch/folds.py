"""Stratified partitions that keep groups whole, and the random streams that draw them."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

Seed = tuple[int, ...]


class Stream(IntEnum):
    """What a random stream is for. Each use has its own, so that none shifts another."""

    SPLITS = 1
    PERMUTATION = 2
    SUBSETS = 3
    INNER_FOLDS = 4
    GENES = 5
    BOOTSTRAP = 6


def generator(seed: Seed, stream: Stream) -> np.random.Generator:
    """Random numbers drawn on the host, hence the same for every device, chunk size and shard."""
    return np.random.default_rng([stream, len(seed), *seed])


def partition(labels: np.ndarray, groups: np.ndarray, shares: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Assign each sample to a part, so that each part gets about its share of every class.

    Groups are placed largest first, in random order, each in the part that most lacks its classes.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    counts = np.zeros((group_of.max() + 1, labels.max() + 1))
    np.add.at(counts, (group_of, labels), 1)
    order = rng.permutation(len(counts))
    order = order[np.lexsort((counts[order].argmax(1), -counts[order].sum(1)))]
    # The small constant breaks ties towards the emptiest part overall.
    pull = counts / counts.sum(0).clip(1) + 1e-9
    offset = (pull * counts).sum(1) / 2
    share = np.asarray(shares)
    held = np.zeros((len(share), counts.shape[1]))
    parts = np.empty(len(counts), np.int64)
    for group in order:
        parts[group] = part = ((held @ pull[group] + offset[group]) / share).argmin()
        held[part] += counts[group]
    return parts[group_of]


def k_folds(labels: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each sample's fold, numbered from 0. With fewer groups than `folds`, each group is a fold."""
    folds = min(folds, len(np.unique(groups)))
    return np.unique(partition(labels, groups, [1 / folds] * folds, rng), return_inverse=True)[1]
