"""What every kind of outcome provides, so that nothing else needs to know which kind it has.

An outcome holds no samples. Its methods take `targets`, an array with one entry a sample, and `predicted`,
which is [samples, columns]. What an entry and a column are is the outcome's own affair.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.outcomes.question import Question
from cage_torch.wording import Listing

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture


class Metric(NamedTuple):
    """A share between 0 and 1, of which more is better, unless it `is_loss`."""

    title: str
    is_loss: bool = False
    unseen_error: float = 0.0  # for a loss, what one confident mistake costs
    brief: bool = True  # whether a short table shows it


class Observed(NamedTuple):
    """An outcome as a cohort's columns give it."""

    cohort: Cohort  # with those columns among its annotations, and notes on what was left out
    outcome: "Outcome"
    targets: np.ndarray
    known: np.ndarray  # which samples have a target


class Outcome(ABC):
    """A frozen dataclass of plain values, which `run.json` stores."""

    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]
    ranking: ClassVar[str]  # the metric that is tested against chance
    chance: ClassVar[float]  # its value when nothing is known
    loss: ClassVar[str]  # the metric by which models are compared
    label: str | None  # the column that it came from

    @classmethod
    @abstractmethod
    def observe(cls, cohort: Cohort, question: Question, among: np.ndarray) -> Observed:
        """Define the outcome from the samples where `among` is true."""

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

    @abstractmethod
    def null_prediction(self, counts: np.ndarray) -> np.ndarray:
        """[columns]: the best prediction with no genes, given the training count of each stratum."""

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

    @abstractmethod
    def contrasts(self, targets: np.ndarray) -> np.ndarray:
        """[samples, effects]: numbers with which a gene that matters would be correlated."""

    @abstractmethod
    def contrast_scores(self, predicted: np.ndarray) -> np.ndarray:
        """[samples, effects]: numbers that a good prediction raises with those `contrasts`."""

    @abstractmethod
    def with_prior(self, predicted: np.ndarray, prior: np.ndarray, null: np.ndarray) -> np.ndarray:
        """[models, samples, columns], as if they had started from each sample's `prior` in place of the `null`."""

    @abstractmethod
    def effective_sizes(self, targets: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        """The number of coin tosses that each metric is about as certain as."""

    @abstractmethod
    def tabulate(self, predicted: np.ndarray, targets: np.ndarray | None = None) -> pd.DataFrame:
        """Predictions as the user's columns, beside the truth and each sample's loss if `targets` are given."""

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

    @abstractmethod
    def worst_predicted(self, predictions: pd.DataFrame) -> Listing: ...
