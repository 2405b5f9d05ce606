"""Putting a study's cohorts on one scale, and allowing for the case mix of the one that is tested."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.learners.learner import Predictor
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table
from cage_torch.model.alignment import fit_to_mix, own_transform, varies
from cage_torch.model.handling import Prevalence
from cage_torch.model.transform import Survey, Transform
from cage_torch.outcomes.outcome import Mix
from cage_torch.study.association import centred_within
from cage_torch.study.dataset import Dataset
from cage_torch.study.splits import Split


def pooled_table(dataset: Dataset, survey: Survey, split: Split, transform: Transform, compute: Compute) -> Table:
    """With every training cohort on the scale of the largest, whose `transform` is given, for the same outcome.

    Each is first given that cohort's means and SDs. That would hide a difference in case mix, so this is put back,
    by the outcome's effect on each gene within cohorts. Only the split's training samples and targets are used.
    """
    table = Table.of(dataset.cohort.expression, transform, compute)
    numbers, reference = dataset.cohorts.numbers, dataset.cohorts.reference(split.train)
    moments = _moments(table.values[:, compute.tensor(reference)])
    for number in np.setdiff1d(numbers[split.train], numbers[reference]):
        members = split.train[numbers[split.train] == number]
        own = Transform.decide(dataset.question.transform, survey, members, dataset.strata[split.target_from[members]])
        _place(table, dataset, members, own, moments)

    contrasts = dataset.outcome.contrasts(dataset.targets[split.target_from[split.train]])
    within = centred_within(contrasts, numbers[split.train])
    mix_gap = contrasts - within - contrasts[np.isin(split.train, reference)].mean(0)
    columns, dtype = compute.tensor(split.train), table.values.dtype
    deviations = (table.values[:, columns] - moments[0]).nan_to_num_(0)
    effects = deviations @ compute.tensor(np.linalg.pinv(within, 1e-8).T, dtype)
    table.values.index_add_(1, columns, effects @ compute.tensor(mix_gap.T, dtype))
    return table


def align_tested(table: Table, dataset: Dataset, split: Split) -> None:
    """Give each gene of the tested cohort its training mean and SD, in place. No target is used."""
    own = own_transform(dataset.cohort.expression[torch.tensor(split.test)])
    _place(table, dataset, split.test, own, _moments(table.values[:, table.compute.tensor(split.train)]))


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and SD of each row, as columns."""
    centre = values.nanmean(1, keepdim=True)
    return centre, (values - centre).square_().nanmean(1, keepdim=True).sqrt_()


def _place(table: Table, dataset: Dataset, samples: np.ndarray, own: Transform, moments: Sequence[Tensor]) -> None:
    values = own(dataset.cohort.expression[torch.tensor(samples)]).mT.to(table.values.device)
    centre, sd = _moments(values)
    standard = (values - centre) * torch.where(varies(centre, sd), 1 / sd, 0)
    table.values[:, table.compute.tensor(samples)] = standard * moments[1] + moments[0]


def allow_for_mix(
    predicted: np.ndarray,
    predictor: Predictor,
    scores: Tensor | None,
    dataset: Dataset,
    split: Split,
    prevalence: Prevalence,
) -> tuple[np.ndarray, Mix]:
    """One fit's [models, samples, columns] for an aligned cohort, and what was assumed of its patients.

    A linear predictor has `scores`, and is then treated just as its saved model would be.
    """
    outcome = dataset.outcome
    counts = list(outcome.count(dataset.targets[split.target_from[split.train]]).values())
    if not isinstance(predictor, LinearPredictor) or scores is None:
        adjusted = [outcome.under_mix(each, np.array(counts), prevalence) for each in predicted]
        return np.stack([each for each, _ in adjusted]), adjusted[0][1]
    _, mix, main = fit_to_mix(predictor.to("cpu"), scores.cpu(), outcome, counts, prevalence)
    variants = [outcome.under_mix(each, np.array(counts), prevalence)[0] for each in predicted[1:]]
    return np.stack([main, *variants]), mix
