"""The batches that samples were processed in, and whether they are tied to the outcome."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.significance import LEVEL
from cage_torch.study.association import Associations

TELLING_SHARE = 0.1  # of the outcome's variance: a batch that explains so much is tied, whatever its p-value
SAMPLES_A_PERIOD = 8  # dates that rarely repeat are taken in runs of about so many samples
# With fewer samples than this outside their batch's usual stratum, batch and outcome cannot be told apart.
FEWEST_EXCEPTIONS = 3
UNKNOWN = "(unknown)"


@dataclass(frozen=True, eq=False)
class Batches:
    levels: pd.DataFrame  # each sample's batch, in every column that describes processing
    tied: list[str]  # those of the columns that are tied to the outcome

    @property
    def names(self) -> np.ndarray | None:
        """Each sample's batch by all the tied columns at once, or else by the first column."""
        columns = self.tied or list(self.levels.columns[:1])
        return np.array([" / ".join(row) for row in self.levels[columns].to_numpy()], object) if columns else None

    @property
    def numbers(self) -> np.ndarray:
        """The batches within which samples are compared: all are in one, unless some column is tied."""
        return pd.factorize(self.names)[0] if self.tied else np.zeros(len(self.levels), np.int64)

    def untied_indicators(self, most: int) -> np.ndarray:
        """[samples, batches] for the coarsest of the other columns, up to about `most` batches in all."""
        indicators = [np.empty((len(self.levels), 0))]
        for name in self.levels.drop(columns=self.tied).nunique().sort_values(kind="stable").index:
            more = pd.get_dummies(self.levels[name], drop_first=True).to_numpy(float)
            most -= more.shape[1]
            if most >= 0:
                indicators.append(more)
        return np.hstack(indicators)


def find_batches(
    annotations: pd.DataFrame, columns: Sequence[str], groups: np.ndarray, associations: Associations
) -> Batches:
    levels, tied = {}, []
    for name in columns:
        level = _levels(annotations[name])
        codes = pd.factorize(level)[0]
        # Batches that each lie within one patient or group are already kept on one side of every split.
        within_groups = len(set(zip(codes, groups, strict=True))) == codes.max() + 1
        if codes.max() == 0 or within_groups:
            continue
        levels[name] = level.to_numpy()
        found = associations.of_categories(codes)
        is_coarse = 4 * (codes.max() + 1) <= len(codes)
        if found.p_value <= LEVEL or (is_coarse and found.explained >= TELLING_SHARE):
            tied.append(name)
    return Batches(pd.DataFrame(levels, range(len(annotations))), tied)


def _levels(column: pd.Series) -> pd.Series:
    text = as_categories(column)
    if 3 * text.nunique() > len(text):
        dates = _as_dates(text)
        if dates.notna().sum() >= 0.9 * text.notna().sum():
            periods = pd.qcut(dates.rank(), max(2, len(text) // SAMPLES_A_PERIOD), labels=False, duplicates="drop")
            text = dates.groupby(periods).transform("min").dt.strftime("from %Y-%m-%d")
    return text.fillna(UNKNOWN).astype(str)


def _as_dates(text: pd.Series) -> pd.Series:
    """Read with the day first and with the month first, and keep the reading that fits more of them."""
    if text.str.fullmatch(r"[34]\d{4}(\.\d+)?", na=True).all():  # as Excel stores them
        return pd.to_datetime(text.astype(float), unit="D", origin="1899-12-30")
    spelled = text.where(text.str.contains(r"\d[-/. ]\w+[-/., ]+\d|[a-zA-Z]{3}.* \d{4}|^\d{8}$", na=False))
    with warnings.catch_warnings(action="ignore"):
        readings = [pd.to_datetime(spelled, errors="coerce", dayfirst=first, utc=True) for first in (False, True)]
        if max(each.notna().sum() for each in readings) < spelled.notna().sum():
            readings.append(pd.to_datetime(spelled, errors="coerce", format="mixed", utc=True))
    return max(readings, key=lambda each: each.notna().sum())


def exceptions(strata: np.ndarray, batches: np.ndarray) -> int:
    """How many samples are not of their batch's commonest stratum. Only they tell the outcome from the batch."""
    counts = np.zeros((batches.max() + 1, strata.max() + 1), int)
    np.add.at(counts, (batches, strata), 1)
    return int((counts.sum(1) - counts.max(1)).sum())
