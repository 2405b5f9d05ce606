"""Guided subsets: average regressions on gene subsets that the training data suggests.

docs/methods.md defines the method. Guidance, subsets and fits are all made inside inner folds, so the
out-of-fold scores that weigh the guides and calibrate the result are honest about the selection.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute, allocate
from cage_torch.engine import solver
from cage_torch.engine.design import Status
from cage_torch.errors import InputError, require_count
from cage_torch.folds import Stream, generator, k_folds
from cage_torch.learners.guided.guidance import POOL, Contrasts, Guide, Pool, draw, screen, standardise_
from cage_torch.learners.guided.whole import MOST_SAMPLES, fit_whole, whole_pool
from cage_torch.learners.inner_fits import InnerFits
from cage_torch.learners.learner import Fit
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table, TrainingSet, problems_of
from cage_torch.naming import option
from cage_torch.outcomes.family import Family, WholeRidge

GUIDES = (
    Guide("broad", size=40, l2=20, favours_variable_genes=True, rounds=0, power=3),
    Guide("sparse", size=30, l2=10, favours_variable_genes=False, rounds=2, power=1),
)
# A regression on nearly all genes stands in for the broad subsets.
BESIDE_WHOLE = (Guide("sparse", size=20, l2=20, favours_variable_genes=False, rounds=2, power=2, pool=200),)
COVARIATES_ALONE = Guide("covariates", size=0, l2=1, favours_variable_genes=False, rounds=0, power=1)
WHOLE = "whole"
FOLDS = 5


class _Screened(NamedTuple):
    """One training set, with its inner folds and the genes that pass in them."""

    training: TrainingSet
    folds: np.ndarray  # [repeats, samples]
    members: int  # how many effects the outcome has, such as classes that are set against the rest
    sets: list[tuple[np.ndarray, np.ndarray]]  # each contrast's samples and labels: by repeat, fold and member
    contrasts: Contrasts
    pools: list[Pool]  # for each guide that has genes
    whole: Pool | None  # for the regression on nearly all genes, if there is one


class _Prepared(NamedTuple):
    """Its pooled genes, standardised, with the subsets drawn."""

    genes: Tensor  # their rows in the table
    standard: Tensor  # [genes + covariates, samples]
    centre: Tensor  # [genes + covariates]
    sd: Tensor
    subsets: list[Tensor]  # for each guide and then any whole regression, [contrasts, candidates, size + covariates]
    whole_fits: list[tuple[Tensor, Tensor]]  # that one's coefficients and intercepts, or nothing


@dataclass(frozen=True)
class Guided:
    n_candidates: int = 10  # for each guide, in each inner fold
    inner_repeats: int = 2
    use_genes: bool = True

    def __post_init__(self) -> None:
        require_count("n_candidates", self.n_candidates, most=1000)
        require_count("inner_repeats", self.inner_repeats, most=100)

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        table = table if self.use_genes else Table(table.values[:0], table.compute)
        genes, samples = table.values.shape
        classes = len(sets[0].outcome.stratum_names)
        each = 8 * min(genes, 10 * POOL * classes) * samples + 2**21 * classes
        batches = table.compute.in_chunks(lambda part: self._fit(table, sets[part]), len(sets), each, reread=False)
        return [fit for batch in batches for fit in batch]

    def _fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        """The host waits for the device twice for the whole batch, to size its lists of genes."""
        compute, columns = table.compute, 0 if sets[0].covariates is None else sets[0].covariates.shape[1]
        family = sets[0].outcome.family()
        whole = family.whole if len(table.values) and table.values.shape[1] <= MOST_SAMPLES else None
        of_genes = BESIDE_WHOLE if whole else GUIDES if len(table.values) else ()
        guides = [*of_genes, *([COVARIATES_ALONE] if columns else ())]
        screened = [self._screen(table, each, of_genes, whole) for each in sets]

        # From here on, a training set has only the genes that are in one of its pools.
        pooled = table.values.new_zeros(len(sets), len(table.values), dtype=torch.int8)
        for marks, each in zip(pooled, screened, strict=True):
            for pool in filter(None, (*each.pools, each.whole)):
                marks.index_fill_(0, pool.genes.flatten(), 1)
        genes = int(pooled.count_nonzero(1).max())
        shape = len(sets), genes + columns, max(len(each.samples) for each in sets)
        standard = allocate(shape, torch.float32, compute.device)
        prepared = [
            self._prepare(table, *each, guides, family) for each in zip(screened, pooled, standard, strict=True)
        ]

        contrasts = [contrast for each in screened for contrast in each.sets]
        counts, fits = [len(each.sets) for each in screened], []
        failures = pooled.new_zeros(len(contrasts), dtype=torch.int64)
        for number, guide in enumerate(guides):
            subsets = torch.cat([each.subsets[number] + n * (genes + columns) for n, each in enumerate(prepared)])
            penalty = np.repeat([guide.l2, COVARIATES_ALONE.l2], [subsets.shape[2] - columns, columns])
            problems = problems_of(Table(standard.flatten(0, 1), compute), contrasts, subsets, penalty, family.loss)
            solved = solver.solve(problems, compute)
            failures += (solved.status == Status.OUT_OF_ITERATIONS).view(len(subsets), -1).sum(1)
            coef = solved.coef.view(len(subsets), -1) / subsets.shape[1]
            intercept = solved.intercept.view(len(subsets), -1).mean(1)
            fits.append(zip(coef.split(counts), intercept.split(counts), strict=True))

        # Most draws repeat a gene, and the model lists each once.
        drawn = torch.stack([_by_gene(each.subsets, None, screened[0].members, genes + columns) for each in prepared])
        most_drawn = drawn[..., :genes].count_nonzero(2).max()
        size, *by_contrast = torch.cat([most_drawn[None], failures]).tolist()
        unconverged = np.add.reduceat(by_contrast, np.cumsum(counts) - counts).tolist()
        names = [guide.name for guide in guides] + [WHOLE] * (screened[0].whole is not None)
        results = []
        for each, ready, failed in zip(screened, prepared, unconverged, strict=True):
            by_name = dict(zip(names, [*map(next, fits), *ready.whole_fits], strict=True))
            results.append(replace(_assemble(each, ready, by_name, size, compute), unconverged=failed))
        return results

    def _screen(
        self, table: Table, training: TrainingSet, guides: Sequence[Guide], whole: WholeRidge | None
    ) -> _Screened:
        compute, rng = table.compute, generator(training.seed, Stream.INNER_FOLDS)
        strata = training.strata
        folds = np.stack([k_folds(strata, training.groups, FOLDS, rng) for _ in range(self.inner_repeats)])
        if folds.max() == 0:
            raise InputError(
                "A training set holds only one patient or group, and the model needs two or more, as it calibrates "
                "itself out of fold.\nTo train on one group, such as a hospital, and test on another, use "
                f"{option('validation.column')} in place of {option('data.group')}."
            )
        family = training.outcome.family()
        sets, contrasts = _contrasts(training, folds, family, compute)
        pools: list[Pool] = []
        variable = None
        if guides:
            pools, trust = screen(table, compute.tensor(training.samples), contrasts, guides, family.winsor_sds)
            variable = whole_pool(trust, whole.favour) if whole else None
        return _Screened(training, folds, len(training.outcome.effect_names), sets, contrasts, pools, variable)

    def _prepare(
        self,
        table: Table,
        screened: _Screened,
        pooled: Tensor,
        standard: Tensor,
        guides: Sequence[Guide],
        family: Family,
    ) -> _Prepared:
        compute, training, contrasts = table.compute, screened.training, len(screened.sets)
        count, columns = len(training.samples), 0 if training.covariates is None else training.covariates.shape[1]
        genes = pooled.argsort(descending=True, stable=True)[: len(standard) - columns]
        centre, sd = _fill(standard, table, genes, training, family.winsor_sds)
        rows = standard[:, :count].split([len(genes), columns])

        rng, place, subsets = generator(training.seed, Stream.SUBSETS), pooled.cumsum(0) - 1, []
        for guide, pool in zip(guides, screened.pools, strict=False):
            # Evenly spaced numbers in random order: each gene gets its due share of the draws.
            draws = self.n_candidates * guide.size * _growth(count)
            spaced = rng.permuted(np.tile(np.arange(draws), (contrasts, 1)), axis=1) + rng.random((contrasts, 1))
            renumbered, uniforms = pool._replace(genes=place[pool.genes]), compute.tensor(spaced / draws)
            drawn = draw(guide, rows[0], rows[1], screened.contrasts, renumbered, uniforms, compute)
            subsets.append(drawn.view(contrasts, self.n_candidates, -1))
        if columns:
            subsets.append(place.new_empty(contrasts, 1, 0))
        if screened.whole is not None:
            subsets.append(place[screened.whole.genes].expand(contrasts, 1, -1))
        if columns:
            clinical = torch.arange(len(genes), len(standard), device=compute.device)
            subsets = [torch.cat([each, clinical.expand(*each.shape[:2], -1)], 2) for each in subsets]
        if screened.whole is None or family.whole is None:
            return _Prepared(genes, standard, centre, sd, subsets, [])
        values = standard[subsets[-1][0, 0], :count]
        whole = fit_whole(values, screened.whole.prior[0], screened.contrasts, family.whole.ridge, compute)
        return _Prepared(genes, standard, centre, sd, subsets, [whole])


def _contrasts(
    training: TrainingSet, folds: np.ndarray, family: Family, compute: Compute
) -> tuple[list[tuple[np.ndarray, np.ndarray]], Contrasts]:
    """Every contrast twice: as the engine's samples and labels, and as guidance takes it."""
    sets, fitted_in, target_in = [], [], []
    for fitted in (row != fold for row in folds for fold in range(row.max() + 1)):
        samples, targets = np.flatnonzero(fitted), training.targets[fitted]
        for contrast in training.outcome.contrasts(targets).T:
            order, labels = family.layout(targets, contrast)
            sets.append((samples[order], labels))
            fitted_in.append(fitted)
            target_in.append(np.bincount(samples, contrast, len(fitted)))
    most = max(len(samples) for samples, _ in sets)
    return sets, Contrasts(compute.tensor(fitted_in, torch.float64), compute.tensor(target_in), most)


