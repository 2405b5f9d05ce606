"""The panel learner: choose a few genes that reproduce the guided model's scores.

docs/methods.md defines the method. Each of the guided model's inner folds gets panels of its own, so the
out-of-fold scores that calibrate the result and choose its size are honest about the selection.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.errors import InputError, require_count
from cage_torch.learners.guided.learner import Batch, Guided
from cage_torch.learners.inner_fits import InnerFits
from cage_torch.learners.learner import Fit, Variants
from cage_torch.learners.panel import classes, graded
from cage_torch.learners.panel.candidates import Candidates, Standardised, gather, shortlist, standardise, stratum_means
from cage_torch.learners.panel.classes import HeldScores, Scaling
from cage_torch.learners.panel.formula import Formula, Ladder
from cage_torch.learners.panel.references import References, choose_references
from cage_torch.learners.panel.selection import select
from cage_torch.learners.panel.sizes import CURVE, LARGEST_TRIED, MOST_GENES
from cage_torch.learners.samples import Samples
from cage_torch.learners.stacks import Beside
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.naming import option
from cage_torch.outcomes.family import GradedFamily

SHORTLIST = 50  # genes, or half as many for each of several scores
LONGEST_SHORTLIST = 300
RIDGE = 0.5  # times the share of a gene's variance that the scores leave unexplained
LEAST_RIDGE = 0.01  # which is also that of a covariate
NEGLIGIBLE_LOSS = 0.01


class _Panels(NamedTuple):
    """Every problem's panels. A score is coef·features − centre, with an SD of one among the fitted samples."""

    order: Tensor  # [problems, steps], positions among the features
    coef: Tensor  # [problems, sizes, members, steps]
    centre: Tensor  # [problems, sizes, members]
    values: Tensor  # [problems, steps, samples], the chosen features


