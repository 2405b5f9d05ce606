"""The console of the commands: text on standard output, and progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from cage_torch.evaluation.evaluate import Progress
from cage_torch.experiments.console import Console


class Terminal(Console):
    def say(self, text: str) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), flush=True)

    @contextmanager
    def progress(self, what: str) -> Iterator[Progress]:
        layout = "{desc}: {percentage:3.0f}% |{bar:24}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
        with tqdm(desc=what, total=1, bar_format=layout, mininterval=0.2 if sys.stderr.isatty() else 10) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield advance
