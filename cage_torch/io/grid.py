"""From rows of cells to a grid: a header, text columns and a block of numbers, whichever way round."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cage_torch.cohort import vocabulary
from cage_torch.cohort.cohort import require_size
from cage_torch.errors import InputError, some
from cage_torch.io.cells import Block
from cage_torch.io.numbers import Numbers, kinds

HEAD_ROWS = 200
HEAD_CELLS = 200_000


@dataclass
class Grid:
    path: Path
    names: list[str]  # of the numeric columns
    values: np.ndarray  # [rows, numeric columns], float32
    text: pd.DataFrame  # the first column, and any other that holds text or has an annotation's name
    text_places: list[int]  # how many numeric columns stand before each text column
    text_rows: dict[str, list[str]] = field(default_factory=dict)  # rows that hold words, not numbers
    notes: list[str] = field(default_factory=list)

    def with_numbers(self, columns: dict[int, pd.Series]) -> tuple[np.ndarray, list[str]]:
        """The values and names, with these text columns put back as numbers where they stood."""
        if not columns:
            return self.values, self.names
        before = [self.text_places[place] for place in columns]
        values = np.insert(self.values, before, np.column_stack(list(columns.values())), axis=1)
        return values, list(np.insert(np.array(self.names, object), before, self.text.columns[list(columns)]))


def is_annotation(name: str, also: Collection[str]) -> bool:
    key = vocabulary.key(name)
    return key in vocabulary.GENE_ANNOTATION or key in vocabulary.SAMPLE_ANNOTATION or key in also


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, list[str]] | None:
    """Skip titles, comments and empty rows. Return the header's place and its names, one a column."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count > 1)
    if not widths:
        return None
    width = max(widths, key=lambda each: (widths[each], each))
    fullest = max(count for row, count in zip(rows, filled, strict=True) if abs(len(row) - width) <= 1)

    def could_be(place: int) -> bool:
        row = rows[place]
        unnamed_corner = not row[0].strip() or len(row) == width - 1 == 1
        wide = len(row) >= width - 1 and filled[place] + unnamed_corner >= max(2, 0.7 * fullest)
        return wide and filled[place] > 0 and not row[0].strip().endswith(":")

    places = [place for place in range(len(rows)) if could_be(place)]
    plain = [place for place in places if not rows[place][0].startswith("#")]
    if not plain:
        return None
    # A title as wide as the table stands apart from it, or is followed by a row that names its IDs.
    place = plain[0]
    if not vocabulary.ANY_ID & set(map(vocabulary.key, rows[place][:3])):
        place = next((each for each in plain[1:4] if vocabulary.key(rows[each][0]) in vocabulary.ANY_ID), place)
    if place - 1 in places and _is_commented_header(rows[place - 1], rows[place]):
        place -= 1
    names = [" ".join(cell.split()) for cell in rows[place]]
    names[0] = names[0].lstrip("# ")
    while len(names) > width and not names[-1]:
        names.pop()
    body = [row for row in rows[place + 1 :] if len(row) == width]
    # R leaves out the cell above its row names. A header that names its gene column is not R's doing.
    names_genes = (
        vocabulary.key(names[0]) in vocabulary.GENE_ID and body and kinds(pa.array(body[0][:2])).tolist() == [-1, 1]
    )
    if any(row[-1].strip() for row in body) and not names_genes:
        if len(names) == width and names[0] and not names[-1]:
            names.pop()
        names = [""] * (width - len(names)) + names
    names += [""] * (width - len(names))
    return place, names


def _is_commented_header(row: Sequence[str], below: Sequence[str]) -> bool:
    if not row[0].startswith("#") or len(row) != len(below) or vocabulary.key(below[0]) in vocabulary.ANY_ID:
        return False
    words_over_numbers = (kinds(pa.array(row)) < 0).all() and (kinds(pa.array(below)) > 0).mean() >= 0.5
    return bool(words_over_numbers or vocabulary.key(row[0]) in vocabulary.ANY_ID)


def read_grid(
    blocks: Iterator[Block],
    numbers: Numbers,
    annotations: Collection[str] = (),
    text_columns: int | None = None,
    text_rows: int = 0,
) -> Grid:
    """Read a table. `annotations` are keys of further columns to keep as text.

    A format that states how many leading columns and rows are text passes those counts.
    """
    path = numbers.path
    first = next(blocks, None)
    head = [] if first is None else _first_rows(first)
    found = find_header(head) if text_columns is None or not head else (0, [cell.strip() for cell in head[0]])
    if first is None or found is None:
        raise InputError(f"{path} holds no table: expected a header, then rows of IDs and numbers.")
    place, names = found
    sample = [row for row in head[place + 1 + text_rows :] if len(row) == len(names)]
    text, numeric = _column_roles(names, sample, annotations, text_columns)
    if sample and numeric and text_columns is None:
        numbers.require_clear_points(pa.array([row[column] for row in sample for column in numeric[:200]]))

    places = np.searchsorted(numeric, text).tolist()
    grid = Grid(path, [names[column] for column in numeric], np.empty(0), pd.DataFrame(), places)
    body = _Body(grid, numbers, names, text, numeric)
    for row in first.rows[place + 1 : place + 1 + text_rows].to_pylist():
        body.keep_words(row + [""] * (len(names) - len(row)))
    for block in itertools.chain([first.after(place + 1 + text_rows)], blocks):
        body.add(block)
    return body.finish()


