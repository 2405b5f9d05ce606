"""The genes that a panel may be chosen from, for every inner fold and for the whole of every training set."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.learners.inner_fits import InnerFits
from cage_torch.learners.panel.references import References
from cage_torch.learners.training import Table, TrainingSet


class Candidates(NamedTuple):
    """A problem is one inner fold of a training set, or the whole set. Its features are covariates, then genes."""

    genes: Tensor  # [problems, genes], rows of the table
    reserve: Tensor  # [problems, genes], true for a reference gene
    values: Tensor  # [problems, features, samples]
    scores: Tensor  # [problems, members, samples], which the panel is to reproduce
    fitted: Tensor  # [problems, samples]
    held: Tensor  # [problems, samples]; none for a whole set
    strata: Tensor  # [problems, samples]

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """Smaller training sets are filled up with samples that are neither fitted nor held."""
        most = max(part.fitted.shape[1] for part in parts)
        genes, reserve, *by_sample = zip(*parts, strict=True)
        filled = [torch.cat([pad(each, (0, most - each.shape[-1])) for each in field]) for field in by_sample]
        return cls(torch.cat(genes), torch.cat(reserve), *filled)


def shortlist(inner: InnerFits, rows: Tensor, forced: Tensor, references: References | None, size: int) -> Tensor:
    """[folds + 1, size]: the forced genes, then those that each fold leans on most, and last the whole model.

    `rows` are the table's rows that `inner` knew of.
    """
    folds, members, _ = inner.terms.shape
    # Covariates, and genes that no fold used, have no effect here.
    known = pad(inner.genes, (0, 1), value=len(rows))[inner.terms.clamp(max=len(inner.genes))]
    effects = inner.effects.new_zeros(folds, members, len(rows) + 1).scatter_add_(2, known, inner.effects)[..., :-1]
    effects = torch.cat([effects, effects.mean(0, keepdim=True)]).abs_()
    shares = effects.div_(effects.sum(2, keepdim=True).clamp(min=1e-30)).amax(1)
    merit = shares - 1e-15 * rows  # Ties go to the earlier gene, on every device.
    if references is not None:
        merit.masked_fill_((rows.unsqueeze(1) == references.genes).any(1), -1)
    merit.masked_fill_((rows.unsqueeze(1) == forced).any(1), -torch.inf)
    return torch.cat([forced.expand(folds + 1, -1), rows[merit.topk(size - len(forced)).indices]], 1)


def gather(
    table: Table, training: TrainingSet, inner: InnerFits, genes: Tensor, references: References | None
) -> Candidates:
    """One training set's problems, with the whole set last."""
    compute, problems = table.compute, len(genes)
    samples = compute.tensor(training.samples)
    if references is None:
        values = table.values[genes.unsqueeze(2), samples].double()
        reserve = torch.zeros_like(genes, dtype=torch.bool)
    else:
        values = references.values(table, genes.flatten(), samples).unflatten(0, genes.shape)
        reserve = (genes.unsqueeze(2) == references.genes).any(2)
    if training.covariates is not None:
        values = torch.cat([compute.tensor(training.covariates.T, torch.float64).expand(problems, -1, -1), values], 1)
    held = pad(inner.held, (0, 0, 0, 1))
    scores = torch.cat([inner.scores, inner.scores.mean(0, keepdim=True)])
    strata = compute.tensor(training.strata, torch.int64).expand(problems, -1)
    return Candidates(genes, reserve, values, scores, ~held, held, strata)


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
