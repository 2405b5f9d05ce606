"""A study's record as `run.json`, and back."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from cage_torch.errors import InputError
from cage_torch.learners.registry import EXPERIMENTS
from cage_torch.outcomes.registry import OUTCOMES
from cage_torch.study.record import Record
from cage_torch.study.result import Study


def to_json(study: Study, digests: Mapping[str, str]) -> str:
    """`digests` has the SHA-256 of each file that goes with it."""
    record = asdict(Record(**{each.name: getattr(study, each.name) for each in fields(Record)}))
    provenance = record.pop("provenance")
    outcome: Any = study.outcome
    record["cohort"] |= {"label": outcome.label, "positive": getattr(outcome, "positive", None)}
    if study.permutation_test is None:
        del record["permutation_test"]
    content = {
        "study": study.experiment.name,
        "outcome": {"kind": outcome.kind, **asdict(outcome)},
        "main": study.main.columns,
        **record,
        **provenance,
        "files": list(digests),
        "file_sha256": dict(digests),
    }
    return json.dumps(content, indent=2, default=str)


def read_json(path: Path) -> dict[str, Any] | None:
    """The content of a `run.json` that cage_torch wrote, or None for any other file."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        return None
    is_ours = isinstance(content, dict) and {"study", "files", "versions", "fingerprint"} <= set(content)
    return content if is_ours else None


def study_of(content: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], path: Path) -> Study:
    """The study that `to_json` described, without its model."""
    if "entries" not in content:
        raise InputError(
            f"{path} is from cage_torch {content['versions']['cage_torch']}, which did not store all that today's "
            "report needs. Its report.html and model.h5 remain usable; to redraw it, run the study again."
        )
    try:
        record = msgspec.convert({**content, "provenance": content}, Record)
        outcome = msgspec.convert(content["outcome"], OUTCOMES[content["outcome"]["kind"]])
        experiment = EXPERIMENTS[content["study"]](**content["settings"]["model"])
    except (KeyError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged, or from a newer cage_torch: {error}") from error
    return Study(**vars(record), experiment=experiment, outcome=outcome, tables=tables)
