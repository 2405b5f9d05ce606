"""Genes that the user lists, in a setting or in a file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cage_torch.errors import InputError, listed, some
from cage_torch.io.paths import user_path
from cage_torch.wording import plural


def listed_genes(setting: object, file: str | None = None) -> pd.Index:
    """Each name once. The file has them on lines, or between commas."""
    several = setting if isinstance(setting, Iterable) and not isinstance(setting, str) else listed(setting)
    names = [str(name) for name in several]
    if file is not None:
        names += user_path(file).read_text(encoding="utf-8-sig").replace(",", "\n").splitlines()
    trimmed = [name.strip(' \t"') for name in names]
    return pd.Index([name for name in trimmed if name], dtype=object).unique()


def allowed_among(wanted: pd.Index, positions: np.ndarray, genes: pd.Index) -> tuple[list[int], list[str]]:
    """The positions of those that were found, and a sentence on any others. An assay's catalogue may well have some."""
    found = positions >= 0
    if not found.any():
        raise InputError(
            f"None of the {plural(len(wanted), 'allowed gene')} ({some(wanted, 3)}) is in the cohort. Its IDs "
            f"look like {some(genes, 3)}."
        )
    said = f"The cohort lacks {(~found).sum():,} of the {len(wanted):,} allowed genes: {some(wanted[~found], 20)}."
    return np.unique(positions[found]).tolist(), [] if found.all() else [said]