def _first_rows(block: Block) -> list[list[str]]:
    rows = block.rows[:HEAD_ROWS]
    widest = max(1, pc.max(pc.list_value_length(rows)).as_py())
    return rows[: max(12, HEAD_CELLS // widest)].to_pylist()


def _column_roles(
    names: list[str], sample: list[list[str]], annotations: Collection[str], text_columns: int | None
) -> tuple[list[int], list[int]]:
    """The text columns and the numeric ones, going by the first rows."""
    if text_columns is not None:
        return list(range(text_columns)), list(range(text_columns, len(names)))
    kind = kinds(pa.array(list(itertools.chain(*sample)), pa.string())).reshape(len(sample), len(names))
    used = [column for column, name in enumerate(names) if name or any(row[column].strip() for row in sample)]
    wordy = kind[(kind[:, used[1:]] > 0).any(1)].sum(0) < 0
    text = [c for c in used if wordy[c] or is_annotation(names[c], annotations)]
    # The first column holds the IDs, numeric or not, unless they plainly stand further right.
    first = used[0]
    elsewhere = any(wordy[c] and vocabulary.key(names[c]) in vocabulary.ANY_ID for c in used[1:])
    measured = any(map(str.isdigit, names[first])) or not all(row[first].strip().isdigit() for row in sample)
    if first not in text and not (elsewhere and names[first] and measured):
        text.insert(0, first)
    return text, sorted(set(used) - set(text))


@dataclass
class _Body:
    """Gathers the rows below the header."""

    grid: Grid
    numbers: Numbers
    names: list[str]
    text: list[int]
    numeric: list[int]
    values: list[np.ndarray] = field(default_factory=list)
    words: list[np.ndarray] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    count: int = 0

    def add(self, block: Block) -> None:
        lengths = pc.list_value_length(block.rows).to_numpy()
        whole = lengths == len(self.names)
        for odd in np.flatnonzero(~whole):
            whole[odd] = self._is_padded_row(block.rows[odd].as_py(), block.lines[odd])
        starts, cells = (np.cumsum(lengths) - lengths)[whole, None], block.rows.flatten()
        if len(starts) == 0:
            return
        words = pc.utf8_trim_whitespace(cells.take((starts + self.text).ravel()))
        words = words.to_numpy(zero_copy_only=False).reshape(len(starts), -1)
        values, stray = self.numbers(cells.take((starts + np.array(self.numeric, int)).ravel()))
        values = values.reshape(len(starts), -1)
        keep = np.ones(len(starts), bool)
        rows, places = np.divmod(stray, max(1, len(self.numeric)))
        for row, first, count in zip(*np.unique(rows, return_index=True, return_counts=True), strict=True):
            content = cells[starts[row, 0] : starts[row, 0] + len(self.names)].to_pylist()
            known = vocabulary.key(words[row, 0]) in vocabulary.SAMPLE_ANNOTATION
            known |= [content[column].strip() for column in self.numeric] == self.grid.names
            if not known and (np.isfinite(values[row]).any() or count < 2 or self._is_error_code(content)):
                column = self.numeric[places[first]]
                raise InputError(
                    f"{self.grid.path}, line {block.lines[whole][row]}: the cell in row '{words[row, 0]}' and "
                    f"column '{self.names[column]}' is '{some([content[column]])}', which is not a number. "
                    "Correct it, or leave it empty to mark it as missing."
                )
            self.keep_words(content)
            keep[row] = False
        for row in np.flatnonzero(keep & np.isnan(values).all(1) & (words[:, 1:] == "").all(1)):
            # With no values, a row is a gene that was not measured, unless its ID is blank or prose.
            if not words[row, 0] or " " in words[row, 0] or words[row, 0].startswith("#"):
                self.remarks.append(words[row, 0])
                keep[row] = False
        self.values.append(values if keep.all() else values[keep])
        self.words.append(words[keep])
        self.count += int(keep.sum())
        require_size(min(self.count, len(self.numeric)), max(self.count, len(self.numeric)), self.grid.path)

    def keep_words(self, row: list[str]) -> None:
        words = [row[column].strip() for column in self.numeric]
        if words != self.grid.names:
            self.grid.text_rows[row[self.text[0]].strip()] = words

    def _is_error_code(self, row: list[str]) -> bool:
        return any(row[column].startswith("#") for column in self.numeric)

    def _is_padded_row(self, row: list[str], line: int) -> bool:
        """Judge a row of another width: data with spare separators, a remark, or a fault."""
        filled = [cell for cell in row if cell.strip()]
        if len(row) > max(self.text + self.numeric) and not any(cell.strip() for cell in row[len(self.names) :]):
            return True
        prose = filled and " " in filled[0].strip() and not (kinds(pa.array(filled)) > 0)[1:].any()
        if not filled or prose or row[0].startswith("#"):
            self.remarks += filled[:1]
            return False
        raise InputError(
            f"{self.grid.path}, line {line}: the row '{some(row[:1])}' has {len(row):,} cells, but the header "
            f"has {len(self.names):,}. The file may be truncated, or a cell may hold an unquoted separator."
        )

    def finish(self) -> Grid:
        grid = self.grid
        grid.values = np.empty((self.count, len(self.numeric)), np.float32)
        end = self.count
        while self.values:  # Each block is freed once copied, so the matrix is never held twice.
            block = self.values.pop()
            grid.values[end - len(block) : end] = block
            end -= len(block)
        words = np.concatenate(self.words) if self.words else None
        grid.text = pd.DataFrame(words, columns=[self.names[column] for column in self.text], dtype=object)
        if remarks := [remark for remark in self.remarks if remark]:
            grid.notes.append(f"Skipped {len(remarks)} lines with no values: {some(remarks, 3)}.")
        return grid
