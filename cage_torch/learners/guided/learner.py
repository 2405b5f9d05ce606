"""Guided subsets: average regressions on gene subsets that the training data suggests.

docs/methods.md defines the method. Guidance, subsets and fits are all made inside inner folds, so the
out-of-fold scores that weigh the guides and calibrate the result are honest about the selection.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine import solver
from cage_torch.engine.design import Status
from cage_torch.engine.losses import Loss
from cage_torch.errors import require_count
from cage_torch.folds import Stream, generator
from cage_torch.grouping import alike, padded
from cage_torch.learners.guided.assembly import Terms, assemble
from cage_torch.learners.guided.contrasts import contrasts_of, held_out
from cage_torch.learners.guided.drawing import draw
from cage_torch.learners.guided.guidance import POOL, Guide, Pool, screen
from cage_torch.learners.guided.pooled import Pooled, pool_genes
from cage_torch.learners.guided.whole import MOST_SAMPLES, fit_whole, whole_pool
from cage_torch.learners.inner_fits import InnerFits
from cage_torch.learners.learner import Fit
from cage_torch.learners.samples import Samples
from cage_torch.learners.training import Table, TrainingSet, problems_of

GUIDES = (
    Guide("broad", size=40, l2=20, favours_variable_genes=True, rounds=0, power=3),
    Guide("sparse", size=30, l2=10, favours_variable_genes=False, rounds=2, power=1),
)
# A regression on nearly all genes stands in for the broad subsets.
BESIDE_WHOLE = (Guide("sparse", size=20, l2=20, favours_variable_genes=False, rounds=2, power=2, pool=200),)
COVARIATES_ALONE = Guide("covariates", size=0, l2=1, favours_variable_genes=False, rounds=0, power=1)
WHOLE = "whole"


class Batch(NamedTuple):
    """Training sets that were fitted as one axis."""

    numbers: list[int]  # their positions among all the sets
    fits: list[Fit]
    inner: InnerFits


@dataclass(frozen=True)
class Guided:
    thread_safe = True

    n_candidates: int = 10  # for each guide, in each inner fold
    inner_repeats: int = 2
    use_genes: bool = True

    def __post_init__(self) -> None:
        require_count("n_candidates", self.n_candidates, most=1000)
        require_count("inner_repeats", self.inner_repeats, most=100)

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        fits: dict[int, Fit] = {}
        for batch in self.batches(table, sets):
            fits.update(zip(batch.numbers, batch.fits, strict=True))
        return [fits[number] for number in range(len(sets))]

    def batches(self, table: Table, sets: Sequence[TrainingSet]) -> Iterator[Batch]:
        """Sets share a batch if they have as many inner folds, and subsets of one size."""
        table = table if self.use_genes else Table(table.values[:0], table.compute)
        held = [held_out(each if self.use_genes else _splittable(each), self.inner_repeats) for each in sets]
        growth = [_growth(len(each.samples)) for each in sets]
        classes, most = len(sets[0].outcome.stratum_names), max(len(each.samples) for each in sets)
        each = 8 * min(len(table.values), 10 * POOL * classes) * most + 2**21 * classes

        def work(group: list[int], part: slice) -> Batch:
            numbers = group[part]
            fitted = self._fit(table, [sets[n] for n in numbers], [held[n] for n in numbers], growth[numbers[0]])
            return Batch(numbers, *fitted)

        for group in alike(zip(map(len, held), growth, strict=True)):
            yield from table.compute.in_chunks(partial(work, group), len(group), each, caches=np.inf)

    def _fit(
        self, table: Table, sets: Sequence[TrainingSet], held: Sequence[np.ndarray], growth: int
    ) -> tuple[list[Fit], InnerFits]:
        compute, family, has_genes = table.compute, sets[0].outcome.family(), len(table.values) > 0
        whole = family.whole if has_genes and table.cohort_size <= MOST_SAMPLES else None
        guides = BESIDE_WHOLE if whole else GUIDES if has_genes else ()
        samples = Samples.of([each.samples for each in sets], compute)
        for_engine, contrasts = contrasts_of(sets, held, compute)

        pools: list[Pool] = []
        if guides:
            pools, trust = screen(table, samples, contrasts, guides, family.winsor_sds)
            pools += [whole_pool(trust, whole.favour)] if whole else []
        pooled = pool_genes(table, sets, samples, pools, family.winsor_sds)
        pools = [pooled.renumbered(pool) for pool in pools]

        by_guide, shape = {}, contrasts.fitted.shape[:2]
        generators = [generator(each.seed, Stream.SUBSETS) for each in sets]
        for guide, pool in zip(guides, pools, strict=False):
            draws = self.n_candidates * guide.size * growth
            uniforms = compute.tensor(np.stack([_spaced(rng, shape[1], draws) for rng in generators]))
            drawn = draw(guide, pooled, contrasts, pool, uniforms, compute)
            subsets = drawn.unflatten(2, (self.n_candidates, -1))
            by_guide[guide.name] = _regress(guide, subsets, pooled, for_engine, family.loss, compute)
        if len(pooled.covariates):
            none = pooled.genes.new_empty(*shape, 1, 0)
            by_guide[COVARIATES_ALONE.name] = _regress(COVARIATES_ALONE, none, pooled, for_engine, family.loss, compute)
        if whole:
            by_guide[WHOLE] = fit_whole(pooled, pools[-1], contrasts, whole.ridge, compute)

        is_held = compute.tensor(padded([each.T for each in held])[0]).mT & samples.real.unsqueeze(1)
        return assemble(sets, is_held, pooled, by_guide, compute)


def _splittable(training: TrainingSet) -> TrainingSet:
    """A baseline must not stop a study whose own model can learn from one group, so it then splits that group."""
    is_one_group = (training.groups == training.groups[0]).all()
    return replace(training, groups=np.arange(len(training.groups))) if is_one_group else training


def _growth(samples: int) -> int:
    """Larger training sets support larger subsets."""
    return int(np.clip(round((samples / 100) ** 0.5), 1, 4))


def _spaced(rng: np.random.Generator, contrasts: int, draws: int) -> np.ndarray:
    """Evenly spaced numbers in random order, so that each gene gets its due share of the draws."""
    return (rng.permuted(np.tile(np.arange(draws), (contrasts, 1)), axis=1) + rng.random((contrasts, 1))) / draws


def _regress(
    guide: Guide,
    genes: Tensor,
    pooled: Pooled,
    contrasts: Sequence[tuple[np.ndarray, np.ndarray]],
    loss: Loss,
    compute: Compute,
) -> Terms:
    """Fit each contrast on its subsets, [sets, contrasts, candidates, size], and on the covariates."""
    subsets = pooled.with_covariates(genes)
    penalty = np.repeat([guide.l2, COVARIATES_ALONE.l2], [genes.shape[3], subsets.shape[3] - genes.shape[3]])
    problems = problems_of(pooled.table(compute), contrasts, pooled.rows(subsets).flatten(0, 1), penalty, loss)
    # A baseline's few small fits take less time than loading the compiled solver would.
    solved = solver.solve(problems, compute, exact=pooled.genes.numel() == 0)
    return Terms(
        places=subsets.flatten(2),
        coef=solved.coef.view(subsets.shape).flatten(2) / subsets.shape[2],
        intercept=solved.intercept.view(subsets.shape[:3]).mean(2),
        unconverged=torch.count_nonzero((solved.status == Status.OUT_OF_ITERATIONS).view(len(subsets), -1), 1),
    )
