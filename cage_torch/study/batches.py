"""The batches that samples were processed in, and whether they are tied to the outcome."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.dates import as_days, periods
from cage_torch.significance import LEVEL
from cage_torch.study.association import STRICT_LEVEL, TELLING_SHARE, Associations, crossed

STREAK = 6  # so many samples of one outcome in a row, by date, were processed apart from the others
MOST_COLUMNS_PAIRED = 6
# With fewer samples than this outside their batch's usual stratum, batch and outcome cannot be told apart.
FEWEST_EXCEPTIONS = 3
UNKNOWN = "(unknown)"


@dataclass(frozen=True, eq=False)
class Batches:
    levels: pd.DataFrame  # each sample's batch, in every column that describes processing
    tied: list[str]  # those of the columns that are tied to the outcome
    numbers: np.ndarray  # the batches within which samples are compared: all are in one, unless a column is tied

    @property
    def names(self) -> np.ndarray | None:
        """Each sample's batch by all the tied columns at once, or else by the first column."""
        columns = self.tied or list(self.levels.columns[:1])
        return np.array([" / ".join(row) for row in self.levels[columns].to_numpy()], object) if columns else None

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
    levels, days = {}, {}
    for name in columns:
        level, days[name] = _levels(annotations[name])
        # Batches that each lie within one patient or group are already kept on one side of every split.
        within_groups = len(set(zip(level, groups, strict=True))) == level.nunique()
        if level.nunique() > 1 and not within_groups:
            levels[name] = level.to_numpy()
    codes = {name: pd.factorize(level)[0] for name, level in levels.items()}

    tied = [name for name in codes if _is_tied(codes[name], associations, LEVEL)]
    # Plates may be numbered anew at each site, so that only the two columns together name a batch.
    for pair in itertools.combinations(list(codes)[:MOST_COLUMNS_PAIRED], 2):
        if more := [name for name in pair if name not in tied]:
            given = associations.within(crossed(*(codes[name] for name in tied))) if tied else associations
            if _is_tied(crossed(*(codes[name] for name in (*tied, *more))), given, STRICT_LEVEL):
                tied += more

    parts = [np.zeros(len(annotations), int)]
    for name in tied:
        parts += [codes[name], _unknown_apart(levels[name] == UNKNOWN, associations.parts)]
        if days[name] is not None:
            parts.append(_streaks(days[name], associations.contrasts))
    return Batches(pd.DataFrame(levels, range(len(annotations))), tied, crossed(*parts))


def _is_tied(codes: np.ndarray, associations: Associations, level: float) -> bool:
    found = associations.of_categories(codes)
    is_coarse = 10 * (codes.max() + 1) <= len(codes)  # or chance alone would often explain that much
    return found.p_value <= level or (is_coarse and found.explained >= TELLING_SHARE)


def _levels(column: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """Each sample's batch and, if those are periods of several days, its day."""
    text = as_categories(column)
    days = as_days(text)
    if days is None:
        return text.fillna(UNKNOWN).astype(str), None
    if 3 * days.nunique() <= days.count():
        return days.dt.strftime("%Y-%m-%d").fillna(UNKNOWN), None
    return periods(days).dt.strftime("from %Y-%m-%d").fillna(UNKNOWN), days


def _unknown_apart(unknown: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A sample of unknown batch is compared with no other, unless its whole cohort lacks the column."""
    return np.where(unknown & np.isin(parts, parts[~unknown]), np.arange(len(parts)), -1)


def _streaks(days: pd.Series, contrasts: np.ndarray) -> np.ndarray:
    """Number each long run of one outcome, so that no period straddles the day on which the outcome changed."""
    order = np.argsort(days.rank(method="first", na_option="bottom").to_numpy())
    outcomes = crossed(*(contrasts > contrasts.mean(0)).T)[order]
    runs = np.append(0, np.cumsum(outcomes[1:] != outcomes[:-1]))
    streaks = np.empty(len(order), int)
    streaks[order] = np.where(np.bincount(runs)[runs] >= STREAK, runs, -1)
    return streaks


def confounded_strata(strata: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """The strata that share no batch with any other."""
    pairs = np.unique(np.column_stack([batches, strata]), axis=0)
    shared = np.bincount(pairs[:, 0])[pairs[:, 0]] > 1
    return np.setdiff1d(strata, pairs[shared, 1])


def exceptions(strata: np.ndarray, batches: np.ndarray) -> int:
    """How many samples are not of their batch's commonest stratum. Only they tell the outcome from the batch."""
    counts = np.zeros((batches.max() + 1, strata.max() + 1), int)
    np.add.at(counts, (batches, strata), 1)
    return int((counts.sum(1) - counts.max(1)).sum())
