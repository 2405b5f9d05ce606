"""From the regressions of every inner fold and guide to one calibrated model for each training set."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.learners.guided.pooled import Pooled
from cage_torch.learners.inner_fits import InnerFits
from cage_torch.learners.learner import Fit
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import TrainingSet


class Terms(NamedTuple):
    """One guide's mean regression for each contrast."""

    places: Tensor  # [sets, contrasts, terms] among the pooled features, which may repeat
    coef: Tensor  # [sets, contrasts, terms]
    intercept: Tensor  # [sets, contrasts]
    unconverged: Tensor  # [sets]


def assemble(
    sets: Sequence[TrainingSet], held: Tensor, pooled: Pooled, by_guide: Mapping[str, Terms], compute: Compute
) -> tuple[list[Fit], InnerFits]:
    """Calibrate out of fold, then average every fold's and guide's fits into one score a member.

    `held` is [sets, folds, samples]. The host waits once, for the number of genes that each model lists.
    """
    family, guides, folds = sets[0].outcome.family(), list(by_guide.values()), held.shape[1]
    standard = pooled.table(compute)

    def by_fold(by_contrast: Tensor) -> Tensor:
        return by_contrast.unflatten(1, (folds, -1))

    sums = [standard.weighted_sums(pooled.rows(each.places), each.coef) for each in guides]
    intercepts = torch.stack([by_fold(each.intercept) for each in guides], 1)
    scores = torch.stack([by_fold(each) for each in sums], 1) + intercepts.unsqueeze(4)
    share_held = held / held.sum(1, keepdim=True).clamp(min=1).double()
    out_of_fold = (scores * share_held[:, None, :, None]).sum(2)
    trust = family.calibrate(out_of_fold, [each.targets for each in sets], compute)

    mixture = trust.mixture[:, :, None, None]
    inner = InnerFits(
        held=held,
        scores=(mixture.unsqueeze(4) * scores).sum(1),
        genes=pooled.genes,
        terms=by_fold(torch.cat([each.places for each in guides], 2)),
        effects=by_fold(torch.cat([each.coef * mixture[:, n] for n, each in enumerate(guides)], 2)),
    )
    level = (mixture * intercepts).sum(1).mean(1) - trust.midpoint
    fields, listed = _linear_scores(inner, pooled, level, family.winsor_sds)
    fields |= trust.link.fields

    unconverged = torch.stack([each.unconverged for each in guides]).sum(0)
    fits, by_gene = [], LinearPredictor.ragged
    for number, (size, failed) in enumerate(torch.stack([listed, unconverged], 1).tolist()):
        own = {name: each[number, :, :size] if name in by_gene else each[number] for name, each in fields.items()}
        shares = dict(zip(by_guide, trust.shares[number], strict=True))
        fits.append(Fit(LinearPredictor(trust.link.name, **own), unconverged=failed, extras={"guides": shares}))
    return fits, inner


def _linear_scores(
    inner: InnerFits, pooled: Pooled, level: Tensor, winsor_sds: float
) -> tuple[dict[str, Tensor], Tensor]:
    """A `LinearPredictor`'s fields for every set, and how many of the genes, which come by weight, each one uses.

    Most draws repeat a gene, and the model lists each once.
    """
    sets, folds, members, _ = inner.terms.shape
    genes, features = pooled.genes.shape[1], pooled.sd.shape[1]
    terms, effects = (each.transpose(1, 2).flatten(2) for each in (inner.terms, inner.effects))
    centre, sd = (each.unsqueeze(1).expand(-1, members, -1) for each in (pooled.centre, pooled.sd))
    coef = effects.new_zeros(sets, members, features).scatter_add_(2, terms, effects) / folds
    coef = torch.where(sd > 0, coef / sd, 0)
    listed = torch.zeros_like(coef).scatter_(2, terms, 1)[..., :genes].count_nonzero(2).amax(1)

    rows = coef[..., :genes].abs().argsort(dim=2, descending=True, stable=True)[..., : terms.shape[2]]
    fields = {
        "genes": pooled.genes.unsqueeze(1).expand(-1, members, -1).gather(2, rows),
        "coef": coef.gather(2, rows),
        "fill": centre.gather(2, rows),
        "winsor_limit": winsor_sds * sd.gather(2, rows),
        "intercept": level - (coef * centre).sum(2),
    }
    if features > genes:
        fields |= {"covariate_coef": coef[..., genes:].clone(), "covariate_fill": pooled.centre[:, genes:].clone()}
    return fields, listed
