import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve, precision_score

from cage_torch import GuidedSubsetClassifier, InputError, RandomSubsetClassifier, evaluate, load_model, save_model
from cage_torch.learners.panel import classes
from cage_torch.outcomes.classes.decision import Decision, OutOfFold
from cage_torch.outcomes.classes.odds_ratios import odds_ratios
from cage_torch.outcomes.classes.usefulness import net_benefit, precision, predictive_values, rates_at
from cage_torch.outcomes.outcome import Bounded

QUICK = {"repeats": 1, "permutations": 0, "model": {"n_candidates": 2, "inner_repeats": 1}}


def draw(samples, share, seed=0, effect=0.6):
    """Five of forty genes are higher in cases."""
    rng = np.random.default_rng(seed)
    is_case = rng.permutation(samples) < share * samples
    values = rng.normal(size=(samples, 40)) + effect * is_case[:, None] * (np.arange(40) < 5)
    X = pd.DataFrame(values).rename(index=lambda row: f"s{seed}x{row}", columns="g{}".format)
    return X, pd.Series(np.where(is_case, "case", "control"), X.index, name="label")


def figures(study):
    return study.main.rows(study.estimates).set_index("metric")["estimate"]


@pytest.fixture(scope="module")
def rare():
    return evaluate(*draw(200, 0.15), **QUICK)


def test_a_rare_class_is_found_by_default_and_a_half_can_be_had_back(rare, tmp_path):
    half = evaluate(*draw(200, 0.15), **QUICK, threshold=0.5)
    assert figures(rare)["sensitivity"] > 0.55 > 0.3 > figures(half)["sensitivity"]
    assert figures(rare)["log_loss"] == figures(half)["log_loss"]
    said = rare.main.rows(rare.predictions)
    assert ((said["prediction"] == "case") == (said["probability_case"] > 0.15)).all()
    assert np.mean(said["prediction"][said["label"] == "case"] == "case") == pytest.approx(figures(rare)["sensitivity"])

    save_model(rare.model, tmp_path / "model.h5")
    model, new = load_model(tmp_path / "model.h5"), draw(300, 0.15, seed=1)[0]
    for threshold, said in {0.15: model.predict(new), 0.4: model.predict(new, threshold=0.4)}.items():
        assert ((said["prediction"] == "case") == (said["probability_case"] > threshold)).all()
    listed = half.outcome.worst_predicted(half.main.rows(half.predictions)).rows
    assert listed["True class"].value_counts().tolist() == [5, 5]


def test_published_methods_and_estimators_keep_a_half():
    X, y = draw(100, 0.2)
    said = evaluate(X, y, experiment="averaging", repeats=2, model={"subset_size": 5}).predictions
    assert ((said["prediction"] == "case") == (said["probability_case"] > 0.5)).all()
    fitted = GuidedSubsetClassifier(0).fit(X, y)
    assert ((fitted.predict(X) == "case") == (fitted.predict_proba(X)[:, 0] > 0.5)).all()


@pytest.mark.parametrize("rule", ["sensitivity", "specificity"])
def test_an_asked_rate_holds_in_new_patients_whose_labels_it_never_saw(rule):
    (X, y), (new, truth) = draw(800, 0.5, effect=0.9), draw(1500, 0.5, seed=1, effect=0.9)
    study = evaluate(X, pd.concat([y, truth]), **QUICK, folds=2, validation=new, **{rule: 0.9})
    assert figures(study)[rule] == pytest.approx(0.9, abs=0.05)
    assert study.model.predict(new)["prediction"].tolist() == study.main.rows(study.predictions)["prediction"].tolist()
    spoiled = pd.concat([y, truth[::-1].set_axis(truth.index)])
    assert evaluate(X, spoiled, **QUICK, folds=2, validation=new, **{rule: 0.9}).outcome == study.outcome


@pytest.mark.parametrize("rule", ["sensitivity", "specificity"])
def test_a_learned_threshold_gives_the_same_calls_however_each_fit_is_shrunk(rule, monkeypatch):
    (X, y), new = draw(100, 0.15), draw(500, 0.15, seed=1)[0]
    settings = QUICK | {"experiment": "panel", "model": {"n_genes": 5}, "folds": 2, rule: 0.9}
    usual, fit_scaling = evaluate(X, y, **settings), classes.fit_scaling

    def flatter_on_everyone(held, targets, sets, compute):
        link = fit_scaling(held, targets, sets, compute)
        return link._replace(slope=link.slope / 5) if len(sets[0].samples) == len(X) else link

    monkeypatch.setattr(classes, "fit_scaling", flatter_on_everyone)
    said, shrunk = usual.model.predict(new), evaluate(X, y, **settings).model.predict(new)
    assert shrunk["probability_case"].std() < said["probability_case"].std() / 3
    assert shrunk["prediction"].equals(said["prediction"]) and said["prediction"].nunique() == 2


