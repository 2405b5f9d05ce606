"""A run's folder: its tables as CSV, its model, its report, and `run.json`."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.errors import InputError
from cage_torch.io.atomic import replacing
from cage_torch.io.model_file import write_model
from cage_torch.methods.model import Model

TABLES = (
    "metrics", "estimates", "predictions", "genes", "permutations", "components", "scores",
    "sets", "coefficients", "trace", "null_sizes",
)  # fmt: skip
FILES = (*(f"{name}.csv" for name in TABLES), "model.h5", "report.html", "run.json")
_TEXT_COLUMNS = ("cohort", "model", "sample", "label", "prediction", "gene", "genes", "direction", "part")
# A spreadsheet runs a cell that starts like this as a formula, unless it is just a sign or a number.
_FORMULA = r"'*(?![+-]?(?:\d+\.?\d*)?$)\s*[=+\-@]"
_TO_ESCAPE, _ESCAPED = re.compile(_FORMULA), re.compile("'" + _FORMULA)


@dataclass
class Results:
    tables: dict[str, pd.DataFrame]
    facts: dict[str, Any]  # the content of run.json
    model: Model | None = None


def _respell(table: pd.DataFrame, spell: Callable[[str], str]) -> pd.DataFrame:
    def cells(column: pd.Series) -> pd.Series:
        if column.dtype.kind != "O":
            return column
        return column.astype(object).map(lambda cell: spell(cell) if isinstance(cell, str) else cell)

    return pd.DataFrame({spell(str(name)): cells(column) for name, column in table.items()})


def _write_csv(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    _respell(table, lambda text: f"'{text}" if _TO_ESCAPE.match(text) else text).to_csv(
        path, sep=separator, index=False
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV or TSV, with an apostrophe before any text that a spreadsheet would take for a formula."""
    with replacing(path) as partial:
        _write_csv(table, partial, "\t" if path.suffix.lower() == ".tsv" else ",")


def read_table(path: Path) -> pd.DataFrame:
    types = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""], float_precision="round_trip")
    return _respell(table, lambda text: text[1:] if _ESCAPED.match(text) else text)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_record(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def write_results(results: Results, page: str | None, folder: Path) -> list[str]:
    """Write every file aside first, and only then let them replace an earlier run's. Returns their names.

    `run.json` is removed before that and comes last, so a folder that has one is whole.
    """
    names = [f"{name}.csv" for name in TABLES if name in results.tables]
    names += ["model.h5"] * (results.model is not None) + ["report.html"] * (page is not None)
    record = folder / "run.json"
    earlier: Iterable[str] = read_record(record).get("files", ()) if record.exists() else ()
    with ExitStack() as pending:
        aside = {name: pending.enter_context(replacing(folder / name)) for name in ["run.json", *names]}
        for name, table in results.tables.items():
            _write_csv(table, aside[f"{name}.csv"])
        if results.model is not None:
            write_model(results.model, aside["model.h5"])
        if page is not None:
            aside["report.html"].write_text(page, encoding="utf-8")
        aside["run.json"].write_text(json.dumps(results.facts | {"files": names}, indent=2), encoding="utf-8")
        record.unlink(missing_ok=True)
        for stale in set(earlier) & set(FILES) - set(names):
            (folder / stale).unlink(missing_ok=True)
    return [*names, "run.json"]


def read_results(folder: Path, tables: Iterable[str] = TABLES) -> Results:
    """The tables and facts, without the model."""
    facts = read_record(folder / "run.json")
    if "files" not in facts or "study" not in facts:
        raise InputError(f"{folder / 'run.json'} was not written by cage_torch.")
    return Results(
        {name: read_table(folder / f"{name}.csv") for name in tables if f"{name}.csv" in facts["files"]},
        facts,
    )
