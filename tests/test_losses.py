"""The solver under the Cox and the squared-error loss."""

import numpy as np
import pytest
import torch
from reference import make_coxph
from sklearn.linear_model import Ridge

from cage_torch import fit_cox
from cage_torch.device import Compute
from cage_torch.engine import newton, solver
from cage_torch.engine.losses import COX, LOGISTIC, SQUARED_ERROR, cox_layout
from cage_torch.learners.training import Table, problems_of

FROM_R = {line.split(",")[0]: np.array(line.split(",")[1:], float) for line in make_coxph.STORED.read_text().split()}


@pytest.mark.parametrize("name", FROM_R)
def test_exact_cox_fits_agree_with_r(name, device):
    X, y = make_coxph.problem(name)
    fits = fit_cox(X, y, [range(X.shape[1])], l2=make_coxph.SHAPES[name][3], exact=True, device=device)
    assert fits.status[0] == "converged"
    np.testing.assert_allclose(fits.coef[0], FROM_R[name], atol=1e-8)


@pytest.mark.parametrize("name", ["ridge", "wide"])
def test_bfgs_alone_comes_close_to_r(name, bfgs_flavour, monkeypatch):
    monkeypatch.setattr(newton, "solve", lambda *_: pytest.fail("BFGS did not finish"))
    X, y = make_coxph.problem(name)
    fits = fit_cox(X, y, [range(X.shape[1])], l2=make_coxph.SHAPES[name][3], device="cpu")
    np.testing.assert_allclose(fits.coef[0], FROM_R[name], atol=5e-4)


@pytest.mark.parametrize("exact", [False, True])
def test_sets_of_unequal_size_are_fitted_as_if_alone(exact, bfgs_flavour):
    X, y = make_coxph.problem("tied")
    compute, sizes, subsets = Compute.choose("cpu"), (120, 75, 31), torch.arange(6).expand(3, 1, 6)
    table, standard = Table(torch.tensor(X.T), compute), [X[:size] / X[:size].std(0, ddof=1) for size in sizes]

    layouts = [cox_layout(y["time"][:size], y["event"][:size]) for size in sizes]
    cox = solver.solve(problems_of(table, layouts, subsets, 2, COX), compute, exact=exact)
    values = np.log1p(y["time"])
    sets = [(np.arange(size), values[:size]) for size in sizes]
    linear = solver.solve(problems_of(table, sets, subsets, 2, SQUARED_ERROR), compute, exact=exact)

    for number, (size, own) in enumerate(zip(sizes, standard, strict=True)):
        alone = fit_cox(own, y[:size], [range(6)], l2=2, exact=True, device="cpu").coef[0]
        np.testing.assert_allclose(cox.coef[number].numpy() * X[:size].std(0, ddof=1), alone, atol=5e-4)
        predicted = X[:size] @ linear.coef[number].numpy() + linear.intercept[number].item()
        np.testing.assert_allclose(predicted, Ridge(2).fit(own, values[:size]).predict(own), atol=1e-3)


def test_a_gene_that_orders_the_events_perfectly_is_separated(rng):
    time = rng.exponential(size=40)
    X = np.c_[-time, rng.normal(size=40), np.ones(40)]
    y = np.rec.fromarrays([rng.random(40) < 0.7, time])
    fits = fit_cox(X, y, [[0, 1], [1, 2]], l2=0)
    assert fits.status.tolist() == ["separated", "converged"]
    assert np.isfinite(fits.coef).all() and fits.coef[0, 0] > 5 and fits.coef[1, 1] == 0


def test_float32_keeps_the_tiny_residual_of_either_class():
    scores, labels = torch.tensor([-25.0, 25.0]), torch.tensor([0.0, 1.0])
    first, second = torch.empty(2, 2)
    LOGISTIC.derivatives(first, second, scores, labels, torch.ones(2))
    np.testing.assert_allclose([first, second], np.exp(-25) * np.array([[1, -1], [1, 1]]), rtol=1e-5)
