import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import python
from scipy.optimize import minimize
from scipy.sparse import csc_matrix, csr_array
from scipy.special import expit, softmax
from sklearn.decomposition import PCA as ReferencePCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cage_torch import (
    PCA,
    CageClassifier,
    GuidedSubsetClassifier,
    InputError,
    PanelClassifier,
    RandomSubsetClassifier,
    evaluate,
    load_model,
    make_synthetic,
    save_model,
)
from cage_torch.engine import solver
from cage_torch.engine.design import Status
from cage_torch.engine.mixture import mixture_weights

CLASSIFIERS = [
    RandomSubsetClassifier(random_state=0),
    GuidedSubsetClassifier(0),
    CageClassifier(max_features=5),
    PanelClassifier(5, 0),
]


@parametrize_with_checks(
    [RandomSubsetClassifier(), GuidedSubsetClassifier(), CageClassifier(), PanelClassifier(), PCA()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda each: type(each).__name__)
def test_classifiers_work_in_scikit_learn_with_frames_and_text_labels(classifier, planted):
    X, y = planted
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), classifier)
    assert cross_val_score(pipeline, X, y, cv=3, scoring="roc_auc").mean() > 0.7
    search = GridSearchCV(classifier, {"random_state": [0, 1]}, cv=2, scoring="neg_log_loss").fit(X, y)
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert set(best.predict(X)) == {"case", "control"} and list(best.feature_names_in_) == list(X.columns)


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda each: type(each).__name__)
def test_a_missing_value_is_the_training_mean(classifier, planted, rng):
    X, y = planted[0].to_numpy(float), planted[1]
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    filled = np.where(np.isnan(gappy), np.nanmean(gappy[:40], 0), gappy)
    classifier.fit(torch.tensor(gappy[:40]), y[:40])
    np.testing.assert_allclose(classifier.predict_proba(gappy[40:]), classifier.predict_proba(filled[40:]), atol=1e-5)


def candidates(model, X, y):
    """Each candidate refitted by scikit-learn: its standardised genes and its probabilities."""
    standard = (X - X.mean(0)) / X.std(0, ddof=1)
    for subset in model.subsets_:
        fit = LogisticRegression(C=1 / model.l2, solver="newton-cholesky", tol=1e-12).fit(standard[:, subset], y)
        yield standard[:, subset], fit.predict_proba(standard[:, subset])[:, 1]


def test_averaging_is_the_mean_of_standardised_ridge_probabilities(planted, device):
    X, y = planted[0].to_numpy(float), planted[1] == "case"
    model = RandomSubsetClassifier(20, 8, l2=3, random_state=0, device=device).fit(X, y)
    assert all(len(set(subset)) == 20 for subset in model.subsets_) and model.effective_models_ == pytest.approx(8)
    expected = np.mean([said for _, said in candidates(model, X, y)], 0)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected, atol=1e-3)


def test_aic_weights_follow_their_definition(planted, device):
    X, y = planted[0].to_numpy(float), (planted[1] == "case").to_numpy()
    model, criteria = RandomSubsetClassifier(4, 8, "aic", 2, 0, device).fit(X, y), []
    for genes, said in candidates(model, X, y):
        design = np.column_stack([genes, np.ones(len(y))])
        hessian = design.T * (said * (1 - said)) @ design
        freedom = np.trace(np.linalg.solve(hessian + np.diag([2, 2, 2, 2, 0]), hessian))
        criteria.append(-2 * np.log(np.where(y, said, 1 - said)).sum() + 2 * freedom)
    np.testing.assert_allclose(model.weights_, softmax(-np.array(criteria) / 2), atol=2e-3)


@pytest.mark.parametrize("members", [1, 3, 40])
def test_mixture_weights_match_a_general_optimiser(members, rng):
    likelihood = expit(rng.normal(1, 3, (members, 25)))
    likelihood[-1] = likelihood[0]
    weights = mixture_weights(torch.tensor(likelihood[None]), torch.ones(1, 25).double())[0].numpy()

    def loss(values):
        return -np.log(values @ likelihood).mean()

    simplex = {"bounds": [(1e-12, 1)] * members, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    assert loss(weights) <= minimize(loss, np.full(members, 1 / members), tol=1e-12, **simplex).fun + 1e-7
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)


def test_cross_validated_weights_go_to_the_candidates_with_the_signal(rng):
    X, y = rng.normal(size=(100, 20)), np.arange(100) % 2
    X[:, 0] += 3 * y
    model = RandomSubsetClassifier(3, 40, "cv", random_state=0).fit(X, y)
    assert model.weights_[(model.subsets_ == 0).any(1)].sum() > 0.95


@pytest.mark.parametrize("shape", [(30, 400), (400, 30), (300, 300)])
@pytest.mark.parametrize("scale", [False, True])
def test_pca_matches_scikit_learn(shape, scale, device, rng):
    X = rng.normal(size=shape) * rng.lognormal(size=shape[1]) + 100
    new = X[:5] + rng.normal(size=(5, shape[1]))
    divisor = X.std(0, ddof=1) if scale else 1
    ours, theirs = PCA(scale=scale, device=device), ReferencePCA(svd_solver="full").fit(X / divisor)
    scores, rank = ours.fit_transform(X), min(shape[0] - 1, shape[1])
    assert ours.n_components_ == rank
    signs = np.sign((ours.components_ * theirs.components_[:rank]).sum(1))
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_[:rank], rtol=1e-6)
    np.testing.assert_allclose(ours.transform(new) * signs, theirs.transform(new / divisor)[:, :rank], atol=1e-5)
    np.testing.assert_allclose(ours.inverse_transform(scores), X, atol=1e-6)
    assert (np.take_along_axis(scores, np.abs(scores).argmax(0)[None], 0) > 0).all()


