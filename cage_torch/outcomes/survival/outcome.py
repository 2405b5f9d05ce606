"""The outcome `Survival`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, folded, listed, some
from cage_torch.naming import option
from cage_torch.outcomes.columns import left_out
from cage_torch.outcomes.outcome import Metric, Observed, Outcome, Words
from cage_torch.outcomes.question import Question
from cage_torch.outcomes.survival import metrics
from cage_torch.outcomes.survival.curves import kaplan_meier
from cage_torch.outcomes.survival.metrics import spelled
from cage_torch.outcomes.survival.reading import read_times, require_one_coding, sort_events, stack
from cage_torch.wording import Listing, plural, series

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture
    from cage_torch.outcomes.family import Family

RISK_GROUPS = ("low", "middle", "high")
FEWEST_EVENTS = 5  # to fit a model; it takes twice as many to test it too
MOST_HORIZONS = 6
MOST_LISTED = 10
FEWEST_TO_SHOW_UNIT = 5  # samples. Fewer may all have been followed briefly.
OTHER_UNIT = 5  # Follow-up that is so many times as long may be in months for years, or in days.


@dataclass(frozen=True)
class Survival(Outcome):
    """A target is an (event, time). A prediction is a risk score, a group, and the chance of surviving each horizon."""

    kind = "survival"
    experiment = "survival"
    settings = ("event", "time", "event_value", "horizons")
    ranking = "concordance"
    chance = 0.5
    loss = "brier"
    pools_splits = True
    words = Words(stratum="outcome", strata="outcomes", predictions="chances of survival", trend="with")

    horizons: tuple[float, ...]
    middle: float  # the median time of an event, which parts early ones from late
    longest: float  # the last follow-up
    label: str | None = None  # the column of events
    time: str | None = None
    event_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] = ()

    @classmethod
    def of(cls, targets: np.ndarray, horizons: Any = None, name: str = "y") -> "Survival":
        """The outcome that suits these targets, unless they are too poor to learn from."""
        time, event = targets["time"], targets["event"]
        if event.sum() < FEWEST_EVENTS:
            raise InputError(_too_few(f"{plural(int(event.sum()), 'event')} in {len(time):,} samples", name))
        if time[event].min() == time.max():
            raise InputError(
                f"Every event in '{name}' is at the last time, {time.max():g}, so the times put no one in order. To "
                f"predict who has the event, use {option('experiment', 'classify')}."
            )
        chosen = _usual_horizons(targets) if horizons is None else _checked_horizons(horizons, time.max())
        return cls(chosen, float(np.median(time[event])), float(time.max()))

    @classmethod
    def suits(cls, cohort: Cohort, question: Question) -> bool:
        return question.time is not None or question.event is not None

    @classmethod
    def name_columns(cls, question: Question, annotations: pd.DataFrame) -> list[str]:
        if question.time is None or question.event is None:
            raise InputError(
                f"Name the column of follow-up times in {option('data.time')}, and the one that says whether each "
                f"ended in the event in {option('data.event')}. Choose from: {some(annotations, 40) or '(none)'}."
            )
        return [question.event, question.time]

    @classmethod
    def observe(cls, cohort: Cohort, question: Question, among: np.ndarray) -> Observed:
        event, time = cls.name_columns(question, cohort.samples)
        cohort, time = cohort.with_column(time, "time column")
        cohort, event = cohort.with_column(event, "event column")
        if time == event:
            raise InputError(
                f"{option('data.time')} and {option('data.event')} must be two columns, not both '{time}'."
            )
        events, censored = sort_events(cohort.samples[event][among], listed(question.event_value))
        targets, known = _read(cohort.samples[time].where(among), cohort.samples[event], events)
        outcome = cls.of(targets[known], question.horizons, event)
        outcome = replace(outcome, label=event, time=time, event_values=tuple(events), censored_values=tuple(censored))
        notes = left_out(cohort.samples.index[among & ~known], f"'{time}' or '{event}'")
        return Observed(cohort.noting(*notes), outcome, targets, known)

    def on_training(self, targets: np.ndarray, question: Question) -> "Survival":
        own = self.of(targets, question.horizons, str(self.label))
        return replace(self, horizons=own.horizons, middle=own.middle, longest=own.longest)

    def require_one_coding(self, annotations: pd.DataFrame, sources: np.ndarray) -> None:
        require_one_coding(annotations[self.label], sources)

    def caveats(self, targets: np.ndarray) -> list[str]:
        longest = targets["time"].max()
        is_long_enough = longest > self.longest / OTHER_UNIT or len(targets) < FEWEST_TO_SHOW_UNIT
        if is_long_enough and longest < self.longest * OTHER_UNIT:
            return []
        return [
            f"The tested cohort's follow-up runs to {longest:g}, against {self.longest:g} in training. If its times "
            "are in another unit, convert them: until then, only the C-index means anything."
        ]

    def observe_again(self, cohort: Cohort, column: str) -> Observed:
        if self.time is None:
            raise InputError(
                "This model was not trained on named columns, so it cannot find the times to be scored by."
            )
        cohort, time = cohort.with_column(self.time, "time column")
        written = set(as_categories(cohort.samples[column]).dropna().map(folded))
        is_coded_alike = written <= set(map(folded, self.event_values + self.censored_values))
        try:
            events = self.event_values if is_coded_alike else sort_events(cohort.samples[column])[0]
        except InputError:
            raise InputError(
                f"The predictions cannot be scored, as it is not certain which values of '{column}' mean the event: "
                f"{some(sorted(written))}. Write it as in training, where that was {some(self.event_values)}, and "
                f"censoring was {some(self.censored_values)}."
            ) from None
        return Observed(cohort, self, *_read(cohort.samples[time], cohort.samples[column], events))

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.label, self.time) if name is not None]

    def recorded(self, targets: np.ndarray) -> list[np.ndarray]:
        return [targets["event"].astype(int), targets["time"]]

    def require_enough(self, targets: np.ndarray, groups: np.ndarray, ids: pd.Index) -> None:
        count = len(set(groups[targets["event"]]))
        if len(set(groups)) < 2 * FEWEST_EVENTS <= targets["event"].sum():
            raise InputError(
                f"There are only {len(set(groups))} patients or groups, and it takes events in {2 * FEWEST_EVENTS} to "
                f"fit and test a model. For sites, use {option('data.cohort')} in place of {option('data.group')}."
            )
        if count < 2 * FEWEST_EVENTS:
            raise InputError(_too_few(f"events in only {count} of its patients or groups", self.label))

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return np.where(targets["event"], targets["time"] > self.middle, 2)

    @property
    def stratum_names(self) -> list[str]:
        return ["early event", "late event", "censored"]

    def can_learn(self, trained_on: set[int], present: set[int]) -> bool:
        return bool(trained_on - {2})

    @property
    def effect_names(self) -> list[str]:
        return ["risk"]

    def family(self) -> "Family":
        from cage_torch.outcomes.survival.family import ProportionalHazards

        return ProportionalHazards(self.horizons)

    def null_prediction(self, targets: np.ndarray) -> np.ndarray:
        return np.array([0, 1, *kaplan_meier(targets).at(self.horizons)])

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return metrics.metrics_at(self.horizons)

    def score(
        self,
        predicted: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        batches: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        weights = np.ones((1, len(targets))) if weights is None else weights
        ranking = metrics.concordances(predicted[:, :, 0], targets, weights, batches, until=self.horizons[-1])
        return ranking | self.pooled_score(predicted, targets, weights, batches)

    def pooled_score(
        self, predicted: np.ndarray, targets: np.ndarray, weights: np.ndarray, batches: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        return metrics.at_horizons(predicted[:, :, 2:], targets, weights, self.horizons)

    def contrasts(self, targets: np.ndarray) -> np.ndarray:
        """Peto's scores: about the share of samples that outlive each one, less the share that it outlives."""
        curve, time = kaplan_meier(targets), targets["time"]
        return (curve.at(time) + targets["event"] * curve.at(time, just_before=True) - 1)[:, None]

    def contrast_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, :1]

    def with_prior(self, predicted: np.ndarray, prior: np.ndarray, null: np.ndarray) -> np.ndarray:
        joined, prior_score = predicted.copy(), prior[..., :1] - null[0]
        joined[..., :1] += prior_score
        joined[..., 2:] **= np.exp(prior_score)
        return joined

    def difference(self, predicted: np.ndarray, other: np.ndarray) -> float:
        """The most that the chance of surviving a horizon moves, on average."""
        return float(np.abs(predicted - other)[:, 2:].mean(0).max())

    def effective_sizes(self, targets: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        everyone, events = len(set(patients)), max(1, len(set(patients[targets["event"]])))
        # Each event is ranked among all who outlive it, which is worth about three coin tosses.
        return dict.fromkeys(self.metrics, float(everyone)) | dict.fromkeys(
            ("concordance", "uno_concordance"), 3.0 * events
        )

    def tabulate(self, predicted: np.ndarray, targets: np.ndarray | None = None) -> pd.DataFrame:
        truth = {} if targets is None else {"time": targets["time"], "event": targets["event"].astype(int)}
        groups = np.array(RISK_GROUPS, object)[predicted[:, 1].astype(int)]
        chances = dict(zip(self.chance_columns, predicted[:, 2:].T, strict=True))
        return pd.DataFrame({**truth, "risk_score": predicted[:, 0], "risk_group": groups, **chances})

    @property
    def chance_columns(self) -> list[str]:
        return [f"survival_at_{spelled(horizon)}" for horizon in self.horizons]

    @classmethod
    def is_tabulated(cls, columns: Sequence[str]) -> bool:
        chances = all(name.startswith("survival_at_") for name in columns[2:])
        return list(columns[:2]) == ["risk_score", "risk_group"] and chances

    def summarise(self, predictions: pd.DataFrame) -> str:
        return ", ".join(f"{(predictions['risk_group'] == name).sum()} at {name} risk" for name in RISK_GROUPS)

    @property
    def subject(self) -> str:
        return f"survival to {self._horizons_text}"

    @property
    def _horizons_text(self) -> str:
        return series(list(map(spelled, self.horizons))) + (f" (in the units of '{self.time}')" if self.time else "")

    def describe(self, counts: Mapping[str, int]) -> tuple[str, str]:
        censored = counts["censored"]
        events = f"{plural(sum(counts.values()) - censored, 'event')} ({some(self.event_values)})"
        others = f"{censored:,} censored" + (f" ({some(self.censored_values)})" if self.censored_values else "")
        return f"Follow-up in '{self.time}' and '{self.label}'", f"{events}, {others}"

    @property
    def metrics_reading(self) -> str:
        return (
            "The C-index is Harrell's concordance: the share of pairs in which the patient of higher risk has the "
            "event first. 0.5 is chance and 1 is perfect; Uno's allows for censoring. Brier scores (lower is better) "
            f"judge the chances of surviving to {self._horizons_text}. Observed ÷ expected events is 1 if those "
            "chances are right on the whole. “No genes” gives every patient the training set's Kaplan-Meier curve."
        )

    @property
    def methods_text(self) -> list[str]:
        return [
            f"The outcome was the time in {self.time} to an event in {self.label}, where an early event is one up to "
            f"{self.middle:g}. Brier scores and calibration at {self._horizons_text} were computed over all held-out "
            "predictions together and, like Uno's concordance up to the last of those times, were weighted by the "
            "inverse probability of censoring. Risk groups were cut at the thirds of each training set's out-of-fold "
            "scores."
        ]

    def figures(self, predictions: Mapping[str, pd.DataFrame]) -> list["Picture"]:
        from cage_torch.outcomes.survival.figures import survival_pictures

        horizons = dict(zip(self.chance_columns, self.horizons, strict=True))
        return survival_pictures(next(iter(predictions.values())), RISK_GROUPS, horizons, str(self.time))

    def worst_predicted(self, predictions: pd.DataFrame) -> Listing:
        errors = pd.DataFrame(predictions[["sample", "time", "event"]])
        for column, horizon in zip(self.chance_columns, self.horizons, strict=True):
            survived, chance = predictions["time"] > horizon, predictions[column]
            errors[column] = chance.where(survived, 1 - chance).where(survived | (predictions["event"] == 1))
        samples = errors.groupby(["sample", "time", "event"]).mean().min(axis=1).dropna()
        worst = samples.nsmallest(MOST_LISTED).rename("chance").reset_index()
        rows = {
            "Sample": worst["sample"],
            "Time": worst["time"].map("{:g}".format),
            "Ended in": worst["event"].map({1: "the event", 0: "censoring"}),
            "Least chance given to what happened": worst["chance"].map("{:.2f}".format),
        }
        reading = "An early event at low risk, or a long survival at high risk, may be misrecorded or unusual."
        return Listing("Most surprising patients", reading, pd.DataFrame(rows))


def _read(times: pd.Series, events: pd.Series, event_values: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The targets, and which samples have one."""
    time, written = read_times(times), as_categories(events)
    happened = written.map(folded, na_action="ignore").isin([folded(each) for each in event_values])
    return stack(happened.to_numpy(), time), ~np.isnan(time) & written.notna().to_numpy()


def _too_few(found: str, name: str | None) -> str:
    return (
        f"There are too few events: '{name}' has {found}. It takes {FEWEST_EVENTS} to fit a model, and "
        f"{2 * FEWEST_EVENTS} to test it too. Check which value means the event, or study a commoner one."
    )


def _usual_horizons(targets: np.ndarray) -> tuple[float, ...]:
    """The quartiles of the events' times, rounded, as far as anyone was followed past them."""
    last = float(targets["time"].max())
    quartiles = np.quantile(targets["time"][targets["event"]], [0.25, 0.5, 0.75])
    rounded = sorted({float(f"{each:.2g}") for each in quartiles})
    first = float(targets["time"][targets["time"] > 0].min())
    return tuple(each for each in rounded if 0 < each < last) or (first / 2,)


def _checked_horizons(given: Any, last: float) -> tuple[float, ...]:
    try:
        horizons = np.unique(np.asarray(given, float))
    except (TypeError, ValueError):
        horizons = np.empty(0)
    if not 0 < len(horizons) <= MOST_HORIZONS or not ((horizons > 0) & (horizons < last)).all():
        raise InputError(
            f"{option('data.horizons')} must be 1 to {MOST_HORIZONS} times above 0 and before the last follow-up, "
            f"{last:g}, in the same units; not {given}."
        )
    return tuple(horizons.tolist())
