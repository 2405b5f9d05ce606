"""Samples gathered by a number, such as their patient's, their group's or their split's."""

import numpy as np


def sets_of(numbers: np.ndarray) -> list[np.ndarray]:
    """The positions of each number, from the lowest number up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
