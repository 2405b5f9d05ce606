import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from cage_torch import GuidedSubsetClassifier, InputError, RandomSubsetClassifier, make_synthetic


def halves(train, *arguments, **options):
    cohort = make_synthetic(train + 600, *arguments, **options)
    X, y = cohort.expression.numpy(), cohort.samples["label"].to_numpy()
    return X[:train], y[:train], X[train:], y[train:]


@pytest.mark.parametrize("signal", [(5, 1.3), (400, 0.4)], ids=["sparse", "dense"])
def test_it_beats_uniform_subsets(signal, device):
    X, y, new, truth = halves(100, 2000, *signal)
    guided, uniform = (
        log_loss(truth, model(random_state=0, device=device).fit(X, y).predict_proba(new))
        for model in (GuidedSubsetClassifier, RandomSubsetClassifier)
    )
    assert guided < uniform - 0.1


def test_its_probabilities_are_calibrated():
    said, happened = [], []
    for seed in range(6):
        X, y, new, truth = halves(120, 1000, 10, 0.7, seed=seed)
        said += list(GuidedSubsetClassifier(0).fit(X, y).predict_log_proba(new) @ [1, -1])
        happened += list(truth == "case")
    assert LogisticRegression(C=1e6).fit(np.c_[said], happened).coef_[0, 0] == pytest.approx(1, abs=0.25)


def test_on_noise_it_falls_back_to_the_class_shares(rng):
    y = (np.arange(80) < 20).astype(int)
    said = [
        GuidedSubsetClassifier(0).fit(rng.normal(size=(80, 2000)), y).predict_proba(rng.normal(size=(100, 2000)))
        for _ in range(8)
    ]
    assert np.abs(np.array(said)[..., 1] - 0.25).mean() < 0.04


def test_five_classes_one_of_them_rare(device):
    X, y, new, truth = halves(200, 500, 50, 2.5, n_classes=5)
    keep = (y != "class_5") | ((y == "class_5").cumsum() <= 4)
    model = GuidedSubsetClassifier(0, device).fit(X[keep], y[keep])
    assert (model.predict(new) == truth).mean() > 0.9 and model.coef_.shape == (5, 500)
    np.testing.assert_allclose(model.predict_proba(new).sum(1), 1)


def test_a_class_of_one_does_not_break_it(rng):
    said = (
        GuidedSubsetClassifier(0).fit(rng.normal(size=(21, 50)), [0] * 20 + [1]).predict_proba(rng.normal(size=(9, 50)))
    )
    assert (said[:, 0] > 0.7).all()


def test_numeric_and_categorical_covariates_are_used(rng):
    frame = pd.DataFrame(rng.normal(size=(900, 300))).add_prefix("g")
    frame["age"], frame["smoker"] = (
        rng.normal(60, 10, 900),
        rng.choice(["never", "Former", "former ", "current"], 900),
    )
    risk = expit((frame["age"] - 60) / 6 + 3 * (frame["smoker"] == "current") - 0.7 + 1.5 * frame["g0"])
    y = rng.random(900) < risk
    frame.loc[::40, ["age", "smoker"]] = np.nan
    model = GuidedSubsetClassifier(0, covariates=["age", "smoker"]).fit(frame[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(frame[300:])) < log_loss(y[300:], risk[300:]) + 0.08
    assert model.feature_importances_.argmax() == 0
    with pytest.raises(InputError, match="'smoker' has values that training"):
        model.predict_proba(frame.assign(smoker="pipe"))
    with pytest.warns(UserWarning, match="smoker"):
        assert np.isfinite(model.set_params(allow_other_scale=True).predict_proba(frame.assign(smoker="pipe"))).all()
    with pytest.raises(InputError, match="'age' is numeric, but sample 0 has 'old'"):
        model.predict(frame.assign(age="old"))


def test_one_wild_value_cannot_swing_a_prediction(planted):
    X, y = planted
    model = GuidedSubsetClassifier(0).fit(X, y)
    np.testing.assert_allclose(
        model.predict_proba(X.assign(planted_1=1e3)), model.predict_proba(X.assign(planted_1=1e9))
    )
