"""The GPU kernel: its answers in Triton's interpreter, its machine code, and the guards around it."""

import os
import sys
import warnings
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from conftest import ROOT, python
from kernel_harness import CPU, design_of

from cage_torch import engine
from cage_torch.device import Compute
from cage_torch.engine import bfgs, fused, losses, newton, solver
from cage_torch.engine.design import Designs, Problems, Status

needs_triton = pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed")


def plain(samples, features, count=1, dtype=torch.float32, penalty=3.0):
    rng = np.random.default_rng(samples)
    table = rng.normal(size=(features + 9, samples)) * rng.lognormal(size=(features + 9, 1)) + 50
    labels = torch.tensor(table[0] + rng.normal(size=(1, samples)) > 50).float()
    subsets = torch.tensor(np.stack([rng.permutation(len(table))[:features] for _ in range(count)]))
    owner = torch.zeros(count, dtype=torch.long)
    return Problems(torch.tensor(table, dtype=dtype), subsets, torch.tensor([penalty]), owner, labels)


def ragged():
    """Sets of unequal size, subsets of unequal size, gaps and a constant gene. What no set holds is poison."""
    rng, problems = np.random.default_rng(0), plain(40, 6, count=3)
    table = problems.table.masked_fill(torch.tensor(rng.random(problems.table.shape) < 0.1), torch.nan)
    table[problems.subsets[0, 1]], table[problems.subsets[0, 2]] = 7.3, torch.nan
    table[:, 0], table[:, 39] = torch.inf, 1e30
    columns = torch.tensor(np.stack([1 + rng.permutation(38)[:19] for _ in range(2)]))
    weights = torch.tensor(rng.uniform(0.5, 2, (2, 19))).float()
    weights[1, 13:], columns[1, 13:] = 0, 39
    sets = {"labels": problems.labels[0, columns], "weights": weights, "columns": columns}
    return replace(problems, table=table, owner=torch.tensor([0, 1, 1]), sizes=torch.tensor([6, 1, 4]), **sets)


def measurements():
    problems = plain(17, 3)
    return replace(problems, labels=torch.linspace(-1, 2, 17)[None], loss=losses.SQUARED_ERROR)


def offset():
    """Float32 could not hold these values. The penalty differs by feature, and is on the raw scale."""
    problems = plain(16, 4, dtype=torch.float64)
    return replace(problems, table=problems.table + 1e9, penalty=torch.tensor([1.0, 2, 5, 9]), standardise=False)


CASES = {
    "ragged": ragged(),
    "measurements": measurements(),
    "offset": offset(),
    "one feature": plain(5, 1),
    "the intercept in the last place": plain(23, 31),
    "the intercept alone past a power of two": plain(20, 32, penalty=30.0),
    "no padding of samples": plain(256, 2),
}
# The most common size, and the largest.
SIZES = [(172, 100, torch.float32), (fused.MOST_SAMPLES, fused.MOST_FEATURES, torch.float64)]
BUILDS = {(n, p, sm): (plain(n, p, dtype=dtype), sm) for n, p, dtype in SIZES for sm in (75, 80, 90)}


def harness(task, cases, folder):
    torch.save(cases, folder / "cases")
    settings = {"TRITON_INTERPRET": str(int(task == "interpret")), "TRITON_CACHE_DIR": str(folder)}
    done = python(ROOT / "tests" / "kernel_harness.py", task, folder / "cases", cwd=ROOT, env=os.environ | settings)
    assert done.returncode == 0 and "cannot run" not in done.stderr, done.stderr
    return torch.load(folder / "cases")


