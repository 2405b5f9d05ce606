"""The outcome `Classes`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_numbers, as_text
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, folded, listed, some
from cage_torch.naming import option
from cage_torch.outcomes.classes import metrics
from cage_torch.outcomes.classes.labels import REST, choose_classes, guess_label, read_labels
from cage_torch.outcomes.outcome import Observed, Outcome
from cage_torch.outcomes.question import Question
from cage_torch.wording import Listing

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture

MOST_MISTAKES_LISTED = 10


@dataclass(frozen=True)
class Classes(Outcome):
    """A target is a position in `names`, and a prediction is each class's log-probability."""

    kind = "classes"
    metrics = metrics.METRICS
    ranking = "auc"
    chance = 0.5
    loss = "log_loss"

    names: tuple[Any, ...]  # of two, the positive one is last
    label: str | None = None
    label_pattern: str | None = None

    @property
    def positive(self) -> str | None:
        return str(self.names[1]) if len(self.names) == 2 else None

    @property
    def against_the_rest(self) -> bool:
        return bool(self.names[0] == REST)

    @classmethod
    def observe(cls, cohort: Cohort, question: Question, among: np.ndarray) -> Observed:
        cohort, label = cohort.with_column(question.label or guess_label(cohort.samples), "label column")
        given = read_labels(cohort.samples[label], question.label_pattern)
        positive = question.positive
        if positive == "null" and "null" not in set(given.dropna().map(folded)):
            positive = None  # On the command line, that word also stands for no setting.
        labels, names = choose_classes(given.where(among), listed(question.classes), positive)
        written = as_text(cohort.samples[label])
        notes = _notes(written[among], given[among], labels[among], question.label_pattern)
        targets = pd.Index(names).get_indexer(labels)
        outcome = cls(tuple(names), label, question.label_pattern)
        return Observed(cohort.noting(*notes), outcome, targets, targets >= 0)

    def observe_again(self, cohort: Cohort, column: str) -> Observed:
        given = read_labels(cohort.samples[column], self.label_pattern)
        numbers = {folded(name): number for number, name in enumerate(read_labels(pd.Series(self.names)).fillna(""))}
        other = 0 if self.against_the_rest else -1
        targets = np.array([-1 if pd.isna(name) else numbers.get(folded(name), other) for name in given])
        return Observed(cohort, self, targets, targets >= 0)

    def require_enough(self, targets: np.ndarray, groups: np.ndarray, ids: pd.Index) -> None:
        for number, name in enumerate(self.names):
            members = targets == number
            if members.sum() < 2:
                remedy = f"Correct its label, or list the classes to keep in {option('data.classes', ['A', 'B'])}."
                if len(self.names) > 5 and as_numbers(pd.Series(self.names))[0].notna().all():
                    remedy = (
                        f"The column looks like a measurement; choose a column of classes with {option('data.label')}."
                    )
                raise InputError(
                    f"The class '{name}' of '{self.label}' has {members.sum()} sample to train on "
                    f"({some(ids[members])}), and a class needs at least two. {remedy}"
                )
            if len(set(groups[members])) < 2:
                raise InputError(
                    f"All {members.sum()} samples of the class '{name}' belong to one patient or group, so they "
                    f"cannot be both trained and tested on. Check {option('data.group')} and {option('data.patient')} "
                    f"({option('data.patient', 'none')} ignores a column that does not identify patients), or leave "
                    f"the class out with {option('data.classes')}."
                )

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets

    @property
    def stratum_names(self) -> list[str]:
        return [str(name) for name in self.names]

    @property
    def effect_names(self) -> list[str]:
        return self.stratum_names if self.positive is None else [self.positive]

    def null_prediction(self, counts: np.ndarray) -> np.ndarray:
        """The class shares. An absent class counts as half a sample, so that no prediction is certain."""
        counts = counts.clip(0.5)
        return np.log(counts / counts.sum())

    def score(
        self,
        predicted: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        batches: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        return metrics.score(predicted, targets, weights, batches)

    def contrasts(self, targets: np.ndarray) -> np.ndarray:
        return np.eye(len(self.names))[targets, -len(self.effect_names) :]

    def contrast_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted if self.positive is None else np.diff(predicted)

    def with_prior(self, predicted: np.ndarray, prior: np.ndarray, null: np.ndarray) -> np.ndarray:
        moved = predicted + prior - null
        return moved - np.logaddexp.reduce(moved, axis=-1, keepdims=True)

    def effective_sizes(self, targets: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        counts = np.array([len(set(patients[targets == number])) for number in range(len(self.names))]).clip(1)
        balanced = len(counts) ** 2 / (1 / counts).sum()
        sizes = dict.fromkeys(self.metrics, float(len(set(patients))))
        sizes.update(balanced_accuracy=balanced, auc=0.75 * balanced, sensitivity=balanced)
        if len(counts) == 2:
            sizes.update(sensitivity=counts[1], specificity=counts[0])
        return sizes

    def tabulate(self, predicted: np.ndarray, targets: np.ndarray | None = None) -> pd.DataFrame:
        names = np.array(self.names, object)
        table = pd.DataFrame(np.exp(predicted), columns=[f"probability_{name}" for name in self.names])
        table.insert(0, "prediction", names[predicted.argmax(1)])
        if targets is not None:
            table.insert(0, "label", names[targets])
            table["log_loss"] = -predicted[np.arange(len(targets)), targets]
        return table

    def describe(self, counts: Mapping[str, int]) -> tuple[str, str]:
        marks = {self.positive: " (positive)"}
        line = ", ".join(f"{name} {count}{marks.get(name, '')}" for name, count in counts.items())
        return f"Classes in '{self.label}'", line

    @property
    def metrics_reading(self) -> str:
        reading = (
            "An AUC of 0.5 is chance and 1 is perfect. For log-loss and the Brier score, lower is better. “No genes” "
            "gives every patient the training set's class shares."
        )
        if self.positive is None:
            reading += " Sensitivity, specificity and AUC are means over the classes, each against the rest."
        return reading

    @property
    def methods_text(self) -> list[str]:
        return [] if self.positive is None else [f"The positive class was {self.positive}."]

    def figures(self, predictions: Mapping[str, pd.DataFrame]) -> list["Picture"]:
        from cage_torch.outcomes.classes.figures import classifier_pictures

        return classifier_pictures(predictions, self.stratum_names)

    def worst_predicted(self, predictions: pd.DataFrame) -> Listing:
        tests = predictions.assign(
            wrong=predictions["label"] != predictions["prediction"], probability=np.exp(-predictions["log_loss"])
        )
        samples = tests.groupby(["sample", "label"], as_index=False).agg(
            wrong=("wrong", "sum"), tested=("wrong", "size"), share=("wrong", "mean"), right=("probability", "mean")
        )
        samples = samples[samples["wrong"] > 0].sort_values(["share", "right"], ascending=[False, True])
        worst = samples.head(MOST_MISTAKES_LISTED)
        rows = {
            "Sample": worst["sample"],
            "True class": worst["label"],
            "Wrong": worst["wrong"].astype(str) + " of " + worst["tested"].astype(str),
            "Mean probability of its true class": worst["right"].map("{:.2f}".format),
        }
        reading = "A sample that is wrong every time, and confidently, may be mislabelled or unusual."
        if worst.empty:
            reading = "No held-out sample was misclassified."
        return Listing("Samples most often misclassified", reading, pd.DataFrame(rows))


TWO_CLASSES = Classes((0, 1))


def _notes(written: pd.Series, given: pd.Series, kept: pd.Series, pattern: str | None) -> list[str]:
    """What became of the labels, from how they were `written`, as they were read, and after choosing classes."""
    notes = []
    respelled = given.notna() & (written != given)
    if pattern is None and respelled.any():
        pairs = dict.fromkeys(f"'{a}' as '{b}'" for a, b in zip(written[respelled], given[respelled], strict=True))
        notes.append(f"Merged labels that differ only in case or spaces: {some(pairs)}.")
    unmatched = written.notna() & (pattern is not None)
    reasons = {"with no label": ~unmatched, f"whose label does not match {option('data.label_pattern')}": unmatched}
    for reason, applies in reasons.items():
        ids = given.index[given.isna() & applies]
        if len(ids):
            notes.append(f"Left out {len(ids):,} samples {reason}: {some(ids, 20)}.")
    others = given[kept.isna()].dropna()
    if len(others):
        notes.append(f"Left out {len(others):,} samples of other classes: {some(sorted(others.unique()))}.")
    return notes
