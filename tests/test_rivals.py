"""The elastic net against R and an unpenalised fit, and the forest against scikit-learn's untuned one."""

import csv

import numpy as np
import pytest
import statsmodels.api as sm
from reference.make_cv_glmnet import SHAPES, STORED, problem
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from cage_torch.learners.rivals import random_forest
from cage_torch.learners.rivals.elastic_net import ElasticNet
from cage_torch.learners.rivals.random_forest import RandomForest

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=[ElasticNet, RandomForest])
def rival(request, monkeypatch):
    """Each rival, the forest with few trees so that it is quick."""
    monkeypatch.setattr(random_forest, "TREES", 40)
    monkeypatch.setattr(random_forest, "TUNING_TREES", 10)
    return request.param


def five_folds(y):
    return np.arange(len(y)) % 5


def separated(rng, y, features):
    """Values whose class means lie far apart, and are the same at every call."""
    in_order = np.tile(5.0 * np.arange(y.max() + 1)[:, None], features)
    means = np.random.default_rng(1).permuted(in_order, axis=0)
    return means[y] + rng.normal(size=(len(y), features))


@pytest.mark.parametrize("name", SHAPES)
def test_elastic_net_gives_the_probabilities_of_cv_glmnet(name):
    stored = {line[0]: line[1:] for line in csv.reader(STORED.read_text().splitlines())}
    X, y, folds, new = problem(name)
    probabilities = ElasticNet(0).fit(X, y, folds).predict_proba(new)
    np.testing.assert_allclose(probabilities.ravel(), np.array(stored[name], float), atol=1e-5)


def test_a_covariate_is_not_drowned_by_the_genes(rng):
    X = rng.normal(size=(200, 600))
    y = rng.binomial(1, expit(X[:, -1]))
    slope = sm.Logit(y, sm.add_constant(X[:, -1])).fit(disp=False).params[1]
    as_covariate = ElasticNet(0, unpenalised=1).fit(X, y, five_folds(y))
    as_gene = ElasticNet(0).fit(X, y, five_folds(y))
    assert as_covariate.coefficients[-1, 1] == pytest.approx(slope, rel=0.15)
    assert as_gene.coefficients[-1, 1] < 0.7 * slope


def test_genes_still_enter_beside_a_strong_covariate(rng):
    X = rng.normal(size=(150, 300))
    y = rng.binomial(1, expit(2 * X[:, 0] + 3 * X[:, -1]))
    assert ElasticNet(0, unpenalised=1).fit(X, y, five_folds(y)).coefficients[0, 1] > 0.5


@pytest.mark.parametrize("genes", [0, 50])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_covariate_that_separates_the_classes_is_fitted(rng, genes, classes):
    y = np.arange(42) % classes
    X = np.column_stack([rng.normal(size=(42, genes)), y == 1, y == 0])
    probabilities = ElasticNet(0, unpenalised=2).fit(X, y, five_folds(y)).predict_proba(X)
    assert log_loss(y, probabilities) < 0.05
    assert probabilities.min() > 1e-9


@pytest.mark.parametrize(
    ("sizes", "features"),
    [([20, 20], 1), ([30, 2], 20), ([15, 15, 2], 20), ([6] * 10, 20)],
    ids=["one column", "a class of two", "a third class of two", "ten classes"],
)
@pytest.mark.parametrize("constant_columns", [0, 3])
def test_awkward_training_sets_are_learned(rival, rng, sizes, features, constant_columns):
    y = np.repeat(np.arange(len(sizes)), sizes)
    constants = np.full((len(y), constant_columns), 0.1)
    X, new = (np.hstack([separated(rng, y, features), constants]) for _ in range(2))
    probabilities = rival(0).fit(X, y, five_folds(y)).predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() > 0
    assert log_loss(y, probabilities) < 0.8 * log_loss(y, np.tile(np.bincount(y) / len(y), (len(y), 1)))


@pytest.mark.parametrize("sizes", [[2, 20, 20], [20, 2, 20]])
def test_a_class_that_lies_within_one_fold_keeps_its_column(rival, rng, sizes):
    y = np.repeat(np.arange(3), sizes)
    folds = np.where(y == np.argmin(sizes), 0, five_folds(y))
    model = rival(0).fit(separated(rng, y, 20), y, folds)
    np.testing.assert_array_equal(model.predict_proba(separated(rng, y, 20)).argmax(axis=1), y)


def test_folds_that_each_hold_one_class_give_no_certainty(rival, rng):
    y = np.repeat([0, 1], [6, 2])
    X = separated(rng, y, 5)
    np.testing.assert_allclose(rival(0).fit(X, y, folds=y).predict_proba(X), [[0.75, 0.25]] * 8, atol=1e-3)


@pytest.mark.parametrize("column", [np.full(40, 0.1), np.arange(40) % 2], ids=["constant", "same in each class"])
def test_values_that_say_nothing_give_the_class_frequencies(rival, column):
    y = np.repeat([0, 1], [30, 10])
    X = column[:, None].astype(float)
    np.testing.assert_allclose(rival(0).fit(X, y, five_folds(y)).predict_proba(X), [[0.75, 0.25]] * 40, atol=0.03)


def test_replicates_of_patients_do_not_make_noise_look_like_signal(rival, rng):
    patients = np.repeat(np.arange(40), 3)
    X = rng.normal(size=(40, 100))[patients] + rng.normal(0, 0.1, (120, 100))
    model = rival(0).fit(X, patients % 2, folds=patients % 5)
    new = model.predict_proba(rng.normal(size=(200, 100)))
    assert -np.log(new).mean() < 1.1 * np.log(2)


def test_a_fit_leaves_its_input_alone_and_does_not_depend_on_threads(rival):
    X, y, folds, new = problem("wide")
    given = np.asfortranarray(X)
    one, two = (rival(3, threads).fit(given, y, folds).predict_proba(new) for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_array_equal(given, X)


def test_the_forest_beats_an_untuned_one_on_a_sparse_signal(rng):
    y = np.arange(460) % 2
    X = rng.normal(size=(460, 300))
    X[:, :5] += 1.5 * y[:, None]
    model = RandomForest(0).fit(X[:60], y[:60], five_folds(y[:60]))
    untuned = RandomForestClassifier(500, random_state=0).fit(X[:60], y[:60])
    assert len(model.forest.estimators_) == 500
    assert log_loss(y[60:], model.predict_proba(X[60:])) < 0.7 * log_loss(y[60:], untuned.predict_proba(X[60:]))
