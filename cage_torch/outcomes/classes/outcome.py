"""The outcome `Classes`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_text
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, folded, listed, some
from cage_torch.naming import option
from cage_torch.outcomes.classes import metrics, mix
from cage_torch.outcomes.classes.labels import REST, choose_classes, guess_label, read_labels
from cage_torch.outcomes.classes.listings import each_class, mistakes
from cage_torch.outcomes.classes.operating_point import OperatingPoint, as_shares
from cage_torch.outcomes.classes.usefulness import predictive_values
from cage_torch.outcomes.outcome import Bounded, Metric, Mix, Observed, Outcome
from cage_torch.outcomes.question import Question
from cage_torch.wording import Listing

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture
    from cage_torch.outcomes.family import Family


@dataclass(frozen=True)
class Classes(Outcome):
    """A target is a position in `names`, and a prediction is each class's log-probability."""

    kind = "classes"
    experiment = "classify"
    settings = ("label", "label_pattern", "classes", "positive")
    metrics = metrics.METRICS
    ranking = "auc"
    chance = 0.5
    loss = "log_loss"

    names: tuple[Any, ...]  # of two, the positive one is last
    label: str | None = None
    label_pattern: str | None = None
    point: OperatingPoint = field(default_factory=OperatingPoint)

    @property
    def positive(self) -> str | None:
        return str(self.names[1]) if len(self.names) == 2 else None

    @property
    def against_the_rest(self) -> bool:
        return bool(self.names[0] == REST)

    @classmethod
    def name_columns(cls, question: Question, annotations: pd.DataFrame) -> list[str]:
        return [question.label or guess_label(annotations)]

    @classmethod
    def observe(cls, cohort: Cohort, question: Question, among: np.ndarray) -> Observed:
        cohort, label = cohort.with_column(cls.name_columns(question, cohort.samples)[0], "label column")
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
            if not members.any():
                others = some(each for place, each in enumerate(self.names) if (targets == place).any())
                raise InputError(
                    f"The class '{name}' of '{self.label}' is only in the validation cohort; training has {others}. "
                    f"Spell the classes alike, or list those to keep in {option('data.classes', ['A', 'B'])}."
                )
            if members.sum() < 2:
                remedy = f"Correct its label, or list the classes to keep in {option('data.classes', ['A', 'B'])}."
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

    def family(self) -> "Family":
        from cage_torch.outcomes.classes.family import Binomial

        return Binomial(self)

    def null_prediction(self, targets: np.ndarray) -> np.ndarray:
        return self.log_shares(np.bincount(targets, minlength=len(self.names)))

    def log_shares(self, counts: np.ndarray) -> np.ndarray:
        """An absent class counts as half a sample, so that no prediction is certain."""
        counts = counts.clip(0.5)
        return np.log(counts / counts.sum())

    def find_mix(
        self, scores: np.ndarray, predict: Callable[[Mix], np.ndarray], counts: np.ndarray, prevalence: Any
    ) -> Mix:
        training = np.exp(self.log_shares(counts))
        if prevalence is None:
            shares, sd = mix.estimate_shares(scores, training)
            assumption = (
                f"Its case mix is estimated from the scores as {self._mix_text(shares)}, give or take "
                f"{max(1, 200 * sd.max()):.0f} points; training had {self._mix_text(training)}."
            )
        else:
            given = mix.given_shares(prevalence, self.stratum_names)
            shares = mix.realised_shares(scores, given)
            assumption = f"Its case mix is taken as given: {self._mix_text(given)}."
        offsets = mix.matching_offsets(lambda tried: predict(Mix(tried, shares, "")), shares, len(scores))
        return Mix(offsets, shares, assumption)

    def under_mix(self, predicted: np.ndarray, counts: np.ndarray, prevalence: Any) -> tuple[np.ndarray, Mix]:
        scores = self.contrast_scores(predicted).T
        sd = scores.std(1).clip(1)  # A model with no genes has none.

        def predict(tried: Mix) -> np.ndarray:
            moves = np.pad(tried.offsets * sd, (len(self.names) - len(scores), 0))
            return self.with_prior(predicted, moves, np.zeros(len(self.names)))

        found = self.find_mix(scores, predict, counts, prevalence)
        return predict(found), found

    def _mix_text(self, shares: np.ndarray) -> str:
        return ", ".join(f"{share:.0%} {name}" for name, share in zip(self.names, shares, strict=True))

    def difference(self, predicted: np.ndarray, other: np.ndarray) -> float:
        """The share of calls that differ or, if that is more, the probability that moves."""
        moved = np.abs(np.exp(predicted) - np.exp(other)).sum(1).mean() / 2
        return float(max(moved, np.mean(predicted.argmax(1) != other.argmax(1))))

    def score(
        self,
        predicted: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        batches: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        return metrics.score(predicted, targets, weights, batches, self.point.calls(predicted))

    @property
    def derived_metrics(self) -> Mapping[str, Metric]:
        return {} if self.positive is None else metrics.PREDICTIVE_VALUES

    def derive(self, found: Mapping[str, Bounded], targets: np.ndarray) -> dict[str, Bounded]:
        if self.positive is None:
            return {}
        prevalence = targets.mean() if self.point.prevalence is None else self.point.prevalence[1]
        return predictive_values(found["sensitivity"], found["specificity"], prevalence)

    @property
    def cut(self) -> np.ndarray:
        return self.point.own_cut()

    def at(self, cut: np.ndarray) -> "Classes":
        return replace(self, point=OperatingPoint(tuple(cut.tolist()))) if len(cut) else self

    def assuming(self, found: Mix, counts: np.ndarray, *, keep_population: bool) -> "Classes":
        if found.shares is None:
            return self
        point = self.point
        if point.prevalence is None or not keep_population:
            point = replace(point.for_population(found.shares, np.exp(self.log_shares(counts))), prevalence=None)
            if point.cut is not None and not point.is_fixed:  # It moves as the probabilities did.
                point = replace(
                    point, cut=as_shares((1 - found.doubt) * np.array(point.cut) + found.doubt * found.shares)
                )
        return replace(self, point=replace(point, assumed=as_shares(found.shares)))

    def restate(self, predicted: np.ndarray) -> np.ndarray:
        return self.point.restate(predicted)

    @property
    def calls_text(self) -> str:
        """How calls are made, and for which population."""
        point, sentences = self.point, []
        if point.prevalence is not None:
            shares = [f"{100 * share:.3g}%" for share in point.prevalence]
            mixed = ", ".join(f"{share} {name}" for name, share in zip(self.names, shares, strict=True))
            population = f"a population of {mixed}" if self.positive is None else f"a prevalence of {shares[1]}"
            sentences.append(f"Probabilities and predictive values are for {population}.")
        if self.positive is not None:
            sentences.append(f"The model calls {self.positive} above a probability of {point.threshold or 0.5:.3g}.")
        elif point.cut is None:
            sentences.append("The model calls the most probable class.")
        else:
            sentences.append("The model calls the class whose probability is the largest multiple of its share.")
        return " ".join(sentences)

    def contrasts(self, targets: np.ndarray) -> np.ndarray:
        return np.eye(len(self.names))[targets, -len(self.effect_names) :]

    def contrast_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted if self.positive is None else np.diff(predicted)

    def predicted_strata(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.argmax(1)

    def with_prior(self, predicted: np.ndarray, prior: np.ndarray, null: np.ndarray) -> np.ndarray:
        moved = predicted + prior - null
        return moved - np.logaddexp.reduce(moved, axis=-1, keepdims=True)

    def effective_sizes(self, targets: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        counts = np.array([len(set(patients[targets == number])) for number in range(len(self.names))]).clip(1)
        balanced = len(counts) ** 2 / (1 / counts).sum()
        sizes = dict.fromkeys(self.metrics, float(len(set(patients))))
        sizes.update(balanced_accuracy=balanced, auc=1.5 * balanced, sensitivity=balanced)
        if len(counts) == 2:
            sizes.update(sensitivity=counts[1], specificity=counts[0])
        return sizes

    def tabulate(self, predicted: np.ndarray, targets: np.ndarray | None = None) -> pd.DataFrame:
        names = np.array(self.names, object)
        table = pd.DataFrame(np.exp(predicted), columns=[f"probability_{name}" for name in self.names])
        table.insert(0, "prediction", names[self.point.calls(predicted)])
        if targets is not None:
            table.insert(0, "label", names[targets])
            table["log_loss"] = -predicted[np.arange(len(targets)), targets]
        return table

    @classmethod
    def is_tabulated(cls, columns: Sequence[str]) -> bool:
        probabilities = [name.startswith("probability_") for name in columns[1:]]
        return len(probabilities) > 1 and all(probabilities) and columns[0] == "prediction"

    def summarise(self, predictions: pd.DataFrame) -> str:
        return some(f"{count} {name}" for name, count in predictions["prediction"].value_counts().items())

    @property
    def subject(self) -> str:
        return f"the classes {some(self.names)}"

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
        from cage_torch.outcomes.classes.usefulness_figures import usefulness_pictures

        names = self.stratum_names
        prevalence = dict(zip(names, self.point.prevalence or (), strict=False))
        return classifier_pictures(predictions, names, prevalence) + usefulness_pictures(predictions, names, prevalence)

    def listings(self, predictions: pd.DataFrame) -> list[Listing]:
        return [each_class(predictions, self.stratum_names, self.point.prevalence)] if self.positive is None else []

    def worst_predicted(self, predictions: pd.DataFrame) -> Listing:
        return mistakes(predictions, self.stratum_names, self.point.prevalence)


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
