"""Which samples train and which test, with true labels and with permuted ones."""

from dataclasses import dataclass, replace

import numpy as np

from cage_torch.errors import InputError, pick, require_count
from cage_torch.evaluation.task import Task
from cage_torch.folds import Seed, Stream, generator, k_folds, partition
from cage_torch.methods.training import TrainingSet


@dataclass
class Plan:
    """How a model is evaluated. An external cohort, where there is one, takes the place of `scheme`."""

    scheme: str = "cv"
    repeats: int = 1
    folds: int = 5
    test_fraction: float = 0.4
    permutations: int | None = 0  # None leaves the number to the cohort's size
    shard: int = 0
    shards: int = 1

    def check(self) -> None:
        self.scheme = pick(self.scheme, ("cv", "holdout"), "evaluation.scheme")
        require_count("evaluation.repeats", self.repeats, most=100_000)
        require_count("evaluation.folds", self.folds, 2)
        require_count("evaluation.permutations", self.permutations or 0, 0, 1_000_000)
        require_count("evaluation.shards", self.shards)
        require_count("evaluation.shard", self.shard, 0, self.shards - 1)
        if not 0 < self.test_fraction < 1:
            raise InputError(f"evaluation.test_fraction must lie between 0 and 1, not {self.test_fraction}.")

    def for_task(self, task: Task) -> "Plan":
        """The plan as it runs: once on an external cohort, or with no more folds than can each hold two classes.

        Permutations that were left open become as many as a cohort of this size allows in a few minutes on a CPU.
        """
        groups = sorted(len(set(task.groups[task.labels == number])) for number in range(len(task.classes)))
        samples, genes = task.cohort.expression.shape
        work = samples * (genes + 50 * samples) * len(task.classes) / 2
        affordable = 99 if work <= 5e6 else 39 if work <= 2e7 else 19 if work <= 1e8 else 0
        permutations = affordable if self.permutations is None else self.permutations
        plan = replace(self, folds=min(self.folds, groups[-2]), permutations=permutations)
        return replace(plan, scheme="external", repeats=1) if task.validation.any() else plan


@dataclass(frozen=True, eq=False)
class Split:
    number: int
    repeat: int
    permutation: int  # 0 for the true labels
    train: np.ndarray
    test: np.ndarray
    donors: np.ndarray  # for each sample, the one whose label and covariates it is given
    seed: Seed

    def training_set(self, task: Task) -> TrainingSet:
        donors = self.donors[self.train]
        covariates = None if task.covariates is None else task.covariates[donors]
        labels, groups = task.labels[donors], task.groups[self.train]
        return TrainingSet(self.train, labels, groups, len(task.classes), self.seed, covariates)


def whole(task: Task, seed: int) -> Split:
    """Train on all but an external cohort, and test on that."""
    return Split(0, 0, 0, task.training, np.flatnonzero(task.validation), np.arange(len(task.labels)), (seed,))


def splits_of(task: Task, plan: Plan, seed: int, repeat: int, permutation: int = 0) -> list[Split]:
    """One repeat's splits. They depend on these arguments alone, so any job can draw any of them."""
    key, donors = (seed, repeat, permutation), np.arange(len(task.labels))
    if permutation:
        rng = generator(key, Stream.PERMUTATION)
        for side in (task.training, np.flatnonzero(task.validation)):
            donors[side] = side[permute(task.labels[side], task.groups[side], task.patients[side], rng)]
    if task.validation.any():
        split = whole(task, seed)
        return [Split(0, 0, permutation, split.train, split.test, donors, key if permutation else split.seed)]
    # Stratifying anew for each labelling makes the true one just like any other under the null.
    labels, rng = task.labels[donors], generator(key, Stream.SPLITS)
    if plan.scheme == "cv":
        folds = k_folds(labels, task.groups, plan.folds, rng)
        held = [folds == fold for fold in range(folds.max() + 1)]
    else:
        held = [partition(labels, task.groups, (1 - plan.test_fraction, plan.test_fraction), rng) == 1]
    if not permutation:
        for test in held:
            if not test.any() or len(set(labels[~test])) < len(task.classes):
                raise InputError(
                    f"The {task.groups.max() + 1} patients or groups cannot be split so that every class is "
                    "trained on and something is left to test. Change evaluation.test_fraction or "
                    "evaluation.folds, or leave out the smallest class with data.classes."
                )
    first = repeat * (plan.folds if plan.scheme == "cv" else 1)
    return [
        Split(
            first + fold,
            repeat,
            permutation,
            np.flatnonzero(~test),
            np.flatnonzero(test),
            donors,
            (*key, fold),
        )
        for fold, test in enumerate(held)
    ]


def permute(labels: np.ndarray, groups: np.ndarray, patients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A donor for each sample. Groups with one label trade it whole; mixed groups shuffle within."""
    donors = np.arange(len(labels))
    if not len(labels):
        return donors
    order = np.argsort(groups, kind="stable")
    pure = []
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if (labels[members] == labels[members[0]]).all():
            pure.append(members)
        elif len(set(patients[members])) > 1:
            donors[members] = members[permute(labels[members], patients[members], patients[members], rng)]
        else:
            donors[members] = rng.permutation(members)
    for members, other in zip(pure, rng.permutation(len(pure)), strict=True):
        donors[members] = np.resize(pure[other], len(members))
    return donors
