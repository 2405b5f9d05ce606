"""Genes that the user lists, in a setting or in a file."""

from collections.abc import Iterable

import pandas as pd

from cage_torch.errors import listed
from cage_torch.io.paths import user_path


def listed_genes(setting: object, file: str | None = None) -> pd.Index:
    """Each name once. The file has them on lines, or between commas."""
    several = setting if isinstance(setting, Iterable) and not isinstance(setting, str) else listed(setting)
    names = [str(name) for name in several]
    if file is not None:
        names += user_path(file).read_text(encoding="utf-8-sig").replace(",", "\n").splitlines()
    trimmed = [name.strip(' \t"') for name in names]
    return pd.Index([name for name in trimmed if name], dtype=object).unique()
