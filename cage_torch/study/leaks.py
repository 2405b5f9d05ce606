"""Finding the outcome where it does not belong: among the genes, or in other columns."""

from collections.abc import Collection
from math import lgamma, log

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories, as_numbers
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError
from cage_torch.naming import option
from cage_torch.study.association import STRICT_LEVEL, TELLING_SHARE, Associations

MOST_CODES = 6  # a feature with no more values than this may be a clinical code
GLIMPSE = 16  # samples that rule most genes out cheaply
MOST_ERRORS = 0.1  # of those that guessing the commonest stratum makes
FEWEST_DISTINCT = MOST_CODES + 1
IN_ORDER = 0.998  # the rank correlation of a copy, though it be rounded
LUCK = 1e-3  # the chance of one false alarm that is put up with


def require_no_restatement(cohort: Cohort, recorded: np.ndarray, label: str) -> None:
    """Stop on a feature that is a column of the outcome in disguise. `recorded` is as `Outcome.recorded` gives it."""
    if recorded.dtype.kind == "f":
        _require_no_copy(cohort, recorded, label)
    else:
        _require_no_code(cohort, recorded, label)


def _require_no_copy(cohort: Cohort, values: np.ndarray, label: str) -> None:
    """A true marker, however good, does not put every sample in order."""
    distinct = np.unique(values, return_index=True)[1]
    if len(distinct) < FEWEST_DISTINCT:
        return _require_no_code(cohort, np.unique(values, return_inverse=True)[1], label)
    steps = np.diff(cohort.values[distinct[:: -(-len(distinct) // GLIMPSE)]], axis=0)
    for position in np.flatnonzero((steps > 0).any(0) != (steps < 0).any(0)):
        both = pd.DataFrame({"feature": cohort.values[:, position], "outcome": values}).dropna()
        if len(both) >= GLIMPSE and abs(both.corr("spearman").to_numpy()[0, 1]) > IN_ORDER:
            raise InputError(
                f"'{cohort.genes[position]}' is listed among the genes, but merely restates '{label}': it puts the "
                "samples in the same order. Remove it from the matrix."
            )


def _require_no_code(cohort: Cohort, strata: np.ndarray, label: str) -> None:
    """A true marker, however good, varies within a class."""
    suspects = np.flatnonzero(_count_values(cohort.values[:: -(-len(strata) // GLIMPSE)]) <= MOST_CODES)
    counts = _count_values(cohort.values[:, suspects])
    is_code = (counts >= 2) & (counts <= MOST_CODES)
    if is_code.sum() > max(10, 0.2 * len(cohort.genes)):
        return  # The measurements themselves are coded, as mutations are.
    if is_code.sum() > max(10, 0.01 * len(cohort.genes)):  # Faint genes have few values too, but not so few.
        is_code &= counts <= strata.max() + 1
    for position in suspects[is_code]:
        if _restates(cohort.values[:, position], strata, tries=int(is_code.sum())):
            name = cohort.genes[position]
            raise InputError(
                f"'{name}' is listed among the genes, but merely restates '{label}': its few values are the classes "
                f"in code. Remove it from the matrix or, if it is the outcome, name it in {option('data.label')}."
            )


def _count_values(values: np.ndarray) -> np.ndarray:
    """How many distinct values each column has, NaN aside."""
    ordered = np.sort(values, axis=0)
    return (ordered[1:] > ordered[:-1]).sum(0) + 1


def _restates(feature: np.ndarray, strata: np.ndarray, tries: int) -> bool:
    known = ~np.isnan(feature)
    codes = np.unique(feature[known], return_inverse=True)[1]
    table = np.zeros((codes.max() + 1, strata.max() + 1), int)
    np.add.at(table, (codes, strata[known]), 1)
    errors, usual_errors = known.sum() - table.max(1).sum(), known.sum() - table.sum(0).max()

    def log_ways(counts: np.ndarray) -> float:
        return lgamma(counts.sum() + 1) - sum(lgamma(count + 1) for count in counts)

    log_chance = sum(map(log_ways, table)) - log_ways(table.sum(0)) + len(table) * log(2)
    return bool(errors <= MOST_ERRORS * usual_errors and log_chance + log(tries) < log(LUCK))


def predicting_columns(
    annotations: pd.DataFrame, apart: Collection[str | None], associations: Associations
) -> list[str]:
    """The other columns that predict the outcome alone, the best first."""
    explained = {}
    for name, column in annotations.items():
        categories = as_categories(column)
        if name in apart or categories.nunique() < 2:
            continue
        numbers, stray = as_numbers(column)
        found = []
        if stray.empty:
            found.append(associations.of_numbers(numbers.rank(pct=True).fillna(0.5).to_numpy()[:, None]))
        if 3 * categories.nunique() <= len(categories):
            found.append(associations.of_categories(pd.factorize(categories)[0]))
        best = max((each.explained for each in found if each.p_value <= STRICT_LEVEL), default=0)
        if best >= TELLING_SHARE:
            explained[str(name)] = best
    return sorted(explained, key=lambda name: -explained[name])
