"""What the cells of a sample annotation mean: numbers, categories, or nothing."""

import numpy as np
import pandas as pd

from cage_torch.errors import folded

# As `folded` gives them. "None" and "-" are absent, since they are real classes in many sheets.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?", ".", "--", "'--", "missing", "unknown"}
    | {"notavailable", "notreported", "[notavailable]", "[notapplicable]", "[notevaluated]", "[unknown]"}
)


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
    return numbers, text[numbers.isna() & text.notna()]


def typed(annotations: pd.DataFrame) -> pd.DataFrame:
    """Text annotations, with empty cells missing, and as numbers wherever that loses nothing."""

    def convert(column: pd.Series) -> pd.Series:
        numbers, stray = as_numbers(column)
        text = as_text(column)
        if len(stray) or text.isna().all() or text.str.match(r"0\d").any() or numbers.nunique() != text.nunique():
            return text
        return numbers.astype("int64") if (numbers % 1 == 0).all() else numbers

    return pd.DataFrame({name: convert(column) for name, column in annotations.items()}, annotations.index)
