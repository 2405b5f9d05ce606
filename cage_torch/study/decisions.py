"""Each training set's operating point, which is settled from that set's samples alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cage_torch.folds import Stream, generator, k_folds
from cage_torch.outcomes.classes.decision import Decision, OutOfFold
from cage_torch.outcomes.classes.metrics import call_weights
from cage_torch.outcomes.classes.operating_point import OperatingPoint, as_shares
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome
from cage_torch.study.dataset import Dataset
from cage_torch.study.splits import Split
from cage_torch.wording import series

FOLDS = 5
# Fits one model to each split, and gives them in any order with the test samples' scores on its `Yardstick`.
Score = Callable[[Sequence[Split]], Iterator[tuple[Split, np.ndarray]]]


@dataclass(frozen=True)
class Decider:
    decision: Decision = field(default_factory=Decision)
    balanced: bool = False  # whether, with no rule given, calls weigh the classes equally

    def check(self, outcome: Outcome) -> None:
        self.decision.check(outcome.stratum_names if isinstance(outcome, Classes) else [])

    def learn(self, dataset: Dataset, splits: Sequence[Split], score: Score) -> dict[Split, float | None]:
        """Each split's threshold on its `Yardstick`, if the rule takes one to be learned.

        Fits to parts of a training set are shrunk unlike the fit to all of it, so a probability would not carry over.
        """
        if not self.decision.is_learned:
            return {}
        inner = {split: _inner_splits(dataset, split) for split in splits}
        scored = dict(score([each for parts in inner.values() for each in parts]))
        limits = {}
        for split, parts in inner.items():
            if parts:
                samples = np.concatenate([each.test for each in parts])
                targets = dataset.targets[samples]
                weights = call_weights(targets, dataset.batch_numbers[samples])
                scores = np.concatenate([scored[each] for each in parts])
                limits[split] = self.decision.learn(OutOfFold(scores, targets, weights))
        return limits

    def outcome(self, dataset: Dataset, split: Split, learned: OperatingPoint | None) -> Outcome:
        """The outcome as the split's model calls it."""
        outcome = dataset.outcome
        if not isinstance(outcome, Classes):
            return outcome
        shares = np.exp(split.training_set(dataset).null_prediction())
        usual = OperatingPoint(cut=as_shares(shares) if self.balanced else None)
        return replace(outcome, point=self.decision.applied_to(learned or usual, outcome.stratum_names, shares))

    def describe(self, outcome: Outcome) -> str:
        """A sentence or two, given the outcome as the final model calls it. It is empty if there is nothing to tell."""
        if not isinstance(outcome, Classes) or outcome.point == OperatingPoint():
            return ""
        decision, sentences = self.decision, [outcome.calls_text]
        if decision.is_learned:
            (rule,) = decision.rules
            sentences.append(
                f"That threshold aims at a {rule} of {getattr(decision, rule):g}, and was found anew by "
                "cross-validation inside each training set."
            )
        elif self.balanced and not decision.rules:
            sentences.append("That weighs the classes equally.")
        if outcome.point.prevalence is not None:
            sentences.append("The losses and the accuracy remain those of this cohort's own mix.")
        return " ".join(sentences)


class Aligned(NamedTuple):
    """What came of aligning a tested cohort."""

    assumption: str
    thresholds: tuple[str, str] | None  # before and after, if its case mix moved the threshold

    @classmethod
    def of(cls, assumption: str, usual: Outcome, aligned: Outcome) -> "Aligned":
        before, after = (each.point.threshold if isinstance(each, Classes) else None for each in (usual, aligned))
        if before is None or after is None or f"{before:.3g}" == f"{after:.3g}":
            return cls(assumption, None)
        return cls(assumption, (f"{before:.3g}", f"{after:.3g}"))

    def __str__(self) -> str:
        if self.thresholds is None:
            return self.assumption
        before, after = self.thresholds
        return f"{self.assumption} For that mix, the threshold moves from {before} to {after}.".strip()


def describe_moves(aligned: Mapping[str, Aligned]) -> str:
    """For the figures' caption: the thresholds that they were found at, in these named cohorts."""
    moved = [f"{each.thresholds[1]} in {name}" for name, each in aligned.items() if each.thresholds]
    if not moved:
        return ""
    return f"Allowing for case mix moved the threshold to {series(moved)}, and the figures there are for those calls."


def _inner_splits(dataset: Dataset, split: Split) -> list[Split]:
    """Folds of the training samples, less any that would leave a class with too few patients to learn from."""
    strata, groups = dataset.strata[split.train], dataset.groups[split.train]
    folds = np.unique(dataset.cohorts.numbers[split.train], return_inverse=True)[1]  # Cohorts are left out whole.
    if not folds.any():
        folds = k_folds(strata, groups, FOLDS, generator(split.seed, Stream.THRESHOLD))
    return [
        replace(split, train=split.train[folds != fold], test=split.train[folds == fold], seed=(*split.seed, fold))
        for fold in range(folds.max() + 1)
        if set(strata[folds != fold]) == set(strata) and len(set(groups[folds != fold])) > 1
    ]
