"""Timing and printing that every section shares."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from cage_torch import load_leukemia, read_cohort


@dataclass(frozen=True)
class Options:
    device: str
    cohorts: Path | None  # a folder of real cohorts, laid out as in docs/benchmarks.md
    quick: bool
    corpus: Path | None = None  # the folder that benchmarks/corpus.py reads


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of `repeats` runs, for our side and the peer's alike."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        best = min(best, time.perf_counter() - start)
    return best


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    """Print one line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def rscript(script: str, X: np.ndarray, y: np.ndarray, *arguments: object) -> str:
    """Run a script of this folder's parent on a matrix and its outcome, and return what it prints."""
    if shutil.which("Rscript") is None:
        raise SystemExit("This section needs Rscript on the PATH; see docs/benchmarks.md.")
    with TemporaryDirectory() as folder:
        X.astype(float).T.tofile(f"{folder}/x")
        np.savetxt(f"{folder}/y", y, "%.17g")
        command = ["Rscript", str(Path(__file__).parents[1] / script), "x", "y", *map(str, arguments)]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def real_cohort(name: str, options: Options) -> tuple[np.ndarray, pd.DataFrame]:
    """Values as published, and the sample sheet. Without a matrix of its own, it is the bundled cohort's."""
    if options.cohorts is None:
        raise SystemExit("This section needs real cohorts in --cohorts; see docs/benchmarks.md.")
    sheet, matrix = options.cohorts / name / "samples.tsv", options.cohorts / name / "expression.tsv.gz"
    samples = pd.read_csv(sheet, sep="\t", dtype={"sample": str}, index_col="sample")
    cohort = read_cohort(matrix, sheet) if matrix.exists() else load_leukemia()
    return cohort.to_frame().loc[samples.index].to_numpy(float), samples


def process(*arguments: object, cwd: str | Path | None = None) -> tuple[float, float, str]:
    """Run a fresh interpreter, and return its seconds, its peak memory in GB, and what it printed."""
    # A child's peak starts from its parent's, so a small parent stands in between.
    watch = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", watch, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    printed, _, last = done.stdout.rstrip().rpartition("\n")
    taken, peak = map(float, last.split())
    return taken, peak * (1e-9 if sys.platform == "darwin" else 1.024e-6), printed
