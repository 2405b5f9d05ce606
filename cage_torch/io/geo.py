"""GEO series matrices."""

import csv
import itertools
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError
from cage_torch.io.cells import lines_of, open_text, text_blocks
from cage_torch.io.grid import read_grid
from cage_torch.io.numbers import Numbers
from cage_torch.io.orientation import genes_in_rows
from cage_torch.io.sheet import Sheet, distinct_names

# Submitters' prose often holds stray bytes, and users cannot be asked to mend GEO's files.
_ERRORS = "backslashreplace"


def read_series_sheet(path: Path) -> pd.DataFrame:
    with open_text(path, _ERRORS) as stream:
        return _read_header(lines_of(stream, path), path)[0]


def read_series(path: Path, decimal: str | None) -> Cohort:
    with open_text(path, _ERRORS) as stream:
        lines = lines_of(stream, path)
        annotations, consumed = _read_header(lines, path)
        table = text_blocks(_until_end(lines, path), "\t", consumed + 1)
        grid = read_grid(table, Numbers(path, decimal), text_columns=1)
    if not grid.values.size:
        raise InputError(
            f"{path} describes {len(annotations):,} samples but has no expression table, as is usual for "
            f"sequencing. Give the series' counts file as data.path, and this file as data.samples."
        )
    return Sheet(path, annotations, "geo_accession").annotate(genes_in_rows(grid))


def _until_end(lines: Iterator[str], path: Path) -> Iterator[str]:
    for line in lines:
        if line.lstrip('"').lower().startswith("!series_matrix_table_end"):
            return
        if line.strip():
            yield line
    raise InputError(f"{path} is truncated: its table has no end line. Download it again.")


def _read_header(lines: Iterator[str], path: Path) -> tuple[pd.DataFrame, int]:
    """The `!Sample_` lines as columns, and how many lines came before the table."""
    header = list(itertools.takewhile(lambda line: "!series_matrix_table_begin" not in line[:30].lower(), lines))
    # A quoted field may hold line breaks, but only a new entry starts with "!".
    entries = "".join(header).replace('\n"!', '\n!"!').split("\n!")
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
    return pd.DataFrame(dict(zip(names, (list(c) for _, c in columns), strict=True)), dtype=object), len(header) + 1
