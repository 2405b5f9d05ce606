"""How a study speaks to whoever runs it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Told how many steps are done, and how many there are.
Progress = Callable[[int, int], None]


class Console:
    """Says nothing but warnings. The commands pass one that prints."""

    def say(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=3)

    @contextmanager
    def progress(self, what: str) -> Iterator[Progress]:
        yield lambda done, total: None
