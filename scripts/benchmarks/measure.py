"""Timing and printing that every section shares."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch


@dataclass(frozen=True)
class Options:
    device: str
    cohorts: Path | None  # a folder of real cohorts, laid out as in docs/benchmarks.md
    quick: bool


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
