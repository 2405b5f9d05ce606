from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn import metrics

from cage_torch import evaluate, make_synthetic
from cage_torch.device import Compute
from cage_torch.folds import k_folds, partition, permute
from cage_torch.learners.averaging.learner import Averaging
from cage_torch.learners.cage.learner import Cage
from cage_torch.learners.guided.learner import Guided
from cage_torch.learners.learner import Contender, Entry
from cage_torch.learners.matryoshka.vote import Vote
from cage_torch.outcomes.classes.metrics import score
from cage_torch.outcomes.classes.outcome import TWO_CLASSES
from cage_torch.outcomes.question import Question
from cage_torch.study import verdict
from cage_torch.study.dataset import define_dataset
from cage_torch.study.evaluator import Evaluator
from cage_torch.study.plan import Plan
from cage_torch.study.splits import splits_of

SEEDS = st.integers(0, 2**32 - 1)
METHODS = {
    "averaging": {"subset_size": 10, "n_candidates": 5, "weighting": "cv"},
    "classify": {"n_candidates": 3, "inner_repeats": 1},
    "cage": {"max_features": 3, "inner_folds": 3},
}
AVERAGING = {"subset_size": 20, "n_candidates": 5}


def study_of(cohort, experiment="averaging", model=AVERAGING, **options):
    plan = {"scheme": "cv", "repeats": 1, "permutations": 0}
    return evaluate(cohort, "label", experiment=experiment, model=model, **plan | options)


def estimates(study):
    return study.main.rows(study.estimates).set_index("metric")


@given(SEEDS, st.integers(2, 4))
def test_metrics_match_scikit_learn_with_ties_and_weights(seed, classes):
    rng = np.random.default_rng(seed)
    y, weights = rng.permutation(np.arange(25) % classes), rng.random(25)
    log_proba = log_softmax(rng.normal(size=(6, classes)), 1)[rng.integers(6, size=25)]
    said, called, options = np.exp(log_proba), log_proba.argmax(1), {"sample_weight": weights}
    scores = said[:, 1] if classes == 2 else said
    expected = {
        "accuracy": metrics.accuracy_score(y, called, **options),
        "sensitivity": metrics.recall_score(y, called, average="binary" if classes == 2 else "macro", **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called, **options),
        "auc": metrics.roc_auc_score(y, scores, multi_class="ovr", **options),
        "log_loss": metrics.log_loss(y, said, **options),
    }
    if classes == 2:
        expected["specificity"] = metrics.recall_score(y, called, pos_label=0, **options)
        expected["brier"] = metrics.brier_score_loss(y, scores, **options)
    ours = score(log_proba[None], y, weights[None])
    assert {name: ours[name][0] for name in expected} == pytest.approx(expected)


@given(SEEDS, st.integers(2, 40))
def test_many_models_or_many_weightings_get_each_ones_own_auc(seed, levels):
    rng = np.random.default_rng(seed)
    y, weights = rng.permutation(np.arange(20) % 2), rng.random((3, 20))
    log_proba = log_softmax(rng.normal(size=(levels, 2)), 1)[rng.integers(levels, size=(3, 20))]
    by_model = [metrics.roc_auc_score(y, each[:, 1]) for each in log_proba]
    by_weighting = [metrics.roc_auc_score(y, log_proba[0, :, 1], sample_weight=each) for each in weights]
    assert score(log_proba, y)["auc"] == pytest.approx(by_model)
    assert score(log_proba[:1], y, weights)["auc"] == pytest.approx(by_weighting)


def test_the_model_that_checks_a_validation_cohort_is_the_one_that_is_tested(planted, monkeypatch):
    (X, y), sizes, fit = planted, [], Averaging.fit

    def counted(self, table, sets):
        sizes.extend(len(each.samples) for each in sets)
        return fit(self, table, sets)

    monkeypatch.setattr(Averaging, "fit", counted)
    options = {"experiment": "averaging", "model": AVERAGING, "repeats": 1, "permutations": 0}
    study = evaluate(X[:40], y[:40], validation=X[40:], validation_label=y[40:], **options)
    assert sizes.count(40) == 1
    said = study.main.rows(study.predictions)["probability_case"]
    np.testing.assert_allclose(said, study.model.predict(X[40:])["probability_case"], atol=1e-5)


