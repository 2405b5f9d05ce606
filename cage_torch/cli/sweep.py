"""What sweeps add to Hydra's launchers: a folder to resume in, a share of the machine, and a summary."""

import hashlib
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from cage_torch.cli.command import fail, plain_errors
from cage_torch.cli.terminal import Terminal
from cage_torch.experiments.sweeps import summarise
from cage_torch.reporting.text import sweep_table


def resumable_folder(arguments: list[str]) -> list[str]:
    """The override that sends the same sweep to the same folder, whatever launches it."""
    if any(each.lstrip("+").startswith("hydra.sweep.dir=") for each in arguments):
        return []
    settings = [each for each in arguments if not each.lstrip("+").startswith(("-", "hydra"))]
    return [f"hydra.sweep.dir=multirun/sweep-{hashlib.sha256(repr(settings).encode()).hexdigest()[:10]}"]


@contextmanager
def share_of_machine(device: str, launcher: Any, sweep: Path) -> Iterator[str]:
    """Hold this job's cores, and yield its device.

    Jobs that run side by side on one machine each hold a numbered lock. The number picks the GPU, so
    the GPUs stay evenly used in whatever order jobs end. Slurm allots both by itself.
    """
    kind = launcher["_target_"].rpartition(".")[2]
    if kind == "SlurmLauncher":
        torch.set_num_threads(launcher.cpus_per_task or 1)
    if kind not in ("JoblibLauncher", "LocalLauncher"):
        yield device
        return
    from joblib import cpu_count

    if kind == "LocalLauncher":
        threads = launcher.cpus_per_task or 1
    else:
        workers = launcher.n_jobs if launcher.n_jobs > 0 else cpu_count() + 1 + launcher.n_jobs
        threads = max(1, cpu_count() // max(1, workers))
    torch.set_num_threads(threads)
    slots = max(1, cpu_count() // threads)
    for slot in itertools.cycle(range(slots)):
        lock = FileLock(sweep / f".slot-{slot}.lock", blocking=False)
        with suppress(Timeout):
            lock.acquire()
            break
        time.sleep(0.2 / slots)
    try:
        gpus = torch.cuda.device_count()
        yield f"cuda:{slot % gpus}" if gpus and device in ("auto", "cuda") else device
    finally:
        lock.release()


def report_sweep(folder: Path) -> int:
    """Write and print the sweep's summary, and return how many jobs did not finish."""
    summary = summarise(folder)
    Terminal().say(f"\n{sweep_table(summary)}\nWrote summary.csv and report.html in {folder}{os.sep}")
    return int((summary["status"] != "done").sum())


class Summarise(Callback):
    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        # Hydra turns a callback's exceptions into warnings, so failure has to be an exit.
        with plain_errors():
            unfinished = report_sweep(Path(config.hydra.sweep.dir))
        if unfinished:
            fail(f"{unfinished} of the sweep's jobs did not finish. The same command redoes only those.")
