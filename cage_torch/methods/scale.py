"""The scale of the training data, kept so that new samples on another one are noticed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute, allocate
from cage_torch.errors import InputError, some
from cage_torch.transform import FEWEST_GENES, Transform

SURVEYED_SAMPLES = 250
SURVEYED_GENES = 2000
MAGNITUDE_FACTOR = 3.0
DISTANCE = 3.0  # standard deviations, for the median gene


@dataclass(frozen=True, eq=False)
class Scale:
    centre: Tensor  # [genes], after the transform
    spread: Tensor  # [genes]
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
        spread = torch.from_numpy(np.einsum("sg,sg->g", known, known) / len(values)).sqrt_()
        distance = _distance(deviations, torch.zeros_like(centre), spread).nan_to_num(0)
        return cls(centre, spread, float(magnitude.min()), float(magnitude.max()), float(distance.max()), gaps)

    def check(
        self,
        expression: Tensor,
        transform: Transform,
        names: Iterable[str],
        compute: Compute,
        switch: str,
        allowed: bool,
    ) -> str | None:
        """Stop if a sample is plainly on another scale or, if `switch` has `allowed` that, return a warning.

        Each sample is judged alone.
        """
        genes = int((self.spread > 0).sum())
        furthest = max(DISTANCE + 10 / max(genes, 1), 1.5 * self.most_distance)

        def work(part: slice) -> Tensor:
            odd = _distance(transform(expression[part]), self.centre, self.spread) > furthest
            if genes >= FEWEST_GENES:
                magnitude = _magnitude(expression[part], transform)
                odd |= magnitude < self.least_magnitude / MAGNITUDE_FACTOR
                odd |= magnitude > self.most_magnitude * MAGNITUDE_FACTOR
            return odd

        odd = torch.cat(compute.in_chunks(work, len(expression), 16 * expression.shape[1])).numpy()
        if not odd.any():
            return None
        first = expression[int(odd.argmax())].numpy()
        finding = (
            f"{odd.sum():,} of {len(odd):,} samples are on a different scale from the training data: "
            f"{some(np.array(list(names))[odd], 5)}. The first runs from {np.nanmin(first):.3g} to "
            f"{np.nanmax(first):.3g}; the model's transform is {transform}."
        )
        if allowed:
            return f"Warning: {finding} Their probabilities may be confident and wrong."
        raise InputError(
            f"{finding}\nGive values in the units of the training file or, to go on regardless, set {switch}=true."
        )


def _magnitude(raw: Tensor, transform: Transform) -> Tensor:
    """Each sample's root mean square. For counts, whose depth is free, its coefficient of variation."""
    power, mean = torch.linalg.vector_norm(raw, dim=1).square_() / raw.shape[1], raw.mean(1)
    if mean.isnan().any():
        power, mean = raw.square().nanmean(1), raw.nanmean(1)
    if transform.kind != "counts":
        return power.sqrt()
    return (power / mean.square() - 1).clamp(min=0).sqrt()


def _distance(values: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    """How many standard deviations each sample's median gene lies from its training mean."""
    varying = (spread > 0).nonzero().squeeze(1)
    if len(varying) == 0:
        return values.new_zeros(len(values))
    varying = varying[:: -(-len(varying) // SURVEYED_GENES)]
    return values.index_select(1, varying).sub_(centre[varying]).abs_().div_(spread[varying]).nanmedian(1).values
