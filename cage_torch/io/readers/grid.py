"""A table as it lies in its file, before it is known which way round: names, text and a block of numbers."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cage_torch.cohort import annotation_words, vocabulary
from cage_torch.cohort.patients import may_name_patients
from cage_torch.errors import InputError, some
from cage_torch.io.readers.numbers import Numbers

# `V1` and `1` name row numbers only in the first column. Elsewhere they are R's names for samples or genes.
_ANNOTATIONS = vocabulary.GENE_ANNOTATION | vocabulary.SAMPLE_ANNOTATION | vocabulary.ANY_ID | vocabulary.ROW_NAMES
_ANNOTATIONS -= {"", "1", "v1", "x1"}
# What R, readr and pandas call the row numbers of a table that was saved and read again.
_RENAMED_INDEX = re.compile(r"(X\.|\.\.\.|Unnamed: 0\.)\d")
ID_ENDINGS = ("id", "no", "nr", "num", "number", "code")


class TextRow(NamedTuple):
    """A row that holds words where the others hold numbers."""

    name: str
    cells: list[str]  # under the numeric columns
    margin: list[str]  # under the text columns


@dataclass
class Grid:
    numbers: Numbers
    names: list[str]  # of the numeric columns
    values: np.ndarray  # [rows, numeric columns], float32
    text: pd.DataFrame  # the first column, and any other that holds words or has an annotation's name
    text_places: list[int]  # how many numeric columns stand before each text column
    text_rows: list[TextRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    undetected: int = 0  # how many values stand for qPCR's non-detects
    text_is_stated: bool = False  # by the format, so that no text column can be a sample or a gene

    @property
    def path(self) -> Path:
        return self.numbers.path

    def without_columns(self, places: Sequence[int]) -> "Grid":
        """The grid without these numeric columns."""
        if not places:
            return self
        kept = np.setdiff1d(np.arange(len(self.names)), places)
        return replace(
            self,
            names=[self.names[place] for place in kept],
            values=self.values[:, kept],
            text_places=np.searchsorted(kept, self.text_places).tolist(),
            text_rows=[row._replace(cells=[row.cells[place] for place in kept]) for row in self.text_rows],
        )

    def with_numbers(self, places: Sequence[int]) -> "Grid":
        """The grid with these text columns among the numbers, where they stood in the file."""
        if not places:
            return self
        parsed = [self.numbers(pa.array(self.text.iloc[:, place], pa.string())) for place in places]
        for place, column in zip(places, parsed, strict=True):
            if len(column.stray):
                raise InputError(
                    f"In {self.path}, the column '{self.text.columns[place]}' holds text in place of numbers, such as "
                    f"'{some([self.text.iat[column.stray[0], place]])}'. Correct it, or leave it empty."
                )
        before = [self.text_places[place] for place in places]
        rest = [place for place in range(self.text.shape[1]) if place not in places]

        def merged(cells: list[str], margin: Sequence[str]) -> list[str]:
            return list(np.insert(np.array(cells, object), before, [margin[place] for place in places]))

        return replace(
            self,
            names=merged(self.names, list(self.text.columns)),
            values=np.insert(self.values, before, np.column_stack([column.values for column in parsed]), axis=1),
            text=self.text.iloc[:, rest],
            text_places=[self.text_places[place] + sum(moved < place for moved in places) for place in rest],
            text_rows=[
                TextRow(row.name, merged(row.cells, row.margin), [row.margin[place] for place in rest])
                for row in self.text_rows
            ],
            undetected=self.undetected + sum(len(column.undetected) for column in parsed),
        )


def is_annotation(name: str, also: Collection[str]) -> bool:
    """Whether a column is to be kept as text for its name, until it is known what the table's columns are."""
    key = vocabulary.key(name)
    if key in _ANNOTATIONS or key in also or names_people(key):
        return True
    return bool(_RENAMED_INDEX.fullmatch(name)) or annotation_words.locates_genes(name)


def names_people(key: str) -> bool:
    """Whether a name is like `donor_id`, rather than the name of one sample, such as `donor_7`."""
    if key.endswith(ID_ENDINGS):
        return may_name_patients(key) or key.startswith(("sample", "specimen", "record", "study"))
    return key in ("patient", "subject", "donor", "individual", "participant", "case", "mouse", "animal")


def distinct_names(names: Sequence[str]) -> list[str]:
    """Give every column a name of its own: a second `age` becomes `age_2`."""
    seen: Counter[str] = Counter()
    result = []
    for place, name in enumerate(names):
        name = name or f"column_{place + 1}"
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return result
