"""A classification task: the samples that take part, their classes, and who must stay together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories, as_numbers, as_text
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import find_patients, join, patient_columns
from cage_torch.errors import InputError, folded, listed, pick, some
from cage_torch.methods.covariates import Encoding, encode, learn_encoding
from cage_torch.outcomes.classes.labels import choose_classes, guess_label, read_labels


@dataclass
class Question:
    """What to predict, and from which samples."""

    label: str | None = None
    label_pattern: str | None = None
    classes: Any = None  # a list
    positive: str | None = None
    where: dict[str, Any] = field(default_factory=dict)  # for each column, a value or a list
    patient: str | None = None
    group: str | None = None
    covariates: Any = None  # a column or a list
    transform: str = "auto"


@dataclass(frozen=True, eq=False)
class Task:
    cohort: Cohort
    question: Question  # with the label's column and the positive class filled in
    classes: list[str]  # of two, the positive one is last
    labels: np.ndarray  # positions in `classes`
    patients: np.ndarray
    groups: np.ndarray  # patients, joined by any named group
    validation: np.ndarray  # which samples form an external cohort, never trained on
    encoding: Encoding
    covariates: np.ndarray | None

    @property
    def training(self) -> np.ndarray:
        return np.flatnonzero(~self.validation)

    def roster(self) -> pd.DataFrame:
        """Each sample's ID, class and part of the study."""
        labels, part = (
            np.array(self.classes, object)[self.labels],
            np.where(self.validation, "validation", "training"),
        )
        return pd.DataFrame({"sample": self.cohort.samples.index, "label": labels, "part": part})

    def require_two_classes(self, study: str) -> None:
        if len(self.classes) > 2:
            raise InputError(
                f"{study} compares two classes, but '{self.question.label}' has {len(self.classes)}: "
                f"{some(self.classes)}. Choose two with data.classes=[A,B], set one against the rest with "
                "data.positive, or use experiment=classify."
            )
        if self.covariates is not None:
            raise InputError(f"{study} does not use covariates. Drop data.covariates, or use experiment=classify.")


def select(cohort: Cohort, column: object, values: object) -> tuple[Cohort, np.ndarray]:
    """Which samples have one of these values of an annotation."""
    cohort, name = cohort.with_column(column, "column")
    cells = as_categories(cohort.samples[name])
    chosen = [pick(value, sorted(cells.dropna().unique()), f"value in '{name}' like") for value in listed(values)]
    return cohort, cells.isin(chosen).to_numpy()


def define_task(cohort: Cohort, question: Question, validation: np.ndarray | None = None) -> Task:
    """Apply a question to a cohort. Whatever is left out is added to the cohort's notes."""
    keep = np.ones(len(cohort.samples), bool)
    validation = ~keep if validation is None else validation
    for column, values in question.where.items():
        cohort, chosen = select(cohort, column, values)
        cohort = cohort.noting(
            f"Left out {(keep & ~chosen).sum():,} samples whose {column} is not {some(listed(values))}."
        )
        keep &= chosen
    cohort, label = cohort.with_column(question.label or guess_label(cohort.samples), "label column")
    named, covariates = {}, listed(question.covariates)
    for wanted in (*covariates, question.group, question.patient):
        if wanted is not None and folded(wanted) != "none":
            cohort, named[wanted] = cohort.with_column(wanted, "column")
    if label in [named[name] for name in covariates]:
        raise InputError(f"'{label}' is the label, so it cannot be a covariate too.")

    given = read_labels(cohort.samples[label], question.label_pattern)
    labels, classes = choose_classes(given.where(keep), listed(question.classes), question.positive)
    cohort = cohort.noting(*_label_notes(as_text(cohort.samples[label])[keep], given[keep], labels[keep], question))
    keep = labels.notna().to_numpy()
    if (empty := keep & np.isnan(np.fmax.reduce(cohort.values, 1))).any():
        cohort = cohort.noting(f"Left out {empty.sum():,} samples with no values: {some(labels.index[empty])}.")
        keep = keep & ~empty

    columns = patient_columns(cohort.samples) if question.patient is None else [named.get(question.patient)]
    keys = [cohort.samples[name] for name in columns if name is not None]
    patients = groups = find_patients(cohort.values, cohort.samples.index, *keys)
    if question.group is not None:
        groups = join(patients, as_categories(cohort.samples[named[question.group]]))
    if (shared := keep & validation & np.isin(groups, groups[keep & ~validation])).any():
        cohort = cohort.noting(
            f"Left out {shared.sum():,} validation samples whose patient, profile or group is also in "
            f"training: {some(labels.index[shared])}."
        )
        keep = keep & ~shared
    if validation.any() and not (keep & validation).any():
        raise InputError(
            "No validation sample is left: each lacks a label, or shares its patient, profile or group with "
            "training. If the two cohorts merely number their patients alike, set data.patient=none."
        )

    cohort = cohort.take_samples(keep)
    encoding = learn_encoding(cohort.samples.loc[~validation[keep], [named[name] for name in covariates]])
    task = Task(
        cohort,
        replace(question, label=label, positive=classes[1] if len(classes) == 2 else None),
        classes,
        pd.Index(classes).get_indexer(labels[keep]),
        join(patients[keep]),
        join(groups[keep]),
        validation[keep],
        encoding,
        encode(cohort.samples, encoding) if encoding else None,
    )
    _require_enough(task)
    return task


def _label_notes(written: pd.Series, given: pd.Series, labels: pd.Series, question: Question) -> list[str]:
    notes = []
    if question.label_pattern is None and (respelled := given.notna() & (written != given)).any():
        pairs = dict.fromkeys(f"'{a}' as '{b}'" for a, b in zip(written[respelled], given[respelled], strict=True))
        notes.append(f"Merged labels that differ only in case or spaces: {some(pairs)}.")
    unmatched = written.notna() & (question.label_pattern is not None)
    for left, why in ((~unmatched, "with no label"), (unmatched, "whose label does not match data.label_pattern")):
        if len(ids := given.index[given.isna() & left]):
            notes.append(f"Left out {len(ids):,} samples {why}: {some(ids, 20)}.")
    if len(others := given[labels.isna()].dropna()):
        notes.append(f"Left out {len(others):,} samples of other classes: {some(sorted(others.unique()))}.")
    return notes


def _require_enough(task: Task) -> None:
    for number, name in enumerate(task.classes):
        members = task.training[task.labels[task.training] == number]
        if len(members) < 2:
            remedy = "Correct its label, or list the classes to keep in data.classes=[A,B]."
            if len(task.classes) > 5 and as_numbers(pd.Series(task.classes))[0].notna().all():
                remedy = "The column looks like a measurement; choose a column of classes with data.label."
            raise InputError(
                f"The class '{name}' of '{task.question.label}' has {len(members)} sample to train on "
                f"({some(task.cohort.samples.index[members])}), and a class needs at least two. {remedy}"
            )
        if len(set(task.groups[members])) < 2:
            raise InputError(
                f"All {len(members)} samples of the class '{name}' belong to one patient or group, so they "
                "cannot be both trained and tested on. Check data.group and data.patient (data.patient=none "
                "ignores a column that does not identify patients), or leave the class out with data.classes."
            )
