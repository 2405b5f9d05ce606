"""A sweep's summary: its shards merged, and the table and page that compare its jobs."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cage_torch.cli.sweep_folder import JOB, SUMMARY, JobRecord, latest_launch, read_job, summary_outputs
from cage_torch.errors import InputError
from cage_torch.io.outputs import claim, write_text
from cage_torch.io.tables import write_table
from cage_torch.study.folder import MODEL, RECORD, REPORT, read_study, write_study
from cage_torch.study.result import Study
from cage_torch.study.run_json import read_json
from cage_torch.study.shards import merge

KILLED = "It was stopped before it ended, or is still running. A scheduler stops a job that runs out of time or memory."


class Summary(NamedTuple):
    table: pd.DataFrame  # a row for each job
    metrics: dict[str, str]  # the titles of those to show


def summarise(sweep: Path) -> Summary:
    """Write `summary.csv` and `report.html`."""
    from cage_torch.reporting.sweep_page import render

    jobs = _find_jobs(sweep)
    claim(summary_outputs(sweep))
    jobs = _merge_shards(sweep, jobs)
    studies = {folder: read_study(folder, ["estimates"]) for folder, job in jobs.items() if job.status == "done"}

    settings = pd.json_normalize([job.settings for job in jobs.values()]).map(_spell)
    # A setting that only some studies have has not been varied unless it differs among them.
    varied = [name for name, column in settings.items() if column.nunique() > 1]
    names = pd.DataFrame({"job": [folder.relative_to(sweep).as_posix() for folder in jobs]})
    results = pd.DataFrame([{"status": job.status} | _figures(studies.get(folder)) for folder, job in jobs.items()])
    errors = [KILLED if job.status == "unfinished" else job.error for job in jobs.values()]
    table = pd.concat([names, settings[varied], results], axis=1).assign(error=errors)

    outcomes = [study.outcome for study in studies.values()]
    metrics = {name: each.metrics[name].title for each in outcomes for name in (each.ranking, each.loss)}
    chance = {each.ranking: each.chance for each in outcomes}
    has_report = [(folder / REPORT).exists() for folder in jobs]
    write_table(table, sweep / SUMMARY)
    write_text(render(table, varied, metrics=metrics, chance=chance, has_report=has_report), sweep / REPORT)
    return Summary(table, metrics)


def _spell(value: object) -> object:
    if isinstance(value, float):
        return value if pd.isna(value) else f"{value:.12g}"
    return "default" if value is None else str(value)


def _find_jobs(sweep: Path) -> dict[Path, JobRecord]:
    """The jobs of the sweep's latest launch or, in any other folder, all the jobs and single runs within it."""
    launch, jobs = latest_launch(sweep), {}
    for folder in {path.parent for name in (JOB, RECORD) for path in sweep.rglob(name)}:
        job = read_job(folder) or _single_run(folder)
        if job is not None and job.launch == (launch.token or _token_above(folder, job)):
            jobs[folder] = job
    started = {job.number for job in jobs.values()}
    for number in set(range(launch.jobs)) - started:
        error = "It did not start, or could not write in its folder."
        jobs.setdefault(sweep / str(number), JobRecord({}, "not started", error))
    if not jobs:
        raise InputError(f"{sweep} holds no run and no sweep: there is no {RECORD} or {JOB} in it.")
    return {folder: jobs[folder] for folder in sorted(jobs, key=lambda path: (len(str(path)), str(path)))}


def _token_above(folder: Path, job: JobRecord) -> str:
    """That of the latest launch of the sweep that a job belongs to."""
    tokens = (latest_launch(parent).token for parent in folder.parents)
    return job.launch and next(filter(None, tokens), job.launch)


def _single_run(folder: Path) -> JobRecord | None:
    record = read_json(folder / RECORD)
    if record is None or record.get("merged_from"):
        return None
    return JobRecord({"study": record["study"], **record["settings"]}, "done")


def _merge_shards(sweep: Path, found: dict[Path, JobRecord]) -> dict[Path, JobRecord]:
    """Replace each complete set of shards by one job, in a folder `merged-N`."""
    jobs = dict(found)
    by_study: dict[str, dict[int, Path]] = defaultdict(dict)
    for folder, job in found.items():
        if job.status != "done":
            continue
        if read_json(folder / RECORD) is None:
            jobs[folder] = replace(job, status="unfinished")
        elif (study := read_study(folder, ())).is_shard:
            by_study[study.provenance.shard_family][study.plan.shard] = folder
            error = "Other shards with the same settings and data are missing."
            jobs[folder] = replace(job, status="incomplete", error=error)

    for number, shards in enumerate(by_study.values()):
        settings = jobs[shards[min(shards)]].settings
        if len(shards) == settings["evaluation"]["shards"]:
            study, model = merge([shards[shard] for shard in sorted(shards)]), shards[0] / MODEL
            page = study.to_html if settings.get("report", True) else None
            write_study(study, sweep / f"merged-{number}", page, model if model.exists() else None)
            jobs = {folder: job for folder, job in jobs.items() if folder not in shards.values()}
            jobs[sweep / f"merged-{number}"] = JobRecord(settings, "done")
    return jobs


def _figures(study: Study | None) -> dict[str, Any]:
    if study is None:
        return {}
    row = {"cohort": study.cohort.name, **study.main.columns}
    for each in study.main.rows(study.estimates).to_dict("records"):
        metric = each["metric"]
        row |= {metric: each["estimate"], f"{metric}_low": each["low"], f"{metric}_high": each["high"]}
    test = study.permutation_test
    return row | {"p_value": test and test.p_value, "verdict": study.verdict.headline}
