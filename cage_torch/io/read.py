"""`read_cohort`: any supported file, with its annotations, as a cohort."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import require_one_value, typed
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import patient_columns
from cage_torch.errors import InputError, folded, pick
from cage_torch.io.cohort_file import load_cohort
from cage_torch.io.gene_map import read_gene_map
from cage_torch.io.readers.cells import filled_lines, text_blocks
from cage_torch.io.readers.cls import annotate_from_cls
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.files import lines_of, on_disk, plain_errors, unpacked_name
from cage_torch.io.readers.formats import format_of
from cage_torch.io.readers.gct import read_gct
from cage_torch.io.readers.geo import read_series, read_series_sheet
from cage_torch.io.readers.h5ad import read_h5ad
from cage_torch.io.readers.layout import lay_out
from cage_torch.io.readers.numbers import Numbers
from cage_torch.io.readers.parquet import parquet_grid, parquet_sheet
from cage_torch.io.readers.sheet import Sheet, sheet_table
from cage_torch.io.readers.table import read_grid
from cage_torch.io.readers.tidy import tidy
from cage_torch.io.readers.workbook import read_worksheet
from cage_torch.io.source import input_file
from cage_torch.naming import option

_DECIMAL_MARKS = {"auto": None, "point": ".", "comma": ","}


def read_cohort(
    path: str | PathLike[str],
    samples: str | PathLike[str] | None = None,
    *,
    label: str | None = None,
    genes_in: str = "auto",
    gene_column: str | None = None,
    value_column: str | None = None,
    id_column: str | None = None,
    decimal: str = "auto",
    gene_map: str | PathLike[str] | None = None,
    known_genes: pd.Index | None = None,
) -> Cohort:
    """Read an expression matrix, and join a sample sheet to it by ID.

    The files themselves usually settle how they are laid out. Where they do not, the error names the argument to give.

    Args:
        path: a text table, workbook, Parquet, GEO series matrix, GCT, h5ad or cohort file, packed or not.
        samples: a sheet in one of the table formats, a series matrix or a CLS file.
        label: a column of the matrix that holds labels, even if they are numbers.
        genes_in: "rows" or "columns".
        gene_column: the column of gene IDs or, where genes are in columns, their row.
        value_column: the measure to read, such as "TPM", where a file has several for each sample.
        id_column: the column of sample IDs, in the sheet or in a matrix with samples in rows.
        decimal: "point" or "comma".
        gene_map: a table from probes, or another species' genes, to genes. A GEO platform table will do.
        known_genes: gene IDs to expect, such as a model's. They help to find the table's own, and
            the column of `gene_map` to arrive at.

    Returns:
        A cohort. Its `values` are float32, [samples, genes], with NaN where one is missing. Its `samples` have a row
        of annotations for each sample, and its `notes` say which columns were used and what was left out.

    Raises:
        InputError: if a file is faulty, ambiguous or past a limit.

    Example:
        >>> import pathlib, tempfile
        >>> from cage_torch import read_cohort
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     matrix, sheet = pathlib.Path(folder, "expr.csv"), pathlib.Path(folder, "samples.csv")
        ...     _ = matrix.write_text("gene,P1,P2\\nTP53,1.5,2.5\\nMYC,3,4\\nKRAS,5,6\\n")
        ...     _ = sheet.write_text("sample,status\\nP2,normal\\nP1,cancer\\n")
        ...     cohort = read_cohort(matrix, sheet)
        >>> cohort.values.shape
        (2, 3)
        >>> cohort.samples["status"].to_dict()
        {'P1': 'cancer', 'P2': 'normal'}
    """
    source, table = input_file(path), None if gene_map is None else read_gene_map(gene_map)
    sheet_path = None if samples is None else input_file(samples)
    numbers = Numbers(source, _DECIMAL_MARKS[pick(decimal, _DECIMAL_MARKS, f"value of {option('data.decimal')}")])
    kind, sheet = format_of(source), None
    if sheet_path is not None and format_of(sheet_path) != "cls":
        with plain_errors(sheet_path):
            sheet = _read_sheet(sheet_path, id_column, sheet_path.samefile(source))
    clues = Clues(
        sheet,
        label=label,
        genes_in=pick(genes_in, ("auto", "rows", "columns"), f"value of {option('data.genes_in')}"),
        gene_column=gene_column,
        value_column=value_column,
        id_column=id_column,
        known_genes=known_genes,
    )
    with plain_errors(source):
        cohort = _read_matrix(numbers, kind, clues)
    if sheet is not None:
        sheet = replace(sheet, matrix_column=str(cohort.samples.index.name or ""))
        if id_column is not None and folded(id_column) != folded(sheet.matrix_column):
            sheet = replace(sheet, id_column=id_column)
    if sheet_path is not None and sheet is None:
        with plain_errors(sheet_path):
            cohort = annotate_from_cls(cohort, sheet_path)
    if kind != "hdf5":
        origin = {"name": unpacked_name(source).stem, "source": source.name}
        cohort = replace(tidy(cohort, source, known_genes), origin=origin)
    if sheet is not None:
        cohort = sheet.annotate(cohort, is_settled=id_column is not None)
        _require_usable(cohort.samples, label)
    if kind != "hdf5" or sheet_path is not None:
        cohort = replace(cohort, samples=typed(cohort.samples))
    return cohort if table is None else table.apply(cohort, known_genes)


def _require_usable(annotations: pd.DataFrame, label: str | None) -> None:
    """The label and the patients are used by any study, so they must not differ between the rows of a sample."""
    keys = vocabulary.LABEL if label is None else {vocabulary.key(label)}
    labels = [name for name in annotations if vocabulary.key(name) in keys]
    for name in patient_columns(annotations) + (labels if len(labels) == 1 else []):
        require_one_value(annotations[name])


def _read_matrix(numbers: Numbers, kind: str, clues: Clues) -> Cohort:
    path = numbers.path
    match kind:
        case "hdf5":
            if clues.gene_column or clues.value_column:
                raise InputError(
                    f"{path} is a cohort file, so {option('data.gene_column')} and {option('data.value_column')} "
                    f"do not apply."
                )
            with on_disk(path) as unpacked:
                return load_cohort(unpacked)
        case "h5ad":
            return read_h5ad(path, clues)
        case "geo":
            return read_series(numbers, clues)
        case "gct":
            return read_gct(numbers, clues)
        case "parquet":
            return lay_out(parquet_grid(numbers, clues.text_keys), clues)
        case "workbook":
            block, notes = read_worksheet(path, of_numbers=True)
            try:
                return lay_out(read_grid(iter([block]), numbers, clues.text_keys), clues).noting(*notes)
            except InputError as error:
                raise InputError(" ".join([str(error), *notes])) from error
        case _:
            blocks = text_blocks(filled_lines(lines_of(path), path))
            return lay_out(read_grid(blocks, numbers, clues.text_keys), clues)


def _read_sheet(path: Path, id_column: str | None, shares_workbook: bool) -> Sheet:
    match format_of(path):
        case "geo":
            table = read_series_sheet(path)
        case "parquet":
            table = parquet_sheet(path)
        case "workbook":
            table = sheet_table([read_worksheet(path, rank=int(shares_workbook))[0]], path)
        case "text":
            table = sheet_table(text_blocks(filled_lines(lines_of(path), path)), path)
        case _:
            raise InputError(f"{path} is not a sample sheet. Give a table, a series matrix or a CLS file.")
    if table.empty:
        raise InputError(f"{path} has a header but lists no samples.")
    # It may be the matrix's column that is named.
    in_sheet = id_column is not None and folded(id_column) in map(folded, table.columns)
    return Sheet(path, table, id_column if in_sheet else None)
