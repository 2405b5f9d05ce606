"""A worksheet as a block of rows of text cells."""

import io
import zipfile
from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from cage_torch.errors import InputError
from cage_torch.io.readers.cells import Block
from cage_torch.io.readers.files import on_disk

MAX_CELLS = 100_000_000
MAX_UNPACKED_BYTES = 4 * 10**9
# No study has dates before 1920, which Excel stores as this number.
_FIRST_REAL_DATE = 7306
# Headings stand in this many of the first rows and columns.
_MARGIN = 6
_DATES = (date, time, timedelta)


def read_worksheet(path: Path, rank: int = 0, of_numbers: bool = False) -> tuple[Block, list[str]]:
    """The largest visible worksheet, or the next at `rank` 1, and a note if there was a choice.

    In a table `of_numbers`, a value that is merely formatted as a date is read as the number that is stored.
    """
    with on_disk(path) as file:
        _require_small(file, path)
        try:
            with CalamineWorkbook.from_path(file) as book:
                visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
                sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
                count = len(book.sheet_names)
        except CalamineError as error:
            if "limit" in str(error):
                raise InputError(f"{path} is past the limit of {MAX_CELLS:,} cells. Save it as CSV.") from error
            raise InputError(f"{path} is truncated or not an Excel workbook: {error}") from error
        sheets = sorted((each for each in sheets if each.start), key=lambda each: -each.height * each.width)
        if not sheets:
            raise InputError(f"{path} is empty, or all that it holds is on hidden worksheets.")
        sheet = sheets[min(rank, len(sheets) - 1)]
        rows: list[list] = sheet.to_python(preserve_errors=True)
        if of_numbers and file.suffix.lower() in (".xlsx", ".xlsm"):
            _restore_numbers(rows, file, sheet)
        if not of_numbers or _margins_have_gaps(rows):
            _fill_merged_cells(rows, file, sheet)
    filled = [place for place, row in enumerate(rows) if row.count("") < len(row)]
    cells = pa.array(([_spell(cell) for cell in rows[place]] for place in filled), pa.list_(pa.string()))
    first_line = 1 + (sheet.start or (0, 0))[0]
    notes = [f"Read the worksheet '{sheet.name}', of the {count} in {path.name}."] if count > 1 else []
    return Block(cells, np.array(filled) + first_line), notes


def _require_small(file: Path, path: Path) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**9} GB. Save it as CSV.")


def _margins_have_gaps(rows: list[list]) -> bool:
    """Whether a matrix may have merged headings. Finding them takes a second pass over the file."""
    lines = [*rows[:_MARGIN], *zip(*(row[:_MARGIN] for row in rows), strict=True)]
    for line in lines:
        filled = [cell for cell in line if cell != ""]
        is_heading = len(filled) > 1 and (isinstance(filled[-1], str) or len(set(map(str, filled[1:]))) <= 2)
        if is_heading and "" in line[line.index(filled[0]) :]:
            return True
    return False


def _fill_merged_cells(rows: list[list], file: Path, sheet: CalamineSheet) -> None:
    """A merged cell, such as a label over several samples, is stored in its first cell alone."""
    with CalamineWorkbook.from_path(file) as book:
        ranges = book.get_sheet_by_name(sheet.name, load_merged_cells=True).merged_cell_ranges
    origin = np.array(sheet.start)
    for first, last in ranges or []:
        (top, left), (bottom, right) = first - origin, last - origin + 1
        if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):
            continue
        is_title = rows[top].count("") >= len(rows[top]) - 1
        if not is_title:
            for row in rows[top:bottom]:
                row[left:right] = [rows[top][left]] * len(row[left:right])


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat()[:10] if isinstance(cell, date) else str(cell)


def _restore_numbers(rows: list[list], file: Path, sheet: CalamineSheet) -> None:
    """Replace the dates that are values by their stored numbers. Those in IDs and annotations stay dates.

    A date is a value if it lies before 1920, or if it stands among numbers, across and down, and is of their size.
    The last matters because Excel in Europe turns a typed 3.5 into the third of May, and stores some 45,000.
    """
    if not any(issubclass(kind, _DATES) for kind in {type(cell) for row in rows for cell in row}):
        return
    dated = np.array([[isinstance(cell, _DATES) for cell in row] for row in rows])
    worded = np.array([[isinstance(cell, str) and cell != "" for cell in row] for row in rows])
    stored = _stored_numbers(file, sheet.name)
    early = dated & (stored < _FIRST_REAL_DATE)
    numeric = (~np.isnan(stored) & ~dated) | early
    among_numbers = (numeric.sum(1) >= worded.sum(1))[:, None] & numeric.any(1)[:, None]
    among_numbers = among_numbers & (numeric.sum(0) >= worded.sum(0)) & numeric.any(0)
    plausible = stored <= 10 * stored.max(initial=0, where=numeric)
    plausible |= 4 * early.sum(0) >= np.maximum(1, dated.sum(0))  # The whole column has the format.
    for row, column in np.argwhere(early | (dated & among_numbers & plausible)):
        rows[row][column] = float(stored[row, column])


def _stored_numbers(file: Path, title: str) -> np.ndarray:
    """The worksheet's numbers, from a copy of the workbook that has no formats. Other cells are NaN."""
    plain = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(plain, "w") as copy:
        for name in source.namelist():
            if not name.endswith("styles.xml"):
                copy.writestr(name, source.read(name))
    plain.seek(0)
    with CalamineWorkbook.from_filelike(plain) as book:
        rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python()
    return np.array([[cell if isinstance(cell, int | float) else np.nan for cell in row] for row in rows])
