"""How a study speaks to whoever runs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from cage_torch.evaluation.evaluate import Progress


class Console:
    """Says nothing. The commands pass one that prints."""

    def say(self, text: str) -> None:
        pass

    @contextmanager
    def progress(self, what: str) -> Iterator[Progress]:
        yield lambda done, total: None
