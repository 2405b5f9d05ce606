"""A dataset: the samples that take part in a study, their targets, and who must stay together."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.column_names import clinical_features, describes_processing
from cage_torch.cohort.patients import find_patients, join, patient_columns
from cage_torch.errors import InputError, folded, listed, pick, some
from cage_torch.model.covariates import Encoding, encode, learn_encoding
from cage_torch.naming import option
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome
from cage_torch.outcomes.question import Question
from cage_torch.study.association import Associations
from cage_torch.study.batches import FEWEST_EXCEPTIONS, Batches, exceptions, find_batches
from cage_torch.study.cohorts import Cohorts
from cage_torch.study.leaks import predicting_columns, require_no_restatement


class Parts(NamedTuple):
    """Where each sample of a stacked cohort came from."""

    validation: np.ndarray  # whether it is only to be tested on
    source: np.ndarray  # the number of its file, or of its part of one
    ids: pd.Index  # as that file has it, so they may repeat

    @classmethod
    def of_one(cls, cohort: Cohort) -> "Parts":
        count = len(cohort.samples)
        return cls(np.zeros(count, bool), np.zeros(count, int), cohort.samples.index)


@dataclass(frozen=True, eq=False)
class Dataset:
    cohort: Cohort
    question: Question
    outcome: Outcome
    targets: np.ndarray
    patients: np.ndarray
    groups: np.ndarray  # patients, joined by any named group
    validation: np.ndarray  # which samples form an external cohort, never trained on
    encoding: Encoding
    covariates: np.ndarray | None  # the user's, [samples, columns]
    batches: Batches
    cohorts: Cohorts
    predicting_columns: list[str]  # other annotations that predict the outcome alone

    @property
    def training(self) -> np.ndarray:
        return np.flatnonzero(~self.validation)

    @property
    def strata(self) -> np.ndarray:
        return self.outcome.strata(self.targets)

    @property
    def scored(self) -> np.ndarray:
        """The samples on which the verdict rests."""
        return np.flatnonzero(self.validation) if self.validation.any() else self.training

    @cached_property
    def batch_numbers(self) -> np.ndarray:
        return self.batches.numbers

    @cached_property
    def blocks(self) -> np.ndarray:
        """Samples can be compared only if they share their cohort and any tied batch."""
        return pd.factorize(self.batch_numbers * (self.cohorts.numbers.max() + 1) + self.cohorts.numbers)[0]

    @cached_property
    def corrects_batches(self) -> bool:
        """Whether models learn within batches. If that leaves nothing to learn, a validation cohort may still judge."""
        batches = self.batch_numbers[self.training]
        separable = exceptions(self.strata[self.training], batches) >= FEWEST_EXCEPTIONS
        return bool(np.ptp(batches) > 0 and (separable or not self.validation.any()))

    @cached_property
    def model_covariates(self) -> np.ndarray | None:
        """What a learner is given besides the genes: the user's covariates, then an indicator for each tied batch."""
        if not self.corrects_batches:
            return self.covariates
        indicators = np.eye(self.batch_numbers.max() + 1)[self.batch_numbers]
        indicators[~np.isin(self.batch_numbers, self.batch_numbers[self.training])] = np.nan
        return indicators if self.covariates is None else np.hstack([self.covariates, indicators])

    def roster(self) -> pd.DataFrame:
        """Each sample's ID, stratum and part of the study."""
        labels = np.array(self.outcome.stratum_names, object)[self.strata]
        part = np.where(self.validation, "validation", "training")
        return pd.DataFrame({"sample": self.cohort.samples.index, "label": labels, "part": part})


def select(cohort: Cohort, column: object, values: object) -> tuple[Cohort, np.ndarray]:
    """Which samples have one of these values of an annotation."""
    cohort, name = cohort.with_column(column, "column")
    cells = as_categories(cohort.samples[name])
    present = sorted(cells.dropna().unique())
    chosen = [pick(value, present, f"value in '{name}' like") for value in listed(values)]
    return cohort, cells.isin(chosen).to_numpy()


