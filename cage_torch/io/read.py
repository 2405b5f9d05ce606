"""`read_cohort`: any supported file, with its annotations, as a cohort."""

import csv
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import typed
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, pick
from cage_torch.io import binary, gct, geo
from cage_torch.io.cells import lines_of, open_text, text_blocks, worksheets
from cage_torch.io.cohort_file import load_cohort
from cage_torch.io.grid import Grid, read_grid
from cage_torch.io.numbers import Numbers
from cage_torch.io.orientation import Clues, orient
from cage_torch.io.sheet import Sheet, distinct_names, sheet_table
from cage_torch.io.tidy import tidy

MAX_BYTES = 40 * 10**9
_BY_ENDING = {
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), "hdf5"),
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".h5ad": "h5ad",
    ".cls": "cls",
}
_DECIMAL_MARKS = {"auto": None, "point": ".", "comma": ","}


def read_cohort(
    path: str | PathLike[str],
    samples: str | PathLike[str] | None = None,
    *,
    label: str | None = None,
    genes_in: str = "auto",
    id_column: str | None = None,
    decimal: str = "auto",
    known_genes: pd.Index | None = None,
) -> Cohort:
    """Read an expression matrix, and join a sample sheet to it by ID. See `.notes` for what was done.

    Args:
        path: a text table, workbook, Parquet, GEO series matrix, GCT, h5ad or cohort HDF5 file.
        samples: a sheet in one of the table formats, a series matrix or a CLS file.
        label: a column of the matrix that holds labels, even if they are numbers.
        genes_in: "rows" or "columns", for a table that does not make it clear.
        id_column: the sheet's column of sample IDs, likewise.
        decimal: "point" or "comma", likewise.
        known_genes: gene IDs to expect, which help to tell which way round a table lies.
    """
    mark = _DECIMAL_MARKS[pick(decimal, _DECIMAL_MARKS, "value of data.decimal")]
    source = Path(path).expanduser()
    sheet_path = None if samples is None else Path(samples).expanduser()
    kind, sheet = _kind(source), None
    if sheet_path is not None and _kind(sheet_path) != "cls":
        with _plain_errors(sheet_path):
            sheet = _read_sheet(sheet_path, id_column, sheet_path.samefile(source))
    with _plain_errors(source):
        cohort = _read_matrix(source, kind, Clues(sheet, genes_in, label, known_genes), mark)
    if sheet_path is not None and sheet is None:
        with _plain_errors(sheet_path):
            cohort = gct.annotate_from_cls(cohort, sheet_path)
    if kind != "hdf5":
        name = Path(source.name.removesuffix(".gz")).stem
        cohort = replace(tidy(cohort, source), origin={"name": name, "source": source.name})
    if sheet is not None:
        cohort = sheet.annotate(cohort)
    return cohort if kind == "hdf5" and samples is None else replace(cohort, samples=typed(cohort.samples))


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text, nor named as another format that cage_torch reads. If it is a "
            "table, save it as 'CSV UTF-8' or as .xlsx; if it is gzipped, end its name in .gz."
        ) from error
    except PermissionError:
        raise
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise InputError(f"{path} is truncated, damaged or not what its name says: {error}") from error


def _kind(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB.")
    if kind := _BY_ENDING.get(path.suffix.lower()):
        return kind
    with path.open("rb") as file:
        # Pipelines often give plain text the ending .xls.
        if path.suffix.lower() == ".xls" and file.read(4) == b"\xd0\xcf\x11\xe0":
            return "workbook"
    with _plain_errors(path), open_text(path, "replace") as stream:
        first = next(filter(str.strip, itertools.islice(lines_of(stream, path), 20)), "").lstrip('"')
    if first.startswith(("!Series_", "!Sample_")):
        return "geo"
    return "gct" if first.split()[:1] in (["#1.2"], ["#1.3"]) else "text"


def _read_matrix(path: Path, kind: str, clues: Clues, decimal: str | None) -> Cohort:
    numbers = Numbers(path, decimal)
    named = [] if clues.label is None else [vocabulary.key(clues.label)]
    grid: Grid
    match kind:
        case "hdf5":
            return load_cohort(path)
        case "h5ad":
            return binary.read_h5ad(path)
        case "geo":
            return geo.read_series(path, decimal)
        case "gct":
            return gct.read_gct(path, decimal)
        case "parquet":
            grid = binary.parquet_grid(numbers, named)
        case "workbook":
            sheets = worksheets(path)
            title, block = next(iter(sheets.items()))
            grid = read_grid(iter([block]), numbers, named)
            if len(sheets) > 1:
                grid.notes.append(f"Read the largest of the {len(sheets)} worksheets, '{title}'.")
        case _:
            with open_text(path) as stream:
                grid = read_grid(text_blocks(lines_of(stream, path)), numbers, named)
    return orient(grid, clues)


def _read_sheet(path: Path, id_column: str | None, shares_workbook: bool) -> Sheet:
    match _kind(path):
        case "geo":
            table = geo.read_series_sheet(path)
        case "parquet":
            table = binary.spelled(binary.read_parquet(path))
            table.columns = pd.Index(distinct_names(list(table.columns)))
        case "workbook":
            blocks = list(worksheets(path).values())
            table = sheet_table([blocks[min(shares_workbook, len(blocks) - 1)]], path)
        case "text":
            with open_text(path) as stream:
                table = sheet_table(text_blocks(lines_of(stream, path)), path)
        case _:
            raise InputError(f"{path} is not a sample sheet. Give a table, a series matrix or a CLS file.")
    if table.empty:
        raise InputError(f"{path} has a header but lists no samples.")
    return Sheet(path, table, id_column)
