"""What sweeps add to Hydra's launchers: a folder to resume in, and a summary whatever becomes of the jobs.

Every run loads this, so what only a sweep needs is imported when one starts or ends.
"""

import hashlib
import math
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from cage_torch.cli.command import fail, plain_errors
from cage_torch.cli.machine import remember_visible_gpus


def resumable_folder(arguments: list[str]) -> list[str]:
    """The override that sends the same sweep to the same folder, whatever launches it."""
    if any(each.lstrip("+").startswith("hydra.sweep.dir=") for each in arguments):
        return []
    settings = [each for each in arguments if not each.lstrip("+").startswith(("-", "hydra"))]
    return [f"hydra.sweep.dir=multirun/sweep-{hashlib.sha256(repr(settings).encode()).hexdigest()[:10]}"]


def report_sweep(folder: Path) -> int:
    """Write and print the sweep's summary, and return how many jobs did not finish."""
    from cage_torch.cli.summary import summarise
    from cage_torch.cli.terminal import Terminal
    from cage_torch.reporting.text import sweep_table

    table, metrics = summarise(folder)
    Terminal().say(f"\n{sweep_table(table, metrics)}\nWrote summary.csv and report.html in {folder}{os.sep}")
    return int((table["status"] != "done").sum())


def _end(folder: Path) -> None:
    with plain_errors():
        unfinished = report_sweep(folder)
    if unfinished:
        fail(f"{unfinished} of the sweep's jobs did not finish. The same command redoes only those.")


class Summarise(Callback):
    """Hydra turns a callback's exceptions into warnings, so here every failure has to be an exit."""

    running: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from cage_torch.cli.sweep_folder import begin

        overrides = OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
        choices = [len(list(each.sweep_iterator())) for each in overrides if each.is_discrete_sweep()]
        Summarise.running = Path(config.hydra.sweep.dir)
        with plain_errors():
            begin(Summarise.running, jobs=math.prod(choices))
        if "submitit" in config.hydra.launcher["_target_"]:
            remember_visible_gpus()
            _wait_past_killed_jobs()

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        _end(Path(config.hydra.sweep.dir))


def _wait_past_killed_jobs() -> None:
    """Hydra's launcher gives up at the first job that left no result, while the others are still running."""
    from submitit import Job
    from submitit.core.utils import UncompletedJobError

    results = Job.results

    def results_or_none(job: Job) -> list[Any]:
        try:
            return results(job)
        except UncompletedJobError:
            print(f"The job {job.job_id} was stopped before it ended. Its log is {job.paths.stderr}", file=sys.stderr)
            return [JobReturn(status=JobStatus.COMPLETED)]

    Job.results = results_or_none  # type: ignore[method-assign,assignment]


@contextmanager
def surviving_killed_workers() -> Iterator[None]:
    """When one of joblib's workers is killed, it stops them all. What did finish is still summarised."""
    try:
        yield
    except BrokenExecutor:
        assert Summarise.running is not None
        print("A worker was killed, perhaps for want of memory, which stopped the others.", file=sys.stderr)
        _end(Summarise.running)
