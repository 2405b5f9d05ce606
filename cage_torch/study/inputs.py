"""From what `evaluate` is given, in any of its forms, to one annotated cohort."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.frames import cohort_of, flat_ids, with_annotations
from cage_torch.cohort.identifiers import match_samples
from cage_torch.errors import InputError, listed, some
from cage_torch.naming import option
from cage_torch.outcomes.outcome import Outcome
from cage_torch.outcomes.question import Question
from cage_torch.outcomes.survival.reading import columns_of
from cage_torch.study.dataset import Parts, select
from cage_torch.study.stacking import COHORT_COLUMN, append_validation, pool

# A column's name, or its values.
Column: TypeAlias = str | pd.Series | np.ndarray | Sequence[Any]


class Inputs:
    """The cohort and any second one, which gain a column for each argument that is given by value."""

    def __init__(self, data: object, samples: object, validation: object) -> None:
        self.is_pooled = isinstance(data, list | tuple | Mapping)
        if self.is_pooled:
            several = _as_cohorts(data)
            if isinstance(samples, list | tuple):
                several, samples = _each_annotated(several, samples), None
            self.cohort, self.parts = pool(several)
        else:
            self.cohort = _as_cohort(data, "data")
            self.parts = Parts.of_one(self.cohort)
        self.part = validation if isinstance(validation, Mapping) else None
        self.second = None if validation is None or self.part else _as_cohort(validation, "validation")
        self._outcome_columns: dict[str, str] = {}  # each with its name in the second cohort
        if isinstance(samples, pd.DataFrame):
            self._annotate(samples, "`samples`")
        elif samples is not None:
            raise InputError(
                "`samples` must be a DataFrame, indexed by sample ID, or one for each of several cohorts. "
                "`read_cohort` takes a sheet's file."
            )

    def cohort_column(self, given: Column | None) -> str | None:
        if not self.is_pooled:
            return self.column(given, "cohort")
        if given is not None:
            raise InputError(f"Each of the several matrices is one cohort, so leave out {option('data.cohort')}.")
        return COHORT_COLUMN

    def with_outcome_columns(
        self, kind: type[Outcome], question: Question, in_second: Mapping[str, Column | None]
    ) -> Question:
        """The question with the outcome's columns named, which are then sought in any second cohort too."""
        for setting, given in in_second.items():
            if given is not None and setting not in kind.settings:
                raise InputError(f"{option(f'validation.{setting}')} does not apply to this experiment's outcome.")
        if self.second is None and not self.is_pooled:
            return question
        annotations = self.cohort.samples.drop(columns=[COHORT_COLUMN] * self.is_pooled)
        named: dict[str, Any] = {}
        for setting, wanted in zip(kind.settings, kind.name_columns(question, annotations), strict=False):
            self.cohort, name = self.cohort.with_column(wanted, f"{setting} column")
            given, argument = in_second[setting], f"validation_{setting}"
            if self.second is not None and given is not None and not isinstance(given, str):
                values = _as_series(given, self.second, argument)
                self.second = with_annotations(self.second, values.to_frame(name), f"`{argument}`")
            named[setting], self._outcome_columns[name] = name, given if isinstance(given, str) else name
        return replace(question, **named)

    def column(self, given: Column | None, argument: str) -> str | None:
        if given is None or isinstance(given, str):
            return given
        values = _as_series(given, self.cohort, argument)
        name = values.name if isinstance(values.name, str) and values.name else argument
        if argument in ("group", "patient"):
            absent = match_samples(list(self.cohort.samples.index), list(flat_ids(values.index))) < 0
            if absent.any() and not absent.all() and values.index.nlevels == 1:
                raise InputError(
                    f"The index of `{argument}` lacks {absent.sum():,} samples, which might belong with any other: "
                    f"{some(self.cohort.samples.index[absent], 5)}."
                )
        self._annotate(values.to_frame(name), f"`{argument}`", by_position=not isinstance(given, pd.Series))
        return name

    def columns(self, given: Any, argument: str) -> list[str]:
        if isinstance(given, pd.DataFrame):
            self._annotate(given, f"`{argument}`")
            return [str(name) for name in given.columns]
        is_values = isinstance(given, list | tuple) and len(given) == len(self.cohort.samples)
        if is_values or isinstance(given, pd.Series | np.ndarray):
            return listed(self.column(given, argument))
        items = list(given) if isinstance(given, pd.Index) else listed(given)
        return [str(self.column(each, argument) if isinstance(each, pd.Series) else each) for each in items]

    def _annotate(self, columns: pd.DataFrame, what: str, *, by_position: bool = False) -> None:
        ids = self.cohort.samples.index
        self.cohort = with_annotations(self.cohort, columns, what)
        if self.second is not None and not by_position:
            # Two cohorts may number their samples alike, so a row that served the first cannot serve the second.
            others = columns[~columns.index.astype(str).isin(ids)] if columns.index.nlevels == 1 else columns
            with suppress(InputError):  # They need not cover it, as it may have columns of its own.
                self.second = with_annotations(self.second, others, what)

    def stacked(self) -> tuple[Cohort, Parts]:
        """All the samples, and which part of the study each belongs to."""
        if self.second is not None:
            return append_validation(self.cohort, self.parts, self.second, self._outcome_columns)
        if not self.part:
            return self.cohort, self.parts
        if len(self.part) > 1:
            raise InputError("`validation` takes one column and its value, such as {'site': 'Oslo'}.")
        cohort, chosen = select(self.cohort, *next(iter(self.part.items())))
        return cohort, self.parts._replace(validation=chosen, source=2 * self.parts.source + chosen)


