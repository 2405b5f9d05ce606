"""GCT 1.2 and 1.3 matrices."""

from dataclasses import replace

from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.errors import InputError, some
from cage_torch.io.readers.cells import Line, filled_lines, text_blocks
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.files import lines_of
from cage_torch.io.readers.layout import lay_out
from cage_torch.io.readers.numbers import Numbers
from cage_torch.io.readers.table import read_grid


def read_gct(numbers: Numbers, clues: Clues) -> Cohort:
    path = numbers.path
    lines = filled_lines(lines_of(path), path)
    version, sizes = next(lines).text.split()[0], next(lines, Line(2, "")).text.split()
    if len(sizes) != (2 if version == "#1.2" else 4) or not all(size.isdigit() for size in sizes):
        raise InputError(f"{path}, line 2: expected the matrix's size, but found '{some(sizes, 4)}'.")
    genes, samples, gene_columns, sample_rows = [*map(int, sizes), 1, 0][:4]
    require_size(samples, genes, path)
    grid = read_grid(text_blocks(lines, "\t"), numbers, text_columns=1 + gene_columns, text_rows=sample_rows)
    # Spreadsheets pad rows with tabs.
    while len(grid.names) > samples and not grid.names[-1]:
        grid.names, grid.values = grid.names[:-1], grid.values[:, :-1]
        grid.text_rows = [row._replace(cells=row.cells[:-1]) for row in grid.text_rows]
    # A row of labels that someone added to a GCT 1.2 may or may not have been counted.
    if len(grid.names) != samples or genes not in (
        len(grid.values),
        len(grid.values) + len(grid.text_rows) - sample_rows,
    ):
        raise InputError(
            f"{path} says that it has {genes:,} genes × {samples:,} samples, but it holds "
            f"{len(grid.values):,} × {len(grid.names):,}. It may be truncated."
        )
    # cmapPy writes -666 for an annotation that is missing.
    grid.text = grid.text.where(grid.text != "-666", "")
    cohort = lay_out(grid, replace(clues, genes_in="rows") if clues.genes_in == "auto" else clues)
    return replace(cohort, samples=cohort.samples.where(cohort.samples != "-666"))
