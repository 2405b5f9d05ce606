"""Text files and worksheets as blocks of rows of text cells."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cage_torch.cohort.cohort import MAX_VALUES
from cage_torch.errors import InputError

BLOCK_CHARACTERS = 2**21
LONGEST_LINE = 2**26
HEAD_LINES = 40
SEPARATORS = "\t;,| "


class Block(NamedTuple):
    rows: pa.ListArray  # of strings
    lines: np.ndarray  # where each row starts in its file, from 1

    def after(self, count: int) -> "Block":
        return Block(self.rows[count:], self.lines[count:])


def open_text(path: Path, errors: str = "strict") -> TextIO:
    """UTF-8, decompressed if the name ends in .gz, .bz2 or .zst."""
    return io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", errors=errors)


def lines_of(stream: TextIO, path: Path) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE):
        if "\0" in line:
            raise UnicodeError("it holds binary data or UTF-16")
        if len(line) == LONGEST_LINE:
            raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters, which is the limit.")
        yield line


def text_blocks(lines: Iterable[str], separator: str | None = None, first_line: int = 1) -> Iterator[Block]:
    """Split lines into cells, a few megabytes at a time."""
    lines = iter(lines)
    batch = list(itertools.islice(lines, HEAD_LINES))
    while batch:
        size = sum(map(len, batch))
        while size < BLOCK_CHARACTERS and (line := next(lines, "")):
            batch.append(line)
            size += len(line)
        # A quoted cell may run over several lines.
        unclosed = sum(line.count('"') for line in batch if '"' in line) % 2
        for line in itertools.islice(lines, 100 * unclosed):
            batch.append(line)
            if line.count('"') % 2:
                break
        separator = separator or find_separator(batch)
        yield _split(batch, separator, first_line)
        first_line += len(batch)
        batch = list(itertools.islice(lines, 1))


def find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the most lines one width. A header may be one cell short."""
    head = list(itertools.islice((line for line in lines if line.strip() and line[0] != "#"), HEAD_LINES))

    def agreement(separator: str) -> float:
        if sum(separator in line for line in head) * 3 < len(head):
            return 0
        widths = Counter(len(row) for row in _reader(head, separator) if len(row) > 1)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        # Spaces also occur in titles and labels, so they must do clearly better to win.
        return (widths[usual] + min(1, widths[usual - 1])) * (0.5 if separator == " " else 1)

    return max(SEPARATORS, key=agreement)


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    spaced = separator == " "
    lines = (line.strip(" \n") + "\n" for line in lines) if spaced else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(lines: list[str], separator: str, first_line: int) -> Block:
    """Arrow splits at native speed. Only quotes that hide a separator need the `csv` module."""
    if separator != " ":
        rows = pc.split_pattern(pc.ascii_rtrim(pa.array(lines, pa.string()), "\n"), separator)
        numbers = np.arange(len(lines)) + first_line
        if not any('"' in line for line in lines):
            return Block(rows, numbers)
        cells = rows.flatten()
        bare = pc.ascii_trim(cells, '"')
        removed = pc.subtract(pc.binary_length(cells), pc.binary_length(bare)).to_numpy()
        wrapped = cells.filter(removed > 0)
        if pc.all(pc.match_substring_regex(wrapped, '^"[^"]*"$'), min_count=0).as_py() and (
            removed.sum() == sum(line.count('"') for line in lines)
        ):
            return Block(pa.ListArray.from_arrays(rows.offsets, bare), numbers)
    reader = _reader(lines, separator)
    parsed = [(row, reader.line_num) for row in reader]  # type: ignore[attr-defined]
    starts = np.array([0] + [end for _, end in parsed[:-1]]) + first_line
    return Block(pa.array([row or [""] for row, _ in parsed], pa.list_(pa.string())), starts)


def worksheets(path: Path) -> dict[str, Block]:
    """Every worksheet that holds anything, the largest first."""
    from python_calamine import CalamineError, CalamineWorkbook

    def spell(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        return cell.isoformat()[:10] if isinstance(cell, date) else str(cell)

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{path} is truncated or not an Excel workbook: {error}") from error
    blocks = {}
    for sheet in sorted(sheets, key=lambda sheet: -sheet.height * sheet.width):
        if sheet.height * sheet.width > MAX_VALUES // 20:
            raise InputError(f"{path} is past the limit of {MAX_VALUES // 20:,} cells. Save it as CSV.")
        if sheet.start is not None:
            rows = pa.array(([spell(cell) for cell in row] for row in sheet.to_python()), pa.list_(pa.string()))
            blocks[sheet.name] = Block(rows, np.arange(len(rows)) + 1 + sheet.start[0])
    if not blocks:
        raise InputError(f"{path} is empty.")
    return blocks
