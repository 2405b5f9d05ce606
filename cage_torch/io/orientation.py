"""From a grid to a cohort: which way round it lies, and which of its columns are IDs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_numbers
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import may_name_patients
from cage_torch.errors import InputError, pick, some
from cage_torch.io.grid import Grid
from cage_torch.io.sheet import Sheet, distinct_names


@dataclass(frozen=True)
class Clues:
    """What is known of a table before it is read."""

    sheet: Sheet | None = None
    genes_in: str = "auto"
    label: str | None = None
    known_genes: pd.Index | None = None


def orient(grid: Grid, clues: Clues) -> Cohort:
    if not grid.values.size:
        raise InputError(
            f"{grid.path} holds no expression values: it has {len(grid.values):,} rows and no column of "
            f"numbers besides {some(grid.text.columns, 5)}. A sample sheet goes in data.samples."
            if len(grid.values)
            else f"{grid.path} has a header but no rows of values."
        )
    genes_in = pick(clues.genes_in, ("auto", "rows", "columns"), "value of data.genes_in")
    if genes_in == "auto":
        in_rows, reason = _genes_are_rows(grid, clues)
        genes_in = "rows" if in_rows else "columns"
        grid.notes.append(f"Genes are in {genes_in}, going by {reason}.")
    return genes_in_rows(grid, clues.sheet) if genes_in == "rows" else _genes_in_columns(grid, clues)


def _genes_are_rows(grid: Grid, clues: Clues) -> tuple[bool, str]:
    """The first kind of evidence that points one way decides."""
    columns = [list(column) for _, column in grid.text.items()]
    if clues.sheet is not None:
        across = clues.sheet.share(grid.names)
        down = max(clues.sheet.share(column) for column in columns)
        # Genes and samples that are both numbered match on both axes; the sheet fits the shorter.
        if across != down and (max(across, down) > 0.9 or min(across, down) == 0):
            return across > down, "the sample IDs"
    if clues.known_genes is not None:
        across, down = (int(clues.known_genes.isin(ids).sum()) for ids in (grid.names, columns[0]))
        if max(across, down) > 2 * min(across, down):
            return down > across, "the model's gene IDs"
    labels = vocabulary.SAMPLE_ANNOTATION | {vocabulary.key(clues.label)}
    keys = [vocabulary.key(name) for name in grid.text.columns]
    votes = {
        "the place of the label": clues.label is not None
        and _holds([*columns[0], *grid.text_rows], clues.label) - _holds(list(grid.text.columns), clues.label),
        "the style of the IDs": vocabulary.gene_likeness(columns[0]) - vocabulary.gene_likeness(grid.names),
        "the first column's name": (keys[0] in vocabulary.GENE_ID) - (keys[0] in labels),
        "the column names": any(key in vocabulary.GENE_ANNOTATION for key in keys) - any(key in labels for key in keys),
    }
    for reason, vote in votes.items():
        if vote:
            return vote > 0, reason
    rows, width = grid.values.shape
    # Xena writes "sample" above its gene IDs, so that word counts only where the rows are the fewer.
    if keys[0] in vocabulary.SAMPLE_ID - {"id"} and (keys[0] != "sample" or rows <= width):
        return False, "the column names"
    if max(rows, width) >= max(3 * min(rows, width), 500):
        return rows > width, "its shape (data.genes_in overrides this)"
    raise InputError(
        f"Cannot tell whether the genes of {grid.path} are its {rows:,} rows ({some(columns[0], 3)}) or its "
        f"{width:,} columns ({some(grid.names, 3)})"
        + (f", and the IDs in {clues.sheet.path} do not settle it" if clues.sheet else "")
        + ". Set data.genes_in=rows or data.genes_in=columns."
    )


def _holds(names: Sequence[str], wanted: str) -> int:
    return int(vocabulary.key(wanted) in map(vocabulary.key, names))


def genes_in_rows(grid: Grid, sheet: Sheet | None = None) -> Cohort:
    """Text columns describe genes, and text rows describe samples."""
    chosen = _id_column(grid.text)
    genes, measured, left_out = grid.text.iloc[:, chosen].to_numpy(copy=True), {}, []
    for place, (name, column) in enumerate(grid.text.items()):
        key = vocabulary.key(name)
        if place != chosen and key and key not in vocabulary.GENE_ANNOTATION and not grid.text_rows:
            # A sample may be named like an annotation, such as `Y` or `Treatment`.
            listed = sheet is not None and sheet.share([name]) > 0
            if listed or (key in vocabulary.SAMPLE_ANNOTATION and as_numbers(column)[1].empty):
                numbers, stray = as_numbers(column)
                if len(stray):
                    raise InputError(
                        f"In {grid.path}, sample {name} holds text in place of numbers, such as '{some(stray[:1])}'."
                    )
                measured[place] = numbers
        if key.startswith(("entrez", "ensembl")):
            genes = np.where(genes == "", column, genes)
        if place != chosen and place not in measured:
            left_out.append(name)
    if left_out:
        grid.notes.append(f"Left out columns that describe genes: {some(left_out)}.")
    values, ids = grid.with_numbers(measured)
    rows = dict(zip(distinct_names(list(grid.text_rows)), grid.text_rows.values(), strict=True))
    samples = pd.DataFrame(rows, pd.Index(ids), dtype=object)
    return Cohort(values.T, pd.Index(genes), samples, notes=tuple(grid.notes))


def _genes_in_columns(grid: Grid, clues: Clues) -> Cohort:
    """Text columns describe samples, but for numeric ones that turn out to be genes, such as `GC`."""
    text = grid.text.set_axis(distinct_names(list(grid.text.columns)), axis=1)
    keys = [vocabulary.key(name) for name in grid.text.columns]
    labels = vocabulary.LABEL | ({vocabulary.key(clues.label)} if clues.label else set())
    chosen = _id_column(grid.text)
    if clues.sheet is not None:
        found = [clues.sheet.share(list(column)) for _, column in text.items()]
        chosen = chosen if found[chosen] == max(found) else int(np.argmax(found))

    measured: dict[int, pd.Series] = {}
    for place, (name, column) in enumerate(text.items()):
        numbers, stray = as_numbers(column)
        described = keys[place] in labels | vocabulary.SAMPLE_ID | vocabulary.SAMPLE_ANNOTATION
        like_ids = (numbers.dropna() % 1 == 0).all() and column.is_unique and vocabulary.gene_likeness([name]) < 1
        if keys[place] and not described and not len(stray) and not (place <= chosen and like_ids):
            measured[place] = numbers
    values, genes = grid.with_numbers(measured)

    ids, used = list(text.iloc[:, chosen]), list(measured)
    repetitive = keys[chosen] not in vocabulary.SAMPLE_ID and 2 * len(set(ids)) <= len(ids)
    if chosen in measured or keys[chosen] in labels or repetitive:
        grid.notes.append("The table has no sample IDs, so its rows are numbered.")
        ids = [f"row_{number + 1}" for number in range(len(ids))]
    elif not may_name_patients(keys[chosen]):
        used.append(chosen)
    samples = text.drop(columns=text.columns[used]).set_axis(pd.Index(ids))
    if samples.shape[1]:
        grid.notes.append(f"Took these columns as annotations, not genes: {some(samples.columns)}.")
    if grid.text_rows:
        grid.notes.append(f"Left out rows that hold text in place of numbers: {some(grid.text_rows)}.")
    return Cohort(values, pd.Index(genes), samples, notes=tuple(grid.notes))


def _id_column(text: pd.DataFrame) -> int:
    """The first column, unless it only counts the rows or a later one is named as the sample ID."""
    keys = [vocabulary.key(name) for name in text.columns]
    if len(keys) > 1 and keys[0] in ("", "x", "index", "unnamed0", "row", "no"):
        counter = pd.to_numeric(text.iloc[:, 0], errors="coerce")
        named = keys[1] in vocabulary.ANY_ID
        if (counter.diff()[1:] == 1).all() and (named or text.iloc[:, 1].is_unique):
            return 1
    if keys[0] in vocabulary.SAMPLE_ANNOTATION:
        return next((place for place, key in enumerate(keys) if key in vocabulary.SAMPLE_ID), 0)
    return 0