def test_a_saved_model_that_calls_everyone_alike_is_owned_up_to():
    settings = QUICK | {"experiment": "panel", "model": {"n_genes": 1}, "folds": 2}
    X, y = draw(100, 0.3)
    for rate, is_useless in ((0.99, True), (0.6, False)):
        study = evaluate(X, y, **settings, specificity=rate)
        assert (study.model.predict(X)["prediction"].nunique() == 1) == is_useless
        assert ("calls every training patient 'control'" in " ".join(study.verdict.details)) == is_useless


def test_a_learned_threshold_is_unbiased_with_few_cases(rng):
    targets, reached = np.arange(200) < 15, []
    for _ in range(400):
        log_odds = rng.normal(size=200) + targets
        tested = OutOfFold(log_odds, targets.astype(int), np.ones(200))
        threshold = Decision(sensitivity=0.8).learn(tested)
        reached.append(np.mean(rng.normal(size=200) + 1 > threshold))
    assert np.mean(reached) == pytest.approx(0.8, abs=0.02)


def test_a_prevalence_restates_probabilities_and_predictive_values_but_no_call():
    (X, y), new = draw(300, 0.5), draw(2000, 0.05, seed=1)[0]
    plain, restated = evaluate(X, y, **QUICK), evaluate(X, y, **QUICK, prevalence=0.05)
    before, after = plain.model.predict(new), restated.model.predict(new)
    assert before["probability_case"].mean() > 0.3 and after["probability_case"].mean() == pytest.approx(
        0.05, abs=0.015
    )
    assert np.allclose(logit(after["probability_case"]), logit(before["probability_case"]) + logit(0.05))
    assert before["prediction"].equals(after["prediction"])
    pd.testing.assert_frame_equal(plain.model.predict(new, prevalence=0.05), after)
    pd.testing.assert_frame_equal(restated.model.predict(new, prevalence=0.5), before)
    assert plain.main.rows(plain.predictions)["prediction"].equals(
        restated.main.rows(restated.predictions)["prediction"]
    )

    found = figures(restated)
    true, false = 0.05 * found["sensitivity"], 0.95 * (1 - found["specificity"])
    assert found["ppv"] == pytest.approx(true / (true + false))
    assert found["npv"] == pytest.approx((0.95 - false) / (1 - true - false))
    assert found.drop(["ppv", "npv"]).equals(figures(plain).drop(["ppv", "npv"]))


def test_no_false_call_among_few_controls_does_not_promise_a_high_ppv():
    ppv = predictive_values(Bounded(0.9, 0.75, 0.97), Bounded(1, 0.9, 1), 0.05)["ppv"]
    assert ppv.estimate == 1 and ppv.low == pytest.approx(0.045 / (0.045 + 0.095), abs=0.01)


def test_aligned_calls_still_weigh_the_classes_equally():
    (X, y), (new, truth) = draw(200, 0.5, effect=0.8), draw(400, 0.1, seed=1, effect=0.8)
    study = evaluate(X, pd.concat([y, truth]), **QUICK, folds=2, validation=2 * new + 3, align=True, prevalence=0.1)
    assert abs(figures(study)["sensitivity"] - figures(study)["specificity"]) < 0.2
    said = study.model.predict(2 * new + 3, align=True, prevalence=0.1)
    assert np.mean(said["prediction"].to_numpy() == study.main.rows(study.predictions)["prediction"]) > 0.99
    moved = float(study.cohort.notes[-1].rpartition(" to ")[2].rstrip("."))
    assert np.mean((said["probability_case"] > moved) == (said["prediction"] == "case")) > 0.99


def test_each_of_several_classes_gets_its_predictive_value():
    X, y = draw(90, 0.5, effect=1)
    study = evaluate(X, y.mask(X["g9"] > 0.8, "other"), **QUICK)
    said = study.main.rows(study.predictions)
    (listing,) = study.outcome.listings(said)
    expected = precision_score(said["label"], said["prediction"], average=None)
    assert np.allclose(listing.rows["PPV"].astype(float), expected, atol=0.005)


def test_the_curves_agree_with_counting(rng):
    positive = rng.random(200) < 0.3
    risks = (rng.random(200) + 0.3 * positive).round(2) / 1.4
    expected, recall, thresholds = precision_recall_curve(positive, risks)
    rates = rates_at(thresholds, risks, positive, np.ones(200))
    assert np.allclose(rates.true, recall[:-1]) and np.allclose(precision(rates, positive.mean()), expected[:-1])
    counted = [np.mean((risks >= each) * np.where(positive, 1, -each / (1 - each))) for each in thresholds]
    assert np.allclose(net_benefit(rates, thresholds, positive.mean()), counted)


