import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from cage_torch import InputError, PanelClassifier, load_model, make_synthetic, save_model
from cage_torch.model.covariate_check import Range

COVARIATES = ["age", "sex", "smoker"]


@pytest.fixture(scope="module")
def patients():
    cohort, rng = make_synthetic(60, 30), np.random.default_rng(0)
    clinical = {"age": rng.normal(55, 9, 60), "sex": ["F", "M"] * 30, "smoker": rng.integers(2, size=60)}
    return cohort.to_frame().assign(**clinical), cohort.samples["label"]


@pytest.fixture(scope="module")
def panel(patients):
    return PanelClassifier(3, 0, covariates=COVARIATES).fit(*patients)


@pytest.mark.parametrize(
    ("name", "value"), [("age", 660), ("age", 999), ("age", -1), ("age", 0.55), ("sex", "female"), ("smoker", 2)]
)
def test_a_covariate_written_otherwise_stops_a_saved_model(patients, panel, tmp_path, name, value):
    save_model(panel, tmp_path / "model.h5")
    model, new = load_model(tmp_path / "model.h5"), patients[0].assign(**{name: value})
    with pytest.raises(InputError, match=rf"(?s)'{name}'.*{new.index[0]} \({value}\).*allow_other_scale"):
        model.predict(new[:1])
    with pytest.raises(InputError, match=f"'{name}'"):
        panel.predict(new)
    with pytest.warns(UserWarning, match=f"'{name}'"):
        assert len(model.predict(new, allow_other_scale=True)) == len(new)


@pytest.mark.filterwarnings("error")
def test_unusual_and_missing_values_pass(patients, panel):
    new = patients[0][:3].assign(age=[18, 101, np.nan], sex=["f", " M", None])
    assert len(panel.model_.predict(new)) == 3


def test_a_rare_category_is_warned_of_and_stops_no_fold(patients, panel):
    X, y = patients
    X = X.assign(sex=["other", *X["sex"][1:]])
    with pytest.warns(UserWarning, match=r"1 of 60 samples.*\(other\)"):
        panel.model_.predict(X)
    with pytest.warns(UserWarning, match=r"1 of 1 samples.*\(other\)"):
        assert len(cross_val_predict(panel, X[:12], y[:12], cv=LeaveOneOut())) == 12


@pytest.mark.parametrize("tail", [0.3, 1, 2])
def test_a_long_tail_is_not_far(rng, tail):
    far = []
    for values in rng.lognormal(0, tail, (200, 100)):
        span = Range.of(values[:80])
        far.append(not pd.Series(values[80:]).between(span.least, span.most).all())
    assert np.mean(far) <= 0.01
