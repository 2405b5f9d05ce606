"""The scale of the training data, kept so that new samples on another one are noticed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import allocate
from cage_torch.errors import some
from cage_torch.model.finding import Finding
from cage_torch.model.handling import Handling
from cage_torch.model.transform import FEWEST_GENES, Transform
from cage_torch.quantiles import low_medians

SURVEYED_SAMPLES = 250
SURVEYED_GENES = 2000
TYPICAL_GENES = 600  # A few out of many, such as a panel's, need not have the magnitude of all.
MAGNITUDE_FACTOR = 3.0
DISTANCE = 3.0  # standard deviations, for the median gene


@dataclass(frozen=True, eq=False)
class Scale:
    centre: Tensor  # [genes], after the transform
    sd: Tensor  # [genes]
    least_magnitude: float
    most_magnitude: float
    most_distance: float
    gaps: float  # the largest share of missing values in a training sample

    @classmethod
    def of(cls, raw: Tensor, values: Tensor, transform: Transform) -> "Scale":
        """Learn from [samples, genes] on the CPU, before and after the transform."""
        magnitude = _magnitude(raw, transform).nan_to_num(0)
        centre, gaps, heard = values.mean(0), 0.0, np.full(values.shape[1], len(values))
        if centre.isnan().any():
            centre, missing = values.nanmean(0), values.isnan()
            gaps = float(missing[:, ~centre.isnan()].float().mean(1).max())
            known, heard = (values - centre).nan_to_num_(0), (heard - missing.numpy().sum(0)).clip(1)
        else:
            known = values - centre
        squares = np.einsum("sg,sg->g", known.numpy(), known.numpy())
        sd = torch.from_numpy(squares / heard.astype(squares.dtype)).sqrt_()
        distance = np.nan_to_num(low_medians(_distances(values, centre, sd).numpy()))
        return cls(centre, sd, float(magnitude.min()), float(magnitude.max()), float(distance.max()), gaps)

    def finding(
        self, raw: Tensor, values: Tensor, transform: Transform, ids: pd.Index, handling: Handling
    ) -> Finding | None:
        """Samples that, each judged alone, are plainly on another scale."""
        sd = torch.where(absent_genes(raw), 0, self.sd)
        genes = int((sd > 0).sum())
        limit = max(DISTANCE + 10 / max(genes, 1), 1.5 * self.most_distance)
        odd = _median_exceeds(_distances(values, self.centre, sd), limit)
        are_typical = genes >= min(TYPICAL_GENES, int((self.sd > 0).sum()) / 2)
        if genes >= FEWEST_GENES and are_typical and transform.reference is None:
            magnitude, most = _magnitude(raw, transform), self.most_magnitude * MAGNITUDE_FACTOR
            odd |= magnitude < self.least_magnitude / MAGNITUDE_FACTOR
            large = magnitude > most
            if large.any():  # One wild value is not another scale.
                suspects = raw[large]
                suspects.scatter_(1, suspects.abs().nan_to_num(0).argmax(1, keepdim=True), torch.nan)
                odd[large] |= _magnitude(suspects, transform) > most
        if not odd.any():
            return None
        first = raw[odd][0].numpy()
        return Finding(
            f"{int(odd.sum()):,} of {len(odd):,} samples are on a different scale from the training data, shifted "
            f"or in other units: {some(ids[odd.numpy()], 5)}. The first runs from {np.nanmin(first):.3g} to "
            f"{np.nanmax(first):.3g}; the model's transform is {transform}.",
            "Give values in the units of the training data or, for a cohort from another lab or platform, set "
            f"{handling.option('align', True)}.",
        )


def surveyed(expression: Tensor, samples: np.ndarray, strata: np.ndarray) -> tuple[Tensor, np.ndarray]:
    """Enough of these rows of [samples, genes] to describe them all, on the CPU, and their strata."""
    chosen = np.sort(np.argsort(strata, kind="stable")[:: -(-len(samples) // SURVEYED_SAMPLES)])
    rows = torch.tensor(samples[chosen], device=expression.device)
    raw = allocate((len(rows), expression.shape[1]), expression.dtype, expression.device)
    return torch.index_select(expression, 0, rows, out=raw).cpu(), strata[chosen]


def absent_genes(values: Tensor) -> Tensor:
    """Which of [samples, genes] have no value at all. Only those that the first sample lacks are read further."""
    absent = values[0].isnan()
    absent[absent.clone()] = values[:, absent].isnan().all(0)
    return absent


def _magnitude(raw: Tensor, transform: Transform) -> Tensor:
    """Each sample's root mean square. For counts, whose depth is free, its coefficient of variation."""
    power = torch.linalg.vector_norm(raw, dim=1).square_() / raw.shape[1]
    has_gaps = bool(power.isnan().any())
    if has_gaps:
        power = raw.square().nanmean(1)
    if transform.kind != "counts":
        return power.sqrt()
    mean = raw.nanmean(1) if has_gaps else raw.mean(1)
    return (power / mean.square() - 1).clamp(min=0).sqrt()


def _distances(values: Tensor, centre: Tensor, sd: Tensor) -> Tensor:
    """How many standard deviations each sample lies from the training mean, on some genes."""
    varying = (sd > 0).nonzero().squeeze(1)
    if len(varying) == 0:
        return values.new_zeros(len(values), 1)
    varying = varying[:: -(-len(varying) // SURVEYED_GENES)]
    return values.index_select(1, varying).sub_(centre[varying]).abs_().div_(sd[varying])


def _median_exceeds(distances: Tensor, limit: float) -> Tensor:
    """For each row. It cannot if the mean is within half of the limit, which spares most rows their sort."""
    exceeds = ~(distances.mean(1) <= limit / 2)
    exceeds[exceeds.clone()] = torch.from_numpy(low_medians(distances[exceeds].numpy()) > limit)
    return exceeds
