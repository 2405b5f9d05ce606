"""Reading a column of numbers as an outcome."""

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_numbers
from cage_torch.errors import InputError, some
from cage_torch.wording import plural

MOST_NUMBERED_CLASSES = 5


def read_numbers(column: pd.Series, remedy: str) -> np.ndarray:
    """NaN where missing. Text, such as `>90`, stops the study: leaving those samples out would bias it."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu" and not np.isinf(column).any():
        return column.to_numpy(float)
    numbers, stray = as_numbers(column)
    if len(stray):
        raise InputError(
            f"'{column.name}' must hold numbers, but sample {stray.index[0]} has '{stray.iloc[0]}' "
            f"({plural(len(stray), 'such cell')} in all). {remedy}"
        )
    return numbers.to_numpy()


def is_measurement(column: pd.Series) -> bool:
    """Whether it is numbers of many values, but for the odd cell such as `>90`."""
    numbers, stray = as_numbers(column)
    return numbers.nunique() > max(MOST_NUMBERED_CLASSES, 4 * stray.nunique())


def left_out(ids: pd.Index, lacking: str) -> list[str]:
    return [f"Left out {plural(len(ids), 'sample')} with no {lacking}: {some(ids, 20)}."] if len(ids) else []
