"""Sharing the CPU's cores among whole tasks. On small arrays, that gains more than sharing each operation does."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item, Result = TypeVar("Item"), TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None) -> Iterator[Result]:
    """As `map`, with so many items, or one a core, under way at once. Each gets an equal share of PyTorch's threads."""
    threads = torch.get_num_threads()
    workers = workers or threads
    if workers == 1:
        yield from map(work, items)
        return

    def take_share() -> None:
        torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
        torch.set_num_threads(max(1, threads // workers))

    pool, started = ThreadPoolExecutor(workers, initializer=take_share), deque[Future[Result]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # A worker's call also sets the number that later threads start with.
