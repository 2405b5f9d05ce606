"""A model's predictions for the samples that it was not trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cage_torch.grouping import sets_of


class HeldOut(NamedTuple):
    """A row for each time that a sample was tested."""

    split: np.ndarray
    patient: np.ndarray
    batch: np.ndarray  # within which samples are compared
    targets: np.ndarray
    predicted: np.ndarray  # [rows, columns]
    cut: np.ndarray  # [rows, any], by which its split's model made its calls

    @classmethod
    def join(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def by_split(self) -> list["HeldOut"]:
        return [HeldOut(*(column[rows] for column in self)) for rows in sets_of(self.split)]