def define_dataset(
    cohort: Cohort, question: Question, parts: Parts | None = None, outcome_type: type[Outcome] = Classes
) -> Dataset:
    """Apply a question to a cohort. Whatever is left out is added to the cohort's notes."""
    parts = parts or Parts.of_one(cohort)
    clinical = clinical_features(cohort.genes, cohort.values)
    if len(clinical):
        cohort = cohort.genes_as_annotations(clinical)
    cohort, keep = _apply_filters(cohort, question)
    cohort, outcome, targets, keep = outcome_type.observe(cohort, question, keep)
    cohort, covariates = _find_columns(cohort, question.covariates)
    cohort, group_names = _find_columns(cohort, question.group)
    cohort, patient_names = _find_columns(cohort, question.patient)
    cohort, batch_names = _find_columns(cohort, question.batch)
    cohort, cohort_names = _find_columns(cohort, question.cohort)
    for name in set(outcome.columns) & {*covariates, *batch_names, *cohort_names}:
        raise InputError(f"'{name}' is the label, so it cannot be a covariate, a batch or the cohort too.")
    others = cohort.samples.drop(columns=[*outcome.columns, *cohort_names], errors="ignore")
    if question.patient is None:
        patient_names = patient_columns(others)
    if question.batch is None:
        batch_names = [str(name) for name in others if describes_processing(name)]

    empty = keep & np.isnan(np.fmax.reduce(cohort.values, 1))
    if empty.any():
        cohort = cohort.noting(f"Left out {empty.sum():,} samples with no values: {some(cohort.samples.index[empty])}.")
    keep = keep & ~empty
    cohort, targets, validation = cohort.take_samples(keep), targets[keep], parts.validation[keep]
    if parts.validation.any() and not validation.any():
        raise InputError(f"No validation sample has a label of the {outcome.words.strata} that are studied.")

    cohort = cohort.noting(*_unknown_notes(cohort, [*group_names, *patient_names]))
    named = {name: cohort.samples[name] for name in patient_names}
    guess = question.patient is None or bool(patient_names)
    sources = parts.source[keep]
    for name in cohort_names:
        sources = sources * (len(sources) + 1) + pd.factorize(cohort.samples[name])[0] + 1
    outcome.require_one_coding(cohort.samples, sources)
    found = find_patients(cohort.values, parts.ids[keep], named, cohorts=sources, guess=guess)
    groups = join(found.numbers, *(as_categories(cohort.samples[name]) for name in group_names))
    cohort, keep = _keep_validation_apart(cohort.noting(*found.notes), validation, groups)
    cohort, targets, validation = cohort.take_samples(keep), targets[keep], validation[keep]
    patients, groups = join(found.numbers[keep]), join(groups[keep])

    outcome.require_enough(targets[~validation], groups[~validation], cohort.samples.index[~validation])
    outcome = outcome.on_training(targets[~validation], question)
    if validation.any():
        cohort = cohort.noting(*outcome.caveats(targets[validation]))
    for name, recorded in zip(outcome.columns, outcome.recorded(targets), strict=False):
        require_no_restatement(cohort, recorded, name)
    cohorts = Cohorts.of(cohort.samples[cohort_names[0]] if cohort_names else None, validation, outcome.strata(targets))
    associations = Associations(
        outcome.contrasts(targets), cohorts.numbers if cohorts.names else validation.astype(int)
    )
    batches = find_batches(cohort.samples, batch_names, groups, associations)
    if question.batch is not None and (idle := [name for name in batch_names if name not in batches.levels]):
        cohort = cohort.noting(f"Did not use {some(idle)} as a batch: it has one value, or no two patients share one.")
    encoding = learn_encoding(cohort.samples.loc[~validation, covariates], categorical=list(batches.levels))
    accounted_for = [*outcome.columns, *covariates, *patient_names, *cohort_names, *batches.tied]
    return Dataset(
        cohort=cohort,
        question=question,
        outcome=outcome,
        targets=targets,
        patients=patients,
        groups=groups,
        validation=validation,
        encoding=encoding,
        covariates=encode(cohort.samples, encoding) if encoding else None,
        batches=batches,
        cohorts=cohorts,
        predicting_columns=predicting_columns(cohort.samples, accounted_for, associations),
    )


def _apply_filters(cohort: Cohort, question: Question) -> tuple[Cohort, np.ndarray]:
    keep = np.ones(len(cohort.samples), bool)
    for column, values in question.where.items():
        cohort, chosen = select(cohort, column, values)
        left_out = (keep & ~chosen).sum()
        cohort = cohort.noting(f"Left out {left_out:,} samples whose {column} is not {some(listed(values))}.")
        keep &= chosen
    return cohort, keep


def _find_columns(cohort: Cohort, wanted: object) -> tuple[Cohort, list[str]]:
    """The annotations that a setting names. The word `none` names none."""
    names = []
    for each in listed(wanted):
        if folded(each) != "none":
            cohort, name = cohort.with_column(each, "column")
            names.append(name)
    return cohort, list(dict.fromkeys(names))


def _unknown_notes(cohort: Cohort, columns: list[str]) -> list[str]:
    notes = []
    for name in columns:
        ids = cohort.samples.index[as_categories(cohort.samples[name]).isna()]
        if len(ids):
            notes.append(f"{len(ids):,} samples have no '{name}', so it joins them to no other: {some(ids, 5)}.")
    return notes


def _keep_validation_apart(cohort: Cohort, validation: np.ndarray, groups: np.ndarray) -> tuple[Cohort, np.ndarray]:
    shared = validation & np.isin(groups, groups[~validation])
    if shared.any():
        cohort = cohort.noting(
            f"Left out {shared.sum():,} validation samples whose patient, profile or group is also in "
            f"training: {some(cohort.samples.index[shared])}."
        )
    if validation.any() and not (validation & ~shared).any():
        raise InputError(
            f"No validation sample is left: all {shared.sum():,} share their patient, profile or group with training, "
            f"so they would not test the model. If the two cohorts merely number their patients alike, set "
            f"{option('data.patient', 'none')}."
        )
    return cohort, ~shared
