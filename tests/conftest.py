import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from cage_torch import engine, make_synthetic

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
DEVICES = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(params=["compiled", "pytorch"])
def bfgs_flavour(request, monkeypatch):
    """Run the test again with the PyTorch primitives, which a GPU uses, on the CPU."""
    if request.param == "pytorch":
        monkeypatch.delattr(engine, "compiled", raising=False)
        monkeypatch.setitem(sys.modules, "cage_torch.engine.compiled", None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    """Real cohorts and files, which are not the project's to ship."""
    folder = Path(os.environ.get("CAGE_TORCH_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the folder of real data is absent; set CAGE_TORCH_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def planted():
    """A small cohort with a clear signal, as a DataFrame and its labels."""
    cohort = make_synthetic(60, 300, 10, 1.5)
    return cohort.to_frame(), cohort.samples["label"]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAGE_TORCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in this process, which spares each test the imports. Returns all that it printed."""
    import runpy

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")

    def run(command, *arguments, fails=False):
        monkeypatch.setattr(sys, "argv", [command, *map(str, arguments)])
        status = 0
        try:
            runpy.run_module(f"cage_torch.{command}", run_name="__main__")
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert bool(status) == fails, printed.out + printed.err
        return printed.err if fails else printed.out

    return run


def python(*arguments, cwd, **options):
    """Run a fresh interpreter."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **options)
