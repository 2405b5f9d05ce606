"""What an experiment is: a method's settings, the learners that they stand for, and its own words and figures.

Importing one must not load PyTorch, since `--help` and `report` import them all.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from cage_torch.console import Console
    from cage_torch.device import Compute
    from cage_torch.drawing.picture import Picture
    from cage_torch.learners.learner import Contender, Entry, Fit
    from cage_torch.learners.training import Table, TrainingSet
    from cage_torch.model.model import Model
    from cage_torch.wording import Listing


@dataclass(frozen=True, eq=False)
class Context:
    """What an experiment may see of the study that runs it."""

    genes: pd.Index
    find_genes: Callable[[pd.Index], np.ndarray]  # their positions, or −1
    roster: pd.DataFrame  # each sample's ID, label and part of the study
    covariates: Sequence[str]
    covariate_columns: Sequence[str]  # one for each number, and for each category
    training: TrainingSet  # every sample outside a validation cohort
    # For each of those, the place of the one whose target it takes, respecting patients and batches.
    permute: Callable[[np.random.Generator], np.ndarray]
    table: Callable[[], Table]
    compute: Compute
    seed: int
    console: Console


@dataclass(frozen=True)
class Account:
    """An experiment's own words, which the verdict and the report take in."""

    methods: list[str] = field(default_factory=list)  # for the methods paragraph
    subject: str = "the model's"  # whose held-out figures the verdict gives
    findings: list[str] = field(default_factory=list)  # the verdict opens with these
    # An experiment that asks a question of its own answers it here, in place of the usual headline.
    headline: str | None = None
    convincing: bool = False
    gene_caveat: str = ""


class Findings(NamedTuple):
    account: Account
    tables: Mapping[str, pd.DataFrame] = {}


class Results(Protocol):
    """What an experiment may see of a finished study."""

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]: ...
    @property
    def main(self) -> Entry: ...
    @property
    def outcome(self) -> Outcome: ...
    @property
    def final_fit(self) -> Mapping[str, Any]: ...


@dataclass
class Experiment(ABC):
    """Its fields are the settings under `model`. Only `name`, `title` and `contenders` are required."""

    name: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str] = ""  # for a methods paragraph, if the title does not say enough
    outcome_type: ClassVar[type[Outcome]] = Classes
    takes_any_outcome: ClassVar[bool] = False  # The question then says which kind it is.
    plan: ClassVar[Mapping[str, Any]] = {}  # where it departs from the usual `Plan`
    two_classes_only: ClassVar[bool] = False
    takes_covariates: ClassVar[bool] = True
    saves_model: ClassVar[bool] = True  # if its predictor is linear
    weighs_classes_equally: ClassVar[bool] = False  # in its calls, unless `decision` says otherwise
    can_be_sharded: ClassVar[bool] = True
    reports_sd: ClassVar[bool] = False  # whether the console shows SDs over splits in place of intervals
    # The tables that `explore` adds, each with some columns by which its file is recognised.
    own_tables: ClassVar[Mapping[str, Sequence[str]]] = {}
    null_details: ClassVar[Mapping[str, Any]] = {}  # how its columns of metrics.csv describe the null model

    @property
    def input_files(self) -> list[str]:
        """Files that its settings name."""
        return []

    @abstractmethod
    def contenders(self, context: Context) -> list[Contender]:
        """The first is the main one: it is tested against chance, ranks the genes and is saved."""

    def explore(self, context: Context, final: Fit | None) -> Findings:
        """Study the whole training cohort, given the main model's fit to it if that is saved."""
        return Findings(Account([f"The model was: {self.description or self.title}."]))

    def tables_of(self, model: Model) -> dict[str, pd.DataFrame]:
        """Those of its `own_tables` that describe the saved model."""
        return {}

    def remarks(self, results: Results) -> list[str]:
        """Lines to print below the estimates."""
        return []

    def figures(self, results: Results) -> list[Picture]:
        return []

    def listings(self, results: Results) -> list[Listing]:
        return []
