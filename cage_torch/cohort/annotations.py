"""What the cells of a sample annotation mean: numbers, categories, or nothing."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cage_torch.cohort.vocabulary import MISSING, key
from cage_torch.errors import InputError, folded, some

# A sheet may give a sample several rows. Where they differ, its cell lists their values after this mark.
_SEVERAL, _BETWEEN = "<several> ", " | "
_GENOTYPES = frozenset({"wt", "wildtype", "het", "heterozygous", "hom", "homozygous", "ko", "flox", "present"})


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed text, with None for what is missing. Whole numbers have no decimal point."""

    def spell(value: object) -> str | None:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        text = " ".join(str(value).split())
        return None if value is None or value is pd.NaT or folded(text) in MISSING else text

    return pd.Series([spell(value) for value in column.astype(object)], column.index, object, column.name)


def as_categories(column: pd.Series) -> pd.Series:
    """Text in which spellings that differ only in case or spaces take the commonest of them."""
    text = as_text(column)
    usual: dict[str, str] = {}
    for spelling, _ in sorted(text.value_counts().items(), key=lambda item: (-item[1], item[0])):
        usual.setdefault(folded(spelling), str(spelling))
    return text.map(lambda value: usual[folded(value)], na_action="ignore")


def as_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The column as floats, and the cells that are neither a finite number nor missing."""
    text = as_text(column)
    # A comma before exactly three digits may separate thousands, so that is not read as a number.
    dotted = text.str.replace(r"^([+-]?\d+),(\d{1,2}|\d{4,})$", r"\1.\2", regex=True)
    numbers = pd.to_numeric(dotted, errors="coerce").astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    return numbers, text[numbers.isna() & text.notna() & (text.str.casefold() != "null")]


def typed(annotations: pd.DataFrame) -> pd.DataFrame:
    """Text annotations, with empty cells missing, and as numbers wherever that loses nothing."""

    def convert(column: pd.Series) -> pd.Series:
        text = _without_database_nulls(as_text(column))
        numbers, stray = as_numbers(text)
        if len(stray) or text.isna().all() or text.str.match(r"0\d").any() or numbers.nunique() != text.nunique():
            return text
        return numbers.astype("int64") if (numbers % 1 == 0).all() else numbers

    return pd.DataFrame({name: convert(column) for name, column in annotations.items()}, annotations.index)


def _without_database_nulls(text: pd.Series) -> pd.Series:
    """`null` is a database's missing value, and a geneticist's class. The rest of the column tells which."""
    null = text.str.casefold() == "null"
    if not null.any():
        return text
    others = text[~null].dropna()
    needed = others.nunique() == 1 or not _GENOTYPES.isdisjoint(map(key, others))
    common = null.mean() >= 0.2 and not (text == "NULL").any()
    is_class = (needed or common) and len(as_numbers(others)[1]) > 0
    return text if is_class else text.where(~null, None)


def one_cell(values: Iterable[str]) -> str:
    """The cell of a sample whose rows in a sheet give these different values."""
    return _SEVERAL + _BETWEEN.join(sorted(values))


def has_several(column: pd.Series) -> pd.Series:
    """Which samples have different values in different rows of their sheet."""
    return column.astype(str).str.startswith(_SEVERAL)


def every_value(column: pd.Series) -> pd.Series:
    """The column with one entry for each value of each sample, so that a sample's ID may repeat."""

    def values(cell: object) -> object:
        several = isinstance(cell, str) and cell.startswith(_SEVERAL)
        return str(cell).removeprefix(_SEVERAL).split(_BETWEEN) if several else cell

    return column.astype(object).map(values).explode()


def require_one_value(column: pd.Series) -> None:
    """Stop if a column that is about to be used differs between the rows of one sample."""
    differing = column[has_several(column).to_numpy()]
    if len(differing):
        values = every_value(differing[:1])
        raise InputError(
            f"The sample sheet lists sample {differing.index[0]} {len(values)} times with different values of "
            f"'{column.name}': {some(values)}. Make its rows agree, or use another column."
        )
