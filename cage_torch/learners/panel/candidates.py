"""The genes that a panel may be chosen from, for every inner fold and for the whole of every training set."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from cage_torch.device import Compute
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.engine.selecting import largest
from cage_torch.grouping import padded
from cage_torch.learners.inner_fits import InnerFits
from cage_torch.learners.panel.references import References
from cage_torch.learners.samples import Samples
from cage_torch.learners.training import Table, TrainingSet, covariates_of


class Candidates(NamedTuple):
    """A problem is one inner fold of a training set, or the whole set. Its features are covariates, then genes.

    Smaller training sets are filled up with samples that are neither fitted nor held.
    """

    genes: Tensor  # [problems, genes], rows of the table
    reserve: Tensor  # [problems, genes], true for a reference gene
    values: Tensor  # [problems, features, samples]
    scores: Tensor  # [problems, members, samples], which the panel is to reproduce
    fitted: Tensor  # [problems, samples]
    held: Tensor  # [problems, samples]; none for a whole set
    strata: Tensor  # [problems, samples]


def shortlist(
    inner: InnerFits, rows: Tensor, forced: Tensor, references: References | None, size: int, compute: Compute
) -> Tensor:
    """[sets, folds + 1, size]: the forced genes, then those that each fold leans on most, and last the whole model.

    `rows` are the table's rows that `inner` knew of.
    """
    sets, folds, members, _ = inner.terms.shape
    # Covariates, and genes that no fold used, have no effect here.
    terms = inner.terms.clamp(max=inner.genes.shape[1]).flatten(1)
    known = pad(inner.genes, (0, 1), value=len(rows)).gather(1, terms).view(inner.terms.shape)
    is_forced = (rows.unsqueeze(1) == forced).any(1)

    def work(part: slice) -> Tensor:
        effects = inner.effects.new_zeros(len(known[part]), folds, members, len(rows) + 1)
        effects = effects.scatter_add_(3, known[part], inner.effects[part])[..., :-1]
        effects = torch.cat([effects, effects.mean(1, keepdim=True)], 1).abs_()
        merit = effects.div_(effects.sum(3, keepdim=True).clamp(min=1e-30)).amax(2)
        if references is not None:
            merit.masked_fill_((rows.unsqueeze(1) == references.genes[part, None, None]).any(3), -1)
        return rows[largest(merit.masked_fill_(is_forced, -torch.inf), size - len(forced), ranked=True)]

    leaned_on = torch.cat(compute.in_chunks(work, sets, (folds + 1) * len(rows) * (16 * members + 24)))
    return torch.cat([forced.expand(sets, folds + 1, -1), leaned_on], 2)


def gather(
    table: Table,
    sets: Sequence[TrainingSet],
    samples: Samples,
    inner: InnerFits,
    genes: Tensor,
    references: References | None,
) -> Candidates:
    """Every training set's problems in turn, each with the whole set last."""
    compute, problems = table.compute, genes.shape[1]
    if references is None:
        values = table.at(genes.flatten(1), samples.columns).double()
        reserve = torch.zeros_like(genes, dtype=torch.bool)
    else:
        values = references.values(table, genes.flatten(1), samples.columns)
        reserve = (genes.unsqueeze(3) == references.genes[:, None, None]).any(3)
    values = values.unflatten(1, genes.shape[1:])
    if (covariates := covariates_of(sets, compute)) is not None:
        values = torch.cat([covariates.unsqueeze(1).expand(-1, problems, -1, -1), values], 2)
    held = pad(inner.held, (0, 0, 0, 1))
    scores = torch.cat([inner.scores, inner.scores.mean(1, keepdim=True)], 1)
    strata = compute.tensor(padded([each.strata for each in sets])[0], torch.int64).unsqueeze(1).expand_as(held)
    by_set = genes, reserve, values, scores, samples.real.unsqueeze(1) & ~held, held, strata
    return Candidates(*(each.flatten(0, 1) for each in by_set))


class Standardised(NamedTuple):
    """A feature is (clip(value − fill, ±limit) − offset) × scale. All but `values` are [problems, features]."""

    values: Tensor  # [problems, features, samples], for fitted and held samples alike
    fill: Tensor
    limit: Tensor
    offset: Tensor
    scale: Tensor


def stratum_means(values: Tensor, candidates: Candidates, strata: int) -> Tensor:
    """Means over the fitted samples: from [problems, features, samples] to [problems, features, strata]."""
    members = one_hot(candidates.strata, strata).double() * candidates.fitted.unsqueeze(2)
    return values @ (members / members.sum(1, keepdim=True).clamp(min=1))


def standardise(candidates: Candidates, strata: int, winsor_sds: float) -> Standardised:
    """Winsorise the genes, and give every feature a mean of 0 and an SD of 1 among the fitted samples."""
    fill, sd = centre_(candidates.values.clone(), candidates.fitted)
    deviations = (candidates.values - fill.unsqueeze(2)).nan_to_num_(0)
    # The marker of a rare class lies far out, and must not be cut off short of that class's mean.
    limit = torch.maximum(winsor_sds * sd, stratum_means(deviations, candidates, strata).abs().amax(2))
    limit = torch.where(sd > 0, limit, 0)
    limit[:, : limit.shape[1] - candidates.genes.shape[1]] = torch.inf
    deviations.clamp_(-limit.unsqueeze(2), limit.unsqueeze(2))
    offset, clipped_sd = centre_(deviations.clone(), candidates.fitted, missing=False)
    scale = inverse_of(clipped_sd) * (sd > 0)
    return Standardised(deviations.sub_(offset.unsqueeze(2)).mul_(scale.unsqueeze(2)), fill, limit, offset, scale)
