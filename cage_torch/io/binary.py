"""Parquet tables and AnnData files."""

import warnings
from collections.abc import Collection
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_text
from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.errors import InputError
from cage_torch.io.grid import Grid, is_annotation
from cage_torch.io.numbers import Numbers, kinds


def read_parquet(path: Path) -> pd.DataFrame:
    """The table, with any stored index as its first column."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        shape = file.metadata.num_rows, file.metadata.num_columns
        require_size(min(shape), max(shape), path)
        frame = file.read().to_pandas(self_destruct=True)
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        return frame.rename(columns=str)
    index = frame.index.to_frame(index=False).set_axis([name or "" for name in frame.index.names], axis=1)
    return pd.concat([index, frame.reset_index(drop=True)], axis=1).rename(columns=str)


def spelled(frame: pd.DataFrame) -> pd.DataFrame:
    """Typed columns as a text file would have them. Text stays as it is, since `NA` may be an ID."""

    def spell(column: pd.Series) -> pd.Series:
        text = as_text(column) if column.dtype.kind == "f" else column.astype(str).str.strip()
        return text.where(column.notna(), "").astype(object)

    columns = [spell(frame.iloc[:, place]) for place in range(frame.shape[1])]
    return pd.concat(columns, axis=1).set_axis(frame.columns, axis=1)


def parquet_grid(numbers: Numbers, annotations: Collection[str]) -> Grid:
    frame = read_parquet(numbers.path)
    text = np.array([is_annotation(name, annotations) for name in frame.columns])
    worded = [place for place, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"]
    for place in worded:
        cells = pa.array(spelled(frame.iloc[:, [place]]).iloc[:, 0], pa.string())
        key = vocabulary.key(frame.columns[place])
        text[place] |= (place == worded[0] and (place == 0 or key in vocabulary.SAMPLE_ID)) or kinds(cells).sum() < 0
        if not text[place]:
            values, stray = numbers(cells)
            if len(stray):
                raise InputError(
                    f"{numbers.path}: the cell in row '{frame.iloc[stray[0], 0]}' and column "
                    f"'{frame.columns[place]}' is '{cells[stray[0]]}', which is not a number."
                )
            frame.isetitem(place, values)
    text[0] |= not any(text[place] for place in worded) or not frame.columns[0]
    values = frame.loc[:, ~text].to_numpy(np.float32, copy=True, na_value=np.nan)
    places = np.cumsum(~text)[text].tolist()
    return Grid(numbers.path, list(frame.columns[~text]), values, spelled(frame.loc[:, text]), places)


def read_h5ad(path: Path) -> Cohort:
    """`X`, with `obs` as the annotations."""
    try:
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"Reading {path} needs the h5ad extra: pip install anndata") from None
    with h5py.File(path, "r", locking=False) as file, warnings.catch_warnings(action="ignore"):
        if not {"X", "obs", "var"} <= set(file):
            raise InputError(f"{path} is not an AnnData file with a matrix in X.")
        samples, genes = file["X"].attrs["shape"] if "shape" in file["X"].attrs else file["X"].shape
        require_size(int(samples), int(genes), path)
        matrix, obs, var = (read_elem(file[name]) for name in ("X", "obs", "var"))
    matrix = matrix.astype(np.float32, copy=False)
    values = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    annotations = (spelled(obs) if obs.shape[1] else obs).set_axis(obs.index.astype(str))
    return Cohort(values, var.index.astype(str), annotations)
