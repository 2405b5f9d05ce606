"""How a sweep's jobs share one machine's cores and GPUs. Slurm allots both by itself."""

import itertools
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

_VISIBLE, _REMEMBERED, _ALL = "CUDA_VISIBLE_DEVICES", "CAGE_TORCH_VISIBLE_GPUS", "all"


class Share(NamedTuple):
    device: str
    memory_gb: float | None


def remember_visible_gpus() -> None:
    """Submitit's local executor hides every GPU from its jobs, which must therefore be told another way."""
    os.environ[_REMEMBERED] = os.environ.get(_VISIBLE, _ALL)


def _restore_visible_gpus() -> None:
    if os.environ.get(_VISIBLE) == "" and _REMEMBERED in os.environ:
        os.environ[_VISIBLE] = os.environ[_REMEMBERED]
        if os.environ[_VISIBLE] == _ALL:
            del os.environ[_VISIBLE]


@contextmanager
def share_of_machine(asked: Share, launcher: Any, sweep: Path) -> Iterator[Share]:
    """Hold this job's cores, and yield its device and its memory there."""
    kind = launcher["_target_"].rpartition(".")[2]
    if kind == "LocalLauncher":
        _restore_visible_gpus()
    import torch

    if kind == "SlurmLauncher":
        torch.set_num_threads(launcher.cpus_per_task or 1)
    if kind not in ("JoblibLauncher", "LocalLauncher"):
        yield asked
        return
    from joblib import cpu_count

    if kind == "LocalLauncher":
        threads = launcher.cpus_per_task or 1
    else:
        workers = launcher.n_jobs if launcher.n_jobs > 0 else cpu_count() + 1 + launcher.n_jobs
        threads = max(1, cpu_count() // max(1, workers))
    torch.set_num_threads(threads)
    slots = max(1, cpu_count() // threads)
    with _free_slot(sweep, slots) as slot:
        yield _share_of_gpus(asked, slot, slots)


@contextmanager
def _free_slot(sweep: Path, slots: int) -> Iterator[int]:
    """Jobs that run side by side each hold a numbered lock, so the GPUs stay evenly used in whatever order they end."""
    from filelock import FileLock, Timeout

    for slot in itertools.cycle(range(slots)):
        lock = FileLock(sweep / f".slot-{slot}.lock", blocking=False)
        with suppress(Timeout):
            lock.acquire()
            break
        time.sleep(0.2 / slots)
    try:
        yield slot
    finally:
        lock.release()


def _share_of_gpus(asked: Share, slot: int, slots: int) -> Share:
    """The slot's own GPU, with no other one opened, and a budget that leaves room for the jobs that share it."""
    import torch

    from cage_torch.device import GPU_SHARE, gpu_trouble

    gpus = torch.cuda.device_count()
    if asked.device == "cpu" or not gpus:
        return asked
    takes_any = asked.device in ("auto", "cuda")
    device = f"cuda:{slot % gpus}" if takes_any else asked.device
    index = device.partition(":")[2]
    trouble = gpu_trouble(int(index)) if index.isdigit() else "it is no device"
    if trouble and asked.device == "auto":
        print(f"Using the CPU, as {trouble}.", file=sys.stderr)
        return asked._replace(device="cpu")
    if trouble or asked.memory_gb is not None:
        return asked._replace(device=device)  # Choosing the device reports any trouble.
    sharing = len(range(int(index), slots, gpus)) if takes_any else slots
    return Share(device, GPU_SHARE * torch.cuda.mem_get_info(int(index))[0] / sharing / 2**30)
