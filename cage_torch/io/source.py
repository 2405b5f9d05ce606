"""The settings that name an expression file and say how to read it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError
from cage_torch.io.paths import PathLike, user_path

MAX_BYTES = 40 * 10**9


@dataclass
class FileSettings:
    path: str | None = None
    samples: str | None = None
    label: str | None = None
    genes_in: str = "auto"
    gene_column: str | None = None
    value_column: str | None = None
    id_column: str | None = None
    decimal: str = "auto"
    gene_map: str | None = None


def require_bytes(size: int, source: object) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES // 10**9} GB.")


def input_file(name: PathLike) -> Path:
    """The path of a file that exists and is within the limit on size."""
    path = user_path(name)
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    require_bytes(path.stat().st_size, path)
    return path


def file_of(settings: FileSettings) -> Path:
    if not settings.path:
        raise InputError("Name the expression file with data.path=FILE.")
    return input_file(settings.path)


def read_file(settings: FileSettings, known_genes: pd.Index | None = None) -> Cohort:
    from cage_torch.io.read import read_cohort

    options: dict[str, Any] = {each.name: getattr(settings, each.name) for each in fields(FileSettings)}
    options["path"] = file_of(settings)
    return read_cohort(**options, known_genes=known_genes)
