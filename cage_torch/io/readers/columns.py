"""What can be told of a column of text from its name and its cells alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.io.readers.grid import distinct_names
from cage_torch.io.readers.numbers import kinds

FEWEST_BEYOND_CHANCE = 8
_WHOLE = re.compile(r"\d+(\.0+)?")
_ROW_NAME = re.compile(r"(row|r|x|v)[\W_]?\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # as in the file, so perhaps empty
    title: str  # by which a message or a setting can name it
    cells: list[str]

    @cached_property
    def key(self) -> str:
        return vocabulary.key(self.name)

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not vocabulary.is_blank(cell)]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled))

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        return bool(self.filled) and bool((kinds(self.filled) >= 0).all())

    @cached_property
    def is_whole(self) -> bool:
        return bool(self.filled) and all(map(_WHOLE.fullmatch, self.filled))

    @cached_property
    def is_counter(self) -> bool:
        """Whether it counts the rows from 0 or 1, in any order."""
        if not self.is_unique or not (self.is_whole or all(map(_ROW_NAME.fullmatch, self.cells))):
            return False
        numbers = [float(re.sub(r"^\D+", "", cell)) for cell in self.cells]
        return min(numbers) <= 1 and max(numbers) - min(numbers) == len(numbers) - 1

    @property
    def is_surely_a_counter(self) -> bool:
        """A handful of small counts may run from 0 or 1 by chance."""
        return len(self.cells) >= FEWEST_BEYOND_CHANCE and self.is_counter

    @cached_property
    def counts_in_order(self) -> bool:
        """Whether it counts the rows from the top. IDs that run from 1 in another order are no row's number."""
        return self.is_counter and (not self.is_whole or bool((np.diff(np.array(self.cells, float)) == 1).all()))

    @cached_property
    def is_rising(self) -> bool:
        """Whether it holds whole numbers that rise all the way, as no measurement would."""
        whole = self.is_whole and self.is_unique and len(self.cells) >= FEWEST_BEYOND_CHANCE
        return whole and bool((np.diff(np.array(self.cells, float)) > 0).all())

    @property
    def may_be_row_numbers(self) -> bool:
        """Row numbers have gaps once a table is filtered, so their name counts too."""
        return self.key in vocabulary.ROW_NAMES and self.is_unique and (self.is_whole or self.is_counter)

    @cached_property
    def is_prose(self) -> bool:
        return sum(" " in cell for cell in self.filled) > len(self.filled) / 2

    @cached_property
    def style(self) -> int:
        """1 for the style of gene IDs, −1 for that of sample IDs, else 0."""
        return vocabulary.gene_likeness(self.filled)

    def is_named_like(self, names: Sequence[str]) -> bool:
        """Whether its name is one of a series that most of these belong to, such as K000, K001 and so on."""
        probe, shape = names[:200], vocabulary.shape(self.name)
        return bool(self.name) and sum(vocabulary.shape(name) == shape for name in probe) > len(probe) / 2


def columns_of(table: pd.DataFrame) -> list[Column]:
    return named_columns([(str(name), cells.tolist()) for name, cells in table.items()])


def named_columns(pairs: Sequence[tuple[str, list[str]]]) -> list[Column]:
    titles = distinct_names([name for name, _ in pairs])
    return [Column(name, title, cells) for (name, cells), title in zip(pairs, titles, strict=True)]