@pytest.mark.parametrize(("auc_advantage", "first"), [(0.01, "(AUC"), (-0.01, "(log-loss")])
def test_a_rivals_sentence_leads_with_the_figure_that_it_rests_on(auc_advantage, first):
    main, rival = Entry("main", "Main"), Entry("other", "Other")
    paired = [("auc", auc_advantage, -0.05, 0.05), ("log_loss", 0.1, 0.05, 0.15)]
    figures = [(each.name, metric, 0.5, 0, 0, 1) for each in (main, rival) for metric in ("auc", "log_loss")]
    study = SimpleNamespace(
        main=main,
        outcome=TWO_CLASSES,
        comparisons=pd.DataFrame(paired, columns=["metric", "advantage", "low", "high"]).assign(rival="other"),
        estimates=pd.DataFrame(figures, columns=["model", "metric", "estimate", "sd", "low", "high"]),
    )
    assert f"does worse than this model {first}" in verdict._against(study, rival)


def test_log_loss_is_not_clipped():
    assert score(np.array([[[0, -800.0], [0, -800.0]]]), np.array([0, 1]))["log_loss"][0] == 400


@given(SEEDS, st.integers(20, 90), st.integers(2, 6))
def test_partitions_are_stratified_and_keep_groups_whole(seed, samples, folds):
    rng = np.random.default_rng(seed)
    labels, alone, groups = rng.integers(3, size=samples), np.arange(samples), rng.integers(15, size=samples)
    fold, test = k_folds(labels, alone, folds, rng), partition(labels, alone, (0.6, 0.4), rng) == 1
    for k in set(labels):
        assert np.ptp(np.bincount(fold[labels == k], minlength=folds)) <= 1
        assert abs(test[labels == k].sum() - 0.4 * (labels == k).sum()) < 1
    grouped = k_folds(labels, groups, folds, rng)
    assert len(set(zip(groups, grouped, strict=True))) == len(set(groups)) and len(set(grouped)) == folds


def test_outer_and_inner_splits_keep_patients_and_named_groups_together(rng):
    cohort = make_synthetic(90, 30)
    cohort.samples["patient"], cohort.samples["site"] = np.arange(90) // 2, np.arange(90) // 9
    dataset = define_dataset(cohort, Question("label", group="site"))
    for plan in (Plan("cv", folds=3), Plan("holdout")):
        for split in splits_of(dataset, plan, 0, 0) + splits_of(dataset, plan, 0, 0, permutation=1):
            sides = [(split.train, split.test)] + [
                (a.samples, b.samples) for a, b in split.training_set(dataset).inner_splits(3)
            ]
            for column in (cohort.samples["patient"], cohort.samples["site"]):
                assert all(set(column.iloc[a]).isdisjoint(column.iloc[b]) for a, b in sides)


def test_permutation_moves_pure_groups_whole_and_shuffles_mixed_ones_within(rng):
    groups = np.array([0, 0, 0, 1, 1, 2, 3, 3, 4, 4, 4, 4])
    patients = np.array([0, 0, 0, 1, 1, 2, 3, 3, 4, 4, 5, 5])
    labels = np.array([1, 1, 1, 0, 0, 0, 0, 1, 0, 0, 1, 1])
    drawn = {tuple(labels[permute(labels, groups, patients, rng)]) for _ in range(300)}
    assert len(drawn) == 3 * 2 * 2
    assert all(len(set(each[:3])) == 1 and each[6] != each[7] and each[8] == each[9] != each[10] for each in drawn)


def test_covariates_stay_with_the_labels_in_a_permutation():
    cohort = make_synthetic(30, 30)
    cohort.samples["marker"] = (cohort.samples["label"] == "case") * 1.0
    dataset = define_dataset(cohort, Question("label", covariates="marker"))
    training = splits_of(dataset, Plan(), 0, 0, permutation=1)[0].training_set(dataset, dataset.covariates)
    assert (training.covariates[:, 0] == training.targets).all() and (
        training.targets != dataset.targets[training.samples]
    ).any()


