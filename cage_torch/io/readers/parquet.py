"""Parquet tables."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cage_torch.cohort.annotations import as_text
from cage_torch.cohort.cohort import require_size
from cage_torch.cohort.vocabulary import ROW_NAMES, key
from cage_torch.io.readers.cells import Block
from cage_torch.io.readers.files import on_disk
from cage_torch.io.readers.grid import Grid, TextRow, distinct_names, is_annotation
from cage_torch.io.readers.numbers import Numbers, kinds
from cage_torch.io.readers.sheet import require_sheet_size
from cage_torch.io.readers.table import read_grid

CELLS_AT_ONCE = 2**21


def _read(path: Path, require: Callable[[int, int], None]) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The table with any stored index as its first columns, and any further levels of its header."""
    import pyarrow.parquet as pq

    with on_disk(path) as unpacked, pq.ParquetFile(unpacked) as file:
        require(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(self_destruct=True)
    levels = [
        (str(name or ""), list(map(str, frame.columns.get_level_values(level))))
        for level, name in enumerate(frame.columns.names)
    ]
    (_, names), *others = sorted(levels, key=lambda level: -len(set(level[1])))
    frame.columns, further = pd.Index(names), dict(others)
    if frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame, further
    index = frame.index.to_frame(index=False).set_axis([str(name or "") for name in frame.index.names], axis=1)
    further = {name: [""] * index.shape[1] + cells for name, cells in further.items()}
    return pd.concat([index, frame.reset_index(drop=True)], axis=1), further


def spelled(frame: pd.DataFrame) -> pd.DataFrame:
    """Typed columns as a text file would have them. Text stays as it is, since `NA` may be an ID."""

    def spell(column: pd.Series) -> pd.Series:
        text = as_text(column) if column.dtype.kind == "f" else column.astype(str).str.strip()
        return text.where(column.notna(), "").astype(object)

    columns = [spell(frame.iloc[:, place]) for place in range(frame.shape[1])]
    return pd.concat(columns, axis=1).set_axis(frame.columns, axis=1) if columns else frame


def parquet_sheet(path: Path) -> pd.DataFrame:
    table = spelled(_read(path, lambda rows, columns: require_sheet_size(rows, columns, path))[0])
    return table.set_axis(distinct_names(list(table.columns)), axis=1)


def parquet_grid(numbers: Numbers, annotations: Collection[str]) -> Grid:
    frame, further = _read(numbers.path, lambda *shape: require_size(min(shape), max(shape), numbers.path))
    worded = np.array([dtype.kind not in "iuf" for dtype in frame.dtypes], bool)
    text = np.array([is_annotation(name, annotations) for name in frame.columns], bool)
    # The IDs may follow row numbers, under any name.
    numbered = [dtype.kind for dtype in frame.dtypes[:2]] == ["i", "i"] and key(frame.columns[0]) in ROW_NAMES
    text[: 2 if numbered else 1] = True
    for place in np.flatnonzero(worded & ~text):
        if kinds(spelled(frame.iloc[:, [place]]).iloc[:, 0].tolist()).sum() >= 0:
            # Numbers stored as text may hold all that a text file does: labels, commas, non-detects.
            return read_grid(_blocks(frame), numbers, annotations)
    text |= worded
    rows = [TextRow(name, list(np.array(row)[~text]), list(np.array(row)[text])) for name, row in further.items()]
    return Grid(
        numbers,
        names=list(frame.columns[~text]),
        values=frame.loc[:, ~text].to_numpy(np.float32, copy=True, na_value=np.nan),
        text=spelled(frame.loc[:, text]),
        text_places=np.cumsum(~text)[text].tolist(),
        text_rows=rows,
    )


def _blocks(frame: pd.DataFrame) -> Iterator[Block]:
    """The header and the rows as text, numbered as the lines of a text file would be."""
    step = max(200, CELLS_AT_ONCE // frame.shape[1])
    for start in range(0, max(1, len(frame)), step):
        rows = spelled(frame.iloc[start : start + step]).to_numpy().tolist()
        rows, first_line = ([list(frame.columns), *rows], 1) if start == 0 else (rows, start + 2)
        yield Block(pa.array(rows, pa.list_(pa.string())), np.arange(len(rows)) + first_line)
