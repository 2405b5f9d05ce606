"""A dataset: the samples that take part in a study, their targets, and who must stay together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import find_patients, join, patient_columns
from cage_torch.errors import InputError, folded, listed, pick, some
from cage_torch.model.covariates import Encoding, encode, learn_encoding
from cage_torch.naming import option
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome
from cage_torch.outcomes.question import Question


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
    covariates: np.ndarray | None

    @property
    def training(self) -> np.ndarray:
        return np.flatnonzero(~self.validation)

    @property
    def strata(self) -> np.ndarray:
        return self.outcome.strata(self.targets)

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
    cohort: Cohort, question: Question, validation: np.ndarray | None = None, outcome_type: type[Outcome] = Classes
) -> Dataset:
    """Apply a question to a cohort. Whatever is left out is added to the cohort's notes."""
    if validation is None:
        validation = np.zeros(len(cohort.samples), bool)
    cohort, keep = _apply_filters(cohort, question)
    cohort, outcome, targets, keep = outcome_type.observe(cohort, question, keep)
    cohort, covariates = _find_columns(cohort, question.covariates)
    cohort, group_columns = _find_columns(cohort, question.group)
    cohort, patient_names = _find_columns(cohort, question.patient)
    if outcome.label in covariates:
        raise InputError(f"'{outcome.label}' is the label, so it cannot be a covariate too.")

    empty = keep & np.isnan(np.fmax.reduce(cohort.values, 1))
    if empty.any():
        cohort = cohort.noting(f"Left out {empty.sum():,} samples with no values: {some(cohort.samples.index[empty])}.")
        keep = keep & ~empty

    if question.patient is None:
        patient_names = patient_columns(cohort.samples)
    patients = find_patients(cohort.values, cohort.samples.index, *(cohort.samples[name] for name in patient_names))
    groups = join(patients, *(as_categories(cohort.samples[name]) for name in group_columns))
    cohort, keep = _keep_validation_apart(cohort, keep, validation, groups)

    cohort, training = cohort.take_samples(keep), ~validation[keep]
    encoding = learn_encoding(cohort.samples.loc[training, covariates])
    dataset = Dataset(
        cohort=cohort,
        question=question,
        outcome=outcome,
        targets=targets[keep],
        patients=join(patients[keep]),
        groups=join(groups[keep]),
        validation=validation[keep],
        encoding=encoding,
        covariates=encode(cohort.samples, encoding) if encoding else None,
    )
    outcome.require_enough(dataset.targets[training], dataset.groups[training], cohort.samples.index[training])
    return dataset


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


def _keep_validation_apart(
    cohort: Cohort, keep: np.ndarray, validation: np.ndarray, groups: np.ndarray
) -> tuple[Cohort, np.ndarray]:
    shared = keep & validation & np.isin(groups, groups[keep & ~validation])
    if shared.any():
        cohort = cohort.noting(
            f"Left out {shared.sum():,} validation samples whose patient, profile or group is also in "
            f"training: {some(cohort.samples.index[shared])}."
        )
    keep = keep & ~shared
    if validation.any() and not (keep & validation).any():
        raise InputError(
            "No validation sample is left: each lacks a label, or shares its patient, profile or group with "
            f"training. If the two cohorts merely number their patients alike, set {option('data.patient', 'none')}."
        )
    return cohort, keep
