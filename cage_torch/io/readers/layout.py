"""From a grid to a cohort: each column and row gets its part, as IDs, values or annotations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotation_words import locates_genes
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import may_name_patients
from cage_torch.errors import InputError, some
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.columns import Column, columns_of, named_columns
from cage_torch.io.readers.control_probes import without_control_probes
from cage_torch.io.readers.gene_facts import gene_facts
from cage_torch.io.readers.grid import Grid, names_people
from cage_torch.io.readers.id_columns import choose_gene_column, choose_sample_column, could_name_samples
from cage_torch.io.readers.long_table import widened
from cage_torch.io.readers.measures import one_measure, with_measures_in_names
from cage_torch.io.readers.numbers import LAST_CYCLE
from cage_torch.io.readers.orientation import genes_are_rows
from cage_torch.naming import option

# What is left out is named in full, so that a sample among it would be seen.
MOST_NAMED = 40


def lay_out(grid: Grid, clues: Clues) -> Cohort:
    """The cohort in a table of any layout."""
    grid = _with_lone_sample(grid)
    if not grid.values.size:
        raise InputError(
            f"{grid.path} holds no expression values: it has {len(grid.values):,} rows and no column of "
            f"numbers besides {some(grid.text.columns, 5)}. A sample sheet goes in {option('data.samples')}."
            if len(grid.values)
            else f"{grid.path} has a header but no rows of values."
        )
    if (measured := with_measures_in_names(grid)) is not grid:
        grid, clues = measured, replace(clues, genes_in="rows")
    grid, clues = widened(grid, clues)
    columns, in_rows = columns_of(grid.text), clues.genes_in == "rows"
    if clues.genes_in == "auto":
        in_rows, reason = genes_are_rows(grid, columns, clues)
        grid.notes.append(f"Genes are in {'rows' if in_rows else 'columns'}, going by {reason}.")
    cohort = _genes_in_rows(grid, columns, clues) if in_rows else _genes_in_columns(grid, columns, clues)
    cohort = one_measure(cohort, clues, grid.path)
    return _with_non_detects_checked(cohort, grid) if grid.undetected else cohort


def _with_lone_sample(grid: Grid) -> Grid:
    """One patient's column of values may be called just `sample` or `patient`."""
    if grid.names or grid.text.shape[1] < 2:
        return grid
    first, *_, last = columns_of(grid.text)
    named_so = last.key in vocabulary.SAMPLE_ID | {"x"} or names_people(last.key)
    return grid.with_numbers([grid.text.shape[1] - 1]) if named_so and last.is_numeric and _has_genes(first) else grid


def _has_genes(column: Column) -> bool:
    return column.key in vocabulary.GENE_ID or column.style > 0


def _genes_in_rows(grid: Grid, columns: list[Column], clues: Clues) -> Cohort:
    """Text columns describe genes, and text rows describe samples."""
    chosen = choose_gene_column(columns, grid.names, clues, grid.path)
    genes = np.array(chosen.cells, object)
    for column in columns:
        if column.key.startswith(("entrez", "ensembl")) and column is not chosen:
            genes = np.where(genes == "", column.cells, genes)
    # A sample may be named like an annotation, such as `Y` or `Treatment`.
    listed = clues.sheet.lists([column.name for column in columns], grid.names) if clues.sheet else set()
    samples = [
        column
        for column in columns
        if column is not chosen and _is_a_sample(column, column.name in listed, column is columns[0], grid.names)
    ]
    samples = [] if grid.text_is_stated else samples
    grid = grid.with_numbers([columns.index(column) for column in samples])
    notes = [f"Gene IDs are from the column '{chosen.title}'."]
    left_out = [column.title for column in columns if column is not chosen and column not in samples]
    facts = [] if grid.text_is_stated else gene_facts(grid.names, grid.values, left_out, clues)
    if len(facts) == len(grid.names):
        raise InputError(
            f"{grid.path} holds no expression values: its columns of numbers ({some(grid.names)}) describe genes. "
            "Give the table that has a column for each sample."
        )
    left_out += [grid.names[place] for place in facts]
    grid = grid.without_columns(facts)
    if left_out:
        notes.append(f"Left out columns that describe genes: {some(left_out, MOST_NAMED)}.")

    header, *rows = named_columns([("", grid.names), *((row.name, row.cells) for row in grid.text_rows)])
    # Beside a header that tells the samples apart, other IDs are only annotations, unless the sheet needs them.
    enough = header.is_unique and not header.is_counter and clues.sheet is None and clues.id_column is None
    others = [] if enough else [row for row in rows if row.is_unique and _could_replace_header(row, header, clues)]
    ids = choose_sample_column([header, *others], clues, grid.path)
    if ids is not header:
        notes.append(f"Sample IDs are from the row '{ids.title}'.")
        rows = rows if header.is_counter else [Column("", columns[0].title, header.cells), *rows]
    kept = {row.title: row.cells for row in rows if _is_worth_keeping(row, ids)}
    annotations = pd.DataFrame(kept, pd.Index(ids.cells, name=ids.title), dtype=object)
    cohort = Cohort(grid.values.T, pd.Index(genes), annotations, notes=(*grid.notes, *notes))
    return without_control_probes(cohort, columns, clues)


def _is_a_sample(column: Column, is_listed: bool, is_first: bool, samples: list[str]) -> bool:
    if column.is_named_like(samples) and any(map(str.isdigit, column.name)):
        return is_listed or column.is_numeric
    if column.may_be_row_numbers and (is_first or column.is_counter or len(column.key) > 2):
        return False
    if is_listed or not column.is_numeric:
        return is_listed
    described = column.key in vocabulary.GENE_ANNOTATION | vocabulary.VAGUE_ID or locates_genes(column.name)
    return bool(column.key) and not (described or column.is_counter or column.is_rising)


