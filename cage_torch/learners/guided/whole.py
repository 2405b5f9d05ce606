"""One ridge regression on nearly all genes, for a signal too broad for subsets to hold.

No outcome chooses or weighs its genes, so every inner fold uses a part of one kernel.
"""

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.algebra import solve_positive
from cage_torch.learners.guided.guidance import Contrasts, Pool

MOST_GENES = 5000
MOST_SAMPLES = 5000  # Its cost grows with their cube.
FREE = 100.0  # the prior variance of the intercept


def whole_pool(trust: Tensor, favour: float) -> Pool:
    """The most variable genes, as the one pool of every contrast."""
    genes = trust.argsort(descending=True, stable=True)[:MOST_GENES].sort().values
    return Pool(genes[None], trust[genes][None] ** favour)


def fit_whole(
    values: Tensor, prior: Tensor, contrasts: Contrasts, ridge: float, compute: Compute
) -> tuple[Tensor, Tensor]:
    """Each contrast's coefficients and intercept.

    `values` is [genes and then covariates, samples], standardised. As in guidance, each covariate has as
    much prior variance as all the genes.
    """
    prior = torch.nn.functional.pad(prior / prior.sum().clamp(min=1e-300), (0, len(values) - len(prior)), value=1)
    root = prior.sqrt().to(values.dtype)
    scaled = values * root.unsqueeze(1)
    kernel, learned_from = (scaled.mT @ scaled).double() + FREE, contrasts.learned_from()

    def work(part: slice) -> Tensor:
        samples = learned_from[part]
        fitted, target = contrasts.fitted[part].gather(1, samples), contrasts.target[part].gather(1, samples)
        own = kernel[samples.unsqueeze(2), samples.unsqueeze(1)] * fitted.unsqueeze(1) * fitted.unsqueeze(2)
        own.diagonal(dim1=1, dim2=2).add_(ridge)
        dual = solve_positive(own, (target * fitted).unsqueeze(2)).squeeze(2)
        return torch.zeros_like(contrasts.target[part]).scatter_(1, samples, dual)

    dual = torch.cat(compute.in_chunks(work, len(learned_from), 24 * contrasts.most_fitted**2))
    return (dual.to(scaled.dtype) @ scaled.mT * root).double(), FREE * dual.sum(1)
