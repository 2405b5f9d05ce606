"""The CPU's kernels against NumPy and PyTorch, and what compiling and threads must leave alone."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from conftest import ROOT, python
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from cage_torch import fit_logistic
from cage_torch.engine import bfgs, design, newton

numba = pytest.importorskip("numba")

from cage_torch.engine import compiled, kernels, single  # noqa: E402

FIT = (
    "import sys, numpy as np; from cage_torch import fit_logistic\n"
    "X = np.random.default_rng(0).normal(size=(30, 4))\n"
    "print(fit_logistic(X, X[:, 0] > 0, [[0, 1]], device='cpu').coef[0, 0])\n"
    "print('cage_torch.engine.compiled' in sys.modules)"
)


@pytest.fixture
def batch(rng):
    X = rng.normal(size=(61, 300)).astype(np.float32)
    return X, X[:, :5].sum(1) > 0, rng.integers(300, size=(400, 23))


def test_exp_has_the_precision_of_float32():
    exp = numba.njit(lambda x: kernels.exp(x))
    points = np.linspace(-60, 60, 4001, dtype=np.float32)
    np.testing.assert_allclose([exp(x) for x in points], np.exp(points.astype(float)), rtol=3e-6)
    assert exp(np.float32(-np.inf)) < 1e-26 < 1e26 < exp(np.float32(1e30)) < np.inf
    assert np.isnan(exp(np.float32(np.nan)))


@given(st.integers(0, 2**32 - 1), st.sampled_from([torch.float32, torch.float64]), st.booleans(), st.booleans())
def test_both_ways_to_measure_features_agree(seed, dtype, weighted, chosen_columns):
    rng = np.random.default_rng(seed)
    samples = int(rng.integers(2, 40))
    table = rng.normal(1000, 1, (8, samples)) * 10.0 ** rng.integers(-8, 8, (8, 1))
    table[rng.random(table.shape) < 0.1], table[0], table[1] = np.nan, 0.1, np.nan
    columns = torch.tensor(rng.integers(samples, size=(3, samples))) if chosen_columns else None
    weights = torch.tensor(rng.integers(3, size=(3, samples)) * rng.random((3, samples))) if weighted else None
    subsets, owner = torch.arange(8).repeat(3, 1), torch.arange(3)
    labels = torch.zeros(3, samples)
    problems = design.Problems(
        torch.tensor(table, dtype=dtype), subsets, torch.ones(1), owner, labels, weights, columns
    )
    (mean, spread), expected = compiled.measure(problems, subsets, owner), design.measure(problems, subsets, owner)
    torch.testing.assert_close((mean, spread), expected, rtol=1e-9, atol=0)
    assert not spread[:, :2].any()


def test_a_fit_is_the_same_to_the_bit_in_any_batch_and_on_any_number_of_threads(batch):
    X, y, subsets = batch
    threads, expected = torch.get_num_threads(), fit_logistic(X, y, subsets, device="cpu").coef
    np.testing.assert_array_equal(fit_logistic(X, y, subsets[7:9], device="cpu").coef, expected[7:9])
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            np.testing.assert_array_equal(fit_logistic(X, y, subsets, device="cpu").coef, expected)
    finally:
        torch.set_num_threads(threads)


def test_several_threads_may_fit_at_once(batch):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fit_logistic(*batch, device="cpu").coef, range(8)))
    assert all(np.array_equal(each, results[0]) for each in results)


def test_bfgs_itself_solves_ordinary_problems(batch, bfgs_flavour, monkeypatch):
    """Newton's method would hide a broken kernel, but for the time that it takes."""
    expected = fit_logistic(*batch, exact=True, device="cpu").coef
    monkeypatch.setattr("cage_torch.engine.newton.solve", None)
    np.testing.assert_allclose(fit_logistic(*batch, device="cpu").coef, expected, atol=1e-3)


def test_switching_numba_off_leaves_the_work_to_pytorch(tmp_path):
    on, off = (
        python("-c", FIT, cwd=tmp_path, env=os.environ | {"NUMBA_DISABLE_JIT": flag}).stdout.split() for flag in "01"
    )
    assert (on[1], off[1]) == ("True", "False") and float(on[0]) == pytest.approx(float(off[0]), abs=1e-3)


