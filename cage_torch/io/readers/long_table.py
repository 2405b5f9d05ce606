"""Tables with one row for each pair of a sample and a gene."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.cohort import require_size
from cage_torch.errors import some
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.grid import Grid, TextRow, distinct_names, names_people
from cage_torch.io.readers.measures import choose_measure, is_measure

MOST_COLUMNS = 40


def widened(grid: Grid, clues: Clues) -> tuple[Grid, Clues]:
    """A long table as a wide one, with the clues that still apply to it. Any other table is left as it is."""
    if len(grid.names) + grid.text.shape[1] > MOST_COLUMNS or grid.text_rows:
        return grid, clues
    facts = grid.text.set_axis(distinct_names(list(grid.text.columns)), axis=1)
    has_values = len(grid.names) == 1 or clues.value_column is not None or any(map(is_measure, grid.names))
    pair = _named_pair(facts, clues)
    if pair is not None and not has_values and not _is_crossed(facts, *pair):
        return grid, clues
    if pair is not None:
        clues = replace(clues, genes_in="rows")
    elif has_values:
        pair = _crossed_pair(facts)
    if pair is None:
        return grid, clues

    measure = choose_measure(grid.names, clues.value_column, grid.path)
    values = pd.Series(grid.values[:, grid.names.index(measure)])
    for place, name in enumerate(grid.names):
        if name != measure and not is_measure(name):
            facts[name] = np.where(np.isnan(grid.values[:, place]), "", grid.values[:, place].astype(str))
    wide = _pivot(grid, facts, values, *pair)
    wide.notes.insert(
        0, f"The table is long, with a row for each '{pair[0]}' and '{pair[1]}', and values in '{measure}'."
    )
    return wide, replace(clues, value_column=None)


def _named_pair(facts: pd.DataFrame, clues: Clues) -> tuple[str, str] | None:
    """The columns of genes and of samples, if their names say so and the samples repeat."""
    distinct, keys = facts.nunique(), {name: vocabulary.key(name) for name in facts}
    gene_keys = {vocabulary.key(clues.gene_column)} if clues.gene_column else vocabulary.GENE_ID | {"target"}
    genes = [name for name in facts if keys[name] in gene_keys]
    repeating = [name for name in facts if 2 * distinct[name] <= len(facts)]
    samples = [name for name in repeating if clues.id_column and keys[name] == vocabulary.key(clues.id_column)]
    samples = samples or [name for name in repeating if keys[name] in vocabulary.SAMPLE_ID - {"id"}]
    samples = samples or [name for name in repeating if names_people(keys[name])]
    if not genes or not samples:
        return None
    return max(genes, key=distinct.get), max(samples, key=distinct.get)


def _is_crossed(facts: pd.DataFrame, first: str, second: str) -> bool:
    """Whether two columns both repeat, and their pairs are most of those possible, once each."""
    counts = facts[first].nunique(), facts[second].nunique()
    if min(counts) < 2 or 1.5 * max(counts) > len(facts) or counts[0] * counts[1] > 2 * len(facts):
        return False
    return not facts.duplicated([first, second]).any()


def _crossed_pair(facts: pd.DataFrame) -> tuple[str, str] | None:
    """Two columns that span the table, as R's `melt` writes them. Which holds the genes is decided later."""
    pair = next((pair for pair in itertools.combinations(facts, 2) if _is_crossed(facts, *pair)), None)
    if pair is None:
        return None
    first, second = pair
    return (second, first) if vocabulary.key(second) in vocabulary.GENE_ID | vocabulary.SAMPLE_ID else (first, second)


def _pivot(grid: Grid, facts: pd.DataFrame, values: pd.Series, down: str, across: str) -> Grid:
    """Other columns follow the side that they describe. A pair that repeats makes a second row of its gene."""
    columns, column_ids = pd.factorize(facts[across])
    repeat = facts.groupby([down, across]).cumcount()
    rows = facts.groupby([facts[down], repeat], sort=False).ngroup().to_numpy()
    shape = rows.max() + 1, len(column_ids)
    require_size(min(shape), max(shape), grid.path)
    matrix = np.full(shape, np.nan, np.float32)
    matrix[rows, columns] = values

    notes = list(grid.notes)
    others = [name for name in facts if name not in (down, across)]
    of_rows = [name for name in others if (facts[name].groupby(rows).nunique() == 1).all()]
    of_columns = [name for name in others if (facts[name].groupby(columns).nunique() == 1).all()]
    text = facts[[down, *(name for name in of_rows if name not in of_columns)]].groupby(rows).first()
    text_rows = [
        TextRow(name, facts[name].groupby(columns).first().tolist(), [""] * text.shape[1]) for name in of_columns
    ]
    if varying := [name for name in others if name not in of_rows + of_columns]:
        notes.append(f"Left out columns that vary within a sample and within a gene: {some(varying)}.")
    return replace(
        grid,
        names=list(column_ids),
        values=matrix,
        text=text,
        text_places=[0] * text.shape[1],
        text_rows=text_rows,
        notes=notes,
    )
