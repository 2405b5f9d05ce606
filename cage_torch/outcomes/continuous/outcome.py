"""The outcome `Continuous`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_numbers
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, some
from cage_torch.naming import option
from cage_torch.outcomes.columns import is_measurement, left_out, read_numbers
from cage_torch.outcomes.concordance import count_pairs
from cage_torch.outcomes.outcome import Metric, Observed, Outcome, Words
from cage_torch.outcomes.question import Question
from cage_torch.wording import Listing

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture
    from cage_torch.outcomes.family import Family

COVERAGE = 0.9
FEWEST_PATIENTS = 15  # Such an interval takes nine in each training set.
MOST_LISTED = 10
COLUMNS = ["prediction", "low", "high"]
METRICS = {
    "r2": Metric("R²", scale="explained"),
    "rmse": Metric("Root mean squared error", is_loss=True, scale="units"),
    "mae": Metric("Mean absolute error", is_loss=True, scale="units"),
    "concordance": Metric("C-index"),
    "coverage": Metric(f"Inside the {COVERAGE:.0%} interval", brief=False),
}


@dataclass(frozen=True)
class Continuous(Outcome):
    """A target is a number. A prediction is one too, and then the two ends of its interval."""

    kind = "continuous"
    experiment = "regression"
    settings = ("label",)
    metrics = METRICS
    ranking = "concordance"
    chance = 0.5
    loss = "rmse"
    pools_splits = True
    also_stated = ("r2",)
    words = Words(stratum="outcome", strata="outcomes", predictions="predicted values", trend="with")

    cuts: tuple[float, ...]  # between its thirds, or between as many parts as its ties allow
    label: str | None = None

    @classmethod
    def of(cls, targets: np.ndarray, label: str | None = None) -> "Continuous":
        values = np.unique(targets)
        thirds = np.quantile(targets, [1 / 3, 2 / 3], method="lower")
        cuts = np.minimum(thirds, values[-2]) if len(values) > 1 else []
        return cls(tuple(np.unique(cuts).tolist()), label)

    @classmethod
    def suits(cls, cohort: Cohort, question: Question) -> bool:
        if question.label is None or question.classes or question.positive or question.label_pattern:
            return False
        cohort, label = cohort.with_column(question.label, "label column")
        return is_measurement(cohort.samples[label])

    @classmethod
    def name_columns(cls, question: Question, annotations: pd.DataFrame) -> list[str]:
        return [question.label or _only_measurement(annotations)]

    @classmethod
    def observe(cls, cohort: Cohort, question: Question, among: np.ndarray) -> Observed:
        cohort, label = cohort.with_column(cls.name_columns(question, cohort.samples)[0], "label column")
        targets = _read(cohort.samples[label].where(among))
        known = ~np.isnan(targets)
        if len(values := np.unique(targets[known])) < 3:
            raise InputError(
                f"'{label}' has too few distinct values to be a measurement: {some(values) or '(none)'}. "
                f"For classes, use {option('experiment', 'classify')}."
            )
        notes = left_out(cohort.samples.index[among & ~known], f"'{label}'")
        return Observed(cohort.noting(*notes), cls.of(targets[known], label), targets, known)

    def on_training(self, targets: np.ndarray, question: Question) -> "Continuous":
        if np.ptp(targets) == 0:
            raise InputError(
                f"'{self.label}' is {targets[0]:g} in every training sample, so there is nothing to learn."
            )
        return self.of(targets, self.label)

    def observe_again(self, cohort: Cohort, column: str) -> Observed:
        targets = _read(cohort.samples[column])
        return Observed(cohort, self, targets, ~np.isnan(targets))

    def require_enough(self, targets: np.ndarray, groups: np.ndarray, ids: pd.Index) -> None:
        if len(targets) < FEWEST_PATIENTS:
            raise InputError(
                f"Only {len(targets)} samples to train on have a value of '{self.label}', and it takes "
                f"{FEWEST_PATIENTS} to fit a model, give it intervals and test it."
            )

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, targets)

    @property
    def stratum_names(self) -> list[str]:
        if not self.cuts:
            return ["all"]
        first, last = f"up to {self.cuts[0]:.4g}", f"above {self.cuts[-1]:.4g}"
        return [first, "in between", last] if len(self.cuts) > 1 else [first, last]

    def can_learn(self, trained_on: set[int], present: set[int]) -> bool:
        return bool(trained_on)

    @property
    def effect_names(self) -> list[str]:
        return [self.label or "value"]

    def family(self) -> "Family":
        from cage_torch.outcomes.continuous.family import Gaussian

        return Gaussian(COVERAGE)

    def null_prediction(self, targets: np.ndarray) -> np.ndarray:
        tail = (1 - COVERAGE) / 2
        return np.array([targets.mean(), *np.quantile(targets, [tail, 1 - tail], method="weibull")])

    def score(
        self,
        predicted: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        batches: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        weights = np.ones((1, len(targets))) if weights is None else weights
        pairs = count_pairs(predicted[:, :, 0], -targets, np.ones(len(targets), bool), weights, batches)
        scores = self.pooled_score(predicted, targets, weights, batches) | {"concordance": pairs.concordance()}
        return {name: scores[name] for name in METRICS}

    def pooled_score(
        self, predicted: np.ndarray, targets: np.ndarray, weights: np.ndarray, batches: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        def mean(values: np.ndarray) -> np.ndarray:
            return (weights @ values.T).ravel() / weights.sum(1)

        value, low, high = np.moveaxis(predicted, 2, 0)
        batch_means = (
            pd.Series(targets).groupby(np.zeros(len(targets)) if batches is None else batches).transform("mean")
        )
        squared_error, variance = (
            mean(np.square(value - targets)),
            mean(np.square(targets - batch_means.to_numpy())[None]),
        )
        return {
            "r2": 1 - squared_error / np.where(variance > 0, variance, np.nan),
            "rmse": np.sqrt(squared_error),
            "mae": mean(np.abs(value - targets)),
            "coverage": mean((low <= targets) & (targets <= high)),
        }

    def contrasts(self, targets: np.ndarray) -> np.ndarray:
        return ((targets - targets.mean()) / (targets.std() or 1))[:, None]

    def contrast_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, :1]

    def with_prior(self, predicted: np.ndarray, prior: np.ndarray, null: np.ndarray) -> np.ndarray:
        return predicted + prior[..., :1] - null[0]

    def difference(self, predicted: np.ndarray, other: np.ndarray) -> float:
        """How far predictions move on average, as a share of their interval's width."""
        return float(np.abs(predicted - other)[:, 0].mean() / max((predicted[:, 2] - predicted[:, 1]).mean(), 1e-300))

    def effective_sizes(self, targets: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        count = float(len(set(patients)))
        # Each patient is ranked among all the others, which is worth about two coin tosses.
        return dict.fromkeys(METRICS, count) | {"concordance": 2 * count}

    def tabulate(self, predicted: np.ndarray, targets: np.ndarray | None = None) -> pd.DataFrame:
        table = pd.DataFrame(predicted, columns=COLUMNS)
        if targets is not None:
            table.insert(0, "observed", targets)
            table["error"] = predicted[:, 0] - targets
        return table

    @classmethod
    def is_tabulated(cls, columns: Sequence[str]) -> bool:
        return list(columns) == COLUMNS

    def summarise(self, predictions: pd.DataFrame) -> str:
        values = predictions["prediction"]
        return f"{len(values):,} values from {values.min():.4g} to {values.max():.4g}, with {COVERAGE:.0%} intervals"

    @property
    def subject(self) -> str:
        return f"the value of '{self.label}'" if self.label else "a measurement"

    def describe(self, counts: Mapping[str, int]) -> tuple[str, str]:
        return f"Values of '{self.label}'", ", ".join(f"{count} {name}" for name, count in counts.items())

    @property
    def metrics_reading(self) -> str:
        return (
            f"R² is the share of the variance of '{self.label}' that is predicted: 0 is no better than its mean, and 1 "
            "is perfect. The errors are in its own units. The C-index is the share of pairs of patients that are put "
            "in the right order, where 0.5 is chance. “No genes” gives every patient the training set's mean."
        )

    @property
    def methods_text(self) -> list[str]:
        return [
            f"The outcome was {self.label}, as a continuous value. R², the errors and the intervals' coverage were "
            f"computed over all held-out predictions together. {COVERAGE:.0%} prediction intervals came from each "
            "training set's out-of-fold errors."
        ]

    def figures(self, predictions: Mapping[str, pd.DataFrame]) -> list["Picture"]:
        from cage_torch.outcomes.continuous.figures import regression_pictures

        return regression_pictures(_by_sample(next(iter(predictions.values()))), str(self.label), COVERAGE)

    def worst_predicted(self, predictions: pd.DataFrame) -> Listing:
        samples = _by_sample(predictions)
        worst = samples.loc[samples["error"].abs().nlargest(MOST_LISTED).index].map("{:.4g}".format)
        rows = {
            "Sample": worst.index,
            "Observed": worst["observed"].to_numpy(),
            "Predicted": worst["prediction"].to_numpy(),
            f"{COVERAGE:.0%} interval": (worst["low"] + " to " + worst["high"]).to_numpy(),
        }
        reading = "A sample that lies far outside its interval may be misrecorded or unusual."
        return Listing("Largest errors", reading, pd.DataFrame(rows))


def _read(column: pd.Series) -> np.ndarray:
    return read_numbers(column, f"Correct or empty them; or, for classes, use {option('experiment', 'classify')}.")


def _only_measurement(annotations: pd.DataFrame) -> str:
    numeric = [str(name) for name, column in annotations.items() if as_numbers(column)[0].nunique() > 2]
    if len(numeric) != 1:
        raise InputError(
            f"Say which column holds the measurement, with {option('data.label')}. Choose from: "
            f"{some(numeric, 40) or '(none)'}."
        )
    return numeric[0]


def _by_sample(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions[["observed", *COLUMNS, "error"]].astype(float).groupby(predictions["sample"]).mean()
