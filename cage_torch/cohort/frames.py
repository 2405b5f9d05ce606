"""From pandas' tables to a cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_numbers, typed
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.identifiers import match_samples
from cage_torch.errors import InputError, some


def flat_ids(index: pd.Index, known: pd.Index | None = None) -> pd.Index:
    """IDs as text. Of several levels, the one that holds most `known` IDs counts, or else the most distinct."""
    levels = [index.get_level_values(number).astype(str) for number in range(index.nlevels)]
    if len(levels) == 1:
        return levels[0]
    return max(levels, key=lambda level: (0 if known is None else known.isin(level).sum(), level.nunique()))


def cohort_of(frame: pd.DataFrame) -> Cohort:
    """Numeric columns are genes, and the others are annotations. So are the levels of a MultiIndex of samples."""
    if frame.empty:
        raise InputError(f"The DataFrame is empty: it has {len(frame):,} samples and {frame.shape[1]:,} columns.")
    names, ids = flat_ids(frame.columns), flat_ids(frame.index)
    frame = _with_numbers_restored(frame)
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    if not numeric.any():
        raise InputError(f"The DataFrame has no column of numbers among {some(names, 5)}.")
    annotations = frame.loc[:, ~numeric].set_axis(names[~numeric], axis=1)
    if frame.index.nlevels > 1:
        annotations = pd.concat([annotations, frame.index.to_frame().rename(columns=str)], axis=1)
        if ids.has_duplicates:
            ids = pd.Index(["_".join(map(str, parts)) for parts in frame.index])
    values = (frame if numeric.all() else frame.loc[:, numeric]).to_numpy(np.float32, na_value=np.nan)
    if not values.flags.writeable:
        values = values.copy()  # PyTorch shares only writable memory.
    notes = (f"Took these columns as annotations, not genes: {some(annotations)}.",) if annotations.shape[1] else ()
    return Cohort(values, names[numeric], annotations.set_axis(ids), {"name": "DataFrame"}, notes)


def _with_numbers_restored(frame: pd.DataFrame) -> pd.DataFrame:
    """One cell of text makes pandas hold a whole gene as text, and a transpose does that to all of them."""
    restored = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind != "O" or isinstance(dtype, pd.CategoricalDtype) or _is_annotation(frame.columns[place]):
            continue
        numbers, stray = as_numbers(frame.iloc[:, place])
        if len(stray) >= numbers.count():
            continue
        if len(stray):
            raise InputError(
                f"The cell in row '{stray.index[0]}' and column '{frame.columns[place]}' is '{some(stray[:1])}', which "
                "is not a number. Correct it or, if the column is no gene, give it the dtype 'category'."
            )
        restored.isetitem(place, numbers.to_numpy())
    return restored


def _is_annotation(name: object) -> bool:
    return vocabulary.key(name) in vocabulary.SAMPLE_ANNOTATION | vocabulary.SAMPLE_ID


def with_annotations(cohort: Cohort, columns: pd.DataFrame, what: str) -> Cohort:
    """Join columns to a cohort by sample ID. Samples that they lack get empty cells."""
    ids, offered = cohort.samples.index, flat_ids(columns.index, cohort.samples.index)
    if columns.index.nlevels > 1 and offered.has_duplicates:
        offered = pd.Index(["_".join(map(str, parts)) for parts in columns.index])
    if offered.equals(ids):
        rows = np.arange(len(ids))
    else:
        _require_one_value_each(columns.set_axis(offered), what)
        rows = match_samples(list(ids), list(offered))
    if (rows < 0).all():
        raise InputError(
            f"No sample ID of the data ({some(ids, 3)}) is in the index of {what} ({some(offered, 3)}), and they "
            "are joined by ID. Give both the same index or, to pair them by position, pass an array."
        )
    joined = columns.rename(columns=str).iloc[rows].set_axis(ids).where(pd.Series(rows >= 0, ids), axis=0)
    # A categorical column stays so, as that is how a user says that numbers are codes.
    plain = joined.select_dtypes(exclude="category").columns
    joined = joined.assign(**typed(joined[plain]))
    kept = cohort.samples.drop(columns=joined.columns, errors="ignore")
    # A column of the matrix with the same name is this very annotation, and must not be taken for a gene.
    doubled = cohort.genes.isin(joined.columns)
    if doubled.any():
        cohort = cohort.noting(f"Took {some(cohort.genes[doubled])} as annotations, not genes.")
        cohort = cohort.take_genes(np.flatnonzero(~doubled))
    return replace(cohort, samples=pd.concat([kept, joined], axis=1))


def _require_one_value_each(columns: pd.DataFrame, what: str) -> None:
    distinct = columns.astype(str).reset_index(allow_duplicates=True).drop_duplicates().iloc[:, 0]
    if distinct.duplicated().any():
        sample = distinct[distinct.duplicated()].iloc[0]
        raise InputError(f"The index of {what} lists sample {sample} more than once, with different values.")
