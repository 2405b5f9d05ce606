"""The inner folds of training sets, and what is regressed on genes in each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError
from cage_torch.folds import Stream, generator, k_folds
from cage_torch.learners.training import TrainingSet
from cage_torch.naming import option

FOLDS = 5


class Contrasts(NamedTuple):
    """Each of the outcome's effects, such as a class against the rest, in each inner fold: a contrast.

    They come by fold, and within a fold by effect.
    """

    fitted: Tensor  # [sets, contrasts, samples], 1 for the samples that the fold may learn from
    target: Tensor  # [sets, contrasts, samples], what a gene that matters is correlated with
    most_fitted: int  # the most samples that any contrast learns from

    def of_sets(self, part: slice, samples: int) -> "Contrasts":
        """These training sets, none of which has more samples than that."""
        return Contrasts(self.fitted[part, :, :samples], self.target[part, :, :samples], self.most_fitted)

    def learned_from(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each one's samples, filled up with others, and there its `fitted` and `target`: [all contrasts, samples]."""
        fitted, target = self.fitted.flatten(0, 1), self.target.flatten(0, 1)
        samples = fitted.argsort(dim=1, descending=True, stable=True)[:, : self.most_fitted]
        return samples, fitted.gather(1, samples), target.gather(1, samples)


def held_out(training: TrainingSet, repeats: int) -> np.ndarray:
    """[folds, samples], true where a fold of one of so many partitions holds the sample out."""
    rng, strata = generator(training.seed, Stream.INNER_FOLDS), training.strata
    partitions = np.stack([k_folds(strata, training.groups, FOLDS, rng) for _ in range(repeats)])
    if partitions.max() == 0:
        raise InputError(
            "A training set holds only one patient or group, and the model needs two or more, as it calibrates "
            "itself out of fold.\nTo train on one group, such as a hospital, and test on another, use "
            f"{option('validation.column')} in place of {option('data.group')}."
        )
    return np.array([row == fold for row in partitions for fold in range(row.max() + 1)])


def contrasts_of(
    sets: Sequence[TrainingSet], held: Sequence[np.ndarray], compute: Compute
) -> tuple[list[tuple[np.ndarray, np.ndarray]], Contrasts]:
    """Every contrast twice: as the engine's samples and labels, and as guidance takes it."""
    outcome, family, for_engine = sets[0].outcome, sets[0].outcome.family(), []
    shape = len(sets), len(held[0]), len(outcome.effect_names), max(len(each.samples) for each in sets)
    fitted, target = np.zeros((2, *shape))
    for number, fold in np.ndindex(shape[:2]):
        samples = np.flatnonzero(~held[number][fold])
        targets = sets[number].targets[samples]
        for member, contrast in enumerate(outcome.contrasts(targets).T):
            order, labels = family.layout(targets, contrast)
            for_engine.append((samples[order], labels))
            fitted[number, fold, member, samples], target[number, fold, member, samples] = 1, contrast
    fitted_there, target_there = (compute.tensor(each, torch.float64).flatten(1, 2) for each in (fitted, target))
    return for_engine, Contrasts(fitted_there, target_there, max(len(samples) for samples, _ in for_engine))
