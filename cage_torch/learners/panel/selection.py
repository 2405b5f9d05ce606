"""Forward selection of the features that best reproduce some linear scores, by ridge regression.

It knows nothing of outcomes. Each step adds a row to a Cholesky factor, so one pass gives every size.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.engine.algebra import combine


class Selection(NamedTuple):
    order: Tensor  # [problems, steps], the features as they were chosen
    coef: Tensor  # [problems, sizes, members, steps], zero past each size


def select(gram: Tensor, cross: Tensor, *, forced: int, reserve: Tensor, sizes: Tensor, steps: int) -> Selection:
    """Minimise Σ over members of (coefᵀ·gram·coef − 2·coefᵀ·cross), adding one feature at a time.

    Args:
        gram: [problems, features, features], with the ridge on its diagonal.
        cross: [problems, features, members], the features' covariances with the scores.
        forced: so many leading features come first, whatever they add.
        reserve: [problems, features], true for those that come only when no other is left.
        sizes: the numbers of features to give coefficients for, of which the largest is `steps`.
    """
    problems, features, members = cross.shape
    each = torch.arange(problems, device=gram.device)
    order = each.new_empty(problems, steps)
    factor = gram.new_zeros(problems, steps, features)
    explained = gram.new_empty(problems, steps, members)
    # What is left of each feature's variance and covariances, once the chosen ones are accounted for.
    variance, cross = gram.diagonal(dim1=1, dim2=2).clone(), cross.clone()
    handicap = torch.zeros_like(variance).masked_fill_(reserve, -1e30)

    for step in range(steps):
        if step < forced:
            best = torch.full_like(each, step)
        else:
            best = (cross.square().sum(2) / variance.clamp(min=1e-12) + handicap).argmax(1)
        sd = variance[each, best].sqrt().unsqueeze(1)
        row = (gram[each, best] - combine(factor[each, :, best], factor)) / sd
        gained = cross[each, best] / sd
        order[:, step], factor[:, step], explained[:, step] = best, row, gained
        cross -= row.unsqueeze(2) * gained.unsqueeze(1)
        variance -= row.square()
        handicap.scatter_(1, best.unsqueeze(1), -torch.inf)

    upper = factor.gather(2, order.unsqueeze(1).expand(-1, steps, -1))
    within_size = torch.arange(steps, device=gram.device).unsqueeze(1) < sizes
    right = explained.unsqueeze(2) * within_size.unsqueeze(2)
    coef = torch.linalg.solve_triangular(upper, right.flatten(2), upper=True)
    return Selection(order, coef.unflatten(2, (len(sizes), members)).permute(0, 2, 3, 1))
