"""From lines of text to blocks of rows of cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cage_torch.cohort.cohort import MAX_GENES
from cage_torch.errors import InputError

BLOCK_CHARACTERS = 2**21
HEAD_LINES = 40
HEAD_CHARACTERS = 2**25
SEPARATORS = "\t;,| "
# A spreadsheet can save a million empty rows below its table.
MAX_EMPTY_LINES = 1_100_000
MAX_EMPTY_CHARACTERS = 2**28
_EMPTY = SEPARATORS + '"'


class Block(NamedTuple):
    rows: pa.ListArray  # of strings
    lines: np.ndarray  # where each row starts in its file, from 1

    def after(self, count: int) -> "Block":
        return Block(self.rows[count:], self.lines[count:])


class Line(NamedTuple):
    number: int
    text: str


def filled_lines(lines: Iterable[str], path: Path) -> Iterator[Line]:
    """Number the lines, and leave out those with nothing in any cell."""
    empty_lines = empty_characters = 0
    for number, text in enumerate(lines, 1):
        if len(text) > MAX_GENES:
            _require_few_columns(text, path)
        # A lone quote may close a cell that began on an earlier line.
        if text.lstrip(_EMPTY) or text.count('"') % 2:
            yield Line(number, text)
            continue
        empty_lines += 1
        empty_characters += len(text)
        if empty_lines > MAX_EMPTY_LINES or empty_characters > MAX_EMPTY_CHARACTERS:
            raise InputError(
                f"{path} has too many blank lines: {empty_lines:,} by line {number:,}. The limit is "
                f"{MAX_EMPTY_LINES:,} of them, or {MAX_EMPTY_CHARACTERS:,} empty cells. Remove them."
            )


def _require_few_columns(line: str, path: Path) -> None:
    # Spaces also occur inside cells, and so do commas and bars where tabs or semicolons separate.
    counts = (line.count(separator) for separator in SEPARATORS)
    columns = next((count for count in counts if count > len(line) // 1000), 0) + 1
    if columns > MAX_GENES + 1000:
        raise InputError(f"{path} is too large, at {columns:,} columns. The limit is {MAX_GENES:,} genes.")


def text_blocks(lines: Iterator[Line], separator: str | None = None) -> Iterator[Block]:
    """Split lines into cells, a few megabytes at a time."""
    head = _take(itertools.islice(lines, HEAD_LINES), HEAD_CHARACTERS)
    texts = [line.text for line in head]
    separator = separator or find_separator(texts)
    records = _records(itertools.chain(head, lines), separator, _usual_width(texts, separator))
    batch = list(itertools.islice(records, len(head)))
    while batch := batch + _take(records, BLOCK_CHARACTERS - sum(len(line.text) for line in batch)):
        yield Block(_split([line.text for line in batch], separator), np.array([line.number for line in batch]))
        batch = []


def _take(lines: Iterator[Line], characters: int) -> list[Line]:
    taken = []
    while characters > 0 and (line := next(lines, None)):
        taken.append(line)
        characters -= max(len(line.text), 50)  # A short line costs more than its characters.
    return taken


def find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the most lines one width. A header may be one cell short."""
    head = [line for line in lines if line[0] != "#"] or lines

    def agreement(separator: str) -> float:
        if sum(separator in line for line in head) * 3 < len(head):
            return 0
        widths = _widths(head, separator)
        usual = _usual_width(head, separator)
        # Spaces also occur in titles and labels, so they must do clearly better to win.
        return (widths[usual] + min(1, widths[usual - 1])) * (0.5 if separator == " " else 1)

    return max(SEPARATORS, key=agreement)


def _width(line: str, separator: str) -> int:
    """How many cells a line has, taken by itself."""
    if '"' in line:
        line = _quoted_cell(separator).sub("x", line)
    return len(line.split()) if separator == " " else line.count(separator) + 1


def _widths(lines: Sequence[str], separator: str) -> Counter[int]:
    return Counter(width for line in lines if (width := _width(line, separator)) > 1)


def _usual_width(lines: Sequence[str], separator: str) -> int:
    widths = _widths(lines, separator)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _quoted_cell(separator: str, otherwise: str = "") -> re.Pattern[str]:
    """Matches a cell that is wrapped in quotes, as group 1, or a cell that starts with `otherwise`."""
    between = re.escape(separator)
    return re.compile(rf'(?<![^{between}]) *(?:("(?:[^"]|"")*+") *(?![^{between}]){otherwise})')


def _records(lines: Iterator[Line], separator: str, width: int) -> Iterator[Line]:
    """Join the lines that a quoted cell runs over, and drop the quotes that only seem to open such a cell.

    A quote is stray if its line and the next are each a whole row, or if nothing closes it.
    """
    opening = _quoted_cell(separator, otherwise='|"')

    def without_stray_quotes(text: str) -> str:
        return opening.sub(lambda found: found[0] if found[1] else "", text)

    def is_open(text: str) -> bool:
        return '"' in text and any(not found[1] for found in opening.finditer(text))

    waiting: list[Line] = []
    while line := waiting.pop(0) if waiting else next(lines, None):
        if '"' not in line.text or line.text.count('"') % 2 == 0 or not is_open(line.text):
            yield line
            continue
        waiting += itertools.islice(lines, 100 - len(waiting))
        closing = next((place for place, later in enumerate(waiting) if later.text.count('"') % 2), None)
        spanned = [line, *waiting[: (closing or 0) + 1]]
        whole_rows = sum(_width(each.text, separator) >= 0.8 * width for each in spanned)
        if closing is None or whole_rows > 1:
            yield Line(line.number, without_stray_quotes(line.text))
        else:
            yield Line(line.number, "\n".join(each.text for each in spanned))
            del waiting[: closing + 1]


def _split(records: list[str], separator: str) -> pa.ListArray:
    """Arrow splits at native speed. Only quotes that hide a separator need the `csv` module."""
    if separator == " ":
        records = [record.strip(" ") for record in records]
    else:
        rows = pc.split_pattern(pa.array(records, pa.string()), separator)
        if not any('"' in record for record in records):
            return rows
        cells = rows.flatten()
        bare = pc.ascii_trim(cells, '"')
        removed = pc.subtract(pc.binary_length(cells), pc.binary_length(bare)).to_numpy()
        wrapped = cells.filter(removed > 0)
        if pc.all(pc.match_substring_regex(wrapped, '^"[^"]*"$'), min_count=0).as_py() and (
            removed.sum() == sum(record.count('"') for record in records)
        ):
            return pa.ListArray.from_arrays(rows.offsets, bare)
    # Each record is parsed alone, so that no quote can swallow the rows below it.
    parsed = [next(csv.reader([record], delimiter=separator, skipinitialspace=True)) for record in records]
    return pa.array(parsed, pa.list_(pa.string()))
