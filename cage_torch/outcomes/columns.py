"""Reading a column of numbers as an outcome."""

import re

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_numbers
from cage_torch.errors import InputError, some
from cage_torch.wording import plural

MOST_NUMBERED_CLASSES = 5
_NINES = re.compile(r"-9+|9{2,}")


def read_numbers(column: pd.Series, remedy: str) -> np.ndarray:
    """NaN where missing. Text, such as `>90`, stops the study: leaving those samples out would bias it."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu" and not np.isinf(column).any():
        return _without_codes(column).to_numpy(float)
    numbers, stray = as_numbers(column)
    if len(stray):
        raise InputError(
            f"'{column.name}' must hold numbers, but sample {stray.index[0]} has '{stray.iloc[0]}' "
            f"({plural(len(stray), 'such cell')} in all). {remedy}"
        )
    return _without_codes(numbers.rename(column.name)).to_numpy()


def _without_codes(numbers: pd.Series) -> pd.Series:
    """Stop on a code for "unknown": a run of nines that lies further from the other values than they span."""
    values = np.unique(numbers.dropna().to_numpy(float))
    is_nines = np.array([bool(_NINES.fullmatch(f"{value:.10g}")) for value in values], bool)
    others = values[~is_nines]
    if len(others) <= MOST_NUMBERED_CLASSES:
        return numbers
    for value in values[is_nines]:
        if max(others[0] - value, value - others[-1]) > np.ptp(others):
            raise InputError(
                f"'{numbers.name}' is {value:.0f} for {some(numbers.index[numbers == value])}, but otherwise runs from "
                f"{others[0]:g} to {others[-1]:g}. If that stands for unknown, empty those cells to leave the samples "
                f"out. If it was measured, write it as {value:.0f}.01."
            )
    return numbers


def is_measurement(column: pd.Series) -> bool:
    """Whether it is numbers of many values, but for the odd cell such as `>90`."""
    numbers, stray = as_numbers(column)
    return numbers.nunique() > max(MOST_NUMBERED_CLASSES, 4 * stray.nunique())


def left_out(ids: pd.Index, lacking: str) -> list[str]:
    return [f"Left out {plural(len(ids), 'sample')} with no {lacking}: {some(ids, 20)}."] if len(ids) else []
