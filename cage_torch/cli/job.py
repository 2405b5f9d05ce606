"""One job of `cage_torch.run`, alone or in a sweep."""

import shlex
import sys
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from cage_torch.cli.command import MISTAKES, explain
from cage_torch.cli.sweep import share_of_machine
from cage_torch.cli.terminal import Terminal
from cage_torch.errors import InputError, Unreachable
from cage_torch.experiments import sweeps
from cage_torch.experiments.conclusions import save
from cage_torch.experiments.job import Job
from cage_torch.experiments.settings import RunSettings
from cage_torch.io.atomic import protect
from cage_torch.io.results import FILES
from cage_torch.reporting.text import findings


def job(config: DictConfig) -> None:
    hydra, settings = HydraConfig.get(), cast(RunSettings, OmegaConf.to_object(config))
    folder = Path(hydra.runtime.output_dir)
    if hydra.mode != RunMode.MULTIRUN:
        try:
            _finish(_start(settings), settings.device, folder)
        finally:
            with suppress(OSError):
                folder.rmdir()  # Only if a mistake left it empty.
        return

    record = {"study": settings.model.name, **asdict(settings)}
    try:
        sweeps.record_job(folder, record, "unfinished")
        started = _start(settings)
        if sweeps.is_finished(folder, started.fingerprint()):
            started.console.say(f"Job {hydra.job.num} is already finished, with the same settings and data.")
        else:
            with share_of_machine(settings.device, hydra.launcher, Path(hydra.sweep.dir)) as device:
                _finish(started, device, folder)
        sweeps.record_job(folder, record, "done")
    except Exception as error:  # One job's failure must not stop the others; the summary reports it.
        message = explain(error) if isinstance(error, MISTAKES) else repr(error)
        print(
            f"Job {hydra.job.num} failed: {message if isinstance(error, MISTAKES) else traceback.format_exc()}",
            file=sys.stderr,
        )
        sweeps.record_job(folder, record, "failed", message)


def _start(settings: RunSettings) -> Job:
    try:
        return Job(settings, Terminal())
    except Unreachable as error:
        kept = [
            each for each in HydraConfig.get().overrides.task if not each.lstrip("+").startswith(("data", "validation"))
        ]
        offline = shlex.join(["python", "-m", "cage_torch.run", *kept, "data=leukemia"])
        raise InputError(f"{error}\nTo run on the bundled cohort instead: {offline}") from error


def _finish(started: Job, device: str, folder: Path) -> None:
    protect(started.inputs, [folder / name for name in FILES])
    results = started.run(device)
    written = save(results, folder)
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    started.console.say(f"\n{findings(results, written, shown)}")