# Measuring is cached just as solving is, and takes a fifth of the time to compile.
MEASURE = """
import torch
from cage_torch.engine import compiled
from cage_torch.engine.design import Problems
owner, subsets = torch.zeros(1, dtype=torch.int64), torch.zeros(1, 1, dtype=torch.int64)
problems = Problems(torch.tensor([[1.0, 2, 6]]), subsets, torch.ones(()), owner, torch.ones(1, 3))
print(compiled.measure(problems, subsets, owner)[0].item())
"""


def test_compiled_code_is_kept_until_the_algorithm_changes_and_a_damaged_cache_costs_only_time(tmp_path):
    shutil.copytree(ROOT / "cage_torch", tmp_path / "cage_torch", ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}

    def run():
        done = python("-c", MEASURE, cwd=tmp_path, env=environment)
        assert done.stdout.split()[-1] == "3.0"
        return "data loaded" in done.stdout, done.stderr.count("Set NUMBA_CACHE_DIR")

    assert (run(), run()) == ((False, 0), (True, 0))
    with open(tmp_path / "cage_torch" / "engine" / "bfgs.py", "a") as source:
        source.write("TOLERANCE = 1e-4\n")
    assert run() == (False, 0)
    for index in (tmp_path / "cache").rglob("*.nbi"):
        index.write_bytes(b"")
    assert run() == (False, 1)


def intensities(rng, samples, genes):
    logs = rng.normal(size=(samples, genes)) * 0.5 + rng.normal(size=(samples, 1)) * 0.2
    return np.exp(logs + rng.uniform(4, 8, genes)).astype(np.float32), logs[:, 0] + rng.normal(size=samples) > 0


@pytest.mark.parametrize(("samples", "size"), [(200, 10), (40, 60)], ids=["overlapping", "separable"])
def test_raw_intensities_seldom_need_newtons_method(samples, size, rng, monkeypatch):
    X, y = intensities(rng, samples + 50, 300)
    subsets = np.stack([rng.choice(300, size, replace=False) for _ in range(20)])
    exact = fit_logistic(X[:samples], y[:samples], subsets, exact=True, device="cpu")
    monkeypatch.setattr(newton, "solve", solve := Mock(wraps=newton.solve))
    quick = fit_logistic(X[:samples], y[:samples], subsets, device="cpu")
    assert sum(len(call.args[0].owner) for call in solve.call_args_list) <= 2
    said = [expit(np.einsum("spg,pg->sp", X[:, subsets], fits.coef) + fits.intercept) for fits in (quick, exact)]
    assert np.abs(said[0] - said[1]).max() < 1e-3


@pytest.mark.parametrize("gap", [0, 1e-3, 1e-2, 1e-1])
def test_nearly_equal_genes_under_a_slight_penalty_get_their_exact_shares(gap, rng):
    """The loss is almost flat along their difference, so a small gradient proves nothing."""
    X, y = intensities(rng, 150, 40)
    X[:, 20:] = X[:, :20] * (1 + gap * rng.normal(size=(150, 20)))
    subsets = (np.arange(20)[:, None] + [0, 20, 1, 2]) % 40
    quick, exact = (fit_logistic(X, y, subsets, exact=each, device="cpu").coef for each in (False, True))
    assert np.linalg.norm((quick - exact) * X.std(0)[subsets], axis=1).max() < bfgs.TOLERANCE


def test_a_lost_problem_leaves_the_next_on_its_thread_alone(batch):
    X, y, subsets = batch
    labels = np.stack([np.ones_like(y), y])
    after, alone = (fit_logistic(X, labels[start:], subsets[start:2], device="cpu").coef[-1] for start in (0, 1))
    np.testing.assert_array_equal(after, alone)


@pytest.mark.parametrize("case", ["apart", "sorted", "mislabelled", "a class that it skips"])
def test_a_rehearsal_on_a_few_samples_leaves_the_answer_alone(case, rng, monkeypatch):
    y = {"sorted": np.arange(1700) < 600, "a class that it skips": np.arange(1700) % 64 == 9}.get(case)
    y = rng.random(1700) < 0.5 if y is None else y
    X = rng.normal(size=(1700, 100)) + y[:, None]
    if case == "mislabelled":
        y[9::128] ^= True
    assert X.size > single.LEAST_REHEARSED
    exact = fit_logistic(X, y, [range(100)], exact=True, device="cpu")
    monkeypatch.setattr("cage_torch.engine.newton.solve", None)
    np.testing.assert_allclose(fit_logistic(X, y, [range(100)], device="cpu").coef, exact.coef, atol=bfgs.TOLERANCE)