def test_pca_drops_what_lies_beyond_the_rank_and_keeps_its_signs(rng):
    X = pd.DataFrame((rng.normal(size=(20, 3)) @ rng.normal(size=(3, 50))).astype(np.float32))
    X[0] = np.float32(0.1)
    pca = PCA(10, scale=True).fit(X)
    assert list(pca.get_feature_names_out()) == ["pca0", "pca1", "pca2"]
    np.testing.assert_allclose(PCA(scale=True).fit(X[::-1]).components_, pca.components_, atol=1e-9)


@pytest.mark.parametrize("numbered", [False, True])
def test_labels_in_another_order_than_the_samples_are_refused(numbered, planted):
    X, y = (each.set_axis(np.arange(500, 560)) if numbered else each for each in planted)
    classifier = RandomSubsetClassifier(random_state=0)
    with pytest.raises(InputError, match=r"y\.loc\[X\.index\]"):
        classifier.fit(X, y[::-1])
    with pytest.raises(InputError, match="disagree"):
        cross_val_predict(classifier, X, y.sample(frac=1, random_state=0))
    with pytest.raises(InputError, match="groups"):
        classifier.fit(X, y, groups=y[::-1])
    by_position = cross_val_predict(classifier, X, y.to_numpy())
    assert list(cross_val_predict(classifier, X, y.reset_index(drop=True))) == list(by_position)


def test_sequencing_depth_is_not_the_signal(rng):
    y = np.arange(80) % 2
    counts = rng.poisson(rng.lognormal(3, 2, 1500) * rng.gamma(10, 0.1, (80, 1500)) * np.where(y, 3, 1)[:, None])

    def auc(**options):
        return cross_val_score(GuidedSubsetClassifier(0, **options), counts, y, scoring="roc_auc").mean()

    assert auc() < 0.7 and auc(value_transform="none") > 0.95


def test_another_scale_stops_an_estimator(planted):
    X, y = planted
    classifier = GuidedSubsetClassifier(0).fit(X, y)
    with pytest.raises(InputError, match=r"(?s)different scale.*allow_other_scale=True"):
        classifier.predict(2**X)
    with pytest.raises(InputError, match="lack most of their values"):
        classifier.predict(X[:3] * np.nan)
    with pytest.warns(UserWarning, match="different scale"):
        assert len(classifier.set_params(allow_other_scale=True).predict(2**X)) == 60


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda each: type(each).__name__)
def test_a_sparse_matrix_gives_what_a_dense_one_does(classifier, planted):
    X, y = (2 ** planted[0].to_numpy() / 100).round(), planted[1]
    dense = classifier.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(classifier.fit(csr_array(X), y).predict_proba(csc_matrix(X)), dense, atol=1e-5)


def test_integer_gene_ids_are_ids(planted, tmp_path):
    X, y = planted[0].set_axis(np.arange(300) + 1, axis=1), planted[1]
    classifier = GuidedSubsetClassifier(0).fit(X, y)
    save_model(classifier, tmp_path / "model.h5")
    said = load_model(tmp_path / "model.h5").predict(X.iloc[:, ::-1])
    np.testing.assert_allclose(said["probability_case"], classifier.predict_proba(X)[:, 0], atol=1e-9)
    with pytest.raises(InputError, match="not those that it was fitted on"):
        classifier.predict(X.iloc[:, ::-1])


def test_the_guided_model_warns_of_a_failed_fit(planted, monkeypatch):
    solve = solver.solve

    def failing(*arguments, **options):
        fits = solve(*arguments, **options)
        fits.status[0] = Status.OUT_OF_ITERATIONS
        return fits

    monkeypatch.setattr(solver, "solve", failing)
    with pytest.warns(ConvergenceWarning, match="2 regressions did not converge"):
        GuidedSubsetClassifier(0).fit(*planted)
    with pytest.warns(UserWarning, match="did not converge"):
        assert "did not converge" in str(evaluate(*planted, repeats=1, permutations=0).verdict)


def test_mistakes_say_what_to_pass(planted, tmp_path):
    X, y = planted
    with pytest.raises(InputError, match=r"not numeric: sex\. .*covariates"):
        GuidedSubsetClassifier().fit(X.assign(sex="M"), y)
    with pytest.raises(InputError, match="to_frame"):
        GuidedSubsetClassifier().fit(make_synthetic(60, 30), y)
    with pytest.raises(InputError, match="not a Pipeline"):
        save_model(make_pipeline(RandomSubsetClassifier()).fit(X, y), tmp_path / "model.h5")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, forking is unsafe in itself")
@pytest.mark.parametrize("first", ["load_leukemia().expression.log2()", "job(0)"])
def test_forked_workers_can_fit(first, tmp_path):
    make_synthetic(100, 2000).to_frame().to_csv(tmp_path / "table.csv")
    script = (
        "import multiprocessing, numpy as np; from cage_torch import *\n"
        "X = read_cohort('table.csv').to_frame()\n"
        "def job(seed): return GuidedSubsetClassifier(seed, 'cpu').fit(X, np.arange(100) % 2).n_features_in_\n"
        f"{first}\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool: print(pool.map_async(job, [0, 1]).get(60))"
    )
    assert python("-c", script, cwd=tmp_path).stdout.strip() == "[2000, 2000]"