@pytest.mark.parametrize("method", METHODS)
def test_validation_samples_and_labels_change_nothing_that_is_fitted(method):
    models, external = [], np.arange(50) >= 35
    for tamper in (False, True):
        cohort = make_synthetic(50, 80, 5, 2.0)
        cohort.expression[::7, ::5] = np.nan
        if tamper:
            cohort.expression[35:] = 2 ** cohort.expression[35:].flip(1)
            cohort.samples.loc[external, "label"] = "case"
        cohort.samples["part"] = external
        models.append(study_of(cohort, method, METHODS[method], validation={"part": True}).model)
    assert models[0].transform == models[1].transform and models[0].about == models[1].about
    for name, tensor in models[0].predictor.tensors().items():
        np.testing.assert_array_equal(tensor, models[1].predictor.tensors()[name])


def test_a_tiny_cohort_gets_folds_that_each_hold_both_classes():
    metrics = study_of(make_synthetic(6, 30), folds=5).metrics
    assert metrics["split"].nunique() == 3 and metrics["auc"].notna().all()


def test_twin_samples_do_not_flatter():
    cohort = make_synthetic(60, 300, 0)
    cohort.expression[30:] = cohort.expression[:30]
    cohort.samples.iloc[30:, 0] = cohort.samples.iloc[:30, 0].to_numpy()
    assert estimates(study_of(cohort, model={}, repeats=2)).loc["auc", "estimate"] < 0.8


@pytest.mark.parametrize(
    "learner",
    [Averaging(10, 5, "cv"), Guided(3, 1), Cage(max_features=3, folds=3), Vote(3)],
    ids=lambda each: type(each).__name__,
)
def test_auc_on_noise_averages_a_half(learner):
    def auc(seed):
        dataset = define_dataset(make_synthetic(40, 400, 0, seed=seed), Question())
        splits = splits_of(dataset, Plan(folds=3), seed, 0)
        scored = Evaluator(dataset, seed, Compute.choose()).score(Contender(Entry("model", ""), learner), splits)
        return np.mean([row["auc"] for row in scored.metrics if row["model"] == "model"])

    assert np.mean([auc(seed) for seed in range(30)]) == pytest.approx(0.5, abs=0.075)


def test_the_permutation_test_holds_its_level_and_finds_a_signal():
    def p(seed, planted):
        return study_of(
            make_synthetic(30, 100, planted, 2.0, seed=seed), folds=3, permutations=19
        ).permutation_test.p_value

    null = np.array([p(seed, 0) for seed in range(40)])
    assert (null <= 0.05).sum() <= 5 and null.mean() == pytest.approx(0.5, abs=0.15) and p(0, 30) == 1 / 20


def test_intervals_cover_the_truth_on_noise():
    found = [estimates(study_of(make_synthetic(40, 200, 0, seed=seed), repeats=2)).loc["auc"] for seed in range(30)]
    assert sum(each["low"] <= 0.5 <= each["high"] for each in found) >= 26


def test_intervals_narrow_with_patients_but_not_with_repeats():
    def width(samples, repeats, effect=0.6):
        rows = estimates(study_of(make_synthetic(samples, 100, 20, effect), repeats=repeats))
        return (rows["high"] - rows["low"])[["accuracy", "auc", "log_loss"]]

    assert (width(60, 40) > 0.85 * width(60, 8)).all() and (width(600, 1) < 0.5 * width(60, 1)).all()
    assert (width(60, 3, effect=9) > 0.04).all()


def test_planted_genes_come_out_on_top():
    cohort = make_synthetic(120, 2000, 6, 1.6)
    top = study_of(cohort, "classify", {}).genes.head(6).set_index("gene")
    assert top.index.str.startswith("planted").all() and (top["stability"] == 1).all()
    higher = cohort.to_frame()[top.index].groupby(cohort.samples["label"]).mean().idxmax() == "case"
    assert list(top["direction"]) == [f"{'higher' if up else 'lower'} in case" for up in higher]


def test_a_split_depends_on_its_own_number_alone():
    dataset = define_dataset(make_synthetic(30, 30), Question())
    one, other = (splits_of(dataset, replace(Plan(), repeats=repeats), 0, 1)[0].test for repeats in (2, 9))
    assert list(one) == list(other) != list(splits_of(dataset, Plan(), 1, 1)[0].test)
