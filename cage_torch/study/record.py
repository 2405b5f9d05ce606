"""All that is known of a study besides its tables and its model: the content of `run.json`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cage_torch.console import Console
from cage_torch.learners.experiment import Account
from cage_torch.learners.learner import Entry
from cage_torch.outcomes.outcome import Outcome
from cage_torch.significance import p_value
from cage_torch.study.plan import Plan


@dataclass(frozen=True)
class CohortSummary:
    """The cohort as it was understood."""

    name: str
    source: str
    samples: int
    genes: int
    patients: int
    groups: int
    group: str | None
    classes: dict[str, int]  # training samples in each stratum
    validation_classes: dict[str, int] | None
    covariates: dict[str, str]  # each is "numeric" or "categorical"
    missing_covariates: dict[str, int]
    missing_values: int
    batches: dict[str, int]  # how many there are, in each column that describes processing
    tied_batches: list[str]  # those of the columns that are tied to the outcome
    batch_exceptions: int  # scored samples that are not of their batch's commonest stratum
    unknown_batches: int  # samples that a tied column does not place
    confounded: list[str]  # the strata that share no batch with another
    tied_technical: list[str]  # the measures, such as depth, that go with the outcome
    predicting_columns: list[str]
    notes: list[str]
    transform: str  # its formula, and then why it was chosen
    transform_formula: str | None = None
    cohorts: dict[str, int] = field(default_factory=dict)  # the size of each, if several are trained on
    reference_cohort: str | None = None  # the one whose scale they were given
    validation_aligned: bool = False


class Audience(Console):
    """A console that is also told what was understood, before any fitting."""

    def understood(self, cohort: CohortSummary, outcome: Outcome, device: str) -> None:
        pass


@dataclass(frozen=True)
class PermutationTest:
    """It tests the association of the `genes` or of fixed `predictions`, or else `refits` everything."""

    kind: str
    statistic: float
    permutations: int
    p_value: float

    @classmethod
    def of(cls, kind: str, observed: float, null: np.ndarray) -> "PermutationTest":
        return cls(kind, float(observed), len(null), p_value(observed, null))


@dataclass(frozen=True)
class Verdict:
    """What a study shows.

    Attributes:
        better_than_chance: whether the genes predict the outcome in held-out patients.
        headline, details: the same in words.
        convincing: whether the headline is good news.
    """

    better_than_chance: bool
    headline: str
    details: list[str] = field(default_factory=list)
    convincing: bool = False

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.details])


@dataclass(frozen=True)
class Provenance:
    """What it takes to run the study again."""

    date: str
    settings: dict[str, Any]  # as the command line names them; shown, and never consulted
    device: str
    versions: dict[str, str]
    input_sha256: dict[str, str]
    timings: dict[str, float]
    fingerprint: str = ""  # equal for two commands only if their settings, data and version are
    shard_family: str = ""  # the same, but for the shard's number
    merged_from: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True, eq=False)
class Record:
    cohort: CohortSummary
    plan: Plan
    seed: int
    entries: list[Entry]  # every model that was scored, the main one first
    account: Account
    final_fit: dict[str, Any]  # the details of the fit to all training samples
    calls: str = ""  # how predictions become calls, in words
    component_shares: list[float] = field(default_factory=list)  # of the table `sample_components`
    permutation_test: PermutationTest | None = None
    verdict: Verdict
    provenance: Provenance
