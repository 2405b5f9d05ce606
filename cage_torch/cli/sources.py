"""From the settings under `data` and `validation` to the arguments of `evaluate`."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.cli.settings import DataSettings, DownloadSettings, SyntheticSettings, ValidationSettings
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.synthetic import make_synthetic
from cage_torch.console import Console
from cage_torch.errors import InputError, folded, listed
from cage_torch.io.bundled import LEUKEMIA, REMISSION_DAYS, with_remission_days
from cage_torch.io.cohort_file import load_cohort
from cage_torch.io.source import FileSettings, file_of, read_file
from cage_torch.learners.experiment import Experiment
from cage_torch.outcomes.question import Question

# What each named cohort is asked for each kind of outcome, unless the user names other columns.
_QUESTIONS: dict[tuple[str, str], dict[str, Any]] = {
    ("leukemia", "classes"): {"label": "mol.biol", "where": {"lineage": "B"}},
    ("leukemia", "survival"): {"time": REMISSION_DAYS, "event": "relapse"},
    ("leukemia", "continuous"): {"label": "age"},
    ("tcga", "classes"): {"label": "Class"},
    ("aegis", "classes"): {"label": "cancer status"},
    ("synthetic", "classes"): {"label": "label"},
}


def _values(settings: object, kind: type) -> dict[str, Any]:
    return {each.name: getattr(settings, each.name) for each in fields(kind)}


def locate(data: DataSettings, console: Console) -> list[Path]:
    """The file of each cohort, downloaded if need be. A simulated cohort has none."""
    _require_relevant(data)
    if data.name in ("tcga", "aegis"):
        from cage_torch.io import public
        from cage_torch.io.download import cached

        which = public.TCGA if data.name == "tcga" else public.AEGIS
        return [cached(which, console.say, data.path, **_values(data, DownloadSettings))]
    if data.name == "file":
        return [file_of(each) for each in _each_file(data)]
    return [LEUKEMIA] if data.name == "leukemia" else []


def _each_file(data: DataSettings) -> list[DataSettings]:
    """The settings of each file in `data.path`. A lone sheet or gene map serves them all."""
    count = max(1, len(listed(data.path)))
    columns: dict[str, list[Any]] = {}
    for name in ("path", "samples", "gene_map"):
        files = [file and str(file) for file in listed(getattr(data, name))] or [None]
        if len(files) not in (1, count):
            raise InputError(f"data.{name} must name one file, or one for each of the {count} in data.path.")
        columns[name] = files * (count // len(files))
    return [replace(data, **{name: files[number] for name, files in columns.items()}) for number in range(count)]


def _require_relevant(data: DataSettings) -> None:
    """A setting for another kind of cohort must not be ignored: the wrong patients would be studied."""
    owners = {name: ["file"] for name in _values(data, FileSettings) if name != "label"}
    owners["gene_map"] += ["leukemia", "aegis"]
    owners |= {name: ["tcga", "aegis"] for name in _values(data, DownloadSettings)}
    owners |= {name: ["synthetic"] for name in _values(data, SyntheticSettings)}
    owners["path"] += ["tcga", "aegis"]
    for name, kinds in owners.items():
        if data.name not in kinds and getattr(data, name) != getattr(DataSettings, name):
            raise InputError(f"data.{name} does not apply to data={data.name}. Add data={kinds[0]}, or leave it out.")


def load(data: DataSettings, paths: list[Path]) -> list[Cohort]:
    if not paths:
        return [make_synthetic(**_values(data, SyntheticSettings))]
    if data.name != "file":
        # These are cohort files, which need none of the readers unless their genes are to be renamed.
        path = paths[0]
        cohort = read_file(FileSettings(str(path), gene_map=data.gene_map)) if data.gene_map else load_cohort(path)
        return [with_remission_days(cohort) if data.name == "leukemia" else cohort]
    first, *others = _each_file(data)
    cohort = read_file(first)
    return [cohort, *(read_file(each, cohort.genes) for each in others)]


def by_name(cohorts: list[Cohort], paths: list[Path]) -> Cohort | dict[str, Cohort]:
    """One cohort, or several under the names of their files or, where those are alike, of their folders."""
    if len(cohorts) == 1:
        return cohorts[0]
    for names in ([each.name for each in cohorts], [path.resolve().parent.name for path in paths], map(str, paths)):
        named = dict(zip(names, cohorts, strict=True))
        if len(named) == len(cohorts):
            return named
    raise InputError("data.path lists the same file twice.")


def question_of(data: DataSettings, experiment: Experiment) -> Question:
    question = Question(**_values(data, Question))
    preset = _QUESTIONS.get((data.name, experiment.outcome_type.kind))
    if preset is None or any(name is not None for name in (question.label, question.time, question.event)):
        return question
    usual = asdict(question) | preset
    usual["where"] = usual["where"] | question.where
    positive = None if question.positive == "null" else question.positive
    pair = {"leukemia": ["BCR/ABL", "NEG"], "tcga": ["KIRC", "LUAD"] if experiment.two_classes_only else []}.get(
        data.name, []
    )
    if (
        "classes" in experiment.outcome_type.settings
        and question.classes is None
        and pair
        and folded(positive or pair[0]) in map(folded, pair)
    ):
        usual |= {"classes": pair, "positive": positive or pair[0]}
    if data.name == "aegis":
        usual["positive"] = positive or "Cancer"
    return Question(**usual)


def validation_of(
    settings: ValidationSettings, data: DataSettings, genes: pd.Index, label: str | None
) -> Cohort | dict[str, str] | None:
    """A second cohort, or a column and its value."""
    preset = data.name == "aegis"  # It comes with a column and a value, which the user may set aside.
    if settings.path:
        if settings.column and not preset:
            raise InputError("Give validation.path or validation.column, not both.")
        gene_map = settings.gene_map or (data.gene_map if isinstance(data.gene_map, str) else None)
        return read_file(replace(settings, label=settings.label or label, gene_map=gene_map), genes)
    if settings.column and settings.value not in (None, "null"):
        return {settings.column: str(settings.value)}
    if settings.column or settings.samples or (settings.value not in (None, "null") and not preset):
        raise InputError("Validation needs validation.path, or both validation.column and validation.value.")
    return None
