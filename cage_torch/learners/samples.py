"""Several training sets' samples as one tensor, so that the sets are an axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.grouping import padded


@dataclass(frozen=True, eq=False)
class Samples:
    """Smaller sets are filled up with repeats of their first sample."""

    columns: Tensor  # [sets, samples], of the table
    real: Tensor  # [sets, samples], false for the filling
    counts: np.ndarray  # [sets]

    @classmethod
    def of(cls, sets: Sequence[np.ndarray], compute: Compute) -> "Samples":
        columns, real = padded(sets)
        return cls(compute.tensor(columns), compute.tensor(real), real.sum(1))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, part: slice) -> "Samples":
        """These sets, with no more filling than they need."""
        width = self.counts[part].max()
        return Samples(self.columns[part, :width], self.real[part, :width], self.counts[part])

    @property
    def width(self) -> int:
        return self.columns.shape[1]

    @property
    def weights(self) -> Tensor | None:
        """`real`, unless there is no filling. Sums are quicker without weights."""
        return None if (self.counts == self.width).all() else self.real


def of_samples(values: Tensor, samples: Tensor | slice) -> Tensor:
    """These samples of [..., rows, all samples]. They are shared, or given as [sets, samples]."""
    if isinstance(samples, slice):
        return values[..., samples]
    places = samples.unsqueeze(-2).expand(*samples.shape[:-1], values.shape[-2], -1)
    return values.expand(*places.shape[:-1], -1).gather(-1, places)
