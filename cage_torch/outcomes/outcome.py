"""What every kind of outcome provides, so that nothing else needs to know which kind it has.

An outcome holds no samples. Its methods take `targets`, an array with one entry a sample, and `predicted`,
which is [samples, columns]. What an entry and a column are is the outcome's own affair.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError
from cage_torch.naming import option
from cage_torch.outcomes.question import Question
from cage_torch.wording import Listing

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture
    from cage_torch.outcomes.family import Family


class Metric(NamedTuple):
    """More of it is better, unless it `is_loss`."""

    title: str
    is_loss: bool = False
    unseen_error: float = 0.0  # for a loss, what one confident mistake costs
    brief: bool = True  # whether a short table shows it
    # A share lies between 0 and 1, a ratio above 0, and a share that is explained below 1. Units are the outcome's.
    scale: Literal["share", "ratio", "explained", "units"] = "share"

    def spell(self, value: float, decimals: int = 2, sign: str = "") -> str:
        """In the outcome's units, which may be of any size, with three digits or as many as precede the point."""
        if not np.isfinite(value):
            return "undefined"
        if self.scale == "units" and value:
            decimals = max(0, 2 - int(np.floor(np.log10(abs(value)))))
        return f"{value:{sign}.{min(decimals, 12)}f}"


class Words(NamedTuple):
    """What sentences about any outcome call this one's parts."""

    stratum: str = "class"
    strata: str = "classes"
    predictions: str = "probabilities"
    trend: str = "in"  # A gene is higher in a class, or with a risk.


class Bounded(NamedTuple):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float


class Observed(NamedTuple):
    """An outcome as a cohort's columns give it."""

    cohort: Cohort  # with those columns among its annotations, and notes on what was left out
    outcome: "Outcome"
    targets: np.ndarray
    known: np.ndarray  # which samples have a target


class Mix(NamedTuple):
    """What is assumed of the patients in a cohort that is aligned."""

    offsets: np.ndarray  # [effects], to add to each score, in its standard deviations
    shares: np.ndarray | None  # of each stratum, where they are taken to differ from those in training
    assumption: str  # a sentence
    doubt: float = 0.0  # the share of every probability that went over to `shares`


