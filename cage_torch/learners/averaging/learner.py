"""Model averaging over random gene subsets (Rahardiantoro et al. 2019)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cage_torch.engine import solver
from cage_torch.engine.criteria import aic
from cage_torch.engine.design import Status
from cage_torch.engine.mixture import mixture_weights
from cage_torch.errors import InputError, pick, require_count
from cage_torch.folds import Stream, generator
from cage_torch.grouping import padded
from cage_torch.learners.averaging.experiment import SINGLE_CANDIDATE, WEIGHTINGS
from cage_torch.learners.learner import Fit, Variants
from cage_torch.learners.linear import LinearPredictor, WithMembers
from cage_torch.learners.training import Table, TrainingSet, logistic_problems

INNER_FOLDS = 5


@dataclass(frozen=True)
class Averaging:
    """Fit ridge logistic regressions on random subsets of standardised genes; average their probabilities."""

    thread_safe = True

    subset_size: int = 50
    n_candidates: int = 50
    weighting: str = "equal"
    l2: float = 1.0

    def __post_init__(self) -> None:
        require_count("subset_size", self.subset_size, most=10_000)
        require_count("n_candidates", self.n_candidates, most=100_000)
        object.__setattr__(self, "weighting", pick(self.weighting, WEIGHTINGS, "weighting"))
        if not 0 <= self.l2 < math.inf:
            raise InputError(f"l2 must be 0 or more, not {self.l2}.")

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        subsets = table.compute.tensor(np.stack([self._draw(each, len(table.values)) for each in sets]))
        problems = logistic_problems(table, sets, subsets, self.l2)
        fits = solver.solve(problems, table.compute)
        shape = len(sets), self.n_candidates
        if self.weighting == "aic":
            weights = (aic(problems, fits, table.compute).view(shape) / -2).softmax(1)
        elif self.weighting == "cv":
            weights = self._stacked(table, sets, subsets)
        else:
            weights = fits.intercept.new_full(shape, 1 / self.n_candidates)

        status = fits.status.view(shape)
        effective = (1 / weights.square().sum(1)).tolist()
        separated = (status == Status.SEPARATED).sum(1).tolist()
        unconverged = (status == Status.OUT_OF_ITERATIONS).sum(1).tolist()
        return [
            Fit(
                predictor,
                details={"effective_models": effective[number], "separated": separated[number]},
                variants=Variants(SINGLE_CANDIDATE, WithMembers(predictor)),
                unconverged=unconverged[number],
            )
            for number, predictor in enumerate(_predictors(subsets, fits, weights))
        ]

    def _draw(self, training: TrainingSet, genes: int) -> np.ndarray:
        """Independent, uniform subsets. A subset larger than the cohort is all of its genes."""
        rng, size = generator(training.seed, Stream.SUBSETS), min(self.subset_size, genes)
        if 4 * size > genes:
            return rng.random((self.n_candidates, genes)).argsort(1)[:, :size]
        subsets = np.sort(rng.integers(genes, size=(self.n_candidates, size)))
        while (repeated := subsets[:, 1:] == subsets[:, :-1]).any():
            subsets[:, 1:][repeated] = rng.integers(genes, size=repeated.sum())
            subsets.sort()
        return subsets

    def _stacked(self, table: Table, sets: Sequence[TrainingSet], subsets: Tensor) -> Tensor:
        """The weights that minimise out-of-fold log-loss within each training set."""
        compute = table.compute
        table = Table(table.values.contiguous(), compute)
        inner = [(n, *split) for n, each in enumerate(sets) for split in each.inner_splits(INNER_FOLDS)]
        if any(len(fitted.samples) == 0 for _, fitted, _ in inner):
            raise InputError("Cross-validated weights need at least two patients or groups to train on.")
        subsets = subsets[compute.tensor([number for number, _, _ in inner])]
        fits = solver.solve(logistic_problems(table, [fitted for _, fitted, _ in inner], subsets, self.l2), compute)
        coef, fill = fits.coef.view(subsets.shape), fits.centre.view(subsets.shape)
        intercept = fits.intercept.view(subsets.shape[:2])
        candidates = LinearPredictor("average", subsets, coef, fill, intercept, torch.ones_like(intercept))
        columns, is_held = padded([held.samples for _, _, held in inner])
        signs = compute.tensor(2 * padded([held.targets for _, _, held in inner])[0] - 1).unsqueeze(1)
        likelihood = (candidates.scores(table, compute.tensor(columns)) * signs).sigmoid_()

        # From each fold's held-out samples to each set's.
        counts = [len(each.samples) for each in sets]
        places, real = padded(np.split(np.flatnonzero(is_held), np.cumsum(counts)[:-1]))
        by_set = likelihood.transpose(0, 1).flatten(1)[:, compute.tensor(places)].transpose(0, 1)
        return mixture_weights(by_set, compute.tensor(real, torch.float64))


def _predictors(subsets: Tensor, fits: solver.Fits, weights: Tensor) -> list[LinearPredictor]:
    coef, fill = fits.coef.view(subsets.shape), fits.centre.view(subsets.shape)
    parts = zip(subsets, coef, fill, fits.intercept.view(weights.shape), weights, strict=True)
    return [LinearPredictor("average", *part) for part in parts]
