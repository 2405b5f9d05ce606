"""BFGS on a CUDA GPU, as one launch of the kernel in `program` for a whole chunk.

The kernel's word is never taken. A fit counts only if its gradient, which PyTorch works out from a design
of its own gathering, proves it to be within the tolerance. The caller solves the rest in another way.
"""

import os
import warnings
from typing import Any

import torch
from torch import Tensor

from cage_torch.engine import bfgs
from cage_torch.engine.design import Design, Problems
from cage_torch.engine.losses import Logistic, SquaredError

SWITCH = "CAGE_TORCH_KERNEL"
# Longer vectors would not fit in registers, and places in the table have 32 bits.
MOST_FEATURES, MOST_SAMPLES, MOST_ENTRIES = 255, 2048, 2**31 - 1
# The check rounds differently, so the kernel aims at a squared error this many times smaller.
STRICTNESS = 4.0
# Where the kernel could not be built or launched, so that it is tried, and reported, once.
_failed_on: set[torch.device] = set()


def covers(problems: Problems) -> bool:
    """Whether to give these problems to the kernel."""
    return (
        _runs_on(problems.table.device)
        and problems.table.device not in _failed_on
        and os.environ.get(SWITCH) != "0"
        and isinstance(problems.loss, Logistic | SquaredError)
        and problems.subsets.shape[1] <= MOST_FEATURES
        and problems.labels.shape[1] <= MOST_SAMPLES
        and problems.table.numel() <= MOST_ENTRIES
    )


def _runs_on(device: torch.device) -> bool:
    return device.type == "cuda"


def bytes_each(problems: Problems) -> int:
    """A problem's working memory: the kernel's scratch, and the design for the check."""
    return 4 * _scratch_each(problems) + problems.bytes_each(torch.float32)


def solve(design: Design) -> tuple[Tensor, Tensor]:
    """As `bfgs.solve`."""
    begun, device = bfgs.start(design), design.owner.device
    if device not in _failed_on:
        given = arguments(design, begun)
        try:
            with torch.cuda.device_of(design.owner):
                _launch(len(design.owner), given)
        except Exception as error:  # Triton, its assembler, the C compiler and the driver each raise their own.
            _failed_on.add(device)
            reason = " ".join([f"{type(error).__name__}:", *str(error).strip().splitlines()[-1:]])
            warnings.warn(
                f"The GPU kernel cannot run on {device}, so PyTorch fits alone, more slowly ({reason}). "
                f"Set {SWITCH}=0 to skip the attempt.",
                stacklevel=1,
            )
    return begun.coef, bfgs.status_of(bfgs.error_bound(design, begun.coef, begun.error_weights) <= 1)


def arguments(design: Design, begun: bfgs.Start) -> dict[str, Any]:
    """What `program.solve_each` is launched with. It writes its answers into `begun.coef`."""
    problems = design.problems
    samples, columns = problems.labels.shape[1], problems.columns
    if columns is None:
        columns = torch.arange(samples, device=design.owner.device).expand_as(problems.labels)
    tensors = begun._asdict() | {
        "table": problems.table,
        "columns": columns.int(),
        "labels": problems.labels.float(),
        "weights": problems.all_weights.float(),
        "subsets": design.subsets.long(),
        "owner": design.owner.long(),
        "centre": design.centre,
        "inverse_scale": design.inverse_scale,
        "error_weights": begun.error_weights * STRICTNESS,
        "scratch": begun.coef.new_empty(len(design.owner), _scratch_each(problems)),
    }
    padded_features, padded_samples = _padded_lengths(problems)
    return {name: each.contiguous() for name, each in tensors.items()} | {
        "loss": problems.loss.number,
        "features": design.subsets.shape[1],
        "samples": samples,
        "row_length": problems.table.shape[1],
        "scratch_each": _scratch_each(problems),
        "FEATURES": padded_features,
        "SAMPLES": padded_samples,
        "num_warps": 8 if padded_features > 128 or padded_samples > 512 else 4,
        "maxnreg": 255,  # Or the assembler may spill to fit one more block on a multiprocessor.
        # Fused products would let threads round one sum differently, and so disagree on when to stop.
        "enable_fp_fusion": False,
    }


def _launch(count: int, given: dict[str, Any]) -> None:
    from cage_torch.engine import program

    program.solve_each[(count,)](**given)


def _padded_lengths(problems: Problems) -> tuple[int, int]:
    """Powers of two that hold the features with the intercept, and the samples. Each pair is compiled apart."""
    features, samples = problems.subsets.shape[1], problems.labels.shape[1]
    return max(32, 1 << features.bit_length()), max(256, 1 << (samples - 1).bit_length())


def _scratch_each(problems: Problems) -> int:
    """The numbers in a vector of samples, and in the history's rows and strengths."""
    features, samples = _padded_lengths(problems)
    return samples + 2 * bfgs.MAX_ITERATIONS * (features + 1)
