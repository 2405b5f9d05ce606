import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from conftest import python
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from cage_torch import InputError, fit_logistic, load_leukemia, read_cohort
from cage_torch.engine import newton

pytestmark = pytest.mark.filterwarnings("ignore:Line search|The inner solver|lbfgs failed")


def reference(X, y, l2, weights=None, on=None):
    """scikit-learn's probabilities at a tight tolerance. Centring changes only its conditioning."""
    X, on = np.asarray(X, float), np.asarray(X if on is None else on, float)
    centre = np.average(X, 0, weights)
    model = LogisticRegression(C=1 / l2, solver="newton-cholesky", tol=1e-13, max_iter=500)
    return model.fit(X - centre, y, weights).predict_proba(on - centre)[:, 1]


def probabilities(fits, number, X):
    return expit(np.asarray(X, float) @ fits.coef[number] + fits.intercept[number])


def noisy(rng, samples, genes, signal=1.0):
    X = rng.normal(size=(samples, genes)) + rng.normal(size=(samples, 1))
    return X, (rng.random(samples) < expit(signal * X[:, 0])).astype(int)


HARD = {
    "plain": lambda X, y: (X, y),
    "separated": lambda X, y: (X + 8 * y[:, None], y),
    "duplicates": lambda X, y: (X[:, np.arange(X.shape[1]) // 3], y),
    "constants": lambda X, y: (np.where(np.arange(X.shape[1]) % 2, X, 7.3), y),
    "rare class": lambda X, y: (X, (np.arange(len(y)) < 2).astype(int)),
    "unscaled": lambda X, y: (np.exp(X) * np.geomspace(1e-3, 1e4, X.shape[1]), y),
    "large offset": lambda X, y: (X + 1e7, y),
    "float32": lambda X, y: ((X + 1000).astype(np.float32), y),
    "heavy tails": lambda X, y: (X**3, y),
}


@pytest.mark.parametrize("case", HARD)
@pytest.mark.parametrize(("samples", "size"), [(40, 5), (30, 80), (300, 40)])
def test_held_out_probabilities_match_scikit_learn(case, samples, size, device, bfgs_flavour, rng):
    X, y = HARD[case](*noisy(rng, samples + 40, 120))
    subsets = np.stack([rng.choice(120, size, replace=False) for _ in range(4)])
    fits = fit_logistic(X[:samples], y[:samples], subsets, device=device)
    assert list(fits.status) == ["converged"] * 4
    for number, subset in enumerate(subsets):
        expected = reference(X[:samples, subset], y[:samples], 1, on=X[:, subset])
        assert np.abs(probabilities(fits, number, X[:, subset]) - expected).max() < 1e-3


@pytest.mark.parametrize("l2", [0.01, 1, 100])
def test_every_fit_of_a_large_batch_on_real_patients_is_accurate(l2, device, bfgs_flavour, rng):
    cohort = load_leukemia()
    X, y = cohort.expression.numpy(), (cohort.samples["mol.biol"] == "BCR/ABL").to_numpy()
    subsets, held = rng.integers(X.shape[1], size=(600, 60)), rng.random(128) < 0.4
    quick, tight = (fit_logistic(X[~held], y[~held], subsets, l2=l2, exact=e, device=device) for e in (False, True))
    said = [expit(np.einsum("spg,pg->sp", X[:, subsets], fits.coef) + fits.intercept) for fits in (quick, tight)]
    assert np.abs(said[0] - said[1]).max() < 1e-3
    expected = reference(X[~held][:, subsets[0]], y[~held], l2, on=X[:, subsets[0]])
    np.testing.assert_allclose(said[1][:, 0], expected, atol=1e-7)


def test_new_patients_far_out_on_an_unlogged_array_are_predicted_accurately(shared, device, bfgs_flavour):
    cohort = read_cohort(*(shared / "cohorts" / "shipp" / name for name in ("expression.tsv.gz", "samples.tsv")))
    X, y = cohort.expression.double().numpy(), pd.factorize(cohort.samples["label"])[0]
    for rng in map(np.random.default_rng, range(3)):
        known, subsets = rng.random(len(y)) < 0.5, rng.integers(X.shape[1], size=(1500, 50))
        X = (X - X[known].mean(0)) / (X[known].std(0) + 1e-9)
        both = (fit_logistic(X[known], y[known], subsets, exact=exact, device=device) for exact in (False, True))
        quick, tight = (expit(np.einsum("spg,pg->sp", X[:, subsets], fits.coef) + fits.intercept) for fits in both)
        assert np.abs(quick - tight).max() < 1e-3


@given(st.integers(0, 2**32 - 1), st.integers(8, 60), st.integers(1, 30))
def test_problems_may_differ_in_everything(seed, samples, size):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(samples, 40)) * rng.lognormal(size=40) + rng.normal(size=40) * 5
    y, weights = (
        rng.integers(2, size=(3, samples)),
        rng.integers(3, size=(3, samples)) * rng.random((3, samples)),
    )
    y[:, :2], weights[:, :2] = [0, 1], 1
    subsets, l2 = rng.integers(40, size=(3, size)), 10 ** rng.uniform(-2, 2, 3)
    fits = fit_logistic(X, y, subsets, l2=l2, sample_weight=weights)
    for n, subset in enumerate(subsets):
        expected = reference(X[:, subset], y[n], l2[n], weights[n])
        assert np.abs(probabilities(fits, n, X[:, subset]) - expected).max() < 1e-3


def test_a_penalty_for_each_feature_equals_rescaling_it(device, rng):
    X, y = noisy(rng, 50, 4)
    l2 = np.array([[0.1, 1, 10, 100]])
    fits = fit_logistic(X, y, [[0, 1, 2, 3]], l2=l2, device=device)
    np.testing.assert_allclose(probabilities(fits, 0, X), reference(X / np.sqrt(l2), y, 1), atol=1e-3)


def test_unpenalised_coefficients_match_statsmodels(device, rng):
    X, y = noisy(rng, 200, 12)
    X = X * np.geomspace(0.01, 1000, 12) + 50
    subsets = np.stack([rng.choice(12, 5, replace=False) for _ in range(10)])
    fits = fit_logistic(X, y, subsets, l2=0, device=device)
    for number, subset in enumerate(subsets):
        expected = sm.Logit(y, sm.add_constant(X[:, subset])).fit(disp=0, tol=1e-12).params
        np.testing.assert_allclose([fits.intercept[number], *fits.coef[number]], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("far", [1e3, 1e6])
def test_an_extreme_sample_on_its_own_side_changes_no_unpenalised_fit(far, device, rng):
    X, y = noisy(rng, 60, 1)
    fits = fit_logistic(np.vstack([X, [far]]), np.append(y, 1), [[0]], l2=0, device=device)
    assert fits.status[0] == "converged"
    np.testing.assert_allclose(
        probabilities(fits, 0, X), sm.Logit(y, sm.add_constant(X)).fit(disp=0).predict(), atol=1e-6
    )


def test_unpenalised_duplicate_and_constant_genes_change_nothing(device, rng):
    X, y = noisy(rng, 80, 2)
    wider = np.column_stack([X, X[:, 0], np.full(80, 0.1), X.sum(1)])
    fits = fit_logistic(wider, y, [range(5)], l2=0, device=device)
    expected = sm.Logit(y, sm.add_constant(X)).fit(disp=0).predict()
    assert fits.status[0] == "converged" and fits.coef[0, 3] == 0
    np.testing.assert_allclose(probabilities(fits, 0, wider), expected, atol=1e-7)


@given(st.integers(0, 2**32 - 1), st.integers(5, 25), st.integers(1, 5), st.booleans())
def test_separation_is_reported_just_when_a_linear_program_finds_it(seed, samples, size, ties):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(samples, 12)).astype(float) if ties else rng.normal(size=(samples, 12))
    y, subsets = np.arange(samples) % 2, np.stack([rng.choice(12, size, replace=False) for _ in range(8)])
    for subset, status in zip(subsets, fit_logistic(X, y, subsets, l2=0).status, strict=True):
        rows = np.column_stack([X[:, subset], np.ones(samples)]) * (2 * y - 1)[:, None]
        helped = -linprog(-rows.sum(0), A_ub=-rows, b_ub=np.zeros(samples), bounds=(-1, 1)).fun
        assert status == ("separated" if helped > 1e-7 else "converged")


def test_a_separated_fit_is_the_one_at_the_stated_ridge(device, rng):
    X, y = noisy(rng, 30, 50)
    X *= np.geomspace(1, 100, 50)
    fits = fit_logistic(X, y, [range(50)], l2=0, device=device)
    assert fits.status[0] == "separated"
    model = LogisticRegression(C=1000, solver="newton-cholesky", tol=1e-13).fit(X / X.std(0, ddof=1), y)
    np.testing.assert_allclose(fits.coef[0] * X.std(0, ddof=1), model.coef_[0], atol=1e-5)


@pytest.mark.parametrize("exact", [False, True])
def test_a_constant_gene_stays_constant_in_a_long_weighted_sum(exact, device, bfgs_flavour, rng):
    X, y = noisy(rng, 100_000, 1)
    X = np.column_stack([X, np.full((len(X), 3), [0.1, 7.3, 1e5 / 3])])
    fits = fit_logistic(X, y, [range(4)], sample_weight=np.full(len(X), 0.7), exact=exact, device=device)
    assert fits.coef[0, 0] == pytest.approx(1, abs=0.05) and not fits.coef[0, 1:].any()


def test_one_bad_problem_leaves_its_batch_alone(device, bfgs_flavour, rng):
    X, y = noisy(rng, 40, 6)
    X[-1, 0] = 1e30
    labels, weights = np.stack([y, np.ones(40), y, y]), np.ones((4, 40))
    weights[0, -1], weights[2] = 0, 0
    fits = fit_logistic(X, labels, [[0, 1]] * 3 + [[2, 3]], sample_weight=weights, device=device)
    assert list(fits.status[[0, 1, 3]]) == ["converged", "separated", "converged"]
    assert np.isfinite(fits.coef).all() and np.isfinite(fits.intercept).all()
    np.testing.assert_allclose(probabilities(fits, 0, X[:-1, :2]), reference(X[:-1, :2], y[:-1], 1), atol=1e-3)
    np.testing.assert_allclose(probabilities(fits, 3, X[:, 2:4]), reference(X[:, 2:4], y, 1), atol=1e-3)


def test_running_out_of_iterations_is_said_once(rng, monkeypatch):
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    with pytest.warns(UserWarning, match="2 of 2 fits did not converge"):
        fits = fit_logistic(*noisy(rng, 50, 2), [[0], [1]], l2=0)
    assert list(fits.status) == ["out_of_iterations"] * 2


def test_the_memory_budget_leaves_the_answer_alone(device, bfgs_flavour, rng):
    X, y = noisy(rng, 50, 100)
    subsets = rng.integers(100, size=(40, 20))
    whole, pieces = (fit_logistic(X, y, subsets, memory_gb=gb, device=device) for gb in (1, 1e-5))
    np.testing.assert_allclose(whole.coef, pieces.coef, atol=5e-4)


@pytest.mark.parametrize("exact", [False, True])
def test_each_chunk_takes_its_own_labels_and_weights(exact, device, bfgs_flavour, rng):
    X, y = noisy(rng, 50, 100)
    subsets, labels, weights = rng.integers(100, size=(30, 5)), rng.permuted([y] * 30, axis=1), rng.random((30, 50))
    fits = fit_logistic(X, labels, subsets, sample_weight=weights, memory_gb=2e-5, exact=exact, device=device)
    for n in (0, 13, 29):
        expected = reference(X[:, subsets[n]], labels[n], 1, weights[n])
        np.testing.assert_allclose(probabilities(fits, n, X[:, subsets[n]]), expected, atol=1e-3)


def test_memory_does_not_grow_with_the_designs(tmp_path):
    """Gathered at once, these designs would take 1.4 GB."""
    script = (
        "import resource, sys, numpy as np; from cage_torch import fit_logistic\n"
        "unit = 2**20 if sys.platform == 'darwin' else 2**10\n"
        "peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit\n"
        "rng = np.random.default_rng(0); X = rng.normal(size=(172, 2000)); before = peak()\n"
        "fit_logistic(X, X[:, 0] > 0, rng.integers(2000, size=(20_000, 100)), l2=100, device='cpu')\n"
        "print(peak() - before)"
    )
    pytest.importorskip("resource")
    assert float(python("-c", script, cwd=tmp_path).stdout) < 300


def test_tensors_in_give_tensors_out_and_are_not_changed(device, rng):
    X, y = (torch.tensor(values, device=device) for values in noisy(rng, 30, 4))
    before = X.clone()
    fits = fit_logistic(X.requires_grad_(), y, torch.tensor([[0, 1], [2, 3]]), device=device)
    assert fits.coef.device == X.device and fits.coef.shape == (2, 2) and torch.equal(X, before)


def test_reduced_precision_settings_are_ignored_and_restored(device, bfgs_flavour, rng):
    X, y = noisy(rng, 100, 50)
    plain = fit_logistic(X, y, [range(50)] * 2, device=device)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            np.testing.assert_array_equal(fit_logistic(X, y, [range(50)] * 2, device=device).coef, plain.coef)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0, np.nan], [1, 2]]}, r"X\[0, 1\] is nan"),
        ({"y": [1, 2]}, "0 and 1"),
        ({"y": [-1, 1]}, "0 and 1"),
        ({"l2": [1, 2]}, "2 values for 1 subsets"),
        ({"y": ["a", "b"]}, "must hold numbers"),
        ({"y": [0, 1, 1]}, "y has shape"),
        ({"subsets": [[2]]}, "columns 0 to 1"),
        ({"subsets": [[0], [0, 1]]}, "one length"),
        ({"subsets": [[0.5]]}, "whole numbers"),
        ({"l2": -1}, "not negative"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:99"}, "CUDA GPUs"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        fit_logistic(**{"X": [[0, 1], [1, 2]], "y": [0, 1], "subsets": [[0]]} | change)
