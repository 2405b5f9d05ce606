"""Samples gathered by a number, such as their patient's, their group's or their split's."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np


def sets_of(numbers: np.ndarray) -> list[np.ndarray]:
    """The positions of each number, from the lowest number up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def alike(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions of each key, in the order in which the keys first come."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return list(positions.values())


def padded(rows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Stack rows of unequal length by repeating their first entry, and mark the real entries."""
    lengths = np.array([len(row) for row in rows])
    places = np.arange(lengths.max())
    real = places < lengths[:, None]
    return np.concatenate(rows)[(lengths.cumsum() - lengths)[:, None] + places * real], real
