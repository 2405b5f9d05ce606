"""Fitting and predicting many training sets at once gives what each would alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cage_torch import evaluate, make_synthetic
from cage_torch.device import Compute
from cage_torch.engine.selecting import largest
from cage_torch.learners.averaging.learner import Averaging
from cage_torch.learners.cage.learner import Cage
from cage_torch.learners.guided.learner import Guided
from cage_torch.learners.panel.learner import Panel
from cage_torch.learners.registry import EXPERIMENTS
from cage_torch.learners.stacks import predict_all
from cage_torch.learners.training import Table
from cage_torch.outcomes.question import Question
from cage_torch.study.dataset import define_dataset
from cage_torch.study.splits import whole

QUESTIONS = {
    "classes": Question("label"),
    "three classes": Question("third"),
    "measurement": Question("size"),
    "survival": Question(time="months", event="died"),
}
LEARNERS = {
    "averaging": Averaging(5, 6, "cv"),
    "cage": Cage(max_features=4),
    "guided": Guided(2, 1),
    "panel": Panel(with_curve=True, teacher=Guided(2, 1)),
}
CASES = [
    ("averaging", "classes"),
    ("cage", "classes"),
    *((name, each) for name in ("guided", "panel") for each in QUESTIONS),
]


@pytest.mark.parametrize(("name", "question"), CASES)
def test_sets_of_unequal_size_are_fitted_and_scored_as_each_would_be_alone(name, question, rng, device):
    cohort = make_synthetic(70, 80, 8, 1.2)
    X = cohort.expression.numpy().copy()
    signal = X[:, :8].sum(1) + (cohort.samples["label"] == "case") * 3
    columns = {"size": signal, "third": np.array(["a", "b", "c"])[signal.argsort().argsort() % 70 // 24]}
    columns |= {"months": np.ceil(signal.rank() / 3), "died": (rng.random(70) < 0.7).astype(int)}
    kind = EXPERIMENTS[{"measurement": "regression", "survival": "survival"}.get(question, "classify")].outcome_type
    dataset = define_dataset(
        replace(cohort, samples=cohort.samples.assign(**columns)), QUESTIONS[question], outcome_type=kind
    )
    X[rng.random(X.shape) < 0.03] = np.nan
    compute, age = Compute.choose(device), rng.normal(size=(70, 1)) if name in ("guided", "panel") else None
    table, everyone = Table(compute.tensor(X.T).contiguous(), compute), whole(dataset, 0).training_set(dataset, age)
    kept = [rng.random(70) < share for share in (0.5, 0.9, 0.7)]
    sets, tested = [everyone.take(each) for each in kept], [np.flatnonzero(~each) for each in kept]

    def predictions(part):
        fits = LEARNERS[name].fit(table, sets[part])
        predictors = [fit.variants.predictor if fit.variants else fit.predictor for fit in fits]
        return predict_all(
            predictors, table, tested[part], None if age is None else [age[each] for each in tested[part]]
        )

    for number, together in enumerate(predictions(slice(None))):
        np.testing.assert_allclose(together, predictions(slice(number, number + 1))[0], atol=2e-3, rtol=1e-3)


def test_training_sets_on_both_sides_of_a_step_in_subset_size():
    """Five folds of 281 leave 224 or 225 to train on, and subsets double at 225."""
    study = evaluate(make_synthetic(281, 60, 5, 1.5), repeats=1, permutations=0)
    assert set(study.tables["metrics"]["n_train"]) == {224, 225}
    assert study.estimates.query("model == 'guided_subsets' and metric == 'auc'")["estimate"].item() > 0.9


@given(st.lists(st.sampled_from([-np.inf, -2.5, -1, 0, 0.1, 1, 3e9, np.inf]), min_size=1, max_size=40), st.data())
def test_of_values_that_tie_but_for_rounding_the_earlier_is_the_larger(values, data):
    count, values = data.draw(st.integers(1, len(values))), np.array(values, float)
    rounded = torch.tensor(values * (1 + np.resize([3e-16, 0, -3e-16], len(values))))
    expected = np.argsort(-values, kind="stable")[:count]
    assert largest(rounded, count, ranked=True).tolist() == list(expected)
    assert largest(rounded, count).tolist() == sorted(expected)


def test_cage_fits_no_component_that_only_rounding_made():
    cohort = make_synthetic(50, 1500, 12, 1.2)
    X, y = cohort.to_frame() + 100, cohort.samples["label"]
    batch = np.where(np.arange(50) % 8, y == "case", y != "case")
    metrics = evaluate(X, y, experiment="cage", batch=batch, folds=2, permutations=0).tables["metrics"]
    curves = metrics[metrics["method"].str.endswith("pcs", na=False)]
    assert (curves["n_features"] <= curves["n_train"] - 2).all() and (curves["n_features"] == 23).any()


def test_a_baseline_does_not_stop_a_study_that_trains_on_one_group():
    cohort = make_synthetic(50, 200, 10, 1.5)
    study = evaluate(cohort, "label", experiment="averaging", repeats=4, group=np.repeat(list("abc"), [30, 14, 6]))
    assert study.metrics.query("model == 'technical_only'")["log_loss"].notna().sum() == 4
