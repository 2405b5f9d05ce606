"""A sweep's folder: what became of each job, its shards merged, and the page that compares them."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.errors import InputError
from cage_torch.evaluation.rows import rows_of
from cage_torch.experiments.conclusions import merge, save
from cage_torch.io.results import read_record, read_results
from cage_torch.io.tables import write_table, write_text

JOB = "job.json"


def record_job(folder: Path, settings: dict[str, Any], status: str, error: str = "") -> None:
    """`status` is `unfinished` from a job's start until it is `done` or has `failed`."""
    write_text(json.dumps({"status": status, "error": error, "settings": settings}, indent=2), folder / JOB)


def is_finished(folder: Path, fingerprint: str) -> bool:
    """Whether the folder holds the whole result of these very settings and data."""
    try:
        facts = read_record(folder / "run.json")
    except (FileNotFoundError, InputError):
        return False
    return facts.get("fingerprint") == fingerprint and all((folder / name).exists() for name in facts["files"])


def summarise(sweep: Path) -> pd.DataFrame:
    """Write `summary.csv` and `report.html`, and return the summary: a row for each job."""
    from cage_torch.reporting.sweep_page import render

    jobs = _merge_shards(sweep, _find_jobs(sweep))
    settings = pd.json_normalize([job["settings"] for job in jobs.values()]).map(_spell)
    # A setting that only some studies have has not been varied unless it differs among them.
    varied = [name for name, column in settings.items() if column.nunique() > 1]
    about = pd.DataFrame({"job": [folder.relative_to(sweep).as_posix() for folder in jobs]})
    outcomes = pd.DataFrame([_outcome(folder, job) for folder, job in jobs.items()])
    summary = pd.concat([about, settings[varied], outcomes], axis=1)
    write_table(summary, sweep / "summary.csv")
    write_text(render(summary, varied, [(folder / "report.html").exists() for folder in jobs]), sweep / "report.html")
    return summary


def _spell(value: object) -> object:
    if isinstance(value, float):
        return value if pd.isna(value) else f"{value:.12g}"
    return "default" if value is None else str(value)


def _find_jobs(sweep: Path) -> dict[Path, dict[str, Any]]:
    """Sweep jobs, and any single runs gathered in the folder."""
    jobs = {}
    folders = {path.parent for name in (JOB, "run.json") for path in sweep.rglob(name)}
    for folder in sorted(folders, key=lambda path: (len(str(path)), str(path))):
        if (folder / JOB).exists():
            jobs[folder] = read_record(folder / JOB)
        elif "merged_from" not in (facts := read_record(folder / "run.json")) and "study" in facts:
            jobs[folder] = {
                "status": "done",
                "error": "",
                "settings": {"study": facts["study"], **facts["settings"]},
            }
    if not jobs:
        raise InputError(f"{sweep} holds no run and no sweep: there is no run.json or {JOB} in it.")
    return jobs


def _merge_shards(sweep: Path, jobs: dict[Path, dict[str, Any]]) -> dict[Path, dict[str, Any]]:
    """Replace each complete set of shards by one job, in a folder `merged-N`."""
    families: dict[str, dict[int, Path]] = defaultdict(dict)
    for folder, job in jobs.items():
        if job["status"] == "done" and not (folder / "run.json").exists():
            job["status"] = "unfinished"
        if job["status"] == "done" and job["settings"]["evaluation"]["shards"] > 1:
            families[read_record(folder / "run.json")["shard_family"]][job["settings"]["evaluation"]["shard"]] = folder
            job |= {
                "status": "incomplete",
                "error": "Other shards with the same settings and data are missing.",
            }
    for number, shards in enumerate(families.values()):
        settings = jobs[next(iter(shards.values()))]["settings"]
        if len(shards) == settings["evaluation"]["shards"]:
            save(merge([shards[shard] for shard in sorted(shards)]), sweep / f"merged-{number}")
            jobs = {folder: job for folder, job in jobs.items() if folder not in shards.values()}
            settings["evaluation"]["shard"] = 0
            jobs[sweep / f"merged-{number}"] = {"status": "done", "error": "", "settings": settings}
    return jobs


def _outcome(folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    row = {"status": job["status"]}
    if job["status"] != "done":
        return row | {"error": job["error"]}
    results = read_results(folder, ["estimates"])
    facts = results.facts
    row |= {"cohort": facts["cohort"]["name"], **facts["main"]}
    for each in rows_of(results.tables["estimates"], facts["main"]).to_dict("records"):
        metric = each["metric"]
        row |= {metric: each["estimate"], f"{metric}_low": each["low"], f"{metric}_high": each["high"]}
    return row | {
        "p_value": facts.get("permutation_test", {}).get("p_value"),
        "verdict": facts["verdict"]["headline"],
        "error": "",
    }
