"""A run's folder: its tables as CSV, its model, its report, and `run.json`."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.errors import InputError
from cage_torch.io.atomic import replacing
from cage_torch.io.model_file import write_model
from cage_torch.io.tables import read_table, write_csv
from cage_torch.methods.model import Model

TABLES = (
    "metrics", "estimates", "predictions", "genes", "permutations", "components", "scores",
    "sets", "coefficients", "trace", "null_sizes",
)  # fmt: skip
FILES = (*(f"{name}.csv" for name in TABLES), "model.h5", "report.html", "run.json")


@dataclass
class Results:
    tables: dict[str, pd.DataFrame]
    facts: dict[str, Any]  # the content of run.json
    model: Model | None = None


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
            write_csv(table, aside[f"{name}.csv"])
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