def _growth(samples: int) -> int:
    """Larger training sets support larger subsets."""
    return int(np.clip(round((samples / 100) ** 0.5), 1, 4))


def _fill(standard: Tensor, table: Table, genes: Tensor, training: TrainingSet, limit: float) -> Tensor:
    """Fill `standard` with these genes, winsorised, then the covariates; return their means and SDs."""
    compute, count = table.compute, len(training.samples)
    samples = compute.tensor(training.samples)
    standard[:, count:] = 0

    def work(part: slice) -> Tensor:
        values = table.values.index_select(0, genes[part]).gather(1, samples.expand(len(genes[part]), -1)).double()
        moments = standardise_(values, limit, missing=table.missing)
        standard[part, :count] = values
        return moments

    parts = compute.in_chunks(work, len(genes), 8 * table.values.shape[1] + 12 * count)
    if training.covariates is not None:
        values = compute.tensor(training.covariates.T)
        parts.append(standardise_(values, limit=np.inf))
        standard[len(genes) :, :count] = values
    return torch.cat(parts, 1)


def _by_gene(subsets: Sequence[Tensor], amounts: Sequence[Tensor] | None, members: int, rows: int) -> Tensor:
    """Sum an amount for each draw, or else count the draws, over guides and folds: [members, rows]."""

    def by_member(parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(
            [part.reshape(len(part) // members, members, -1).transpose(0, 1).flatten(1) for part in parts], 1
        )

    drawn = by_member(subsets)
    added = torch.ones_like(drawn, dtype=torch.float32) if amounts is None else by_member(amounts)
    return added.new_zeros(members, rows).scatter_add_(1, drawn, added)


def _assemble(
    screened: _Screened,
    ready: _Prepared,
    by_guide: Mapping[str, tuple[Tensor, Tensor]],
    size: int,
    compute: Compute,
) -> Fit:
    """Calibrate out of fold, then average every fold's and guide's fits into one score a member."""
    training, members, standard = screened.training, screened.members, Table(ready.standard, compute)
    count, genes = len(training.samples), len(ready.genes)
    family, fits = training.outcome.family(), list(by_guide.values())
    held = compute.tensor([row == fold for row in screened.folds for fold in range(row.max() + 1)])
    out_of_fold, by_fold = [], []
    for subsets, (coef, intercept) in zip(ready.subsets, fits, strict=True):
        scores = standard.weighted_sums(subsets.flatten(1), coef)[:, :count] + intercept.unsqueeze(1)
        by_fold.append(scores.view(len(held), members, count))
        out_of_fold.append((by_fold[-1] * held.unsqueeze(1)).sum(0) / len(screened.folds))
    trust = family.calibrate(torch.stack(out_of_fold), training.targets, compute)

    shares = trust.mixture / len(held)
    weighted = [coef * share for (coef, _), share in zip(fits, shares, strict=True)]
    coef = _by_gene(ready.subsets, weighted, members, len(standard.values))
    coef = torch.where(ready.sd > 0, coef / ready.sd, 0)
    level = shares @ torch.stack([intercept.view(-1, members).sum(0) for _, intercept in fits])
    rows = coef[:, :genes].abs().topk(size).indices
    predictor = LinearPredictor(
        genes=ready.genes[rows],
        coef=coef.gather(1, rows),
        fill=ready.centre[rows],
        intercept=level - trust.midpoint - coef @ ready.centre,
        winsor_limit=family.winsor_sds * ready.sd[rows],
        **trust.link,
    )
    if training.covariates is not None:
        predictor = replace(predictor, covariate_coef=coef[:, genes:], covariate_fill=ready.centre[genes:])
    inner = InnerFits(
        held=held,
        scores=torch.tensordot(trust.mixture, torch.stack(by_fold), 1),
        genes=ready.genes,
        terms=torch.cat([each.reshape(len(held), members, -1) for each in ready.subsets], 2),
        effects=torch.cat([each.view(len(held), members, -1) for each in weighted], 2) * len(held),
    )
    return Fit(predictor, extras={"guides": dict(zip(by_guide, trust.shares, strict=True)), "inner_fits": inner})
