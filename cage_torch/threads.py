"""Sharing the CPU's cores among whole tasks. On small arrays, that gains more than sharing each operation does."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class ProcessWide(ContextDecorator):
    """A setting of the whole process. The first thread in changes it, and the last one out restores it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self.setting, self.lock, self.users, self.undo = setting, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.undo.enter_context(self.setting())
            self.users += 1

    def __exit__(self, *raised: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.undo.close()


_libraries = cache(ThreadpoolController)
# NumPy's BLAS threads may spin long after a small product, and keep PyTorch's from their cores.
ONE_BLAS_THREAD = ProcessWide(lambda: _libraries().limit(limits=1, user_api="blas"))
# In a worker, those of its own pool and of any around that. One is set once no one waits for its pool's results.
_abandoned = ContextVar[tuple[threading.Event, ...]]("abandoned", default=())


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work calls this between its steps."""
    if any(each.is_set() for each in _abandoned.get()):
        raise CancelledError


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """As `map`, with so many items under way at once. Only one more is taken, as each may hold much memory."""
    if workers <= 1:
        yield from map(work, items)
        return
    started = deque[Future[Result]]()
    with _pool(workers) as pool:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


@contextmanager
def meanwhile(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Iterator[Result]]:
    """As `map`, but all the cores start at once, while the caller goes on with work of its own."""
    threads = torch.get_num_threads()
    if threads == 1:
        yield map(work, items)
        return
    with _pool(threads) as pool:
        torch.set_num_threads(1)
        yield pool.map(work, items)


@contextmanager
def _pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Each worker gets an equal share of PyTorch's threads, and the caller's context."""
    threads, context = torch.get_num_threads(), copy_context()
    abandoned = threading.Event()

    def take_share() -> None:
        for variable, value in context.items():  # such as how messages name an option
            variable.set(value)
        _abandoned.set((*_abandoned.get(), abandoned))
        torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
        torch.set_num_threads(max(1, threads // workers))

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    try:
        with ONE_BLAS_THREAD:
            yield pool
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # A worker's call also sets the number that later threads start with.
