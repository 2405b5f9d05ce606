"""The scale of the training data, kept so that new samples on another one are noticed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.console import Console
from cage_torch.device import Compute, allocate
from cage_torch.errors import InputError, some
from cage_torch.model.transform import FEWEST_GENES, Transform
from cage_torch.naming import option

SURVEYED_SAMPLES = 250
SURVEYED_GENES = 2000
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
    def of(cls, expression: Tensor, transform: Transform, samples: np.ndarray) -> "Scale":
        """Learn from these rows of untransformed [samples, genes], on the CPU."""
        surveyed = torch.tensor(samples[:: -(-len(samples) // SURVEYED_SAMPLES)], device=expression.device)
        raw = allocate((len(surveyed), expression.shape[1]), expression.dtype, expression.device)
        raw = torch.index_select(expression, 0, surveyed, out=raw).cpu()
        magnitude, values = _magnitude(raw, transform).nan_to_num(0), transform(raw)
        centre, gaps = values.mean(0), 0.0
        if centre.isnan().any():
            centre, gaps = values.nanmean(0), float(values.isnan().sum(1).max() / values.shape[1])
        deviations = values.sub_(centre)
        known = (deviations.nan_to_num(0) if gaps else deviations).numpy()
        sd = torch.from_numpy(np.einsum("sg,sg->g", known, known) / len(values)).sqrt_()
        distance = _distance(deviations, torch.zeros_like(centre), sd).nan_to_num(0)
        return cls(centre, sd, float(magnitude.min()), float(magnitude.max()), float(distance.max()), gaps)

    def check(
        self,
        expression: Tensor,
        transform: Transform,
        ids: pd.Index,
        console: Console,
        *,
        allowed: bool,
        switch: str = "allow_other_scale",
    ) -> None:
        """Stop if a sample is plainly on another scale or, if the setting `switch` has `allowed` that, warn.

        Each sample is judged alone.
        """
        genes = int((self.sd > 0).sum())
        furthest = max(DISTANCE + 10 / max(genes, 1), 1.5 * self.most_distance)

        def work(part: slice) -> Tensor:
            raw = expression[part]
            odd = _distance(transform(raw), self.centre, self.sd) > furthest
            if genes >= FEWEST_GENES:
                magnitude = _magnitude(raw, transform)
                odd |= magnitude < self.least_magnitude / MAGNITUDE_FACTOR
                odd |= magnitude > self.most_magnitude * MAGNITUDE_FACTOR
            return odd

        odd = torch.cat(Compute.choose("cpu").in_chunks(work, len(expression), 16 * expression.shape[1])).numpy()
        if not odd.any():
            return
        first = expression[int(odd.argmax())].numpy()
        finding = (
            f"{odd.sum():,} of {len(odd):,} samples are on a different scale from the training data: "
            f"{some(ids[odd], 5)}. The first runs from {np.nanmin(first):.3g} to "
            f"{np.nanmax(first):.3g}; the model's transform is {transform}."
        )
        if not allowed:
            raise InputError(
                f"{finding}\nGive values in the units of the training data or, to go on regardless, set "
                f"{option(switch, True)}."
            )
        console.warn(f"{finding} Their probabilities may be confident and wrong.")


def _magnitude(raw: Tensor, transform: Transform) -> Tensor:
    """Each sample's root mean square. For counts, whose depth is free, its coefficient of variation."""
    power, mean = torch.linalg.vector_norm(raw, dim=1).square_() / raw.shape[1], raw.mean(1)
    if mean.isnan().any():
        power, mean = raw.square().nanmean(1), raw.nanmean(1)
    if transform.kind != "counts":
        return power.sqrt()
    return (power / mean.square() - 1).clamp(min=0).sqrt()


def _distance(values: Tensor, centre: Tensor, sd: Tensor) -> Tensor:
    """How many standard deviations each sample's median gene lies from its training mean."""
    varying = (sd > 0).nonzero().squeeze(1)
    if len(varying) == 0:
        return values.new_zeros(len(values))
    varying = varying[:: -(-len(varying) // SURVEYED_GENES)]
    return values.index_select(1, varying).sub_(centre[varying]).abs_().div_(sd[varying]).nanmedian(1).values
