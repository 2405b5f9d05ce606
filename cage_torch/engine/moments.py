"""Means and standard deviations of features within training sets."""

import torch
from torch import Tensor


def centre_(values: Tensor, weights: Tensor | None = None, *, missing: bool = True) -> tuple[Tensor, Tensor]:
    """Centre [sets, features, samples] in place; return the means and standard deviations.

    `weights` is [sets, samples]. Samples that have none, and missing values, become zero. Saying that
    none is `missing` saves time. It takes float64 to tell a constant feature from rounding.
    """
    if weights is None:
        mean = values.nanmean(2).nan_to_num_(0) if missing else values.mean(2)
    else:
        weights = weights.to(values.dtype).unsqueeze(1)
        values.masked_fill_(weights == 0, 0)
        total = weights.sum(2)
        known = (weights @ (values == values).to(values.dtype).mT).squeeze(1) if missing else total
        mean = ((weights @ (values.nan_to_num(0) if missing else values).mT).squeeze(1) / known).nan_to_num_(0)
    values.sub_(mean.unsqueeze(2))
    if missing:
        values.nan_to_num_(0)
    if weights is None:
        count = values.shape[2]
        return mean, sd_of(mean, torch.linalg.vector_norm(values, dim=2).square_() / count, count)
    mean_square = (weights @ values.masked_fill_(weights == 0, 0).square().mT).squeeze(1) / total
    return mean, sd_of(mean, mean_square, weights.count_nonzero(2).to(values.dtype))


def sd_of(mean: Tensor, mean_square: Tensor, count: Tensor | int) -> Tensor:
    """The standard deviation (n − 1) of `count` samples, from their mean squared deviation; 0 if constant."""
    sd = (mean_square * count / (count - 1)).sqrt_()
    # The mean of equal values differs from them by its rounding, which can grow with their number.
    rounding = mean.abs() * torch.finfo(torch.float64).eps * (64 + count)
    return torch.where((sd > rounding) & (sd < torch.inf), sd, 0)


def inverse_of(sd: Tensor) -> Tensor:
    """What standardising multiplies by. A constant feature becomes zero."""
    return torch.where(sd > 0, sd.reciprocal(), 0)
