"""Which samples train and which test, with true targets and with permuted ones."""

from dataclasses import dataclass, replace

import numpy as np

from cage_torch.errors import InputError
from cage_torch.folds import Seed, Stream, generator, k_folds, partition, permute
from cage_torch.learners.training import TrainingSet
from cage_torch.model.alignment import FEWEST_SAMPLES
from cage_torch.naming import option
from cage_torch.outcomes.outcome import Outcome
from cage_torch.study.association import centred_within
from cage_torch.study.dataset import Dataset
from cage_torch.study.plan import Plan


@dataclass(frozen=True, eq=False)
class Split:
    train: np.ndarray
    test: np.ndarray
    target_from: np.ndarray  # for each sample, the one whose target and covariates it is given
    seed: Seed
    number: int = 0
    repeat: int = 0
    permutation: int = 0  # 0 for the true targets

    def training_set(self, dataset: Dataset, covariates: np.ndarray | None = None) -> TrainingSet:
        source = self.target_from[self.train]
        return TrainingSet(
            samples=self.train,
            targets=dataset.targets[source],
            groups=dataset.groups[self.train],
            outcome=dataset.outcome,
            seed=self.seed,
            covariates=None if covariates is None else covariates[source],
            evidence=_evidence(dataset, self.train, source) if dataset.corrects_batches else None,
        )


def _evidence(dataset: Dataset, samples: np.ndarray, source: np.ndarray) -> np.ndarray | None:
    """A sample tells as much as its outcome differs from what is usual in its batch."""
    contrasts = dataset.outcome.contrasts(dataset.targets[source])
    unusual = np.abs(centred_within(contrasts, dataset.batch_numbers[samples])).sum(1)
    return unusual / unusual.mean() if unusual.any() else None


def settle(plan: Plan, dataset: Dataset) -> Plan:
    """The plan with no more folds than can each hold two strata. Several cohorts are left out in turn."""
    if dataset.cohorts.names:
        return replace(plan, scheme="cohorts", repeats=1)
    groups, strata = dataset.groups[dataset.training], dataset.strata[dataset.training]
    group_counts = sorted(len(set(groups[strata == number])) for number in np.unique(strata))
    return replace(plan, folds=min(plan.folds, max(2, group_counts[-2:][0])))


def whole(dataset: Dataset, seed: int) -> Split:
    """Train on all but an external cohort, and test on that."""
    return Split(dataset.training, np.flatnonzero(dataset.validation), np.arange(len(dataset.targets)), (seed,))


def splits_of(dataset: Dataset, plan: Plan, seed: int, repeat: int, permutation: int = 0) -> list[Split]:
    """One repeat's splits. They depend on these arguments alone, so any job can draw any of them."""
    key = (seed, repeat, permutation)
    source = _permuted(dataset, key) if permutation else np.arange(len(dataset.targets))
    if plan.scheme == "external":
        split = whole(dataset, seed)
        return [replace(split, target_from=source, seed=key, permutation=permutation) if permutation else split]

    if plan.scheme == "cohorts":
        return [
            Split(
                *_without_cohort(dataset, number), source, seed=(*key, number), number=number, permutation=permutation
            )
            for number in range(len(dataset.cohorts.names))
        ]

    # Stratifying anew for each labelling makes the true one just like any other under the null.
    samples, rng = dataset.training, generator(key, Stream.SPLITS)
    strata, groups = dataset.strata[source[samples]], dataset.groups[samples]
    if plan.scheme == "cv":
        folds = k_folds(strata, groups, plan.folds, rng)
        test_sets = [folds == fold for fold in range(folds.max() + 1)]
    else:
        test_sets = [partition(strata, groups, (1 - plan.test_fraction, plan.test_fraction), rng) == 1]
    if not permutation:
        _require_usable(dataset.outcome, test_sets, strata, groups)
    first = repeat * (plan.folds if plan.scheme == "cv" else 1)
    return [
        Split(
            train=samples[~test],
            test=samples[test],
            target_from=source,
            seed=(*key, fold),
            number=first + fold,
            repeat=repeat,
            permutation=permutation,
        )
        for fold, test in enumerate(test_sets)
    ]


def _without_cohort(dataset: Dataset, number: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples to train on and to test. A patient of this cohort is not trained on in any other."""
    tested = dataset.cohorts.numbers == number
    trained = ~dataset.validation & ~np.isin(dataset.groups, dataset.groups[tested])
    sizes = np.bincount(dataset.cohorts.numbers[trained], minlength=dataset.cohorts.numbers.max() + 1)
    trained &= sizes[dataset.cohorts.numbers] >= FEWEST_SAMPLES
    if not dataset.outcome.can_learn(set(dataset.strata[trained]), set(dataset.strata[dataset.training])):
        raise InputError(
            f"Without the cohort '{dataset.cohorts.names[number]}' and its patients, some class has no sample to train "
            f"on. Keep the classes that several cohorts have, with {option('data.classes')}. If the cohorts merely "
            f"number their patients alike, set {option('data.patient', 'none')}."
        )
    return np.flatnonzero(trained), np.flatnonzero(tested)


def _permuted(dataset: Dataset, key: Seed) -> np.ndarray:
    source, rng = np.arange(len(dataset.targets)), generator(key, Stream.PERMUTATION)
    for side in (dataset.training, np.flatnonzero(dataset.validation)):
        source[side] = side[permuted_within(dataset, side, rng)]
    return source


def permuted_within(dataset: Dataset, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of these samples, the place of the one whose target it takes: always one of its own block."""
    source, batches = np.arange(len(samples)), dataset.blocks[samples]
    for batch in np.unique(batches):
        places = np.flatnonzero(batches == batch)
        members = samples[places]
        source[places] = places[
            permute(dataset.targets[members], dataset.groups[members], dataset.patients[members], rng)
        ]
    return source


def _require_usable(outcome: Outcome, test_sets: list[np.ndarray], strata: np.ndarray, groups: np.ndarray) -> None:
    for test in test_sets:
        if not test.any() or not outcome.can_learn(set(strata[~test]), set(strata)):
            raise InputError(
                f"The {len(set(groups))} patients or groups cannot be split so that every class is trained "
                f"on and something is left to test. Change {option('evaluation.test_fraction')} or "
                f"{option('evaluation.folds')}, or leave out the smallest class with {option('data.classes')}."
            )
