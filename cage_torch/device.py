"""Where the arithmetic runs, and the one memory budget that sizes every chunk of it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cage_torch.errors import InputError

CPU_BUDGET = 2**30
CACHE_PER_THREAD = 10 * 2**20
T = TypeVar("T")


@dataclass(frozen=True)
class Compute:
    """A device and the bytes of working memory that one chunk may take on it."""

    device: torch.device
    budget: int

    @classmethod
    def choose(cls, device: str | torch.device = "auto", memory_gb: float | None = None) -> "Compute":
        """Resolve `auto`, `cpu`, `cuda` or `cuda:N`."""
        name = str(device).strip().lower()
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not '{device}'.")
        if memory_gb is not None and not 0 < memory_gb * 2**30 < math.inf:
            raise InputError(f"memory_gb must be a finite number above 0, not {memory_gb}.")
        if name == "auto":
            name = "cuda" if torch.cuda.is_available() else "cpu"
        chosen, budget = torch.device(name), CPU_BUDGET
        if chosen.type == "cuda":
            if (chosen.index or 0) >= torch.cuda.device_count():
                raise InputError(
                    f"device={name} was asked for, but PyTorch {torch.__version__} sees "
                    f"{torch.cuda.device_count()} CUDA GPUs. Use device=cpu or device=auto."
                )
            budget = torch.cuda.mem_get_info(chosen.index)[0] // 4
        return cls(chosen, budget if memory_gb is None else int(memory_gb * 2**30))

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)})"
        threads = torch.get_num_threads()
        return f"{self.device} ({threads} thread{'s' * (threads > 1)})"

    def tensor(self, values: ArrayLike, dtype: torch.dtype | None = None) -> Tensor:
        """Copy a small host array, such as labels or drawn indices, to the device, without waiting for it."""
        return torch.from_numpy(np.array(values)).to(self.device, dtype, non_blocking=True)

    def in_chunks(self, work: Callable[[slice], T], count: int, bytes_each: int, *, reread: bool = True) -> list[T]:
        """Call `work` on consecutive slices of `count` items that fit the budget.

        Data that is `reread` many times is also kept within the CPU's cache. A GPU that runs out
        of memory, say to another process, gets the same items again in smaller slices.
        """
        budget = self.budget
        if reread and self.device.type == "cpu":
            budget = min(budget, CACHE_PER_THREAD * torch.get_num_threads())
        most = max(1, budget // max(1, bytes_each))
        size = -(-count // max(1, -(-count // most)))
        results: list[T] = []
        start = 0
        while start < count:
            try:
                results.append(work(slice(start, min(start + size, count))))
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                size //= 2
            else:
                start += size
        return results


def allocate(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Uninitialised memory for a large array. NumPy asks for huge pages, which are faster to fill and read."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(shape, str(dtype).removeprefix("torch.")))


def is_checkpoint(iteration: int, device: torch.device, stride: int) -> bool:
    """Whether a solver should ask now if it has finished. Asking stalls a GPU, so there it waits."""
    return device.type == "cpu" or iteration % stride == stride - 1


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Keep float32 products exact, whatever TF32 or autocast setting the caller has made."""
    backends = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    saved = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):
            yield
    finally:
        for backend, precision in zip(backends, saved, strict=True):
            backend.fp32_precision = precision
