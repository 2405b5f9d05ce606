"""Choosing the largest values in a way that every device agrees on."""

import torch
from torch import Tensor

PLACE_BITS = 24  # of a float64's 52, which leaves it more than eight digits


def largest(values: Tensor, count: int, *, ranked: bool = False) -> Tensor:
    """The positions of the `count` largest along the last axis: in their own order, or else the largest first.

    `topk` leaves ties to the device, and rounding can part values that should tie. So each value's last bits
    give way to its position, and of values that agree in eight digits, the earlier one wins.
    """
    last_bits = (1 << PLACE_BITS) - 1
    bits = values.double().view(torch.int64)
    magnitude = (bits & torch.iinfo(torch.int64).max).add_(last_bits // 2).bitwise_and_(~last_bits)
    keys = magnitude.mul_(bits.sign()).sub_(torch.arange(values.shape[-1], device=values.device))
    chosen = keys.topk(count, sorted=ranked).indices
    return chosen if ranked else chosen.sort().values
