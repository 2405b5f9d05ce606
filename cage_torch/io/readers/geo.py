"""GEO series matrices."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError
from cage_torch.io.readers.cells import Line, filled_lines, text_blocks
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.files import lines_of
from cage_torch.io.readers.grid import distinct_names
from cage_torch.io.readers.layout import lay_out
from cage_torch.io.readers.numbers import Numbers
from cage_torch.io.readers.sheet import Sheet
from cage_torch.io.readers.table import read_grid
from cage_torch.naming import option

MAX_HEADER_LINES = 100_000
MAX_HEADER_CHARACTERS = 2**29
# Submitters' prose often holds stray bytes, and users cannot be asked to mend GEO's files.
_ERRORS = "backslashreplace"


def read_series_sheet(path: Path) -> pd.DataFrame:
    return _read_header(filled_lines(lines_of(path, _ERRORS), path), path)


def read_series(numbers: Numbers, clues: Clues) -> Cohort:
    path = numbers.path
    lines = filled_lines(lines_of(path, _ERRORS), path)
    annotations = _read_header(lines, path)
    grid = read_grid(text_blocks(_until_end(lines, path), "\t"), numbers, text_columns=1)
    if not grid.values.size:
        raise InputError(
            f"{path} describes {len(annotations):,} samples but has no expression table, as is usual for "
            f"sequencing. Give the series' counts file as {option('data.path')}, and this file as "
            f"{option('data.samples')}."
        )
    return Sheet(path, annotations, "geo_accession").annotate(lay_out(grid, replace(clues, genes_in="rows")))


def _until_end(lines: Iterator[Line], path: Path) -> Iterator[Line]:
    for line in lines:
        if "!series_matrix_table_end" in line.text[:30].lower():
            return
        yield line
    raise InputError(f"{path} is truncated: its table has no end line. Download it again.")


def _until_table(lines: Iterator[Line], path: Path) -> Iterator[str]:
    characters = 0
    for count, line in enumerate(lines):
        if "!series_matrix_table_begin" in line.text[:30].lower():
            return
        characters += len(line.text)
        if count > MAX_HEADER_LINES or characters > MAX_HEADER_CHARACTERS:
            raise InputError(f"{path} is too large for a series matrix: no table has begun by line {line.number:,}.")
        yield line.text


def _read_header(lines: Iterator[Line], path: Path) -> pd.DataFrame:
    """The `!Sample_` lines as columns."""
    # A quoted field may hold line breaks, but only a new entry starts with "!".
    entries = "\n".join(_until_table(lines, path)).replace('\n"!', '\n!"!').split("\n!")
    rows = [next(csv.reader([entry.replace("\n", " ")], delimiter="\t"), [""]) for entry in entries]
    rows = [[cell.strip() for cell in row] for row in rows if row[0].lstrip("!").startswith("Sample_")]
    accessions = next((row[1:] for row in rows if row[0].endswith("Sample_geo_accession")), [])
    count = sum(map(bool, accessions))
    if count == 0:
        raise InputError(f"{path} is truncated or not a GEO series matrix: it names no samples.")

    fields, traits = [], [dict[str, str]() for _ in range(count)]
    spellings: dict[str, str] = {}
    for name, *cells in rows:
        name, cells = (
            name.lstrip("!").removeprefix("Sample_").removesuffix("_ch1"),
            (cells + [""] * count)[:count],
        )
        if not name.startswith("characteristics"):
            fields.append((name, cells))
            continue
        # Each cell names its own key, since the keys' order may differ from sample to sample.
        for sample, cell in zip(traits, cells, strict=True):
            trait, colon, value = cell.partition(":")
            trait = trait.strip() + name.removeprefix("characteristics") if colon else name
            trait = spellings.setdefault(trait.casefold(), trait)
            if cell:
                free = (trait if n == 1 else f"{trait}_{n}" for n in itertools.count(1))
                sample[next(each for each in free if each not in sample)] = value.strip() if colon else cell
    fields = [(name, cells) for name, cells in fields if not name.startswith("contact_")]
    described = pd.DataFrame(traits, range(count), dtype=object).fillna("")
    # Every series has a release `status` and a `type`; a characteristic of the same name comes first.
    fields = [("release_status" if name == "status" else name, cells) for name, cells in fields]
    columns = [*described.items(), *sorted(fields, key=lambda each: each[0] != "geo_accession")]
    names = distinct_names([str(name) for name, _ in columns])
    return pd.DataFrame(dict(zip(names, (list(c) for _, c in columns), strict=True)), dtype=object)
