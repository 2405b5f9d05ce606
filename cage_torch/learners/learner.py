"""What a learner is: something that turns training sets, all at once, into predictors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from torch import Tensor

    from cage_torch.learners.training import Table, TrainingSet


class Predictor(Protocol):
    """It need only predict. A `LinearPredictor` can also rank genes and be saved, and a `Stackable` is quicker."""

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        """Float64 [samples, columns], as the outcome defines them. `covariates` are those of `samples`."""


class Variants(NamedTuple):
    """Models that were fitted along the way, and are scored beside the main one."""

    name: str
    predictor: Predictor  # of [1 + variants, samples, columns], with the main model first
    details: Sequence[dict[str, Any]] | None = None  # one for each; None reports only their mean


@dataclass(frozen=True, eq=False)
class Fit:
    """What one learner made of one training set."""

    predictor: Predictor
    details: dict[str, Any] = field(default_factory=dict)  # plain values, which become columns of metrics.csv
    variants: Variants | None = None
    unconverged: int | None = None  # how many of its regressions the engine could not finish
    extras: dict[str, Any] = field(default_factory=dict)  # anything else that its estimator shows


class Learner(Protocol):
    """One that says `thread_safe = True` may be called from several threads at once."""

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        """A fit for each set, learned from that set's samples alone."""


class Role(StrEnum):
    OWN = "own"  # one of the experiment's models, of which the first is the main one
    VARIANT = "variant"  # the mean of a model's variants
    INTERNAL = "internal"  # the main model within the training cohort, beside a validation cohort
    RIVAL = "rival"
    BASELINE = "baseline"  # it sees no gene


@dataclass(frozen=True)
class Entry:
    """One model as a study's tables list it."""

    name: str  # in the column `model`
    title: str
    role: Role = Role.OWN
    setting: dict[str, int] = field(default_factory=dict)  # further columns, which tell apart models of one name

    @property
    def columns(self) -> dict[str, Any]:
        return {"model": self.name, **self.setting}

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        for column, value in self.columns.items():
            table = table[table[column].isin([value])]
        return table


@dataclass(frozen=True, eq=False)
class Contender:
    """A learner that is entered in a study."""

    entry: Entry
    learner: Learner
    sets_at_once: int = 50  # on the CPU; after so many, progress is heard of
    on_host: bool = False  # whether it fits one set at a time on the CPU, whatever the device
    variant: Entry | None = None  # under which the mean of its variants is shown
    uses_covariates: bool = True
    own_features: np.ndarray | None = None  # [samples, features], which it is given as its covariates
