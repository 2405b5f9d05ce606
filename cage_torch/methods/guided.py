"""Guided subsets: average logistic regressions on gene subsets that the training data suggests.

docs/methods.md defines the method. Guidance, subsets and fits are all made inside inner folds, so the
out-of-fold scores that weigh the families and calibrate the result are honest about the selection.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import allocate
from cage_torch.errors import InputError, require_count
from cage_torch.folds import Stream, generator, k_folds
from cage_torch.methods.calibration import calibrate
from cage_torch.methods.guidance import Contrasts, Family, draw, screen
from cage_torch.methods.predictor import Fit, Predictor
from cage_torch.methods.training import Table, TrainingSet, pose
from cage_torch.solvers import logistic
from cage_torch.solvers.moments import centre_, inverse_of

FAMILIES = (
    Family("broad", size=40, l2=20, favours_variable_genes=True, rounds=0, power=3),
    Family("sparse", size=30, l2=10, favours_variable_genes=False, rounds=2, power=1),
)
COVARIATES_ALONE = Family("covariates", size=0, l2=1, favours_variable_genes=False, rounds=0, power=1)
FOLDS = 5
REACH = 2.5  # genes are winsorised at this many standard deviations


class _Prepared(NamedTuple):
    """One training set, standardised, with its subsets drawn."""

    centre: Tensor  # [genes + covariates]
    spread: Tensor
    folds: np.ndarray  # [repeats, samples]
    members: int  # how many classes are set against the rest
    contrasts: list[TrainingSet]  # by repeat, fold and member
    subsets: list[Tensor]  # for each family, [contrasts, candidates, size + covariates]


@dataclass(frozen=True)
class Guided:
    n_candidates: int = 10  # for each family, in each inner fold
    inner_repeats: int = 2
    use_genes: bool = True

    def __post_init__(self) -> None:
        require_count("n_candidates", self.n_candidates, most=1000)
        require_count("inner_repeats", self.inner_repeats, most=100)

    def __call__(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        table = table if self.use_genes else Table(table.values[:0], table.compute)
        each = 4 * table.values.numel() + 2**20 * sets[0].classes
        batches = table.compute.in_chunks(lambda part: self._fit(table, sets[part]), len(sets), 2 * each, reread=False)
        return [fit for batch in batches for fit in batch]

    def _fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        compute, genes = table.compute, len(table.values)
        columns = 0 if sets[0].covariates is None else sets[0].covariates.shape[1]
        families = [*(FAMILIES if genes else ()), *([COVARIATES_ALONE] if columns else ())]
        longest = max(len(each.samples) for each in sets)
        standard = allocate((len(sets), genes + columns, longest), torch.float32, compute.device)
        prepared = [self._prepare(table, each, rows, families) for each, rows in zip(sets, standard, strict=True)]

        contrasts = [contrast for each in prepared for contrast in each.contrasts]
        counts = [len(each.contrasts) for each in prepared]
        fits = []
        for number, family in enumerate(families):
            subsets = torch.cat([each.subsets[number] + n * (genes + columns) for n, each in enumerate(prepared)])
            penalty = np.repeat([family.l2, COVARIATES_ALONE.l2], [subsets.shape[2] - columns, columns])
            solved = logistic.solve(pose(Table(standard.flatten(0, 1), compute), contrasts, subsets, penalty), compute)
            coef = solved.coef.view(len(subsets), -1) / subsets.shape[1]
            fits.append(
                zip(
                    coef.split(counts),
                    solved.intercept.view(len(subsets), -1).mean(1).split(counts),
                    strict=True,
                )
            )
        # Most draws repeat a gene. One count for the whole batch sizes the merged lists.
        drawn = torch.stack([_by_gene(each.subsets, None, each.members, genes + columns) for each in prepared])
        size = int(drawn[..., :genes].count_nonzero(2).max())
        return [
            _assemble(Table(rows, compute), each, ready, [next(fit) for fit in fits], families, size)
            for each, rows, ready in zip(sets, standard, prepared, strict=True)
        ]

    def _prepare(self, table: Table, training: TrainingSet, standard: Tensor, families: Sequence[Family]) -> _Prepared:
        compute, genes, count = table.compute, len(table.values), len(training.samples)
        centre, spread = _standardise(table, training, standard)
        standard = standard[:, :count]

        rng = generator(training.seed, Stream.INNER_FOLDS)
        folds = np.stack([k_folds(training.labels, training.groups, FOLDS, rng) for _ in range(self.inner_repeats)])
        if folds.max() == 0:
            raise InputError("The model calibrates itself out of fold, so it needs two or more patients or groups.")
        members = range(training.classes) if training.classes > 2 else [1]
        local = replace(training, samples=np.arange(count), covariates=None)
        pairs = [(row != fold, training.labels == k) for row in folds for fold in range(row.max() + 1) for k in members]
        fitted_in, target_in = (compute.tensor(masks, torch.float64) for masks in zip(*pairs, strict=True))
        contrasts = Contrasts(fitted_in, target_in, max(int(fitted.sum()) for fitted, _ in pairs))
        screened = screen(standard[:genes], contrasts, compute) if genes else None

        rng, subsets = generator(training.seed, Stream.SUBSETS), []
        clinical = torch.arange(genes, len(standard), device=compute.device)
        for family in families:
            drawn = clinical.new_empty(len(pairs), 1, 0)
            if family.size and screened is not None:
                # Evenly spaced numbers in random order: each gene gets its due share of the draws.
                draws = self.n_candidates * family.size * _growth(count)
                places = rng.permuted(np.tile(np.arange(draws), (len(pairs), 1)), axis=1) + rng.random((len(pairs), 1))
                guides = standard[:genes], spread[:genes], standard[genes:], contrasts, screened
                drawn = draw(family, *guides, compute.tensor(places / draws), compute).view(
                    len(pairs), self.n_candidates, -1
                )
            subsets.append(torch.cat([drawn, clinical.expand(*drawn.shape[:2], -1)], 2))
        sets = [replace(local, labels=target.astype(int)).take(fitted) for fitted, target in pairs]
        return _Prepared(centre, spread, folds, len(members), sets, subsets)


def _growth(samples: int) -> int:
    """Larger training sets support larger subsets."""
    return int(np.clip(round((samples / 100) ** 0.5), 1, 4))


def _standardise(table: Table, training: TrainingSet, standard: Tensor) -> tuple[Tensor, Tensor]:
    """Fill `standard` with winsorised genes, then covariates; return their means and SDs."""
    compute, count = table.compute, len(training.samples)
    samples = compute.tensor(training.samples)
    standard[:, count:] = 0

    def fill(values: Tensor, rows: Tensor, reach: float) -> Tensor:
        centre, spread = centre_(values[None], missing=table.missing or reach > REACH)
        rows[:, :count] = values.mul_(inverse_of(spread).mT).clamp_(-reach, reach)
        return torch.cat([centre, spread])

    def work(part: slice) -> Tensor:
        values = table.values[part].gather(1, samples.expand(part.stop - part.start, -1))
        return fill(values.double(), standard[part], REACH)

    moments = compute.in_chunks(work, len(table.values), 16 * count)
    if training.covariates is not None:
        moments.append(fill(compute.tensor(training.covariates.T), standard[len(table.values) :], np.inf))
    centre, spread = torch.cat(moments, 1)
    return centre, spread


def _by_gene(subsets: Sequence[Tensor], amounts: Sequence[Tensor] | None, members: int, rows: int) -> Tensor:
    """Sum an amount for each draw, or else count the draws, over families and folds: [members, rows]."""

    def by_member(parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(
            [part.reshape(len(part) // members, members, -1).transpose(0, 1).flatten(1) for part in parts], 1
        )

    drawn = by_member(subsets)
    added = torch.ones_like(drawn, dtype=torch.float32) if amounts is None else by_member(amounts)
    return added.new_zeros(members, rows).scatter_add_(1, drawn, added)


def _assemble(
    standard: Table,
    training: TrainingSet,
    ready: _Prepared,
    fits: Sequence[tuple[Tensor, Tensor]],
    families: Sequence[Family],
    size: int,
) -> Fit:
    """Calibrate out of fold, then average every fold's and family's fits into one score a class."""
    compute, members, count = standard.compute, ready.members, len(training.samples)
    held = compute.tensor([row == fold for row in ready.folds for fold in range(row.max() + 1)])
    out_of_fold = []
    for subsets, (coef, intercept) in zip(ready.subsets, fits, strict=True):
        scores = standard.weighted_sums(subsets.flatten(1), coef)[:, :count] + intercept.unsqueeze(1)
        out_of_fold.append((scores.view(len(held), members, count) * held.unsqueeze(1)).sum(0) / len(ready.folds))
    trust = calibrate(torch.stack(out_of_fold), training.labels, training.classes, compute)

    shares = trust.families / len(held)
    weighted = [coef * share for (coef, _), share in zip(fits, shares, strict=True)]
    coef = _by_gene(ready.subsets, weighted, members, len(standard.values))
    coef = torch.where(ready.spread > 0, coef / ready.spread, 0)
    level = shares @ torch.stack([intercept.view(-1, members).sum(0) for _, intercept in fits])
    genes = len(standard.values) - (0 if training.covariates is None else training.covariates.shape[1])
    rows = coef[:, :genes].abs().topk(size).indices
    predictor = Predictor(
        "softmax",
        rows,
        coef.gather(1, rows),
        ready.centre[rows],
        level - trust.midpoint - coef @ ready.centre,
        trust.weights,
        trust.slopes,
        trust.log_prior,
        REACH * ready.spread[rows],
        *(() if training.covariates is None else (coef[:, genes:], ready.centre[genes:])),
    )
    names = [family.name for family in families]
    return Fit(predictor, extras={"families": dict(zip(names, trust.families, strict=True))})
