"""Comparing genes' counts fairly. When some genes rise, the share of the reads that all the others get must fall."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from cage_torch.engine.selecting import largest
from cage_torch.learners.training import Table

SURVEYED_GENES = 2000
STEADIEST = 0.3  # the share of the well-expressed genes that set each sample's scale


def composition_correction(table: Table, samples: Tensor) -> Callable[[Tensor], Tensor]:
    """For a table of logged counts, what rescales [genes, these samples] so that the steadiest genes are level.

    No outcome is used, so a permutation test stays valid. Other tables are left as they are.
    """
    transform = table.transform
    if transform is None or transform.kind != "counts":
        return lambda values: values
    few = table.compute.tensor(np.random.default_rng(0).permutation(len(table.values))[:SURVEYED_GENES])
    logged = table.values[few].index_select(1, samples).double()
    levels = logged.nanmean(1).nan_to_num(-torch.inf)
    expressed = logged[largest(levels, max(1, len(levels) // 2))]
    ratios = (expressed.exp2() - transform.prior).clamp(min=transform.prior / 8).log2()
    ratios -= ratios.nanmean(1, keepdim=True)
    variances = (ratios - ratios.nanmedian(0).values).square().nanmean(1)
    steadiest = largest(-variances.nan_to_num(torch.inf), max(1, int(STEADIEST * len(variances))))
    factors = ratios[steadiest].nanmean(0).nan_to_num(0).exp2()
    # Values at the floor say only that they are below it, so it rises to where every sample can be read.
    floor = transform.floor / factors.min()

    def correct(values: Tensor) -> Tensor:
        per_million = (values.exp2() - transform.prior) / factors
        # Rounding must not make zeros differ from sample to sample.
        per_million = torch.where(per_million < 1e-4 * transform.prior, 0, per_million)
        return (torch.maximum(per_million, floor * (1 + 1e-4)) + transform.prior).log2()

    return correct
