"""Which genes a training set favours: screen by a t statistic, then weigh them jointly by ridge regression.

All of it is closed-form float64, so that every device arrives at the same subsets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.algebra import combine, dot, lower_gram, solve_positive
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.learners.training import Table

POOL = 1000
RIDGE = 0.7  # relative to the kernel's mean diagonal
REWEIGHTING = 1.5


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


class Contrasts(NamedTuple):
    """Each of the outcome's effects, such as a class against the rest, in each inner fold: a contrast."""

    fitted: Tensor  # [contrasts, samples], 1 for the samples that the fold may learn from
    target: Tensor  # [contrasts, samples], what a gene that matters is correlated with
    most_fitted: int  # the most samples that any contrast learns from

    def learned_from(self) -> Tensor:
        """[contrasts, most_fitted]: each one's samples, filled up with others."""
        return self.fitted.argsort(dim=1, descending=True, stable=True)[:, : self.most_fitted]


def standardise_(values: Tensor, limit: float, *, missing: bool = True) -> Tensor:
    """Standardise and winsorise float64 [features, samples] in place; return the means and SDs, stacked."""
    centre, sd = centre_(values[None], missing=missing)
    values.mul_(inverse_of(sd).mT).clamp_(-limit, limit)
    return torch.cat([centre, sd])


class Pool(NamedTuple):
    """The genes that pass one guide's screen, in their own order. Both are [contrasts, genes in a pool]."""

    genes: Tensor
    prior: Tensor  # their variances in the ridge


class Screening(NamedTuple):
    pools: list[Pool]  # for each guide
    trust: Tensor  # [genes]: near 1 for one that varies much more than most, and near 0 for one that barely does


def screen(table: Table, samples: Tensor, contrasts: Contrasts, guides: Sequence[Guide], limit: float) -> Screening:
    """Each guide's pool: the genes of largest t statistic among these samples, once winsorised at `limit` SDs."""
    fitted, counts = contrasts.fitted, contrasts.fitted.sum(1, keepdim=True)
    centred = (contrasts.target - dot(contrasts.target, fitted) / counts) * fitted
    sides, squares = torch.cat([fitted, centred]), torch.cat([counts, dot(centred, centred).clamp(min=1e-12)])
    freedom = (counts - 2).clamp(min=1)
    # The slope on the target, which for classes is the distance between their means; the SD around that line; and
    # the SD before standardising.
    gap, within = sides.new_empty(2, len(fitted), len(table.values))
    sd = sides.new_empty(len(table.values))

    def work(part: slice) -> None:
        values = table.values[part].gather(1, samples.expand(part.stop - part.start, -1)).double()
        sd[part] = standardise_(values, limit, missing=table.missing)[1]
        lines = (sides @ values.mT).div_(squares)
        gap[:, part] = lines[len(fitted) :].abs()
        explained = torch.add(*lines.square_().mul_(squares).chunk(2))
        within[:, part] = (fitted @ values.square_().mT).sub_(explained).div_(freedom).clamp_(min=1e-6).sqrt_()

    def pool(guide: Guide) -> Pool:
        weight, noise = (sd > 0).double(), within
        if guide.favours_variable_genes:
            # As in SAM, adding the typical SD to each gene's own keeps faint, steady genes from the top.
            weight, noise = trust, within * trust + (1 - trust) * within.median(1, keepdim=True).values
        genes = (gap * weight / noise).topk(min(guide.pool, len(sd)), sorted=False).indices.sort().values
        return Pool(genes, weight[genes].square())

    table.compute.in_chunks(work, len(sd), 12 * len(samples) + 40 * len(fitted))
    trust = sd / (sd + torch.where(sd > 0, sd, torch.nan).nanmedian().nan_to_num(1))
    return Screening([pool(guide) for guide in guides], trust)


def draw(
    guide: Guide,
    standard: Tensor,
    covariates: Tensor,
    contrasts: Contrasts,
    pools: Pool,
    uniforms: Tensor,
    compute: Compute,
) -> Tensor:
    """Genes for each contrast, one for each of `uniforms`, [contrasts, draws].

    `standard` is [genes, samples] and `covariates` is [columns, samples], both standardised.
    """
    learned_from = contrasts.learned_from()

    def work(part: slice) -> Tensor:
        pool, samples = pools.genes[part], learned_from[part]
        fitted, target = contrasts.fitted[part].gather(1, samples), contrasts.target[part].gather(1, samples)
        share = fitted / fitted.sum(1, keepdim=True)
        target = (target - dot(target, share)) * fitted
        values = standard.index_select(0, pool.flatten()).unflatten(0, pool.shape)
        if len(covariates):
            values = torch.cat([values, covariates.expand(len(pool), -1, -1)], 1)
        values = values.gather(2, samples.unsqueeze(1).expand(-1, values.shape[1], -1)).double()
        values = values.sub_(combine(share, values.mT).unsqueeze(2)).mul_(fitted.unsqueeze(1))
        weight = _ridge(values, pools.prior[part], target).abs_()
        for _ in range(guide.rounds):
            kept = weight.topk(max(min(guide.pool // 4, pool.shape[1]), pool.shape[1] // 2)).indices.sort().values
            clinical = torch.arange(pool.shape[1], values.shape[1], device=pool.device).expand(len(pool), -1)
            values = values[torch.arange(len(pool), device=pool.device).unsqueeze(1), torch.cat([kept, clinical], 1)]
            pool, weight = pool.gather(1, kept), _ridge(values, weight.gather(1, kept) ** REWEIGHTING, target).abs_()
        steps = (weight**guide.power).cumsum(1)
        places = torch.searchsorted(steps, uniforms[part] * steps[:, -1:], right=True)
        return pool.gather(1, places.clamp_(max=pool.shape[1] - 1))

    return torch.cat(compute.in_chunks(work, len(uniforms), 16 * pools.genes.shape[1] * standard.shape[1]))


def _ridge(values: Tensor, prior: Tensor, target: Tensor) -> Tensor:
    """The genes' coefficients under these prior variances. Any further rows of `values` are covariates.

    The genes' variances are scaled to sum to one, and each covariate gets as much as all of them, so
    genes are credited only with what the covariates do not explain.
    """
    genes = prior.shape[1]
    prior = prior / prior.sum(1, keepdim=True).clamp(min=1e-300)
    root = torch.nn.functional.pad(prior, (0, values.shape[1] - genes), value=1).sqrt()
    scaled = values * root.unsqueeze(2)
    wide = scaled.shape[1] > scaled.shape[2]
    gram = lower_gram(scaled.mT if wide else scaled)
    gram.diagonal(dim1=1, dim2=2).add_(RIDGE)
    if wide:
        coef = solve_positive(gram, target.unsqueeze(2)).mT @ scaled.mT
    else:
        coef = solve_positive(gram, (target.unsqueeze(1) @ scaled.mT).mT).mT
    return (coef.squeeze(1) * root)[:, :genes]
