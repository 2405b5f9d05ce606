"""Sample sheets, and joining them to a cohort by ID."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.cohort import MAX_SAMPLES, Cohort
from cage_torch.cohort.identifiers import match_samples
from cage_torch.cohort.patients import may_name_patients
from cage_torch.errors import InputError, pick, some
from cage_torch.io.cells import Block
from cage_torch.io.grid import find_header


def distinct_names(names: Sequence[str]) -> list[str]:
    """Give every column a name of its own: a second `age` becomes `age_2`."""
    seen: Counter[str] = Counter()
    result = []
    for place, name in enumerate(names):
        name = name or f"column_{place + 1}"
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return result


def sheet_table(blocks: Iterable[Block], path: Path) -> pd.DataFrame:
    """The rows below the header, as trimmed text."""
    rows: list[list[str]] = []
    lines: list[int] = []
    for block in blocks:
        rows += block.rows.to_pylist()
        lines += block.lines.tolist()
        if len(rows) > 5 * MAX_SAMPLES:
            raise InputError(f"{path} has over {5 * MAX_SAMPLES:,} rows, the limit for a sample sheet.")
    found = find_header(rows[:200])
    if found is None:
        raise InputError(f"{path} is not a sample sheet: expected a header, and columns of IDs and labels.")
    place, names = found
    body = []
    for line, row in zip(lines[place + 1 :], rows[place + 1 :], strict=True):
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

    def share(self, ids: Sequence[str]) -> float:
        """About what share of these IDs the sheet's best column has."""
        probe = ids[:: -(-len(ids) // 500)]
        return max(float((rows >= 0).mean()) for rows in self._joins(probe).values())

    def _joins(self, ids: Sequence[str]) -> dict[str, np.ndarray]:
        """For each column that could hold IDs, the row that it gives to each sample."""
        if self.id_column is not None:
            names = [pick(self.id_column, list(self.table.columns), f"column in {self.path} named")]
        else:
            names = [name for name, column in self.table.items() if column.nunique() >= 0.3 * len(column)]
        return {name: match_samples(ids, self.table[name].tolist()) for name in names or self.table.columns[:1]}

    def _best_join(self, ids: Sequence[str]) -> tuple[str, np.ndarray]:
        joins = self._joins(ids)

        def merit(name: str) -> tuple[bool, int, int, bool]:
            key, rows = vocabulary.key(name), joins[name]
            named = key in vocabulary.SAMPLE_ID and (rows >= 0).mean() > 0.5
            exact = int(self.table[name].isin(ids).sum())
            return named, int((rows >= 0).sum()), exact, not key.startswith("column")

        best = max(joins, key=merit)
        if merit(best)[1] == 0:
            column = (self.id_column and best) or self.table.columns[0]
            raise InputError(
                f"No sample ID in the matrix ({some(ids, 3)}) is in {self.path}, whose column '{column}' has "
                f"{some(self.table[column], 3)}. Samples are joined by ID, so both files must use the same ones."
            )
        for name in joins:
            if merit(name) == merit(best) and (joins[name] != joins[best]).any():
                raise InputError(
                    f"In {self.path}, the columns '{best}' and '{name}' both hold the sample IDs, in different "
                    "orders. Name the right one with data.id_column."
                )
        return best, joins[best]

    def annotate(self, cohort: Cohort) -> Cohort:
        """Add the sheet's columns to the cohort's own. Samples that it lacks get empty cells."""
        ids = list(cohort.samples.index)
        name, rows = self._best_join(ids)
        if self.table.columns[0] in ids and self.table.columns[0] not in self.table[name].tolist():
            raise InputError(f"{self.path} has no header. Add a first line that names its columns.")
        self._require_agreement(name, rows)
        added = self.table.iloc[rows].set_axis(cohort.samples.index).where(pd.Series(rows >= 0, ids), axis=0)
        if not may_name_patients(vocabulary.key(name)):
            added = added.drop(columns=name)
        own = cohort.samples.drop(columns=added.columns, errors="ignore")
        notes = []
        if (rows < 0).any():
            absent = cohort.samples.index[rows < 0]
            notes.append(f"{len(absent):,} samples are not in {self.path.name}: {some(absent)}.")
        if spare := self.table[name].nunique() - len(set(rows[rows >= 0])):
            notes.append(f"{self.path.name} lists {spare:,} more samples than the matrix has.")
        return replace(cohort, samples=pd.concat([own, added], axis=1)).noting(*notes)

    def _require_agreement(self, name: str, rows: np.ndarray) -> None:
        ids = self.table[name]
        repeats = self.table[ids.duplicated(keep=False) & ids.isin(ids.iloc[rows[rows >= 0]])]
        for sample, copies in repeats.groupby(name):
            for column, cells in copies.items():
                if as_categories(cells).nunique(dropna=False) > 1:
                    raise InputError(
                        f"{self.path} lists sample {sample} {len(copies)} times, with different values of "
                        f"'{column}': {some(cells)}. Keep one row for each sample."
                    )
