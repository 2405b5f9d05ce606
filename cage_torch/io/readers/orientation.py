"""Whether a table's genes are its rows or its columns."""

from collections.abc import Iterable

from cage_torch.cohort import vocabulary
from cage_torch.cohort.vocabulary import key
from cage_torch.errors import InputError, some
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.columns import Column, named_columns
from cage_torch.io.readers.grid import Grid
from cage_torch.io.readers.measures import are_measures
from cage_torch.naming import option


def genes_are_rows(grid: Grid, columns: list[Column], clues: Clues) -> tuple[bool, str]:
    """The answer, and the reason for it. The first kind of evidence that points one way decides."""
    # Categories, measurements and row numbers say nothing of what the rows or columns are.
    varied = [column for column in columns if _could_be_ids(column)]
    telling = [column for column in varied if not column.may_be_row_numbers] or varied
    down = [column.cells for column in varied if column in telling or not column.is_counter]
    text_rows = named_columns([(row.name, row.cells) for row in grid.text_rows])
    across = [grid.names, *(row.cells for row in text_rows if _could_be_ids(row) and not row.may_be_row_numbers)]
    keys = [column.key for column in columns]
    first = (telling or columns)[0]

    if are_measures(grid.names, clues.value_column) and first.key not in vocabulary.SAMPLE_ID - {"id"}:
        return True, "the column names"
    if clues.sheet is not None:
        listed_across = max(map(clues.sheet.share, across))
        listed_down = max(map(clues.sheet.share, down), default=0)
        # Genes and samples that are both numbered match on both axes; the sheet fits the shorter.
        shares = listed_across, listed_down
        if listed_across != listed_down and (max(shares) > 0.9 or min(shares) == 0):
            return listed_across > listed_down, "the sample IDs"
    known = [max(map(clues.count_known, axis), default=0) for axis in (down, across)]
    if max(known) > 2 * min(known):
        return known[0] > known[1], "the model's gene IDs"

    row_names = [*columns[0].cells, *first.cells, *(row.name for row in grid.text_rows)]
    column_names = [column.title for column in columns]
    labels = vocabulary.SAMPLE_ANNOTATION
    style_down = next((column.style for column in telling if column.style), 0)
    style_across = next(filter(None, map(vocabulary.gene_likeness, across)), 0)
    votes = {
        f"the place of {option('data.gene_column')}": _holds(column_names[1:], clues.gene_column)
        - _holds((row.name for row in grid.text_rows), clues.gene_column),
        "the place of the label": _holds(row_names, clues.label) - _holds(column_names, clues.label),
        "the style of the IDs": style_down - style_across,
        "the name of the ID column": (first.key in vocabulary.GENE_ID or _holds([first.title], clues.gene_column))
        - (keys[0] in labels),
        "the column names": any(map(_describes_genes, columns)) - any(each in labels for each in keys),
    }
    for reason, vote in votes.items():
        if vote:
            return vote > 0, reason
    rows, width = grid.values.shape
    # Xena writes "sample" above its gene IDs, so that word counts only where the rows are the fewer.
    if first.key in vocabulary.SAMPLE_ID - {"id"} and (first.key != "sample" or rows <= width):
        return False, "the column names"
    if max(rows, width) >= max(3 * min(rows, width), 500):
        return rows > width, f"its shape ({option('data.genes_in')} overrides this)"
    raise InputError(
        f"Cannot tell whether the genes of {grid.path} are its {rows:,} rows ({some(first.cells, 3)}) or its "
        f"{width:,} columns ({some(grid.names, 3)})"
        + (f", and the IDs in {clues.sheet.path} do not settle it" if clues.sheet else "")
        + (". If they are the rows, there are no gene IDs" if first.is_numeric and not first.is_unique else "")
        + f". Set {option('data.genes_in', 'rows')} or {option('data.genes_in', 'columns')}."
    )


def _could_be_ids(column: Column) -> bool:
    return 2 * column.distinct > len(column.filled) and (column.is_whole or not column.is_numeric)


def _describes_genes(column: Column) -> bool:
    """`GC` is a gene too."""
    return column.key in vocabulary.GENE_ANNOTATION and column.name != "GC"


def _holds(names: Iterable[str], wanted: str | None) -> int:
    return int(wanted is not None and key(wanted) in map(key, names))