class Outcome(ABC):
    """A frozen dataclass of plain values, which `run.json` stores."""

    kind: ClassVar[str]
    experiment: ClassVar[str]  # the one that is recommended for it
    settings: ClassVar[tuple[str, ...]]  # the fields of a `Question` that define it; the first names its `label`
    words: ClassVar[Words] = Words()
    ranking: ClassVar[str]  # the metric that is tested against chance
    chance: ClassVar[float]  # its value when nothing is known
    loss: ClassVar[str]  # the metric by which models are compared
    also_stated: ClassVar[tuple[str, ...]] = ()  # the metrics that a verdict gives besides those two
    pools_splits: ClassVar[bool] = False  # whether it has a `pooled_score`
    label: str | None  # the column that it came from

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]: ...

    @classmethod
    def suits(cls, cohort: Cohort, question: Question) -> bool:
        """Whether the question plainly asks for this kind, where an experiment takes any."""
        return False

    @classmethod
    @abstractmethod
    def name_columns(cls, question: Question, annotations: pd.DataFrame) -> list[str]:
        """Its `columns`, as the user wrote them or as they can be guessed."""

    @property
    def columns(self) -> list[str]:
        """All that it came from, with the `label` first."""
        return [] if self.label is None else [self.label]

    def recorded(self, targets: np.ndarray) -> list[np.ndarray]:
        """What each of those columns says: integers for codes, and floats for measurements."""
        return [targets]

    @classmethod
    @abstractmethod
    def observe(cls, cohort: Cohort, question: Question, among: np.ndarray) -> Observed:
        """Define the outcome from the samples where `among` is true."""

    def on_training(self, targets: np.ndarray, question: Question) -> "Outcome":
        """With all that `observe` took from the targets taken from these alone."""
        return self

    def require_one_coding(self, annotations: pd.DataFrame, sources: np.ndarray) -> None:
        """Stop if cohorts that were joined may mean different things by one value."""
        return

    def caveats(self, targets: np.ndarray) -> list[str]:
        """What looks amiss in a later cohort's targets."""
        return []

    @abstractmethod
    def observe_again(self, cohort: Cohort, column: str) -> Observed:
        """Read this very outcome in a later cohort."""

    @abstractmethod
    def require_enough(self, targets: np.ndarray, groups: np.ndarray, ids: pd.Index) -> None:
        """Stop if these training samples cannot be both learned from and tested on."""

    @abstractmethod
    def strata(self, targets: np.ndarray) -> np.ndarray:
        """Numbers from 0, which every split keeps in proportion."""

    @property
    @abstractmethod
    def stratum_names(self) -> list[str]: ...

    def count(self, targets: np.ndarray) -> dict[str, int]:
        counts = np.bincount(self.strata(targets), minlength=len(self.stratum_names))
        return dict(zip(self.stratum_names, counts.tolist(), strict=True))

    @property
    @abstractmethod
    def effect_names(self) -> list[str]:
        """What each of a linear predictor's scores is a score of."""

    def can_learn(self, trained_on: set[int], present: set[int]) -> bool:
        """Whether a model that is trained on some strata can predict all those that are present."""
        return trained_on == present

    @abstractmethod
    def family(self) -> "Family":
        """How it is regressed on genes. Only this loads PyTorch."""

    @abstractmethod
    def null_prediction(self, targets: np.ndarray) -> np.ndarray:
        """[columns]: the best prediction with no genes, given the training targets."""

    def find_mix(
        self, scores: np.ndarray, predict: Callable[[Mix], np.ndarray], counts: np.ndarray, prevalence: Any
    ) -> Mix:
        """Allow for the patients of a cohort whose genes were given the training cohort's means and SDs.

        `scores` is [effects, samples], `predict` gives the predictions under a mix, and `counts` are those of training.
        """
        if prevalence is not None:
            raise InputError(f"{option('prevalence')} is the share of a class, and this model predicts no classes.")
        return Mix(np.zeros(len(scores)), None, "Its patients are assumed to be, on the whole, like those in training.")

    def under_mix(self, predicted: np.ndarray, counts: np.ndarray, prevalence: Any) -> tuple[np.ndarray, Mix]:
        """The same for a model of which only the predictions are known. Gives the new ones."""
        return predicted, self.find_mix(predicted.T, lambda mix: predicted, counts, prevalence)

    @abstractmethod
    def difference(self, predicted: np.ndarray, other: np.ndarray) -> float:
        """How much two predictions for the same samples differ, where 0.1 is enough to matter."""

    @abstractmethod
    def score(
        self,
        predicted: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        batches: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """Every metric, of [models, samples, columns] or of one model under [weightings, samples].

        Given `batches`, no metric but a loss may credit what differs between them.
        """

    def pooled_score(
        self, predicted: np.ndarray, targets: np.ndarray, weights: np.ndarray, batches: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """Those of the metrics that small test sets would bias, and that are estimated from all splits together."""
        return {}

    @property
    def derived_metrics(self) -> Mapping[str, Metric]:
        """Those that follow from the others' estimates, and are not scored split by split."""
        return {}

    def derive(self, found: Mapping[str, Bounded], targets: np.ndarray) -> dict[str, Bounded]:
        """The `derived_metrics`, given the other estimates and the tested samples' targets."""
        return {}

    @property
    def cut(self) -> np.ndarray:
        """The numbers by which a predictor's own predictions become calls. It is empty if none are needed."""
        return np.empty(0)

    def at(self, cut: np.ndarray) -> "Outcome":
        """The outcome that scores a predictor's own predictions by this `cut`."""
        return self

    def assuming(self, found: Mix, counts: np.ndarray, *, keep_population: bool) -> "Outcome":
        """The outcome of a predictor that was moved from the training `counts` to this mix."""
        return self

    def restate(self, predicted: np.ndarray) -> np.ndarray:
        """A predictor's own predictions, for the population where they will be used."""
        return predicted

    @abstractmethod
    def contrasts(self, targets: np.ndarray) -> np.ndarray:
        """[samples, effects]: numbers with which a gene that matters would be correlated."""

    @abstractmethod
    def contrast_scores(self, predicted: np.ndarray) -> np.ndarray:
        """[samples, effects]: numbers that a good prediction raises with those `contrasts`."""

    def predicted_strata(self, predicted: np.ndarray) -> np.ndarray:
        """Numbers from 0 for samples whose predictions are alike."""
        return pd.Series(self.contrast_scores(predicted)[:, 0]).rank(pct=True).mul(2.999).to_numpy(int)

    @abstractmethod
    def with_prior(self, predicted: np.ndarray, prior: np.ndarray, null: np.ndarray) -> np.ndarray:
        """[models, samples, columns], as if they had started from each sample's `prior` in place of the `null`."""

    @abstractmethod
    def effective_sizes(self, targets: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        """The number of coin tosses that each metric is at most as certain as."""

    @abstractmethod
    def tabulate(self, predicted: np.ndarray, targets: np.ndarray | None = None) -> pd.DataFrame:
        """Predictions as the user's columns, beside the truth and each sample's loss if `targets` are given."""

    @classmethod
    @abstractmethod
    def is_tabulated(cls, columns: Sequence[str]) -> bool:
        """Whether `tabulate` gives such columns, with no targets."""

    @abstractmethod
    def summarise(self, predictions: pd.DataFrame) -> str:
        """A few words on what `tabulate` gave."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """What a model of it is for."""

    @abstractmethod
    def describe(self, counts: Mapping[str, int]) -> tuple[str, str]:
        """A heading and a line that say what the samples are."""

    @property
    @abstractmethod
    def metrics_reading(self) -> str:
        """How to read the table of estimates."""

    @property
    @abstractmethod
    def methods_text(self) -> list[str]: ...

    @abstractmethod
    def figures(self, predictions: Mapping[str, pd.DataFrame]) -> list["Picture"]:
        """From each model's held-out `tabulate`, by its title and with the main model first."""

    def listings(self, predictions: pd.DataFrame) -> list[Listing]:
        """Further tables of the main model's held-out `tabulate`."""
        return []

    @abstractmethod
    def worst_predicted(self, predictions: pd.DataFrame) -> Listing: ...
