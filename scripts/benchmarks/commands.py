"""Whole commands at their defaults, on the bundled cohort, in multiples of importing PyTorch: the median of five."""

import compileall
import os
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import cage_torch
from benchmarks.measure import Options, header, process, row

ARGUMENTS = (
    "--help",
    "",
    "report=false",
    *(f"experiment={name}" for name in ("classify", "panel", "cage", "matryoshka")),
)


def run(options: Options) -> None:
    compileall.compile_dir(cage_torch.__path__[0], quiet=1)  # As pip has done for PyTorch.
    start = ["-m", "cage_torch.run", f"device={options.device}"]
    commands = {'`python -c "import torch"`': ["-c", "import torch"]}
    commands |= {f"`run {each}".strip() + "`": [*start, *each.split()] for each in ARGUMENTS}
    with TemporaryDirectory() as folder:
        rounds = [
            [process(*each, cwd=folder)[0] for each in commands.values()] for _ in range(1 if options.quick else 5)
        ]
        times = dict(zip(commands, np.median(rounds, 0), strict=True))
        with patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            times["The first `run` after installing, which compiles the solver"] = process(*start, cwd=folder)[0]
    header("Command", "Seconds", "Times the import")
    for name, taken in times.items():
        row(name, f"{taken:.2f}", f"{taken / next(iter(times.values())):.2f}")