def _could_replace_header(row: Column, header: Column, clues: Clues) -> bool:
    listed = clues.sheet is not None and clues.sheet.share(row.cells) > clues.sheet.share(header.cells)
    named = row.key in vocabulary.SAMPLE_ID and not (header.is_unique and not header.is_counter)
    if header.may_be_row_numbers and clues.sheet is not None and clues.sheet.has_same_ids(row):
        return True
    return listed or named or 2 * header.distinct <= len(header.cells) or row.key in clues.named_keys


def _is_worth_keeping(column: Column, ids: Column | None) -> bool:
    """Whether a column of facts about the samples says anything that their IDs do not."""
    return may_name_patients(column.key) if column is ids else not column.may_be_row_numbers


def _genes_in_columns(grid: Grid, columns: list[Column], clues: Clues) -> Cohort:
    """Text columns describe samples, but for numeric ones that turn out to be genes, such as `GC`."""
    grid, columns = _without_rows_about_genes(grid, columns, clues)
    candidates = [
        column
        for column in columns
        if could_name_samples(column, column is columns[0], grid.names, clues)
        or (clues.id_column is not None and vocabulary.key(column.title) == vocabulary.key(clues.id_column))
    ]
    # Far to the right, a column of distinct words is a remark or a date, unless something says otherwise.
    candidates = [column for column in candidates if column in columns[:2] or _is_known_as_ids(column, clues)]
    chosen = choose_sample_column(candidates, clues, grid.path) if candidates else None
    described = vocabulary.SAMPLE_ID | vocabulary.SAMPLE_ANNOTATION | clues.named_keys | {""}
    genes = [
        column
        for column in columns
        if (column.is_numeric or not column.filled)
        and column not in candidates
        and not column.is_surely_a_counter
        and not (column.key in described or names_people(column.key) or column.key.startswith(("unnamed", "index")))
    ]
    genes = [] if grid.text_is_stated else genes
    grid = grid.with_numbers([columns.index(column) for column in genes])

    if chosen is None:
        ids = [f"row_{number + 1}" for number in range(len(grid.values))]
        notes = ["The table has no sample IDs, so its rows are numbered."]
    else:
        ids, notes = chosen.cells, [f"Sample IDs are from the column '{chosen.title}'."]
    kept = {each.title: each.cells for each in columns if each not in genes and _is_worth_keeping(each, chosen)}
    if kept:
        notes.append(f"Took these columns as annotations, not genes: {some(kept)}.")

    corner = columns[0].name if columns[0].key in vocabulary.GENE_ANNOTATION | clues.named_keys else ""
    header, *rows = named_columns([(corner, grid.names), *((row.name, row.cells) for row in grid.text_rows)])
    gene_ids = header
    if rows or clues.gene_column is not None or not header.is_numeric:
        named_header = header if rows or corner else Column("gene", "header", header.cells)
        gene_ids = choose_gene_column([named_header, *rows], ids, clues, grid.path)
    notes.append(f"Gene IDs are from the row '{gene_ids.title}'." if gene_ids in rows else "Gene IDs are the header.")
    if left_out := [row.title for row in rows if row is not gene_ids]:
        notes.append(f"Left out rows that hold text in place of numbers: {some(left_out)}.")
    samples = pd.DataFrame(kept, pd.Index(ids, name=chosen and chosen.title), dtype=object)
    cohort = Cohort(grid.values, pd.Index(gene_ids.cells), samples, notes=(*grid.notes, *notes))
    return without_control_probes(cohort, [header, *rows], clues)


def _is_known_as_ids(column: Column, clues: Clues) -> bool:
    named = column.key in vocabulary.ANY_ID | vocabulary.ROW_NAMES | clues.named_keys or may_name_patients(column.key)
    listed = clues.sheet is not None and clues.sheet.share(column.cells) > 0
    return named or listed or column.style < 0 or (column.is_unique and not column.is_prose)


def _without_rows_about_genes(grid: Grid, columns: list[Column], clues: Clues) -> tuple[Grid, list[Column]]:
    """Rows such as `Length`, `Entrez` or `Total` hold numbers, but are not samples."""
    if not columns[0].is_unique or columns[0].is_numeric:
        return grid, columns
    names = np.array(columns[0].cells, object)
    about_genes = np.array([vocabulary.key(name) in vocabulary.GENE_ANNOTATION for name in names])
    about_genes[gene_facts(columns[0].cells, grid.values.T, [], clues)] = True
    if not about_genes.any():
        return grid, columns
    grid.notes.append(f"Left out rows that describe genes: {some(names[about_genes], MOST_NAMED)}.")
    grid.values, grid.text = grid.values[~about_genes], grid.text[~about_genes]
    return grid, columns_of(grid.text)


def _with_non_detects_checked(cohort: Cohort, grid: Grid) -> Cohort:
    """The last cycle stands for a non-detect only among raw Ct values."""
    detected = cohort.values[(cohort.values != LAST_CYCLE) & ~np.isnan(cohort.values)]
    if len(detected) and not 15 <= np.median(detected) <= 45:
        raise InputError(
            f"{grid.path} has cells such as 'Undetermined'. Among raw Ct values these are read as {LAST_CYCLE}, but "
            f"the other values, at about {np.median(detected):.3g}, are not raw Ct values. Replace each by the number "
            "that means 'not detected' on their scale."
        )
    return cohort.noting(f"Cells such as 'Undetermined' ({grid.undetected:,}) are read as a Ct of {LAST_CYCLE}.")
