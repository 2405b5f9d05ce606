"""AnnData files."""

import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.errors import InputError
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.columns import Column, columns_of
from cage_torch.io.readers.files import on_disk
from cage_torch.io.readers.grid import names_people
from cage_torch.io.readers.id_columns import choose_gene_column, choose_sample_column
from cage_torch.io.readers.parquet import spelled


def read_h5ad(path: Path, clues: Clues) -> Cohort:
    """`X`, with `obs` as the annotations."""
    try:
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"Reading {path} needs the h5ad extra: pip install anndata") from None
    with on_disk(path) as unpacked, h5py.File(unpacked, "r", locking=False) as file:
        if not {"X", "obs", "var"} <= set(file):
            raise InputError(f"{path} is not an AnnData file with a matrix in X.")
        shape = file["X"].attrs["shape"] if "shape" in file["X"].attrs else file["X"].shape
        require_size(int(shape[0]), int(shape[1]), path)
        with warnings.catch_warnings(action="ignore"):
            matrix, obs, var = (read_elem(file[name]) for name in ("X", "obs", "var"))
    matrix = matrix.astype(np.float32, copy=False)
    values = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()

    # AnnData numbers the rows of `obs` and `var` where it is given no names for them.
    index = Column("gene", "var_names", list(map(str, var.index)))
    genes = choose_gene_column([index, *columns_of(spelled(var))], [], clues, path)
    index = Column("", "obs_names", list(map(str, obs.index)))
    named = [
        each
        for each in columns_of(spelled(obs))
        if each.key in vocabulary.SAMPLE_ID | clues.named_keys
        or (index.is_whole and (names_people(each.key) or each.key in clues.text_keys))
    ]
    ids = choose_sample_column([index, *(each for each in named if each.is_unique)], clues, path)
    note = f"Gene IDs are from '{genes.title}', and sample IDs from '{ids.title}'."
    return Cohort(values, pd.Index(genes.cells), spelled(obs).set_axis(pd.Index(ids.cells)), notes=(note,))
