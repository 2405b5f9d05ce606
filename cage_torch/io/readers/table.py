"""From blocks of text cells to a grid."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cage_torch.cohort import vocabulary
from cage_torch.cohort.cohort import MAX_GENES, require_size
from cage_torch.cohort.vocabulary import key
from cage_torch.errors import InputError, some
from cage_torch.io.readers.cells import Block
from cage_torch.io.readers.grid import ID_ENDINGS, Grid, TextRow, is_annotation, names_people
from cage_torch.io.readers.header import Header, find_matrix_header
from cage_torch.io.readers.numbers import Numbers, kinds
from cage_torch.wording import plural

HEAD_ROWS = 200
HEAD_CELLS = 200_000
MOST_HEADINGS = 6
# Each is looked at by itself, which would take long in a file that is not a table of numbers at all.
MAX_ODD_ROWS = 10_000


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
    first = next(blocks, None)
    head = [] if first is None else _first_rows(first)
    if text_columns is None or not head:
        header = find_matrix_header(head, numbers.path)
    else:
        header = Header([cell.strip() for cell in head[0]], 1)
    if first is None or header is None:
        raise InputError(f"{numbers.path} holds no table: expected a header, then rows of IDs and numbers.")
    names, start = header.names, header.end + text_rows
    sample = [row for row in head[start:] if len(row) == len(names)]
    if text_columns is None:
        text, numeric = _column_roles(names, sample, annotations)
        cells = [row[column] for row in sample for column in numeric[:200]]
        numbers.require_clear_points(pa.array(cells, pa.string()))
    else:
        text, numeric = list(range(min(text_columns, len(names)))), list(range(text_columns, len(names)))

    body = _Body(numbers, names, text, numeric, annotations)
    for row in [*header.above, *first.rows[header.end : start].to_pylist()]:
        body.keep_words(row + [""] * (len(names) - len(row)))
    for block in itertools.chain([first.after(start)], blocks):
        body.add(block)
    return replace(body.finish(), text_is_stated=text_columns is not None)


def _first_rows(block: Block) -> list[list[str]]:
    rows = block.rows[:HEAD_ROWS]
    widest = max(1, pc.max(pc.list_value_length(rows)).as_py() or 0)
    return rows[: max(12, HEAD_CELLS // widest)].to_pylist()


def _column_roles(names: list[str], sample: list[list[str]], also: Collection[str]) -> tuple[list[int], list[int]]:
    """The text columns and the numeric ones, going by the first rows. The first may hold IDs, whatever its looks."""
    kind = kinds(list(itertools.chain(*sample))).reshape(len(sample), len(names))
    used = [column for column, name in enumerate(names) if name or any(row[column].strip() for row in sample)]
    wordy = kind[(kind[:, used[1:]] > 0).any(1)].sum(0) < 0 if (kind[:, used[1:]] > 0).any() else kind.sum(0) < 0
    text = [column for column in used if column == used[0] or wordy[column] or is_annotation(names[column], also)]
    if len(used) > 2 and key(names[used[0]]) in vocabulary.ROW_NAMES and _are_numbered(sample, used[:2]):
        text = sorted({*text, used[1]})  # The IDs may follow the row numbers, under any name.
    return text, sorted(set(used) - set(text))


def _are_numbered(sample: list[list[str]], columns: list[int]) -> bool:
    """Whether these columns hold whole numbers that never repeat."""
    numbers = [{row[column] for row in sample if row[column].isdigit()} for column in columns]
    return all(len(each) == len(sample) for each in numbers)


@dataclass
class _Body:
    """Gathers the rows below the header."""

    numbers: Numbers
    names: list[str]
    text: list[int]
    numeric: list[int]
    annotations: Collection[str]
    values: list[np.ndarray] = field(default_factory=list)
    words: list[np.ndarray] = field(default_factory=list)
    text_rows: list[TextRow] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    count: int = 0
    odd_rows: int = 0
    undetected: int = 0

    def add(self, block: Block) -> None:
        lengths = pc.list_value_length(block.rows).to_numpy()
        whole = lengths == len(self.names)
        for odd in np.flatnonzero(~whole):
            whole[odd] = self._is_padded_row(block.rows[odd].as_py(), block.lines[odd])
        starts, cells, lines = (np.cumsum(lengths) - lengths)[whole, None], block.rows.flatten(), block.lines[whole]
        if len(starts) == 0:
            return
        words = pc.utf8_trim_whitespace(cells.take((starts + self.text).ravel()))
        words = words.to_numpy(zero_copy_only=False).reshape(len(starts), -1)
        parsed = self.numbers(cells.take((starts + np.array(self.numeric, int)).ravel()))
        values = parsed.values.reshape(len(starts), -1)
        keep = np.ones(len(starts), bool)
        rows, places = np.divmod(parsed.stray, max(1, len(self.numeric)))
        for row, first in zip(*np.unique(rows, return_index=True), strict=True):
            content = cells[starts[row, 0] : starts[row, 0] + len(self.names)].to_pylist()
            self._take_text_row(content, lines[row], self.numeric[places[first]])
            keep[row] = False
        if self.count == 0 and self.numeric:
            for row in self._numeric_headings(list(words[:MOST_HEADINGS, 0]), values):
                if keep[row]:
                    self.keep_words(cells[starts[row, 0] : starts[row, 0] + len(self.names)].to_pylist())
                    keep[row] = False
        for row in np.flatnonzero(keep & np.isnan(values).all(1)) if self.numeric else ():
            is_first = self.count == 0 and int(row) < HEAD_ROWS and not keep[:row].any()
            keep[row] = self._is_unmeasured(list(words[row]), lines[row], is_first)
        self.undetected += int(keep[parsed.undetected // max(1, len(self.numeric))].sum())
        self.values.append(values if keep.all() else values[keep])
        self.words.append(words[keep])
        self.count += int(keep.sum())
        if self.count > MAX_GENES:
            raise InputError(
                f"{self.numbers.path} is too large: the limit is {MAX_GENES:,} rows. If it is a long table, with a "
                "row for each sample and gene, save it with one column for each sample."
            )
        require_size(min(self.count, len(self.numeric)), max(self.count, len(self.numeric)), self.numbers.path)

    def _numeric_headings(self, names: list[str], values: np.ndarray) -> list[int]:
        """Which of the first rows belong to the header although they hold numbers, such as labels or patients' IDs."""
        headings: set[int] = set()
        for row, name in enumerate(names):
            if np.isnan(values[row]).all():
                if key(name) in vocabulary.ANY_ID:  # This is the line with which pandas ends a header.
                    headings.update(range(row))
                continue
            is_symbol = name.isupper() and not name.endswith("ID")
            is_named = key(name) in self.annotations or key(name) == "id"
            is_named = is_named or (key(name).endswith(ID_ENDINGS) and names_people(key(name)))
            if is_named and not is_symbol and (values[row] % 1 == 0).all():
                headings.add(row)
        return sorted(headings)

    def keep_words(self, row: list[str]) -> None:
        """Keep a row of words, unless it only repeats the header."""
        cells = [row[column].strip() for column in self.numeric]
        if cells != [self.names[column] for column in self.numeric]:
            self.text_rows.append(TextRow(self._name_of(row), cells, [row[column].strip() for column in self.text]))

    def _name_of(self, row: list[str]) -> str:
        margin = [row[column].strip() for column in self.text]
        return next((cell for cell in margin if cell and not cell.isdigit()), margin[0])

    def _take_text_row(self, row: list[str], line: int, stray_column: int) -> None:
        """A row with text among the numeric columns is an annotation if it is all words, or named as one."""
        self._count_odd_row(line)
        name, cells = self._name_of(row), [row[column].strip() for column in self.numeric]
        kind = kinds(cells)
        all_words = (kind < 0).sum() >= 2 and not (kind > 0).any() and vocabulary.gene_likeness([name]) < 1
        describes_genes = key(name) in vocabulary.GENE_ANNOTATION | vocabulary.ANY_ID and (kind < 0).mean() > 0.5
        header_again = cells == [self.names[column] for column in self.numeric]
        if not (all_words or describes_genes or header_again or key(name) in vocabulary.SAMPLE_ANNOTATION):
            raise InputError(
                f"{self.numbers.path}, line {line}: the cell in row '{name}' and column '{self.names[stray_column]}' "
                f"is '{some([row[stray_column]])}', which is not a number. Correct it, or leave it empty to mark it "
                "as missing."
            )
        self.keep_words(row)

    def _is_unmeasured(self, margin: list[str], line: int, is_first: bool) -> bool:
        """Whether a row with no values is a gene or sample, rather than a remark or the end of a header."""
        if is_first and all(key(cell) in vocabulary.ANY_ID | vocabulary.GENE_ANNOTATION for cell in margin if cell):
            # Below a header of several rows, pandas writes the names of the ID columns on a line of their own.
            for column, cell in zip(self.text, margin, strict=True):
                self.names[column] = cell or self.names[column]
            return False
        if is_first and self.text_rows and key(self.names[self.text[0]]) not in vocabulary.GENE_ID:
            return vocabulary.gene_likeness(margin[:1]) != 0 or self._skip(margin[0], line)
        if any(margin[1:]) or (margin[0] and " " not in margin[0] and not margin[0].startswith("#")):
            return True
        return self._skip(margin[0], line)

    def _is_padded_row(self, row: list[str], line: int) -> bool:
        """Judge a row of another width: data with spare separators, a remark, or a fault."""
        if len(row) > max(self.text + self.numeric) and not any(cell.strip() for cell in row[len(self.names) :]):
            return True
        filled = [cell for cell in row if cell.strip()]
        if not filled or row[0].startswith("#") or (" " in filled[0].strip() and not (kinds(filled) > 0)[1:].any()):
            return self._skip("".join(filled[:1]), line)
        raise InputError(
            f"{self.numbers.path}, line {line}: the row '{some(row[:1])}' has {len(row):,} cells, but the header has "
            f"{len(self.names):,}. The file may be truncated, or a cell may hold a separator or a stray quote."
        )

    def _skip(self, remark: str, line: int) -> bool:
        self._count_odd_row(line)
        if remark:
            self.remarks.append(remark)
        return False

    def _count_odd_row(self, line: int) -> None:
        self.odd_rows += 1
        if self.odd_rows > MAX_ODD_ROWS:
            raise InputError(
                f"{self.numbers.path} has over {MAX_ODD_ROWS:,} lines without numbers by line {line:,}, which is the "
                "limit. Expected rows of IDs and numbers."
            )

    def finish(self) -> Grid:
        values = np.empty((self.count, len(self.numeric)), np.float32)
        end = self.count
        while self.values:  # Each block is freed once copied, so the matrix is never held twice.
            block = self.values.pop()
            values[end - len(block) : end] = block
            end -= len(block)
        words = np.concatenate(self.words) if self.words else None
        skipped = f"Skipped {plural(len(self.remarks), 'line')} with no values: {some(self.remarks, 3).rstrip('.')}."
        return Grid(
            self.numbers,
            names=[self.names[column] for column in self.numeric],
            values=values,
            text=pd.DataFrame(words, columns=[self.names[column] for column in self.text], dtype=object),
            text_places=np.searchsorted(self.numeric, self.text).tolist(),
            text_rows=self.text_rows,
            notes=[skipped] if self.remarks else [],
            undetected=self.undetected,
        )
