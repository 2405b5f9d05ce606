"""Which genes a training set favours: each guide's pool, screened by a t statistic.

It is closed-form float64, so that every device arrives at the same pools.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.engine.algebra import dot
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.engine.selecting import largest
from cage_torch.learners.guided.contrasts import Contrasts
from cage_torch.learners.samples import Samples, of_samples
from cage_torch.learners.training import Table

POOL = 1000
NO_SIGNAL = 1e-9  # a t statistic under this is zero but for rounding


@dataclass(frozen=True)
class Guide:
    """One way to draw subsets."""

    name: str
    size: int
    l2: float
    favours_variable_genes: bool
    rounds: int  # of reweighting the ridge by its own coefficients, which concentrates it on few genes
    power: float  # a gene is drawn in proportion to this power of its ridge coefficient
    pool: int = POOL  # how many genes pass the screen


def standardise_(values: Tensor, weights: Tensor | None, limit: float, *, missing: bool = True) -> Tensor:
    """Standardise and winsorise float64 [sets, features, samples] in place; return the means and SDs, stacked."""
    centre, sd = centre_(values, weights, missing=missing)
    values.mul_(inverse_of(sd).unsqueeze(2)).clamp_(-limit, limit)
    return torch.stack([centre, sd])


class Pool(NamedTuple):
    """The genes that pass one guide's screen, in their own order. Both are [sets, contrasts, genes in a pool]."""

    genes: Tensor
    prior: Tensor  # their variances in the ridge


class Screening(NamedTuple):
    pools: list[Pool]  # for each guide
    trust: Tensor  # [sets, genes]: near 1 for one that varies much more than most, and near 0 for one that barely does


def screen(table: Table, samples: Samples, contrasts: Contrasts, guides: Sequence[Guide], limit: float) -> Screening:
    """Each guide's pool: the genes of largest t statistic in each contrast, once winsorised at `limit` SDs."""
    sets, count, _ = contrasts.fitted.shape
    trust = contrasts.fitted.new_empty(sets, len(table.values))
    shapes = [(sets, count, min(guide.pool, len(table.values))) for guide in guides]
    pools = [Pool(trust.new_empty(shape, dtype=torch.int64), trust.new_empty(shape)) for shape in shapes]

    def work(part: slice) -> None:
        own = samples[part]
        gap, within, sd = _lines(table, own, contrasts.of_sets(part, own.width), limit)
        trust[part] = sd / (sd + torch.where(sd > 0, sd, torch.nan).nanmedian(1, keepdim=True).values.nan_to_num(1))
        for guide, pool in zip(guides, pools, strict=True):
            weight, noise = (sd > 0).double().unsqueeze(1), within
            if guide.favours_variable_genes:
                # As in SAM, adding the typical SD to each gene's own keeps faint, steady genes from the top.
                weight = trust[part].unsqueeze(1)
                noise = torch.lerp(within.median(2, keepdim=True).values, within, weight)
            genes = largest((gap / noise).clamp_(min=NO_SIGNAL).mul_(weight), pool.genes.shape[2])
            pool.genes[part], pool.prior[part] = genes, weight.expand_as(gap).gather(2, genes).square()

    table.compute.in_chunks(work, sets, len(table.values) * (12 * samples.width + 60 * count))
    return Screening(pools, trust)


def _lines(table: Table, samples: Samples, contrasts: Contrasts, limit: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each gene's line on each target, as [sets, contrasts, genes]: its slope, and the SD around it.

    For classes, the slope is the distance between their means. Last come the SDs before standardising, [sets, genes].
    """
    fitted, counts = contrasts.fitted, contrasts.fitted.sum(2, keepdim=True)
    centred = (contrasts.target - dot(contrasts.target, fitted) / counts) * fitted
    sides, squares = torch.cat([fitted, centred], 1), torch.cat([counts, dot(centred, centred).clamp(min=1e-12)], 1)
    freedom, (sets, count, _) = (counts - 2).clamp(min=1), fitted.shape
    gap, within = sides.new_empty(2, sets, count, len(table.values))
    sd = sides.new_empty(sets, len(table.values))

    def work(part: slice) -> None:
        values = of_samples(table.values[part], samples.columns).double()
        sd[:, part] = standardise_(values, samples.weights, limit, missing=table.missing)[1]
        lines = (sides @ values.mT).div_(squares)
        gap[..., part] = lines[:, count:].abs()
        explained = torch.add(*lines.square_().mul_(squares).chunk(2, 1))
        within[..., part] = (fitted @ values.square_().mT).sub_(explained).div_(freedom).clamp_(min=1e-6).sqrt_()

    table.compute.in_chunks(work, len(table.values), sets * (12 * samples.width + 40 * count))
    return gap, within, sd
