"""Clinical covariates as numeric columns."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories, as_numbers
from cage_torch.errors import InputError, folded, pick, some

# Each covariate's categories, or None for a numeric one.
Encoding = Mapping[str, Sequence[str] | None]
MOST_CATEGORIES = 50
MOST_CODES = 8  # unless they count up from 0 or 1


def learn_encoding(covariates: pd.DataFrame, categorical: Collection[str] = ()) -> Encoding:
    """Categories that a training set lacks give it constant columns, which no fit learns from."""
    encoding: dict[str, list[str] | None] = {}
    for name, column in covariates.items():
        numbers, stray = as_numbers(column)
        is_named = name in categorical and numbers.nunique() <= MOST_CATEGORIES
        is_coded = is_named or isinstance(column.dtype, pd.CategoricalDtype) or _are_codes(numbers.dropna())
        if not is_coded and len(stray) <= 0.2 * numbers.notna().sum():
            encoding[str(name)] = None
            continue
        categories = sorted(as_categories(column).dropna().unique())
        if len(categories) > MOST_CATEGORIES:
            raise InputError(
                f"The covariate '{name}' has {len(categories)} categories ({some(categories, 3)}), and "
                f"the limit is {MOST_CATEGORIES}. It looks like an ID or free text."
            )
        encoding[str(name)] = categories
    return encoding


def _are_codes(numbers: pd.Series) -> bool:
    """A few whole numbers that each recur may be plates as well as doses. Categories can stand for either."""
    most = MOST_CATEGORIES if numbers.min() in (0, 1) and numbers.max() <= numbers.nunique() else MOST_CODES
    return 3 <= numbers.nunique() <= min(most, len(numbers) / 5) and bool((numbers % 1 == 0).all())


def column_names(encoding: Encoding) -> list[str]:
    """A name for each column that `encode` gives."""
    names = []
    for name, categories in encoding.items():
        names += [name] if categories is None else [f"{name}_{category}" for category in categories]
    return names


def column_of(annotations: pd.DataFrame, name: str) -> pd.Series:
    annotations = annotations.rename(columns=str)
    return annotations[pick(name, list(annotations.columns), "covariate column")]


def encode(annotations: pd.DataFrame, encoding: Encoding) -> np.ndarray:
    """[samples, columns]: numbers as they are, and one indicator a category. Missing values are NaN."""
    columns = []
    for name, categories in encoding.items():
        column = column_of(annotations, name)
        if categories is None:
            numbers, stray = as_numbers(column)
            if len(stray):
                raise InputError(
                    f"The covariate '{name}' is numeric, but sample {stray.index[0]} has "
                    f"'{stray.iloc[0]}'. Give a number, or leave the cell empty."
                )
            columns.append(numbers.to_numpy(float))
        else:
            keys = as_categories(column).map(folded, na_action="ignore")
            columns += [np.where(keys.isna(), np.nan, keys == folded(each)) for each in categories]
    return np.column_stack(columns)