def exact(problems):
    return newton.solve(Designs(problems, torch.float64, CPU)(slice(None)))[0]


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    return harness("interpret", CASES, tmp_path_factory.mktemp("interpret"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return harness("compile", BUILDS, tmp_path_factory.mktemp("compile"))


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    monkeypatch.setattr(fused, "_runs_on", lambda device: True)
    monkeypatch.setattr(fused, "_failed_on", set())
    monkeypatch.delenv(fused.SWITCH, raising=False)


@needs_triton
@pytest.mark.parametrize("case", CASES)
def test_the_interpreted_kernel_finds_the_optimum_within_its_memory_and_barriers(case, interpreted):
    coef, status = interpreted[case]
    assert (status == Status.CONVERGED).all()
    assert (coef - exact(CASES[case])).norm(dim=1).max() < bfgs.TOLERANCE


@needs_triton
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_the_kernel_compiles_without_spills(build, built):
    usage = built[build]
    assert usage["spills"] <= 16 and usage["registers"] <= 255 and usage["shared"] <= 48 * 1024
    assert usage["float64"] == (BUILDS[build][0].table.dtype == torch.float64)


@pytest.mark.parametrize("size", [(172, 100), (60, 10), (513, 128), (2048, 255), None], ids=str)
def test_the_kernel_itself_solves_problems_on_a_real_gpu(size, device):
    """Many programs run at once here, so a race would show. The fallback would hide it, but for the time."""
    if device == "cpu":
        pytest.skip("needs a CUDA GPU")
    for problems in CASES.values() if size is None else [plain(*size, count=300, penalty=10.0)]:
        moved = {name: each.to(device) for name, each in vars(problems).items() if torch.is_tensor(each)}
        there = replace(problems, **{name: moved[name] for name in moved.keys() & Problems.__annotations__})
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "The GPU kernel")
            coef, status = fused.solve(Designs(there, torch.float32, Compute.choose(device))(slice(None)))
        assert (status == Status.CONVERGED).all()
        assert (coef.cpu() - exact(problems)).norm(dim=1).max() < bfgs.TOLERANCE


def test_what_the_kernel_gets_wrong_is_solved_again(as_if_on_a_gpu, monkeypatch):
    problems = plain(40, 6, count=6)
    answers, expected = exact(problems).float(), solver.solve(problems, CPU, exact=True)
    answers[1], answers[2], answers[3] = torch.nan, 0, torch.inf
    answers[4, 2] += 2 * bfgs.TOLERANCE
    monkeypatch.setattr(fused, "_launch", lambda count, given: given["coef"].copy_(answers))
    passed = fused.solve(design_of(problems))[1] == Status.CONVERGED
    assert passed.tolist() == [True, False, False, False, False, True]
    torch.testing.assert_close(solver.solve(problems, CPU).coef, expected.coef, atol=1e-4, rtol=0)


def test_fits_that_pass_the_check_are_not_solved_again(as_if_on_a_gpu, monkeypatch):
    problems = ragged()
    answers = exact(problems)
    monkeypatch.setattr(fused, "_launch", lambda count, given: given["coef"].copy_(answers))
    monkeypatch.setattr(solver, "_quick_solver", None)
    monkeypatch.setattr(newton, "solve", None)
    assert (solver.solve(problems, CPU).status == Status.CONVERGED).all()


@pytest.mark.parametrize("triton", ["absent", pytest.param("without a driver", marks=needs_triton)])
def test_a_kernel_that_cannot_run_costs_one_line(triton, as_if_on_a_gpu, monkeypatch):
    if triton == "absent":
        monkeypatch.delattr(engine, "program", raising=False)
        monkeypatch.setitem(sys.modules, "cage_torch.engine.program", None)
    problems, one_at_a_time = plain(40, 6, count=3), replace(CPU, budget=1)
    with pytest.warns(UserWarning, match="The GPU kernel cannot run") as said:
        fits = [solver.solve(problems, one_at_a_time) for _ in range(2)]
    assert len(said) == 1 and "\n" not in str(said[0].message)
    for each in fits:
        torch.testing.assert_close(each.coef, solver.solve(problems, CPU, exact=True).coef, atol=1e-3, rtol=0)


def test_other_losses_and_sizes_and_the_switch_bypass_the_kernel(as_if_on_a_gpu, monkeypatch):
    usual = plain(40, 6)
    assert fused.covers(usual)
    assert not fused.covers(replace(usual, loss=losses.COX))
    assert not fused.covers(plain(40, fused.MOST_FEATURES + 1))
    assert not fused.covers(plain(fused.MOST_SAMPLES + 1, 6))
    assert not fused.covers(replace(usual, table=torch.zeros(1, 40).expand(2**26, 40)))
    monkeypatch.setenv(fused.SWITCH, "0")
    assert not fused.covers(usual)
