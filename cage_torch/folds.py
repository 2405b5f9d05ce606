"""Partitions and permutations that keep groups whole, and the random streams that draw them."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np

from cage_torch.grouping import sets_of

Seed = tuple[int, ...]


class Stream(IntEnum):
    """What a random stream is for. Each use has its own, so that none shifts another."""

    SPLITS = 1
    PERMUTATION = 2
    SUBSETS = 3
    INNER_FOLDS = 4
    GENES = 5
    BOOTSTRAP = 6
    THRESHOLD = 7


def generator(seed: Seed, stream: Stream) -> np.random.Generator:
    """Random numbers drawn on the host, hence the same for every device, chunk size and shard."""
    return np.random.default_rng([stream, len(seed), *seed])


def partition(strata: np.ndarray, groups: np.ndarray, shares: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Assign each sample to a part, so that each part gets about its share of every stratum.

    Groups are placed largest first, in random order, each in the part that most lacks its strata.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    counts = np.zeros((group_of.max() + 1, strata.max() + 1))
    np.add.at(counts, (group_of, strata), 1)
    order = rng.permutation(len(counts))
    order = order[np.lexsort((counts[order].argmax(1), -counts[order].sum(1)))]
    parts = np.empty(len(counts), np.int64)
    parts[order] = _place(counts[order].tobytes(), counts.shape[1], tuple(shares))
    return parts[group_of]


# Repeats and permutations mostly ask the same question, as they only reorder groups that are alike.
@lru_cache(64)
def _place(stratum_counts: bytes, strata: int, shares: tuple[float, ...]) -> tuple[int, ...]:
    """The part of each group in turn."""
    counts = np.frombuffer(stratum_counts).reshape(-1, strata)
    # The small constant breaks ties towards the emptiest part overall.
    pull = counts / counts.sum(0).clip(1) + 1e-9
    offset = (pull * counts).sum(1) / 2
    share, held, parts = np.array(shares), np.zeros((len(shares), strata)), []
    for group in range(len(counts)):
        part = int(((held @ pull[group] + offset[group]) / share).argmin())
        parts.append(part)
        held[part] += counts[group]
    return tuple(parts)


def k_folds(strata: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each sample's fold, numbered from 0. With fewer groups than `folds`, each group is a fold."""
    folds = min(folds, len(np.unique(groups)))
    return np.unique(partition(strata, groups, [1 / folds] * folds, rng), return_inverse=True)[1]


def shuffles_within(blocks: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[count, items]: in each shuffle, every item gives way to one of its own block."""
    shuffles = np.empty((count, len(blocks)), np.int64)
    shuffles[:, np.argsort(blocks, kind="stable")] = np.argsort(blocks + rng.random(shuffles.shape), axis=1)
    return shuffles


def permute(targets: np.ndarray, groups: np.ndarray, patients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each sample, the one whose target it takes. Groups with one target trade it whole; others shuffle within."""
    source = np.arange(len(targets))
    if not len(targets):
        return source
    uniform = []
    for members in sets_of(groups):
        if (targets[members] == targets[members[0]]).all():
            uniform.append(members)
        elif len(set(patients[members])) > 1:
            source[members] = members[permute(targets[members], patients[members], patients[members], rng)]
        else:
            source[members] = rng.permutation(members)
    for members, other in zip(uniform, rng.permutation(len(uniform)), strict=True):
        source[members] = np.resize(uniform[other], len(members))
    return source
