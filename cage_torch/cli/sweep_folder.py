"""What a sweep records in its folder: its latest launch, and what became of each job."""

import json
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cage_torch.io.outputs import Output, claim, opening, write_text
from cage_torch.io.tables import columns_of
from cage_torch.study.folder import RECORD, report_output
from cage_torch.study.run_json import read_json

JOB, LAUNCH, SUMMARY = "job.json", "sweep.json", "summary.csv"
T = TypeVar("T")


@dataclass(frozen=True)
class JobRecord:
    settings: dict[str, Any]
    status: str = "unfinished"  # from its start until it is `done` or has `failed`
    error: str = ""
    number: int = -1
    launch: str = ""

    def write(self, folder: Path) -> None:
        claim([Output(folder / JOB, "a job's record", lambda path: read_job(path.parent) is not None)])
        write_text(json.dumps(asdict(self), indent=2), folder / JOB)


@dataclass(frozen=True)
class Launch:
    """One call of the sweep's command. Jobs that do not bear its token belong to an earlier one."""

    token: str
    jobs: int


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.convert(json.loads(path.read_text(encoding="utf-8")), kind)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def read_job(folder: Path) -> JobRecord | None:
    record = _read(folder / JOB, JobRecord)
    return record if record and "study" in record.settings else None


def latest_launch(sweep: Path) -> Launch:
    """With no token if the folder is not a sweep's own, but merely gathers runs."""
    return _read(sweep / LAUNCH, Launch) or Launch("", 0)


def summary_outputs(sweep: Path) -> list[Output]:
    def is_summary(path: Path) -> bool:
        columns = columns_of(path)
        return columns[:1] == ["job"] and "status" in columns and columns[-1] == "error"

    return [Output(sweep / SUMMARY, "a sweep's summary", is_summary), report_output(sweep, of_sweep=True)]


def begin(sweep: Path, jobs: int) -> None:
    """Stop unless all of the sweep's own files can be written, and then record its launch."""
    launch = Output(sweep / LAUNCH, "a sweep's record", lambda path: _read(path, Launch) is not None)
    hydras = Output(sweep / "multirun.yaml", "a sweep's settings", lambda path: "cage_torch.cli.sweep" in opening(path))
    claim([*summary_outputs(sweep), launch, hydras])
    write_text(json.dumps(asdict(Launch(secrets.token_hex(8), jobs))), sweep / LAUNCH)


def is_finished(folder: Path, fingerprint: str) -> bool:
    """Whether the folder holds the whole result of these very settings and data."""
    record = read_json(folder / RECORD)
    if record is None or record["fingerprint"] != fingerprint:
        return False
    return all((folder / name).exists() for name in record["files"])