def test_odds_ratios_are_those_of_the_two_by_two_table_and_respect_patients():
    exposed, positive = np.repeat([1.0, 1, 0, 0], [40, 20, 30, 60]), np.repeat([1, 0, 1, 0], [40, 20, 30, 60])
    margin = np.exp(1.96 * np.sqrt(1 / 40 + 1 / 20 + 1 / 30 + 1 / 60))
    for times in (1, 3):
        found = odds_ratios(exposed.repeat(times)[:, None], positive.repeat(times), np.arange(150).repeat(times))
        assert found.iloc[0].tolist() == pytest.approx([4, 4 / margin, 4 * margin], rel=2e-3)


def test_the_report_has_the_covariates_odds_ratios(rng):
    X, y = draw(200, 0.5)
    clinical = pd.DataFrame({"age": rng.normal(60, 8, 200) + 6 * (y == "case"), "sex": ["F", "F", "F", "M"] * 50})
    study = evaluate(X, y, **QUICK, covariates=clinical)
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(clinical.assign(sex=clinical["sex"] == "M"), y == "case")
    table = study.tables["odds_ratios"]
    assert np.allclose(table["odds_ratio"], np.exp(peer.coef_[0]), rtol=0.01)
    assert table["low"][0] < table["in_model"][0] < table["high"][0]
    page = study.to_html()
    for part in ("M, against F", "Top genes across patients", "Decision curve", "Precision-recall curve", "NPV"):
        assert part in page


@pytest.mark.parametrize("kind", ["guided", "averaging", "three classes"])
def test_reasons_sum_to_the_score_and_name_the_gene_that_moved(kind):
    X, y = draw(120, 0.5, effect=1)
    X = X.assign(age=np.arange(120.0))
    if kind == "three classes":
        y = y.mask(X["g9"] > 0.6, "other")
    classifier = (
        RandomSubsetClassifier(10, random_state=0) if kind == "averaging" else GuidedSubsetClassifier(0, "cpu", "age")
    )
    model = classifier.fit(X, y).model_
    average = X.mean().to_frame().T
    new = pd.concat([average.assign(g2=average["g2"] + 2), X[:20]])
    said = model.predict(new, reasons=3)
    assert np.allclose(said.filter(like="pull_").sum(axis=1) + said["baseline"], said["score"])
    assert said["reason_1"].iloc[0] == "g2" and abs(said["pull_2"].iloc[0]) < 0.01
    assert said["pull_1"].iloc[0] == pytest.approx(said["score"].iloc[0] - said["baseline"].iloc[0], abs=0.01)
    assert model.predict(new, reasons=100)["pull_of_the_rest"].abs().max() < 1e-3
    if kind == "three classes":
        row = said.iloc[3]
        odds = row[f"probability_{row['prediction']}"] / row[f"probability_{row['against']}"]
        assert row["score"] == pytest.approx(np.log(odds))
    else:
        assert np.allclose(said["score"], logit(said["probability_control"])) and said["pull_1"].iloc[0] < 0


def test_the_command_restates_and_explains(rare, cli):
    save_model(rare.model, "model.h5")
    new, truth = draw(60, 0.3, seed=1)
    new.assign(label=truth).to_csv("new.csv")
    for setting in ("prevalence", "decision.prevalence"):
        printed = cli("predict", "model=model.h5", "data.path=new.csv", f"{setting}=0.3", "reasons=2")
        said, expected = pd.read_csv("predictions.csv", index_col=0), rare.model.predict(new, prevalence=0.3, reasons=2)
        assert np.allclose(said.select_dtypes("number"), expected.select_dtypes("number"), atol=1e-5)
        assert "above a probability of 0.3." in printed and "PPV" in printed
    said.assign(notes="mine").to_csv("predictions.csv")
    assert "predictions.csv" in cli("predict", "model=model.h5", "data.path=new.csv", fails=True)
    refused = cli("predict", "model=model.h5", "data.path=new.csv", "decision.sensitivity=0.9", "out=b.csv", fails=True)
    assert "give it to the study" in refused


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"sensitivity": 90}, "above 0 and below 1"),
        ({"sensitivity": 0.9, "threshold": 0.2}, "only one"),
        ({"prevalence": 0}, "above 0 and below 1"),
        ({"specificity": 0.9, "label": np.arange(30) % 3}, "needs two classes"),
    ],
)
def test_mistakes_are_named(asked, message):
    X, y = draw(30, 0.5)
    with pytest.raises(InputError, match=message):
        evaluate(X, **{"label": y, **asked})
