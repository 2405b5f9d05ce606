"""Paths as users type them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """With `~` as the home folder. A name that merely starts with one, as Excel's `~$a.csv` does, is kept."""
    return Path(os.path.expanduser(path))
