"""The settings that name an expression file and say how to read it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError


@dataclass
class FileSettings:
    path: str | None = None
    samples: str | None = None
    label: str | None = None
    genes_in: str = "auto"
    id_column: str | None = None
    decimal: str = "auto"


def file_of(settings: FileSettings) -> Path:
    if not settings.path:
        raise InputError("Name the expression file with data.path=FILE.")
    return Path(settings.path).expanduser()


def require_readable(path: Path) -> None:
    from cage_torch.io.read import _kind

    _kind(path)


def read_file(settings: FileSettings, known_genes: pd.Index | None = None) -> Cohort:
    from cage_torch.io.read import read_cohort

    options: dict[str, Any] = {each.name: getattr(settings, each.name) for each in fields(FileSettings)}
    return read_cohort(**options | {"path": file_of(settings)}, known_genes=known_genes)
