"""Sample sheets, and joining them to a cohort by ID."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_categories, as_text, one_cell
from cage_torch.cohort.cohort import MAX_SAMPLES, Cohort
from cage_torch.cohort.identifiers import bare_name, match_samples
from cage_torch.cohort.patients import may_name_patients
from cage_torch.errors import InputError, pick, some
from cage_torch.io.readers.cells import Block
from cage_torch.io.readers.columns import Column
from cage_torch.io.readers.grid import distinct_names, names_people
from cage_torch.io.readers.header import find_header
from cage_torch.naming import option
from cage_torch.wording import plural

MAX_ROWS = 5 * MAX_SAMPLES
MAX_CELLS = 20_000_000
MAX_COLUMNS = 50_000


def require_sheet_size(rows: int, columns: int, path: Path, what: str = "sample sheet") -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path} is too large for a {what}, at {rows:,} rows × {columns:,} columns or more. The limits are "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )


def sheet_table(blocks: Iterable[Block], path: Path, what: str = "sample sheet") -> pd.DataFrame:
    """The rows below the header, as trimmed text."""
    kept, count, width = [], 0, 0
    for block in blocks:
        kept.append(block)
        count, width = count + len(block.rows), max(width, pc.max(pc.list_value_length(block.rows)).as_py() or 0)
        require_sheet_size(count, width, path, what)
    rows = [row for block in kept for row in block.rows.to_pylist()]
    lines = [line for block in kept for line in block.lines]
    header = find_header(rows[:200])
    if header is None:
        raise InputError(f"{path} is not a sample sheet: expected a header, and columns of IDs and labels.")
    names, body = header.names, []
    for line, row in zip(lines[header.end :], rows[header.end :], strict=True):
        cells = [cell.strip() for cell in row]
        if any(cells[len(names) :]) and not cells[0].startswith("#"):
            raise InputError(
                f"{path}, line {line}: the row '{some(cells[:1])}' has {len(cells)} cells, but the header has "
                f"{len(names)}. Put quotes around any cell that holds the separator."
            )
        if any(cells):
            body.append((cells + [""] * len(names))[: len(names)])
    table = pd.DataFrame(body, columns=distinct_names(names), dtype=object)
    return table.loc[:, [bool(name) or (table.iloc[:, at] != "").any() for at, name in enumerate(names)]]


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    table: pd.DataFrame  # text
    id_column: str | None = None  # found from the matrix's IDs unless it is given
    matrix_column: str = ""  # what the matrix calls its sample IDs, once it is read

    @cached_property
    def numeric_ids(self) -> dict[str, Column]:
        """The named columns of whole numbers that hardly repeat, by their keys."""
        varied = [self._column(name) for name, count in self._distinct.items() if 2 * count > len(self.table)]
        return {column.key: column for column in varied if column.is_whole and column.key not in vocabulary.ROW_NAMES}

    def has_same_ids(self, column: Column) -> bool:
        """Whether the sheet has a column of this name too, with much the same numbers in it."""
        ours = self.numeric_ids.get(column.key)
        if ours is None:
            return False
        return 2 * (match_samples(column.cells, ours.cells) >= 0).sum() > min(column.distinct, ours.distinct)

    def share(self, ids: Sequence[str]) -> float:
        """About what share of these IDs the sheet's best column has."""
        return float((self._fullest_join(ids[:: -(-len(ids) // 500)]) >= 0).mean())

    def lists(self, names: Sequence[str], beside: Sequence[str]) -> set[str]:
        """Which of these names are in the column that holds the IDs `beside` them."""
        rows = self._fullest_join([*names, *beside[:500]])
        return {name for name, row in zip(names, rows, strict=False) if row >= 0}

    def disagree(self, ids: Sequence[str], other_ids: Sequence[str]) -> bool:
        """Whether two sets of IDs for the same samples lead to different rows."""
        rows, other_rows = self._fullest_join(ids), self._fullest_join(other_ids)
        return bool(((rows != other_rows) & (rows >= 0) & (other_rows >= 0)).any())

    @cached_property
    def _distinct(self) -> pd.Series:
        return self.table.nunique()

    def _fullest_join(self, ids: Sequence[str]) -> np.ndarray:
        return max(self._joins(ids).values(), key=lambda rows: (rows >= 0).sum())

    def _joins(self, ids: Sequence[str]) -> dict[str, np.ndarray]:
        """For each column that could hold IDs, the first row that it gives to each sample."""
        if self.id_column is not None:
            names = [pick(self.id_column, list(self.table.columns), f"column in {self.path} named")]
        else:
            # A sheet of runs or files lists each sample several times.
            fewest = min(0.3 * len(self.table), max(3, 0.5 * len(ids)))
            names = [
                name
                for name, count in self._distinct.items()
                if count >= fewest or vocabulary.key(name) in vocabulary.SAMPLE_ID
            ]
        return {name: match_samples(ids, self.table[name].tolist()) for name in names or self.table.columns[:1]}

    def _column(self, name: str) -> Column:
        return Column("" if name.startswith("column_") else name, name, self.table[name].tolist())

    def _best_join(self, ids: Sequence[str]) -> tuple[str, np.ndarray]:
        joins = {name: rows for name, rows in self._joins(ids).items() if (rows >= 0).any()}
        if not joins:
            column = next(iter(self._joins(ids))) if self.id_column else self.table.columns[0]
            raise InputError(
                f"No sample ID in the matrix ({some(ids, 3)}) is in {self.path}, whose column '{column}' has "
                f"{some(self.table[column], 3)}. Samples are joined by ID, so both files must use the same ones."
            )
        columns = {name: self._column(name) for name in joins}
        found = {name: int((rows >= 0).sum()) for name, rows in joins.items()}

        def merit(name: str) -> tuple[bool, int, int, bool]:
            key = columns[name].key
            as_in_matrix = key == vocabulary.key(self.matrix_column) and key not in vocabulary.ROW_NAMES
            named = (key in vocabulary.SAMPLE_ID or as_in_matrix) and found[name] > len(ids) / 2
            return named, found[name], int(self.table[name].drop_duplicates().isin(ids).sum()), bool(columns[name].key)

        best = max(joins, key=merit)
        if self.id_column is not None:
            return best, joins[best]
        # Numbers match by accident, and a counter matches any matrix whose samples are numbered.
        doubtful = columns[best].is_counter or (columns[best].is_whole and not _is_surely_ids(columns[best]))
        for name, rows in joins.items():
            both = (rows >= 0) & (joins[best] >= 0)
            ours = self.table[best].to_numpy()
            if not (ours[rows[both]] != ours[joins[best][both]]).any():
                continue
            plausible = found[name] > found[best] / 2 and columns[name].distinct >= 0.9 * columns[best].distinct
            outranked = columns[name].may_be_row_numbers and merit(best)[0]
            if merit(name) == merit(best) or (doubtful and plausible and not outranked):
                raise InputError(
                    f"In {self.path}, the columns '{best}' and '{name}' both hold the sample IDs, in different "
                    f"orders. Name the right one with {option('data.id_column', best)} or "
                    f"{option('data.id_column', name)}."
                )
        self._require_more_than_position(columns[best], ids)
        return best, joins[best]

    def _require_more_than_position(self, column: Column, ids: Sequence[str]) -> None:
        """To join on a sheet's row numbers, when it has IDs too, would be to join by position."""
        if not (column.is_counter and column.may_be_row_numbers):
            return
        for other in map(self._column, self.table.columns):
            words = other.is_unique and not other.is_numeric and not other.is_prose
            if other.title != column.title and other.cells != column.cells and (words or _is_surely_ids(other)):
                raise InputError(
                    f"The matrix's sample IDs ({some(ids, 3)}) match only the row numbers of {self.path}, not its "
                    f"column '{other.title}' ({some(other.cells, 3)}). Use the same IDs in both files or, if the "
                    f"numbers are the IDs, set {option('data.id_column', column.title)}."
                )

    def annotate(self, cohort: Cohort, is_settled: bool = False) -> Cohort:
        """Add the sheet's columns to the cohort's own. Samples that it lacks get empty cells.

        The join `is_settled` if the user named its column.
        """
        ids = list(cohort.samples.index)
        name, rows = self._best_join(ids)
        if name in ids and name not in self.table[name].tolist():
            raise InputError(f"{self.path} has no header. Add a first line that names its columns.")
        table, differing = self._one_row_a_sample(name, rows)
        added = table.iloc[rows].set_axis(cohort.samples.index).where(pd.Series(rows >= 0, ids), axis=0)
        if Column("", "", ids).is_whole:
            self._require_same_people(cohort.samples, added[[name]] if is_settled else added, name)
        if not may_name_patients(vocabulary.key(name)):
            added = added.drop(columns=name)
        own = cohort.samples.drop(columns=added.columns, errors="ignore")
        notes = [f"Joined {self.path.name} on its column '{name}'."]
        if differing:
            notes.append(f"These columns differ between the rows of one sample, so cannot be used: {some(differing)}.")
        if (rows < 0).any():
            absent = cohort.samples.index[rows < 0]
            notes.append(f"{len(absent):,} samples are not in {self.path.name}: {some(absent)}.")
        unused = self.table[~self.table[name].isin(self.table[name].iloc[rows[rows >= 0]])]
        if spare := unused.loc[unused.notna().sum(axis=1) > 1, name].nunique():  # A footnote fills one cell.
            notes.append(f"{self.path.name} lists {plural(spare, 'more sample')} than the matrix has.")
        return replace(cohort, samples=pd.concat([own, added], axis=1)).noting(*notes)

    def _require_same_people(self, own: pd.DataFrame, added: pd.DataFrame, joined_on: str) -> None:
        """Numbers match by accident. If they did, a column of IDs that both files have differs after the join."""
        titles = {vocabulary.key(title): title for title in added}
        for name, cells in own.items():
            key = vocabulary.key(name)
            holds_ids = names_people(key) or key in vocabulary.SAMPLE_ID or titles.get(key) == joined_on
            if key not in titles or not holds_ids:
                continue
            pairs = pd.DataFrame({"matrix": as_text(cells), "sheet": as_text(added[titles[key]])}).dropna()
            keys = pairs.map(bare_name)
            differing = pairs[keys["matrix"].isin(keys["sheet"]) & (keys["matrix"] != keys["sheet"])]
            if len(differing):
                in_matrix, in_sheet = differing.iloc[0]
                raise InputError(
                    f"The matrix's samples are numbered ({some(own.index, 3)}), and those may be row numbers: joined "
                    f"by them, the sample whose '{name}' is {in_matrix} gets the row of {self.path} that has "
                    f"{in_sheet}. Give each sample an ID of its own in both files, or name the column to join on "
                    f"with {option('data.id_column')}."
                )

    def _one_row_a_sample(self, name: str, rows: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
        """The table with all of a sample's values in each of its rows, and the columns in which they differ."""
        ids = self.table[name]
        repeats = self.table[ids.duplicated(keep=False) & ids.isin(ids.iloc[rows[rows >= 0]])]
        if repeats.empty:
            return self.table, []
        table, differing = self.table.copy(), []
        for column, cells in repeats.items():
            pairs = pd.DataFrame({"sample": repeats[name], "value": as_categories(cells).fillna("(empty)")})
            pairs = pairs.drop_duplicates()
            several = pairs[pairs["sample"].duplicated(keep=False)].groupby("sample")["value"].agg(one_cell)
            if len(several):
                table[column] = ids.map(several).where(ids.isin(several.index), table[column])
                differing.append(str(column))
        return table, differing


def _is_surely_ids(column: Column) -> bool:
    return column.key in vocabulary.SAMPLE_ID - {"id"}
