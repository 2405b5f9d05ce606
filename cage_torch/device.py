"""Where the arithmetic runs, and the one memory budget that sizes every chunk of it."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cage_torch.errors import InputError
from cage_torch.naming import option
from cage_torch.threads import ProcessWide, stop_if_abandoned

CPU_BUDGET = 2**30
GPU_SHARE = 0.25  # of its free memory
LEAST_FREE_BYTES = 2**29
CACHE_PER_THREAD = 10 * 2**20
T = TypeVar("T")

# Until glibc has once freed a block this large, it takes each chunk's arrays from the system afresh, page by page.
np.empty(31 * 2**20, np.uint8)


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
            name = _first_usable_gpu() or "cpu"
        elif name != "cpu" and (trouble := gpu_trouble(torch.device(name).index)):
            raise InputError(
                f"{option('device', name)} was asked for, but {trouble}. Use {option('device', 'cpu')} or "
                f"{option('device', 'auto')}."
            )
        chosen = torch.device(name)
        if memory_gb is not None:
            return cls(chosen, int(memory_gb * 2**30))
        return cls(chosen, CPU_BUDGET if name == "cpu" else int(GPU_SHARE * torch.cuda.mem_get_info(chosen.index)[0]))

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)})"
        threads = torch.get_num_threads()
        return f"{self.device} ({threads} thread{'s' * (threads > 1)})"

    def tensor(self, values: ArrayLike, dtype: torch.dtype | None = None) -> Tensor:
        """Copy a small host array, such as labels or drawn indices, to the device, without waiting for it."""
        return torch.from_numpy(np.array(values)).to(self.device, dtype, non_blocking=True)

    @property
    def is_gpu(self) -> bool:
        """A GPU pays for each call, and a CPU for each number. So only a GPU gains by padding work to one shape."""
        return self.device.type != "cpu"

    @property
    def host(self) -> "Compute":
        """For work that stays on the CPU."""
        return Compute(torch.device("cpu"), min(self.budget, CPU_BUDGET)) if self.is_gpu else self

    def shared_by(self, workers: int) -> "Compute":
        return replace(self, budget=self.budget // workers)

    def room_for(self, bytes_each: int, *, caches: float = 1) -> int:
        """How many items fit in a chunk. At least one does."""
        budget = self.budget
        if not self.is_gpu:
            budget = int(min(budget, caches * CACHE_PER_THREAD * torch.get_num_threads()))
        return max(1, budget // max(1, bytes_each))

    def in_blocks(self, work: Callable[[slice, slice], None], sets: int, rows: int, bytes_each: int) -> None:
        """Call `work` on slices of sets and of their rows: on several sets at once, or on parts of one."""

        def of_sets(some: slice) -> None:
            self.in_chunks(partial(work, some), rows, (some.stop - some.start) * bytes_each)

        self.in_chunks(of_sets, sets, rows * bytes_each)

    def in_chunks(self, work: Callable[[slice], T], count: int, bytes_each: int, *, caches: float = 1) -> list[T]:
        """Call `work` on consecutive slices of `count` items that fit the budget.

        On the CPU, a slice also fills the cache at most so many times, which is `inf` for data that is read once.
        A GPU that runs out of memory, say to another process, gets the same items again in smaller slices.
        """
        most = self.room_for(bytes_each, caches=caches)
        size = -(-count // max(1, -(-count // most)))
        results: list[T] = []
        start = 0
        while start < count:
            stop_if_abandoned()
            try:
                results.append(work(slice(start, min(start + size, count))))
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                size //= 2
            else:
                start += size
        return results


@cache
def gpu_trouble(index: int | None) -> str | None:
    """Why this GPU cannot be used, if it cannot. A card that PyTorch lists may yet be too old, or full."""
    count = torch.cuda.device_count()
    if (index or 0) >= count:
        return f"PyTorch {torch.__version__} sees {count} CUDA GPUs"
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return f"the NVIDIA driver is too old for PyTorch {torch.__version__}, or is not running"
        try:
            _try_kernels(torch.device("cuda" if index is None else f"cuda:{index}"))
            free = torch.cuda.mem_get_info(index)[0]
        except RuntimeError as error:
            return f"GPU {index or 0} failed its trial ({str(error).strip().splitlines()[0]})"
    return f"GPU {index or 0} has only {free / 2**20:.0f} MB free" if free < LEAST_FREE_BYTES else None


def _try_kernels(device: torch.device) -> None:
    ones = torch.ones(8, 8, device=device)
    (ones @ ones).sum().item()


@cache
def _first_usable_gpu() -> str | None:
    troubles = []
    for index in range(torch.cuda.device_count()):
        trouble = gpu_trouble(index)
        if trouble is None:
            return f"cuda:{index}"
        troubles.append(trouble)
    if troubles:
        warnings.warn(f"Using the CPU, as {troubles[0]}.", stacklevel=1)
    return None


def allocate(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Uninitialised memory for a large array. NumPy asks for huge pages, which are faster to fill and read."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(shape, str(dtype).removeprefix("torch.")))


def is_checkpoint(iteration: int, device: torch.device, stride: int) -> bool:
    """Whether a solver should ask now if it has finished. Asking stalls a GPU, so there it waits."""
    return device.type == "cpu" or iteration % stride == stride - 1


@contextmanager
def _exact_products() -> Iterator[None]:
    backends = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    changed = [(each, each.fp32_precision) for each in backends if each.fp32_precision not in ("ieee", "none")]
    for backend, _ in changed:
        backend.fp32_precision = "ieee"
    yield
    for backend, precision in changed:
        # A value that was only inherited from a wider setting must go on following that.
        backend.fp32_precision = "none"
        if backend.fp32_precision != precision:
            backend.fp32_precision = precision


_EXACT_PRODUCTS = ProcessWide(_exact_products)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Keep float32 products exact, whatever TF32 or autocast setting the caller has made."""
    with _EXACT_PRODUCTS, torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):
        yield
