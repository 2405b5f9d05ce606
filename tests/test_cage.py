import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference.make_cage_r import HERE, N_TRAIN, split
from sklearn.metrics import log_loss

from cage_torch import CageClassifier, fit_logistic
from cage_torch.device import Compute
from cage_torch.learners.cage.curves import fit_curves
from cage_torch.learners.cage.learner import METHODS
from cage_torch.learners.cage.orderings import orderings
from cage_torch.learners.training import Table, TrainingSet


def test_rankings_and_losses_match_r(device):
    X, y = split()
    table = Table(torch.tensor(X.T, dtype=torch.float32, device=device), Compute.choose(device))
    everyone = TrainingSet(np.arange(128), y, np.arange(128), 2, (0,))
    train, validation = everyone.take(everyone.samples < N_TRAIN), everyone.take(everyone.samples >= N_TRAIN)
    curves = fit_curves(table, [train], METHODS, range(1, 51))
    for number, (method, r) in enumerate(pd.read_csv(HERE / "cage_r.csv").groupby("method", sort=False)):
        assert method == METHODS[number] and curves.features.order[0, number].tolist() == list(r["feature"])
        sound = ~r["separated"].to_numpy()
        assert sound.sum() >= 5 and ((curves.status[0, number] == 0).cpu().numpy() == sound).all()
        for part, column in ((train, "train_log_loss"), (validation, "log_loss")):
            ours = curves.losses([part], table.compute)[0, number].cpu().numpy() / len(part.samples)
            assert np.isfinite(ours).all()
            np.testing.assert_allclose(ours[sound], r[column][sound], rtol=0, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_the_classifier_predicts_as_r_does(method):
    X, y = split()
    model = CageClassifier(method, 4).fit(X[:N_TRAIN], y[:N_TRAIN])
    r = pd.read_csv(HERE / "cage_r.csv").set_index(["method", "n_features"]).loc[method]
    assert list(model.features_) == list(r["feature"][:4])
    assert log_loss(y[N_TRAIN:], model.predict_proba(X[N_TRAIN:])) == pytest.approx(r.loc[4, "log_loss"], abs=1e-4)


@given(st.integers(0, 2**32 - 1))
def test_skipping_hopeless_genes_leaves_the_ranking_exact(seed):
    rng = np.random.default_rng(seed)
    y = (np.arange(40) < rng.integers(8, 21)).astype(int)
    X = rng.standard_t(2, (40, 200)) + rng.normal(0, 0.4, 200) * y[:, None]
    fits = fit_logistic(X, y, np.arange(200)[:, None], l2=0)
    losses = np.logaddexp(0, -(X * fits.coef.T + fits.intercept) * (2 * y - 1)[:, None]).sum(0)
    assert list(CageClassifier("ranked_genes", 6).fit(X, y).features_) == list(losses.argsort()[:6])


def test_the_choice_is_the_simplest_near_tie_that_never_separated(planted):
    model = CageClassifier(max_features=30).fit(*planted)
    curves = model.curves_
    assert (curves["status"] == "separated").any() and not curves.isna().any(axis=None)
    assert not (curves["eligible"] & (curves["status"] != "converged")).any()
    eligible = curves[curves["eligible"]]
    near = eligible[eligible["cv_log_loss"] <= eligible["cv_log_loss"].min() + 0.4 / 60**0.5]
    best = near.sort_values(["n_features", "cv_log_loss"]).iloc[0]
    assert (model.method_, model.n_features_, model.status_) == (
        best["method"],
        best["n_features"],
        "converged",
    )


def test_ranking_is_redone_in_each_fold(rng):
    """Ranked once on all of pure noise, the best genes would look good out of fold too."""
    model = CageClassifier("ranked_genes", max_features=3).fit(rng.normal(size=(60, 3000)), np.arange(60) % 2)
    assert (model.curves_["train_log_loss"] < 0.6).all() and (model.curves_["cv_log_loss"] > 0.69).all()


def test_constant_genes_and_missing_components_are_not_features(rng):
    X, y = np.column_stack([np.ones(30), rng.normal(size=(30, 2))]), np.arange(30) % 2
    expected = sm.Logit(y, X).fit(disp=0).predict()
    for method in METHODS:
        model = CageClassifier(method, 10).fit(X, y)
        assert model.n_features_ == 2
        np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected, atol=1e-8)


def test_classes_that_one_gene_separates_still_get_a_model(rng):
    y = np.arange(30) % 2
    model = CageClassifier().fit(rng.normal(size=(30, 20)) + 50 * y[:, None], y)
    assert (model.n_features_, model.status_) == (1, "separated") and np.isfinite(model.coef_).all()


@given(st.integers(0, 2**32 - 1), st.sampled_from([np.float32, np.float64]))
def test_many_training_sets_are_ranked_as_each_would_be_alone(seed, dtype):
    """Whatever lies in the other samples: gaps, outliers, or the only values by which a gene varies."""
    rng = np.random.default_rng(seed)
    y = np.arange(120) % 2
    X = (rng.normal(500, 1, (120, 400)) + rng.normal(0, 0.3, 400) * y[:, None]).astype(dtype)
    X[rng.random(X.shape) < 0.03 * (seed % 2)], X[:, :20] = np.nan, 3
    X[-1, 10:200] = 10.0 ** rng.integers(0, 30, 190)
    everyone = TrainingSet(np.arange(120), y, np.arange(120), 2, (0,))
    sets = [everyone.take(np.append(rng.random(119) < 0.7, False)) for _ in range(3)]
    found = orderings(Table(torch.tensor(X).mT, Compute.choose("cpu")), sets, ["ranked_genes"], 8)
    for each, order in zip(sets, found.order[:, 0], strict=True):
        own = pd.DataFrame(X[each.samples], dtype=float)
        own = own.fillna(own.mean()).to_numpy()
        fits = fit_logistic(own, each.targets, np.arange(400)[:, None], l2=0, device="cpu")
        losses = np.logaddexp(0, -(own * fits.coef.T + fits.intercept) * (2 * each.targets - 1)[:, None]).sum(0)
        assert order.tolist() == list(losses.argsort()[:8])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", METHODS)
def test_constant_genes_change_no_curve(method, dtype, device, rng):
    """With 43 samples, the folds differ in size, so they are padded and masked."""
    y = np.arange(43) % 2
    X = (rng.normal(size=(43, 60)) + 0.5 * y[:, None]).astype(dtype)
    wider = np.column_stack([X, np.tile([0, 2.01, 0.1, 1e4 / 3], (43, 1)).astype(dtype)])
    plain, padded = (
        CageClassifier(method, None, device, 4, value_transform="none").fit(each, y) for each in (X, wider)
    )
    pd.testing.assert_frame_equal(padded.curves_, plain.curves_, atol=1e-7)
    np.testing.assert_allclose(padded.predict_proba(wider + (np.arange(64) >= 60)), plain.predict_proba(X), atol=1e-6)
