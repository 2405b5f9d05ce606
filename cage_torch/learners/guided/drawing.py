"""Drawing subsets from a pool, in proportion to the genes' joint weights in a ridge regression.

It is closed-form float64, so that every device arrives at the same subsets.
"""

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.algebra import combine, dot, gram, solve_positive
from cage_torch.engine.selecting import largest
from cage_torch.learners.guided.contrasts import Contrasts
from cage_torch.learners.guided.guidance import Guide, Pool
from cage_torch.learners.guided.pooled import Pooled
from cage_torch.learners.samples import of_samples

RIDGE = 0.7  # relative to the kernel's mean diagonal
REWEIGHTING = 1.5


def draw(guide: Guide, pooled: Pooled, contrasts: Contrasts, pools: Pool, uniforms: Tensor, compute: Compute) -> Tensor:
    """Genes for each contrast, one for each of `uniforms`, [sets, contrasts, draws]."""
    rows, pool_size = pooled.rows(pooled.with_covariates(pools.genes)).flatten(0, 1), pools.genes.shape[2]
    learned_from, spaced = contrasts.learned_from(), uniforms.flatten(0, 1)

    def work(part: slice) -> Tensor:
        pool, prior = (each.flatten(0, 1)[part] for each in pools)
        samples, fitted, target = (each[part] for each in learned_from)
        share = fitted / fitted.sum(1, keepdim=True)
        target = (target - dot(target, share)) * fitted
        values = of_samples(_rows(pooled.standard, rows[part]), samples).double()
        values = values.sub_(combine(share, values.mT).unsqueeze(2)).mul_(fitted.unsqueeze(1))
        weight = _ridge(values, prior, target).abs_()
        for _ in range(guide.rounds):
            kept = largest(weight, max(min(guide.pool // 4, pool.shape[1]), pool.shape[1] // 2))
            values = _keeping(values, kept, pool.shape[1])
            pool, weight = pool.gather(1, kept), _ridge(values, weight.gather(1, kept) ** REWEIGHTING, target).abs_()
        steps = (weight**guide.power).cumsum(1)
        places = torch.searchsorted(steps, spaced[part] * steps[:, -1:], right=True)
        return pool.gather(1, places.clamp_(max=pool.shape[1] - 1))

    return torch.cat(compute.in_chunks(work, len(rows), 16 * pool_size * pooled.standard.shape[2])).view(uniforms.shape)


def _keeping(values: Tensor, kept: Tensor, genes: int) -> Tensor:
    """Of [batch, genes and then covariates, samples], these genes and all the covariates."""
    numbers = torch.arange(values.shape[:2].numel(), device=values.device).view(values.shape[:2])
    return _rows(values, torch.cat([numbers.gather(1, kept), numbers[:, genes:]], 1))


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    """Of [batch, rows, samples], with the rows numbered through the whole batch."""
    return values.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def _ridge(values: Tensor, prior: Tensor, target: Tensor) -> Tensor:
    """The genes' coefficients under these prior variances. Any further rows of `values` are covariates.

    The genes' variances are scaled to sum to one, and each covariate gets as much as all of them, so
    genes are credited only with what the covariates do not explain.
    """
    genes = prior.shape[1]
    prior = prior / prior.sum(1, keepdim=True).clamp(min=1e-300)
    root = torch.nn.functional.pad(prior, (0, values.shape[1] - genes), value=1).sqrt()
    if values.shape[1] > values.shape[2]:
        scaled = values * root.unsqueeze(2)
        coef = _solve(gram(scaled.mT), target).mT @ scaled.mT
    else:
        products = gram(values).mul_(root.unsqueeze(1)).mul_(root.unsqueeze(2))
        coef = _solve(products, combine(target, values.mT) * root).mT
    return (coef.squeeze(1) * root)[:, :genes]


def _solve(products: Tensor, right: Tensor) -> Tensor:
    products.diagonal(dim1=1, dim2=2).add_(RIDGE)
    return solve_positive(products, right.unsqueeze(2))
