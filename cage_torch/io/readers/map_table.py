"""A table of probes and their genes, as people and GEO write it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cage_torch.cohort.vocabulary import shape
from cage_torch.errors import InputError
from cage_torch.io.readers.cells import Block, Line, filled_lines, text_blocks
from cage_torch.io.readers.files import lines_of
from cage_torch.io.readers.grid import distinct_names
from cage_torch.io.readers.header import find_header
from cage_torch.io.readers.sheet import sheet_table


def map_table(blocks: Iterator[Block], path: Path) -> pd.DataFrame:
    """Every row as text, the header among them.

    A table may have no header, and nothing tells its first row from one for sure. As a row, a header maps no gene.
    """
    first = list(itertools.islice(blocks, 1))
    top = first[0].rows[:200].to_pylist() if first else []
    header = find_header(top)
    if header is None:
        raise InputError(f"{path} is not a gene map: expected a column of probes and a column of their genes.")
    body = sheet_table(itertools.chain(first, blocks), path, "gene map")
    rows = [[cell.strip() for cell in row] for row in top[: header.end] if len(row) == len(header.names)]
    above = pd.DataFrame(rows, columns=distinct_names(header.names), dtype=object)
    table = pd.concat([above, body], ignore_index=True).fillna("")
    if any(shape(name) != name and shape(name) in set(body[name][:200].map(shape)) for name in body):
        table.columns = pd.Index(distinct_names([""] * table.shape[1]))
    return table


def map_blocks(path: Path) -> Iterator[Block]:
    """The cells of a text file. Of a SOFT or `.annot` file, those of its platform table."""
    lines = filled_lines(lines_of(path), path)
    first = list(itertools.islice(lines, 1))
    lines = itertools.chain(first, lines)
    if first and first[0].text.startswith(("^", "!")):
        return text_blocks(_platform_table(lines, path), "\t")
    # GEO describes each column in a comment, and may have so many that they would hide the table's separator.
    return text_blocks(itertools.dropwhile(lambda line: line.text.lstrip('"').startswith("#"), lines))


def _platform_table(lines: Iterator[Line], path: Path) -> Iterator[Line]:
    found = False
    for line in lines:
        if line.text.lower().startswith("!platform_table_begin"):
            if found:
                raise InputError(f"{path} holds several platforms. Give the GPL file of the cohort's own.")
            found = True
            yield from itertools.takewhile(lambda row: not row.text.lower().startswith("!platform_table_end"), lines)
        elif found and line.text.startswith("^SAMPLE"):
            return
    if not found:
        raise InputError(f"{path} has no platform table. Download the full table from the platform's GPL page at GEO.")
