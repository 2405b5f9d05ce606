"""Tables and pages on disk, with users' text kept as text."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from cage_torch.io.atomic import replacing

_TEXT_COLUMNS = ("cohort", "model", "sample", "label", "prediction", "gene", "genes", "direction", "part")
# A spreadsheet runs a cell that starts like this as a formula, unless it is just a sign or a number.
_FORMULA = r"'*(?![+-]?(?:\d+\.?\d*)?$)\s*[=+\-@]"
_TO_ESCAPE, _ESCAPED = re.compile(_FORMULA), re.compile("'" + _FORMULA)


def _respell(table: pd.DataFrame, spell: Callable[[str], str]) -> pd.DataFrame:
    def cells(column: pd.Series) -> pd.Series:
        if column.dtype.kind != "O":
            return column
        return column.astype(object).map(lambda cell: spell(cell) if isinstance(cell, str) else cell)

    return pd.DataFrame({spell(str(name)): cells(column) for name, column in table.items()})


def write_csv(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    _respell(table, lambda text: f"'{text}" if _TO_ESCAPE.match(text) else text).to_csv(
        path, sep=separator, index=False
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV or TSV, with an apostrophe before any text that a spreadsheet would take for a formula."""
    with replacing(path) as partial:
        write_csv(table, partial, "\t" if path.suffix.lower() == ".tsv" else ",")


def read_table(path: Path) -> pd.DataFrame:
    types = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""], float_precision="round_trip")
    return _respell(table, lambda text: text[1:] if _ESCAPED.match(text) else text)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