@dataclass(frozen=True, eq=False)
class Panel:
    thread_safe = True

    n_genes: int | None = None  # None takes the smallest size that is about as good as the best
    forced: Sequence[int] = ()  # rows of the table
    allowed: Sequence[int] | None = None  # besides the forced ones; None allows all
    with_curve: bool = False  # whether every size is fitted, as a variant, though `n_genes` is given
    teacher: Guided = field(default_factory=Guided)

    def __post_init__(self) -> None:
        if self.n_genes is not None:
            require_count(option("model.n_genes"), self.n_genes, most=MOST_GENES)
        if len(self.forced) > (self.n_genes or MOST_GENES):
            raise InputError(
                f"{option('model.forced')} names {len(self.forced):,} genes, but the panel has room for "
                f"{self.n_genes or MOST_GENES}. Forced genes count towards {option('model.n_genes')}."
            )

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        compute = table.compute
        rows = None if self.allowed is None else np.union1d(self.allowed, self.forced).astype(np.int64)
        known = compute.tensor(np.arange(len(table.values)) if rows is None else rows)
        sizes, wanted = self._sizes(len(known))
        members, details = len(sets[0].outcome.effect_names), [{"n_genes": size} for size in sizes]
        usual = min(SHORTLIST * max(members, 2) // 2, LONGEST_SHORTLIST)
        listed = min(len(known), max(usual, sizes[-1]))
        fits: dict[int, Fit] = {}

        def work(taught: Batch, part: slice) -> None:
            own = [sets[number] for number in taught.numbers[part]]
            inner = taught.inner.of_sets(part, max(len(each.samples) for each in own))
            ladders, places = self._ladders(table, own, inner, known=known, listed=listed, sizes=sizes, wanted=wanted)
            for number, teacher, ladder, at in zip(
                taught.numbers[part], taught.fits[part], ladders, places, strict=True
            ):
                formula = ladder.formula(at, sizes[at])
                variants = Variants(CURVE, Beside(formula, ladder), details) if self.with_curve else None
                fits[number] = Fit(formula, details[at], variants, teacher.unconverged)

        for batch in self.teacher.batches(table.of_genes(rows), sets):
            count, folds, samples = batch.inner.held.shape
            each = 8 * (folds + 1) * (samples * (5 * listed + 2 * len(sizes) * members) + 3 * listed**2)
            compute.in_chunks(partial(work, batch), count, each, caches=np.inf)
        return [fits[number] for number in range(len(sets))]

    def _sizes(self, available: int) -> tuple[list[int], int | None]:
        """The sizes to fit, in order, and the position of the one that was asked for."""
        least = max(1, len(self.forced))
        tried = list(range(least, min(available, max(least, LARGEST_TRIED)) + 1))
        if self.n_genes is None:
            return tried, None
        wanted = min(int(self.n_genes), available)
        sizes = sorted({*tried, wanted}) if self.with_curve else [wanted]
        return sizes, sizes.index(wanted)

    def _ladders(
        self,
        table: Table,
        sets: Sequence[TrainingSet],
        inner: InnerFits,
        *,
        known: Tensor,
        listed: int,
        sizes: list[int],
        wanted: int | None,
    ) -> tuple[list[Ladder], list[int]]:
        """Each set's panels, and the place of its chosen size."""
        compute, strata = table.compute, len(sets[0].outcome.stratum_names)
        forced = compute.tensor(self.forced, torch.int64)
        samples = Samples.of([each.samples for each in sets], compute)
        references = choose_references(table, samples, forced)
        genes = shortlist(inner, known, forced, references, listed, compute)
        candidates = gather(table, sets, samples, inner, genes, references)
        family = sets[0].outcome.family()
        standard = standardise(candidates, strata, family.panel_winsor_sds)
        panels = _reproduce(candidates, standard.values, strata, len(forced), sizes, compute)

        problems = genes.shape[1]
        owner = np.arange(len(sets)).repeat(problems)
        if isinstance(family, GradedFamily):
            panels = panels._replace(centre=torch.zeros_like(panels.centre))  # that of the mean sample
            held = _score_held_out(panels, candidates, owner, compute)
            scaling = graded.fit_scaling(held, sets, family, compute)
        else:
            held = _score_held_out(panels, candidates, owner, compute)
            scaling = classes.fit_scaling(held, candidates.strata.gather(1, held.samples), sets, compute)
        chosen = _smallest_good_size(scaling.losses, held, compute) if wanted is None else [wanted] * len(sets)
        return _formulas(candidates, standard, panels, scaling, slice(problems - 1, None, problems), references), chosen


def _reproduce(
    candidates: Candidates, values: Tensor, strata: int, forced: int, sizes: list[int], compute: Compute
) -> _Panels:
    """Choose and weigh the genes of every size of panel. Covariates enter them all."""
    columns = values.shape[1] - candidates.genes.shape[1]
    fitted = values * candidates.fitted.unsqueeze(1)
    freedom = (candidates.fitted.sum(1) - 1).clamp(min=1).view(-1, 1, 1)
    scores = candidates.scores.clone()
    _, score_sd = centre_(scores, candidates.fitted, missing=False)
    gram, cross = fitted @ fitted.mT / freedom, fitted @ scores.mT / freedom

    unexplained = 1 - (cross * inverse_of(score_sd).unsqueeze(1)).square().amax(2)
    unexplained[:, :columns] = 0
    selection = select(
        gram + (RIDGE * unexplained).clamp(min=LEAST_RIDGE).diag_embed(),
        cross,
        forced=columns + forced,
        reserve=torch.nn.functional.pad(candidates.reserve, (columns, 0)),
        sizes=compute.tensor(sizes) + columns,
        steps=columns + sizes[-1],
    )

    order, coef = selection.order, selection.coef
    each = torch.arange(len(order), device=order.device).unsqueeze(1)
    covariance = gram[each.unsqueeze(2), order.unsqueeze(2), order.unsqueeze(1)]
    variance = ((coef.flatten(1, 2) @ covariance).view(coef.shape) * coef).sum(3).mean(2)
    coef = coef * inverse_of(variance.clamp(min=0).sqrt())[:, :, None, None]
    chosen = values[each, order]
    means = (coef.flatten(1, 2) @ stratum_means(chosen, candidates, strata)).unflatten(1, coef.shape[1:3])
    return _Panels(order, coef, classes.midpoints(means), chosen)


def _score_held_out(panels: _Panels, candidates: Candidates, owner: np.ndarray, compute: Compute) -> HeldScores:
    most = int(candidates.held.sum(1).max())
    samples = candidates.held.byte().argsort(dim=1, descending=True, stable=True)[:, :most]
    held, owners = candidates.held.double(), compute.tensor(owner)
    times_held = held.new_zeros(owner[-1] + 1, held.shape[1]).index_add_(0, owners, held)
    weights = (held / times_held[owners].clamp(min=1)).gather(1, samples)
    values = panels.values.gather(2, samples.unsqueeze(1).expand(-1, panels.values.shape[1], -1))
    scores = (panels.coef.flatten(1, 2) @ values).unflatten(1, panels.coef.shape[1:3])
    return HeldScores(scores - panels.centre.unsqueeze(3), samples, weights, owner)


def _smallest_good_size(losses: Tensor, held: HeldScores, compute: Compute) -> list[int]:
    """For each training set, the first size whose loss is within half a paired standard error of the least."""
    owner = compute.tensor(held.owner)

    def total(values: Tensor) -> Tensor:
        by_problem = (values * held.weights.unsqueeze(1)).sum(2)
        return by_problem.new_zeros(held.owner[-1] + 1, values.shape[1]).index_add_(0, owner, by_problem)

    samples, best = total(torch.ones_like(losses[:, :1])), total(losses).argmin(1)
    behind = losses - losses[torch.arange(len(owner), device=owner.device), best[owner]].unsqueeze(1)
    gap = total(behind) / samples
    standard_error = ((total(behind.square()) / samples - gap.square()).clamp(min=0) / samples).sqrt()
    return (gap <= (standard_error / 2).clamp(min=NEGLIGIBLE_LOSS)).byte().argmax(1).tolist()


def _formulas(
    candidates: Candidates,
    standard: Standardised,
    panels: _Panels,
    scaling: Scaling,
    wholes: slice,
    references: References | None,
) -> list[Ladder]:
    """The whole sets' panels in the table's own units."""
    order = panels.order[wholes]
    columns = standard.fill.shape[1] - candidates.genes.shape[1]
    fill, limit, offset, scale = (
        each[wholes].gather(1, order) for each in (standard.fill, standard.limit, standard.offset, standard.scale)
    )
    coef = panels.coef[wholes] * scaling.slope[:, :, None, None] * scale[:, None, None]
    intercept = scaling.level.unsqueeze(1) - scaling.slope.unsqueeze(2) * panels.centre[wholes]
    intercept = (intercept - (coef * (fill + offset)[:, None, None]).sum(3)).flatten(1)
    coef, genes = coef.flatten(1, 2), candidates.genes[wholes].gather(1, order[:, columns:] - columns)

    shape, one = coef[0, :, columns:].shape, fill.new_ones(1)
    ones = torch.ones_like(scaling.slope).unsqueeze(2)
    links = scaling.link.fields | {"weights": ones, "slopes": ones}

    def joined(number: int) -> Formula:
        return Formula(
            link=scaling.link.name,
            genes=genes[number].expand(shape),
            coef=coef[number, :, columns:],
            fill=fill[number, columns:].expand(shape),
            winsor_limit=limit[number, columns:].expand(shape),
            intercept=intercept[number],
            weights=one,
            covariate_coef=coef[number, :, :columns] if columns else None,
            covariate_fill=fill[number, :columns] if columns else None,
            references=None if references is None else references[number],
        )

    return [Ladder(joined(n), {name: each[n] for name, each in links.items()}) for n in range(len(order))]
