"""Tables on disk, with users' text kept as text."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from cage_torch.io.outputs import opening, replacing

ENDINGS = (".csv", ".tsv", ".tab", ".txt", "")
_TEXT_COLUMNS = (
    "cohort",
    "model",
    "sample",
    "label",
    "prediction",
    "gene",
    "genes",
    "direction",
    "part",
    "rival",
    "batch",
    "class",
    "term",
    "covariate",
    "category",
    "against",
    "stand_in",
)
# A spreadsheet runs a cell that starts like this as a formula, unless it is just a sign or a number.
_FORMULA = r"'*(?![+-]?(?:\d+\.?\d*)?$)\s*[=+\-@]"
_TO_ESCAPE, _ESCAPED = re.compile(_FORMULA), re.compile("'" + _FORMULA)


def _respell(table: pd.DataFrame, spell: Callable[[str], str]) -> pd.DataFrame:
    def cells(column: pd.Series) -> pd.Series:
        if column.dtype.kind != "O":
            return column
        column = column.astype(object)
        texts = (cell for cell in set(column.tolist()) if isinstance(cell, str))
        changed = {text: spelled for text in texts if (spelled := spell(text)) != text}
        return column.map(lambda cell: changed.get(cell, cell)) if changed else column

    return pd.DataFrame({spell(str(name)): cells(column) for name, column in table.items()})


def write_csv(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    _respell(table, lambda text: f"'{text}" if _TO_ESCAPE.match(text) else text).to_csv(
        path, sep=separator, index=False
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV or TSV, with an apostrophe before any text that a spreadsheet would take for a formula."""
    with replacing(path) as partial:
        write_csv(table, partial, _separator(path))


def _separator(path: Path) -> str:
    return "\t" if path.suffix.lower() in (".tsv", ".tab") else ","


def columns_of(path: Path) -> list[str]:
    """The header that an existing file has, if `write_table` wrote it."""
    return next(csv.reader(opening(path).splitlines()[:1], delimiter=_separator(path)), [])


def read_table(path: Path) -> pd.DataFrame:
    types = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""], float_precision="round_trip")
    return _respell(table, lambda text: text[1:] if _ESCAPED.match(text) else text)
