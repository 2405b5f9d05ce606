"""The cohort file. docs/file-formats.md states its layout."""

from pathlib import Path

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.io import hdf5
from cage_torch.io.paths import PathLike

VERSION = 1
SAMPLES_AT_ONCE = 128


def save_cohort(cohort: Cohort, path: PathLike, *, compress: bool = False) -> None:
    """Write a cohort as one HDF5 file, which `read_cohort` opens many times faster than a table.

    Args:
        cohort: it is stored whole, with its annotations and notes.
        path: a new file, or an earlier cohort file to replace.
        compress: make the file smaller, and slower to open.

    Example:
        >>> save_cohort(read_cohort("expr.tsv.gz", "samples.tsv"), "cohort.h5")  # doctest: +SKIP
    """
    with hdf5.writing(path, "cohort", VERSION) as file:
        filters = {"compression": "gzip", "shuffle": True} if compress else {}
        matrix = file.create_dataset("expression", cohort.values.shape, np.float32, **filters)
        for start in range(0, len(matrix), SAMPLES_AT_ONCE):
            rows = cohort.values[start : start + SAMPLES_AT_ONCE]
            matrix[start : start + SAMPLES_AT_ONCE] = np.ascontiguousarray(rows)
        hdf5.write_text(file, "genes", cohort.genes)
        hdf5.write_text(file, "samples", cohort.samples.index)
        annotations = file.create_group("annotations")
        hdf5.write_text(annotations, "names", cohort.samples.columns)
        for number, (_, column) in enumerate(cohort.samples.items()):
            if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
                annotations[str(number)] = column.to_numpy()
            else:
                hdf5.write_text(annotations, str(number), column.astype(object).where(column.notna(), ""))
        hdf5.write_json(file, "origin", cohort.origin)
        hdf5.write_json(file, "notes", cohort.notes)


def load_cohort(path: Path) -> Cohort:
    with hdf5.reading(path, "cohort", VERSION) as file:
        samples, genes = file["expression"].shape
        require_size(samples, genes, path)
        ids = pd.Index(hdf5.read_text(file, "samples"), name="sample")
        annotations, columns = file["annotations"], {}
        for number, name in enumerate(hdf5.read_text(annotations, "names")):
            if annotations[str(number)].dtype.kind == "S":
                texts = hdf5.read_text(annotations, str(number))
                columns[name] = pd.Series([text or None for text in texts], ids, object)
            else:
                columns[name] = pd.Series(annotations[str(number)][:], ids)
        return Cohort(
            file["expression"].astype("f4")[:],
            pd.Index(hdf5.read_text(file, "genes"), name="gene"),
            pd.DataFrame(columns, ids),
            hdf5.read_json(file, "origin"),
            tuple(hdf5.read_json(file, "notes")),
        )
