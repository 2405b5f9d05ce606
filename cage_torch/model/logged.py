"""Noticing, in each sample alone, that a model of counts was given their logarithms.

Dividing by depth brings logarithms back to a likely level, so the distance from training need not show them.
"""

import math

import pandas as pd
import torch
from torch import Tensor

from cage_torch.errors import some
from cage_torch.model.finding import Finding
from cage_torch.model.handling import Handling
from cage_torch.model.landmarks import are_whole
from cage_torch.model.scale import Scale
from cage_torch.model.transform import Transform

PEAKS = (1.5, 30.0)  # between which the largest logarithm of a sample's counts lies
BASES = (2.0, math.e, 10.0)
ORDINARY = 1.5  # training SDs, for the average gene


def logged_counts(raw: Tensor, transform: Transform, scale: Scale, ids: pd.Index, handling: Handling) -> Finding | None:
    """Samples of small fractional values that, once the logarithm is undone, are ordinary or nearer to training."""
    if transform.kind != "counts":
        return None
    peaks = raw.nan_to_num(0).amax(1)
    small = ((peaks > PEAKS[0]) & (peaks < PEAKS[1])).nonzero().flatten().tolist()
    rows = torch.tensor([row for row in small if not are_whole(raw[row].numpy())], dtype=torch.int64)
    if len(rows) == 0:
        return None

    def distance(counts: Tensor) -> Tensor:
        in_sds = (transform(counts) - scale.centre) / scale.sd
        return in_sds[:, scale.sd > 0].abs().nanmean(1)

    suspects = raw[rows].double()
    undone = torch.stack([distance(base**suspects - 1) for base in BASES]).amin(0)
    logged = rows[undone < distance(suspects).clamp(min=ORDINARY)]
    if len(logged) == 0:
        return None
    return Finding(
        f"{len(logged):,} of {len(raw):,} samples are on a different scale from the training data: "
        f"{some(ids[logged.numpy()], 5)}. They look like logarithms, the first reaching only "
        f"{peaks[logged[0]]:.3g}, but the model takes values that are not logged.",
        "Give values in the units of the training data, as the model takes logarithms itself, or, for a cohort from "
        f"another lab or platform, set {handling.option('align', True)}.",
    )