def is_pair(given: Any) -> bool:
    """Whether it holds two columns, as scikit-survival's outcomes do."""
    fields = given.columns if isinstance(given, pd.DataFrame) else getattr(getattr(given, "dtype", None), "names", None)
    return fields is not None and len(fields) == 2


def split_pair(given: Any) -> tuple[Column, Column]:
    """Its events and times, to be joined by ID if it has any."""
    events, times = columns_of(given)
    return (events, times) if isinstance(given, pd.DataFrame) else (events.to_numpy(), times.to_numpy())


def _as_cohorts(data: Any) -> dict[str, Cohort]:
    """By their keys or else by their own names, if those tell them apart."""
    cohorts = [_as_cohort(each, "data") for each in (data.values() if isinstance(data, Mapping) else data)]
    if len(cohorts) < 2:
        raise InputError(f"A list or dict in `data` must hold two or more cohorts, not {len(cohorts)}.")
    names = [str(name) for name in data] if isinstance(data, Mapping) else [cohort.name for cohort in cohorts]
    if len(set(names)) < len(names):
        names = [f"cohort {number + 1}" for number in range(len(names))]
    return dict(zip(names, cohorts, strict=True))


def _each_annotated(cohorts: dict[str, Cohort], sheets: Sequence[pd.DataFrame]) -> dict[str, Cohort]:
    if len(sheets) != len(cohorts):
        raise InputError(f"There are {len(cohorts)} cohorts, but `samples` has {len(sheets)} tables.")
    pairs = zip(cohorts.items(), sheets, strict=True)
    return {name: with_annotations(cohort, sheet, "`samples`") for (name, cohort), sheet in pairs}


def _as_cohort(data: object, argument: str) -> Cohort:
    if isinstance(data, Cohort):
        return data
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"`{argument}` must be a Cohort or a DataFrame of samples × genes, not a {type(data).__name__}. "
            "Open a file with `read_cohort`, or wrap an array in `pandas.DataFrame`."
        )
    from cage_torch.io.readers.tidy import tidy

    return tidy(cohort_of(data), Path("The DataFrame"))


def _as_series(given: object, cohort: Cohort, argument: str) -> pd.Series:
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series):
        return given
    values = np.asarray(given)
    if values.shape != (len(cohort.samples),):
        raise InputError(
            f"`{argument}` must be a column's name, a Series, or one value for each of the {len(cohort.samples):,} "
            f"samples, but its shape is {values.shape}. The data must have samples as rows and genes as columns."
        )
    return pd.Series(values, cohort.samples.index)
