"""The console of the commands: text on standard output, and progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cage_torch.console import Progress
from cage_torch.outcomes.outcome import Outcome
from cage_torch.reporting.text import understood
from cage_torch.study.record import Audience, CohortSummary


class Terminal(Audience):
    def say(self, text: str) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), flush=True)

    def warn(self, text: str) -> None:
        self.say(f"Warning: {text}")

    def understood(self, cohort: CohortSummary, outcome: Outcome, device: str) -> None:
        self.say(f"{understood(cohort, outcome)}\nDevice: {device}")

    @contextmanager
    def progress(self, what: str) -> Iterator[Progress]:
        from tqdm import tqdm

        layout = "{desc}: {percentage:3.0f}% |{bar:24}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
        with tqdm(desc=what, total=1, bar_format=layout, mininterval=0.2 if sys.stderr.isatty() else 10) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield advance
