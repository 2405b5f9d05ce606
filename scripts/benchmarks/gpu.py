"""The two targets for an H100, with the GPU kernel on and off, beside the host's cores."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor

from benchmarks.measure import Options, header, row, seconds
from cage_torch import evaluate, fit_logistic, make_synthetic
from cage_torch.device import Compute
from cage_torch.engine import fused
from cage_torch.engine.design import Design, Status

SAMPLES, SIZE, GENES = 172, 100, 20_000
SIGNALS = {"weak": (200, 0.3), "strong": (10_000, 1.0)}


@contextmanager
def verdicts() -> Iterator[list[Tensor]]:
    """Collects the status of each fit that the kernel is given."""
    statuses, solve = [], fused.solve

    def recorded(design: Design) -> tuple[Tensor, Tensor]:
        coef, status = solve(design)
        statuses.append(status)
        return coef, status

    with patch.object(fused, "solve", recorded):
        yield statuses


def timed(work: Callable[[], object], switch: str, repeats: int) -> tuple[float, str]:
    """Seconds after a first run that compiles, and the share of the kernel's fits that passed their check."""
    with patch.dict(os.environ, {fused.SWITCH: switch}):
        with verdicts() as statuses:
            work()
        passed = f"{(torch.cat(statuses) == Status.CONVERGED).float().mean():.1%}" if statuses else "–"
        return seconds(work, repeats), passed


def fits_a_second(signal: str, device: str, switch: str) -> tuple[float, str]:
    """With the inputs on the device, where the answers stay."""
    cohort = make_synthetic(SAMPLES, GENES, *SIGNALS[signal])
    X = ((cohort.expression - cohort.expression.mean(0)) / cohort.expression.std(0)).to(device)
    y = (cohort.samples.label == "case").to_numpy()
    count = 10_000 if device == "cpu" else 500_000
    subsets = torch.randint(GENES, (count, SIZE), generator=torch.Generator().manual_seed(0)).to(device)
    taken, passed = timed(partial(fit_logistic, X, y, subsets, device=device), switch, 3)
    return count / taken, passed


def run(options: Options) -> None:
    device = str(Compute.choose(options.device).device)
    ways = {f"{Compute.choose('cpu')}": ("cpu", "0")}
    if device != "cpu":
        ways |= {"GPU, kernel off": (device, "0"), "GPU, kernel on": (device, "1")}

    print(f"Fits of {SAMPLES} × {SIZE}. The target is a million a second.\n")
    header("Where", "Signal", "Fits a second", "Passed the check")
    for name, way in ways.items():
        for signal in SIGNALS:
            rate, passed = fits_a_second(signal, *way)
            row(name, signal, f"{rate:,.0f}", passed)

    print(f"\n`classify` on 500 × {GENES:,}. The target is five times the host's speed.\n")
    header("Where", "Seconds", "Times the host's speed", "Passed the check")
    cohort, times = make_synthetic(500, GENES, 200, 0.3), []
    for name, (where, switch) in ways.items():
        taken, passed = timed(partial(evaluate, cohort, "label", device=where), switch, 1)
        times.append(taken)
        row(name, f"{taken:.1f}", f"{times[0] / taken:.1f}", passed)
