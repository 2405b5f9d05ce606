"""A second process that draws a run's report. It loads Matplotlib on the core that is idle while PyTorch loads."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from cage_torch.study.result import Study

START = b"\0"  # of the page, after anything that a library may have printed
# Begins a study's report, and gives what waits for the page.
Artist = Callable[[Study], Callable[[], str]]


def in_this_process(study: Study) -> Callable[[], str]:
    return study.to_html


@contextmanager
def hired() -> Iterator[Artist]:
    """The process ends by itself if this one is killed. If it fails, this one draws, and so shows any fault."""
    pipe, command = subprocess.PIPE, [sys.executable, "-m", __name__]
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def begin(study: Study) -> Callable[[], str]:
        drawing = pool.submit(process.communicate, pickle.dumps(replace(study, model=None, held_out=())))

        def page() -> str:
            _, _, drawn = drawing.result()[0].partition(START)
            return drawn.decode() if drawn and process.returncode == 0 else study.to_html()

        return page

    with process, ThreadPoolExecutor(1) as pool:
        try:
            yield begin
        finally:
            process.kill()


def is_worth_hiring() -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores > 1 and os.environ.get("OMP_NUM_THREADS") != "1" and "torch" not in sys.modules


def _serve() -> None:
    from cage_torch.drawing.picture import picture
    from cage_torch.reporting.run_page import render

    gc.disable()
    picture("", "", lambda axes: axes.legend(axes.plot([0, 1]), ["The first figure loads the fonts"]))
    page = render(pickle.load(sys.stdin.buffer))
    sys.stdout.buffer.write(START + page.encode())
    sys.stdout.buffer.flush()
    os._exit(0)  # Unloading the libraries would keep the command waiting.


if __name__ == "__main__":
    _serve()
