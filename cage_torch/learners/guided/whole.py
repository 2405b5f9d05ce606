"""One ridge regression on nearly all genes, for a signal too broad for subsets to hold.

No outcome chooses or weighs its genes, so every inner fold uses a part of one kernel.
"""

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.algebra import solve_positive
from cage_torch.engine.selecting import largest
from cage_torch.learners.guided.assembly import Terms
from cage_torch.learners.guided.contrasts import Contrasts
from cage_torch.learners.guided.guidance import Pool
from cage_torch.learners.guided.pooled import Pooled

MOST_GENES = 5000
MOST_SAMPLES = 5000  # Its cost grows with their cube.
FREE = 100.0  # the prior variance of the intercept


def whole_pool(trust: Tensor, favour: float) -> Pool:
    """The most variable genes, as the one pool of every contrast."""
    genes = largest(trust, min(MOST_GENES, trust.shape[1]))
    return Pool(genes.unsqueeze(1), trust.gather(1, genes).unsqueeze(1) ** favour)


def fit_whole(pooled: Pooled, pool: Pool, contrasts: Contrasts, ridge: float, compute: Compute) -> Terms:
    """As in guidance, each covariate has as much prior variance as all the genes."""
    places, (sets, count, samples) = pooled.with_covariates(pool.genes), contrasts.fitted.shape
    prior = pool.prior / pool.prior.sum(2, keepdim=True).clamp(min=1e-300)
    root = torch.nn.functional.pad(prior, (0, places.shape[2] - prior.shape[2]), value=1).sqrt().float()
    rows = pooled.rows(places[:, 0])
    coef, intercept = prior.new_empty(sets, count, places.shape[2]), prior.new_empty(sets, count)

    def work(part: slice) -> None:
        scaled = pooled.standard.flatten(0, 1)[rows[part]].mul_(root[part].mT)
        dual = _duals((scaled.mT @ scaled).double() + FREE, contrasts.of_sets(part, samples), ridge, compute)
        coef[part], intercept[part] = dual.float() @ scaled.mT * root[part], FREE * dual.sum(2)

    compute.in_chunks(work, sets, samples * (4 * places.shape[2] + 20 * samples))
    return Terms(places.expand(-1, count, -1), coef, intercept, unconverged=places.new_zeros(sets))


def _duals(kernels: Tensor, contrasts: Contrasts, ridge: float, compute: Compute) -> Tensor:
    """Each sample's weight in each contrast's regression, [sets, contrasts, samples]."""
    sets, count, width = contrasts.fitted.shape
    owner = (torch.arange(sets * count, device=kernels.device) // count).view(-1, 1, 1)
    learned_from = contrasts.learned_from()

    def work(part: slice) -> Tensor:
        samples, fitted, target = (each[part] for each in learned_from)
        own = (
            kernels[owner[part], samples.unsqueeze(2), samples.unsqueeze(1)] * fitted.unsqueeze(1) * fitted.unsqueeze(2)
        )
        own.diagonal(dim1=1, dim2=2).add_(ridge)
        dual = solve_positive(own, (target * fitted).unsqueeze(2)).squeeze(2)
        return dual.new_zeros(len(dual), width).scatter_(1, samples, dual)

    return torch.cat(compute.in_chunks(work, sets * count, 24 * contrasts.most_fitted**2)).view(sets, count, width)
