"""From the settings under `data` and `validation` to a task."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.synthetic import make_synthetic
from cage_torch.errors import InputError, folded, some
from cage_torch.evaluation.task import Question, Task, define_task, select
from cage_torch.experiments.console import Console
from cage_torch.experiments.settings import (
    DataSettings,
    DownloadSettings,
    SyntheticSettings,
    ValidationSettings,
)
from cage_torch.io.bundled import LEUKEMIA
from cage_torch.io.cohort_file import load_cohort
from cage_torch.io.source import FileSettings, file_of, read_file
from cage_torch.outcomes.classes.labels import guess_label

# What each named cohort is asked, unless the user names another label.
_QUESTIONS: dict[str, dict[str, Any]] = {
    "leukemia": {"label": "mol.biol", "where": {"lineage": "B"}},
    "tcga": {"label": "Class"},
    "aegis": {"label": "cancer status"},
    "synthetic": {"label": "label"},
}


def _values(settings: object, kind: type) -> dict[str, Any]:
    return {each.name: getattr(settings, each.name) for each in fields(kind)}


def locate(data: DataSettings, console: Console) -> Path | None:
    """The file that holds the cohort, downloaded if need be. A simulated cohort has none."""
    _require_relevant(data)
    if data.name in ("tcga", "aegis"):
        from cage_torch.io import public
        from cage_torch.io.download import cached

        which = public.TCGA if data.name == "tcga" else public.AEGIS
        return cached(which, console.say, data.path, **_values(data, DownloadSettings))
    if data.name == "file":
        return file_of(data)
    return LEUKEMIA if data.name == "leukemia" else None


def _require_relevant(data: DataSettings) -> None:
    """A setting for another kind of cohort must not be ignored: the wrong patients would be studied."""
    owners = {name: ["file"] for name in _values(data, FileSettings) if name != "label"}
    owners |= {name: ["tcga", "aegis"] for name in _values(data, DownloadSettings)}
    owners |= {name: ["synthetic"] for name in _values(data, SyntheticSettings)}
    owners["path"] += ["tcga", "aegis"]
    for name, kinds in owners.items():
        if data.name not in kinds and getattr(data, name) != getattr(DataSettings, name):
            raise InputError(f"data.{name} does not apply to data={data.name}. Add data={kinds[0]}, or leave it out.")


def load_task(data: DataSettings, validation: ValidationSettings, path: Path | None, two_classes: bool) -> Task:
    if path is None:
        cohort = make_synthetic(**_values(data, SyntheticSettings))
    else:
        cohort = read_file(data) if data.name == "file" else load_cohort(path)
    question = _question(data, two_classes)
    if validation.path:
        if validation.column and data.name != "aegis":
            raise InputError("Give validation.path or validation.column, not both.")
        cohort, question, external = _with_second_file(cohort, question, validation)
    elif validation.column and validation.value is not None:
        cohort, external = select(cohort, validation.column, validation.value)
    elif validation.column or validation.samples or (validation.value is not None and data.name != "aegis"):
        raise InputError("Validation needs validation.path, or both validation.column and validation.value.")
    else:
        external = None
    return define_task(cohort, question, external)


def _question(data: DataSettings, two_classes: bool) -> Question:
    question = Question(**_values(data, Question))
    if question.label is not None or data.name not in _QUESTIONS:
        return question
    usual = asdict(question) | _QUESTIONS[data.name]
    usual["where"] |= question.where
    pair = {"leukemia": ["BCR/ABL", "NEG"], "tcga": ["KIRC", "LUAD"] if two_classes else []}.get(data.name, [])
    if question.classes is None and pair and folded(question.positive or pair[0]) in map(folded, pair):
        usual |= {"classes": pair, "positive": question.positive or pair[0]}
    if data.name == "aegis":
        usual["positive"] = question.positive or "Cancer"
    return Question(**usual)


def _with_second_file(
    cohort: Cohort, question: Question, settings: ValidationSettings
) -> tuple[Cohort, Question, np.ndarray]:
    """Append a validation cohort, on the genes that both have."""
    cohort, label = cohort.with_column(question.label or guess_label(cohort.samples), "label column")
    second = read_file(replace(settings, label=settings.label or label), cohort.genes)
    if second.samples.shape[1] == 0:
        raise InputError(f"{settings.path} has no labels. Give its sample sheet in validation.samples.")
    second, its_label = second.with_column(settings.label or label, "label column in the validation cohort named")
    position = second.find_genes(cohort.genes)
    if (position >= 0).mean() < 0.5:
        raise InputError(
            f"Only {(position >= 0).sum():,} of the {len(position):,} training genes ({some(cohort.genes, 3)}) are in "
            f"{settings.path} ({some(second.genes, 3)}). Both must use the same kind of gene ID."
        )
    notes = [f"Validation cohort: {note}" for note in second.notes]
    if (position < 0).any():
        notes.append(
            f"Left out {(position < 0).sum():,} genes that the validation cohort lacks: "
            f"{some(cohort.genes[position < 0], 5)}."
        )
        cohort = cohort.take_genes(np.flatnonzero(position >= 0))
    second = second.take_genes(position[position >= 0])
    spelling = {folded(name): name for name in cohort.samples}
    annotations = second.samples.rename(columns=lambda name: spelling.get(folded(name), name))
    annotations = annotations.assign(**{label: second.samples[its_label]})
    annotations = annotations.rename(
        index=lambda name: f"{name} (validation)" if name in cohort.samples.index else name
    )
    both = replace(
        cohort,
        expression=torch.cat([cohort.expression, second.expression]),
        samples=pd.concat([cohort.samples.astype(object), annotations.astype(object)]),
    )
    return (
        both.noting(*notes),
        replace(question, label=label),
        np.arange(len(both.samples)) >= len(cohort.samples),
    )
