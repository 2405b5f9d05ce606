"""Survival and continuous outcomes, from their columns to saved models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNetCV, LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.utils.estimator_checks import check_estimator
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.metrics import brier_score, concordance_index_censored, concordance_index_ipcw
from sksurv.nonparametric import kaplan_meier_estimator

from cage_torch import GuidedSubsetRegressor, GuidedSubsetSurvival, InputError, evaluate, load_model, save_model
from cage_torch.outcomes.survival.curves import baseline_hazard, kaplan_meier
from cage_torch.outcomes.survival.outcome import Survival
from cage_torch.outcomes.survival.reading import sort_events, stack

QUICK = {"repeats": 1, "folds": 3, "permutations": 0}
ASKED = {
    "survival": {"experiment": "survival", "time": "months", "event": "status"},
    "regression": {"experiment": "regression", "label": "dose"},
}
each_outcome = pytest.mark.parametrize("asked", ASKED.values(), ids=ASKED)


def simulate(samples, genes=60, signal=1.2, seed=0):
    """Genes, and a sheet in which five of them, and age, drive both a hazard and a measurement."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(samples, genes)), [f"s{seed}x{n:04}" for n in range(samples)]).add_prefix("g")
    age = rng.normal(60, 10, samples)
    risk = signal * X.iloc[:, :5].sum(axis=1) / 5**0.5 + (age - 60) / 25
    failure, censoring = 30 * rng.exponential(np.exp(-risk)), rng.exponential(70, samples)
    sheet = {
        "months": np.minimum(failure, censoring),
        "status": np.where(failure < censoring, "Dead", "Alive"),
        "dose": 500 + 100 * (risk + rng.normal(size=samples)),
        "age": age,
        "truth": risk,
    }
    return X + 8, pd.DataFrame(sheet, X.index)


def follow_up(sheet):
    return stack((sheet["status"] == "Dead").to_numpy(), sheet["months"].to_numpy())


def estimate(study, metric, model=None):
    return study.estimates.set_index(["model", "metric"]).loc[(model or study.main.name, metric), "estimate"]


@pytest.fixture(scope="module")
def cohort():
    return simulate(120)


def test_survival_metrics_agree_with_scikit_survival(rng):
    _, sheet = simulate(150)
    y, risk = follow_up(sheet), sheet["truth"].round(1).to_numpy()
    outcome = Survival.of(y, [10, 25])
    chances = np.exp(-np.exp(risk)[:, None] * [10 / 30, 25 / 30])
    predicted = np.c_[risk, 0 * risk, chances][None]
    found = {name: values[0] for name, values in outcome.score(predicted, y).items()}
    assert found["uno_concordance"] == pytest.approx(concordance_index_ipcw(y, y, risk, tau=25)[0])
    briers = brier_score(y, y, chances, [10, 25])[1]
    assert [found["brier_at_10"], found["brier_at_25"], found["brier"]] == pytest.approx([*briers, briers.mean()])
    times, curve = kaplan_meier_estimator(y["event"], y["time"])
    assert found["calibration_at_25"] == pytest.approx((1 - curve[times <= 25][-1]) / (1 - chances[:, 1]).mean())

    tied, copies = stack(y["event"], y["time"] // 10), rng.integers(1, 4, 150)
    weighted = outcome.score(predicted, tied, np.stack([np.ones(150), copies]))["concordance"]
    for got, rows in zip(weighted, (np.arange(150), np.arange(150).repeat(copies)), strict=True):
        assert got == pytest.approx(concordance_index_censored(tied["event"][rows], tied["time"][rows], risk[rows])[0])
    times, curve = kaplan_meier_estimator(tied["event"], tied["time"])
    np.testing.assert_allclose(kaplan_meier(tied).at(times), curve)


def test_the_baseline_hazard_agrees_with_scikit_survival():
    _, sheet = simulate(80)
    model = CoxPHSurvivalAnalysis().fit(sheet[["truth"]], follow_up(sheet))
    ours = baseline_hazard(follow_up(sheet), model.predict(sheet[["truth"]]))
    np.testing.assert_allclose(ours.at(model.cum_baseline_hazard_.x), model.cum_baseline_hazard_.y)


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        (1, 0),
        (1.0, 0.0),
        (True, False),
        ("TRUE", "false"),
        ("Dead", "Alive"),
        ("1:DECEASED", "0:LIVING"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("2 = dead", "1 = alive"),
        ("0:dead", "1:alive"),
        ("relapse", "no relapse"),
        ("yes", "no"),
    ],
)
def test_events_are_read_as_they_are_written(event, censored):
    events, others = sort_events(pd.Series([event, censored, None, event], name="status", dtype=object))
    spelled = [str(each).removesuffix(".0") for each in (event, censored)]
    assert [events, others] == [[each] for each in spelled]


@pytest.mark.parametrize(
    ("name", "values"),
    [("status", [1, 2]), ("status", [0, 1, 2]), ("censored", [0, 1]), ("is_alive", ["yes", "no"]), ("x", ["A", "D"])],
)
def test_an_ambiguous_coding_is_asked_about(name, values):
    with pytest.raises(InputError, match="event_value"):
        sort_events(pd.Series(values, name=name))
    assert sort_events(pd.Series(values, name=name), [values[1]])[0] == [str(values[1])]


@pytest.mark.parametrize(
    ("change", "asked", "message"),
    [
        (lambda s: s.assign(months=s["months"] - 1), ASKED["survival"], "negative times"),
        (lambda s: s.assign(months=[">60", *s["months"][1:]]), ASKED["survival"], "s0x0000 has '>60'"),
        (lambda s: s.assign(status=np.arange(120) < 3), ASKED["survival"], "too few events"),
        (lambda s: s.assign(status=np.arange(120) < 8), ASKED["survival"], "too few events"),
        (lambda s: s.assign(site=np.arange(120) % 4), ASKED["survival"] | {"group": "site"}, "only 4 patients or"),
        (lambda s: s, ASKED["survival"] | {"horizons": 1e6}, "before the last follow-up"),
        (lambda s: s, ASKED["survival"] | {"covariates": "months"}, "cannot be a covariate"),
        (lambda s: s, ASKED["survival"] | {"compare": ["averaging"]}, "another kind of outcome"),
        (lambda s: s, ASKED["survival"] | {"compare": {"r": Ridge()}}, "not a model of survival"),
        (lambda s: s, ASKED["survival"] | {"sensitivity": 0.9}, "class"),
        (lambda s: s, {"time": "months", "event": "status"}, "experiment='survival'"),
        (lambda s: s, {"label": "dose"}, "experiment='regression'"),
        (lambda s: s.assign(score=np.arange(120) % 10), {"label": "score"}, "experiment='regression'"),
        (lambda s: s, {"experiment": "regression", "label": "status"}, "experiment='classify'"),
        (lambda s: s, ASKED["regression"] | {"compare": {"r": LogisticRegression()}}, "not a regressor"),
    ],
)
def test_mistakes_are_named(cohort, change, asked, message):
    with pytest.raises(InputError, match=message):
        evaluate(cohort[0], samples=change(cohort[1]), **asked, **QUICK)


@pytest.mark.parametrize(("kind", "column"), [("survival", "months"), ("survival", "status"), ("regression", "dose")])
def test_an_outcome_hidden_among_the_genes_is_refused(cohort, kind, column):
    X, sheet = cohort
    copy = (sheet[column] == "Dead") * 1.0 if column == "status" else -np.log(sheet[column]).round(2)
    with pytest.raises(InputError, match=f"'g99' .* restates '{column}'"):
        evaluate(X.assign(g99=copy), samples=sheet, **ASKED[kind], **QUICK)


def test_an_estimator_refuses_the_outcome_among_the_genes(cohort):
    X, sheet = cohort
    with pytest.raises(InputError, match="outcome itself, in months"):
        GuidedSubsetSurvival().fit(X.join(sheet["months"]), follow_up(sheet))
    with pytest.raises(InputError, match="outcome itself, in dose"):
        GuidedSubsetRegressor().fit(X.join(sheet["dose"]), sheet["dose"])


def test_a_silent_gene_is_no_copy_of_a_tiny_measurement(cohort):
    X, sheet = cohort
    X, molar = X.assign(silent=0.0), sheet["dose"] * 1e-12
    assert GuidedSubsetRegressor(random_state=0).fit(X, molar).score(X, molar) > 0.3


@pytest.mark.parametrize(("training", "other"), [(0, 1), (1, 0)])
def test_cohorts_that_code_events_differently_are_refused(cohort, training, other):
    (X, sheet), (second, its_sheet) = cohort, simulate(60, seed=1)
    sheets = [each.assign(status=(each["status"] == "Dead") + n) for each, n in ((sheet, training), (its_sheet, other))]
    with pytest.raises(InputError, match="coded 0/1 in one cohort and 1/2 in another"):
        evaluate(X, samples=pd.concat(sheets), validation=second, **ASKED["survival"], event_value=training + 1)


@pytest.mark.parametrize(("kind", "column", "code"), [("regression", "dose", -9999), ("survival", "months", 9999)])
def test_a_code_for_unknown_is_not_taken_for_a_measurement(cohort, kind, column, code):
    X, sheet = cohort
    with pytest.raises(InputError, match=f"is {code} for s0x0003"):
        evaluate(X, samples=sheet.assign(**{column: sheet[column].mask(X.index == "s0x0003", code)}), **ASKED[kind])


def test_the_survival_model_ranks_and_is_calibrated(device):
    X, sheet = simulate(1700, genes=300)
    y = follow_up(sheet)
    model = GuidedSubsetSurvival(0, device, horizons=20).fit(X[:200], y[:200])
    best = concordance_index_censored(y["event"][200:], y["time"][200:], X.iloc[200:, :5].sum(axis=1))[0]
    assert model.score(X[200:], y[200:]) > best - 0.08
    for _, group in model.predict_survival(X[200:]).groupby("risk_group"):
        assert 350 < len(group) < 650
        observed = kaplan_meier(follow_up(sheet.loc[group.index])).at(20)
        assert group["survival_at_20"].mean() == pytest.approx(observed, abs=0.08)


@pytest.mark.parametrize("signal", [0, 1.2])
def test_intervals_cover_as_they_say(signal, device):
    covered, explained = [], []
    for seed in range(6):
        X, sheet = simulate(400, genes=200, signal=signal, seed=seed)
        model, new = GuidedSubsetRegressor(0, device).fit(X[:100], sheet["dose"][:100]), sheet["dose"][100:]
        covered.append(new.between(*model.predict_interval(X[100:]).T).mean())
        explained.append(model.score(X[100:], new))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.035)
    assert np.mean(explained) > (0.3 if signal else -0.04)


@pytest.mark.filterwarnings("ignore")
def test_the_regressor_passes_scikit_learns_checks():
    check_estimator(GuidedSubsetRegressor(0, n_candidates=1, inner_repeats=1, allow_other_scale=True))


def test_a_regression_study_agrees_with_scikit_learn(cohort):
    X, sheet = cohort
    study = evaluate(X, sheet["dose"], experiment="regression", compare={"ridge": Ridge(30)}, repeats=2, folds=3)
    assert study.verdict.better_than_chance and "R² is 0." in str(study.verdict)
    ours = study.main.rows(study.predictions)
    for name, metric in {"r2": r2_score, "rmse": root_mean_squared_error, "mae": mean_absolute_error}.items():
        assert estimate(study, name) == pytest.approx(metric(ours["observed"], ours["prediction"]))
    theirs = study.predictions.query("model == 'ridge' and split == 0").set_index("sample")["prediction"]
    alone = Ridge(30).fit(X.drop(theirs.index), sheet["dose"].drop(theirs.index)).predict(X.loc[theirs.index])
    np.testing.assert_allclose(theirs, alone, rtol=1e-4)


def test_a_survival_study_has_covariates_and_rivals(cohort):
    X, sheet = cohort
    sheet = sheet.assign(months=sheet["months"].round() + 1)
    rivals = {"cox": CoxPHSurvivalAnalysis(alpha=50), "times": IPCRidge(50)}
    study = evaluate(X, follow_up(sheet), experiment="survival", covariates=sheet["age"], compare=rivals, repeats=1)
    assert study.verdict.better_than_chance and estimate(study, "brier_gain") > 0.01
    assert 0.55 < estimate(study, "concordance", "covariates_only") < estimate(study, "concordance")
    assert all(estimate(study, "concordance", name) > 0.55 for name in rivals)
    by_split = [
        concordance_index_censored(rows["event"] == 1, rows["time"], rows["risk_score"])[0]
        for _, rows in study.main.rows(study.predictions).groupby("split")
    ]
    assert estimate(study, "concordance") == pytest.approx(np.mean(by_split))
    assert set(study.genes["direction"][:3]) == {"higher with risk"}


def test_the_elastic_nets_learn_as_others_do():
    X, sheet = simulate(90, genes=12)
    sheet["months"] = sheet["months"].round()  # with ties, and times of zero
    survival = evaluate(X, samples=sheet, **ASKED["survival"], **QUICK, compare="elastic_net")
    assert estimate(survival, "concordance", "elastic_net") > 0.62
    rivals = {"net": "elastic_net", "theirs": ElasticNetCV()}
    regression = evaluate(X, samples=sheet, **ASKED["regression"], **QUICK, compare=rivals)
    assert estimate(regression, "r2", "elastic_net") == pytest.approx(estimate(regression, "r2", "theirs"), abs=0.05)


@each_outcome
def test_a_batch_that_drives_the_outcome_earns_no_credit(asked):
    X, sheet = simulate(150, signal=0)
    late = np.arange(150) % 2
    sheet = sheet.assign(batch=late, dose=sheet["dose"] + 250 * late, months=sheet["months"] / (1 + 6 * late))
    X = X.add(late, axis=0)
    blind = evaluate(X, samples=sheet, **asked, repeats=1, batch="none")
    study = evaluate(X, samples=sheet, **asked, repeats=1)
    assert estimate(blind, "concordance") > 0.62 > estimate(study, "concordance")
    assert not study.verdict.better_than_chance


@each_outcome
def test_another_lab_is_validated_as_the_saved_model_predicts_it(cohort, asked, tmp_path):
    (X, sheet), (other, its_sheet) = cohort, simulate(100, seed=1)
    other = other * np.linspace(0.5, 2, 60) - 3
    both = pd.concat([sheet, its_sheet])
    with pytest.raises(InputError, match="align"):
        evaluate(X, samples=both, validation=other, **asked, **QUICK)
    study = evaluate(X, samples=both, validation=other, align=True, **asked, repeats=1, folds=3)
    assert study.verdict.better_than_chance and estimate(study, "concordance") > 0.65
    save_model(study.model, tmp_path / "model.h5")
    again = load_model(tmp_path / "model.h5").predict(other, align=True, reasons=2)
    column = again.columns[0]
    np.testing.assert_allclose(again[column], study.main.rows(study.predictions)[column], rtol=1e-3, atol=1e-3)
    pulls = again[["baseline", "pull_1", "pull_2", "pull_of_the_rest"]].sum(axis=1)
    np.testing.assert_allclose(pulls, again[column], atol=1e-9)
    assert again["reason_1"].isin(X.columns[:5]).mean() > 0.8


@each_outcome
def test_a_panel_can_be_computed_from_its_formula(cohort, asked):
    X, sheet = cohort
    study = evaluate(X, samples=sheet, **asked | {"experiment": "panel"}, **QUICK)
    assert estimate(study, "concordance") > 0.65 and "The formula" in study.to_html()
    formula = study.model.formula().set_index("kind")
    genes = formula.loc[["gene"]].set_index("term")
    assert len(genes) < 15 and len(set(genes.index) & set(X.columns[:5])) >= 4
    values = X[genes.index].clip(genes["low"], genes["high"], axis=1)
    score, predicted = values @ genes["coefficient"] + formula.at["intercept", "coefficient"], study.model.predict(X)
    np.testing.assert_allclose(score, predicted.iloc[:, 0], atol=1e-3)
    if "margin" in formula.index:
        np.testing.assert_allclose(score + formula.at["margin", "level"], predicted["high"], atol=1e-3)
    else:
        for term, hazard in formula.loc["hazard", ["term", "level"]].to_numpy():
            np.testing.assert_allclose(np.exp(-hazard * np.exp(score)), predicted[term], atol=1e-4)


@each_outcome
def test_the_commands_run_shard_and_predict(cli, cohort, asked, tmp_path):
    for name, (X, sheet) in {"old": cohort, "new": simulate(60, seed=1)}.items():
        X.T.rename_axis("gene").to_csv(f"{name}.csv")
        sheet.assign(status=1 + (sheet["status"] == "Dead")).rename_axis("sample").to_csv(f"{name}_sheet.csv")
    settings = [f"{'data.' * (name != 'experiment')}{name}={value}" for name, value in asked.items()]
    settings += ["data=file", "data.path=old.csv", "data.samples=old_sheet.csv", "evaluation.repeats=2"]
    if "event" in asked:
        assert "data.event_value=2" in cli("run", *settings, fails=True)
        settings += ["data.event_value=2", "data.horizons=[12,24]"]
    settings += ["evaluation.folds=2", "evaluation.permutations=2"]
    cli("run", *settings, "report=false", "hydra.run.dir=whole")
    cli("run", "-m", *settings, "evaluation.shards=2", "evaluation.shard=0,1", "hydra.sweep.dir=sweep")
    merged, whole = (pd.read_csv(f"{folder}/estimates.csv") for folder in ("sweep/merged-0", "whole"))
    pd.testing.assert_frame_equal(merged, whole, rtol=1e-4)
    page = (tmp_path / "sweep/merged-0/report.html").read_text()
    assert ("Kaplan-Meier curves" if "event" in asked else "Predicted against observed") in page

    for _ in range(2):  # The second replaces the first's files.
        cli("predict", "model=whole", "data.path=new.csv", "data.samples=new_sheet.csv")
    columns = ["risk_score", "risk_group", "survival_at_12", "survival_at_24"]
    assert list(pd.read_csv("predictions.csv"))[1:] == (columns if "event" in asked else ["prediction", "low", "high"])
    scores = pd.read_csv("predictions_metrics.csv").set_index(["model", "metric"])["estimate"]
    assert scores["model", "concordance"] > 0.6


def test_the_methods_name_the_two_kinds_of_model_that_were_fitted(cohort):
    methods = " ".join(evaluate(cohort[0], samples=cohort[1], **ASKED["regression"], **QUICK).account.methods)
    assert "These and one ridge regression" in methods and "two kinds" not in methods


def test_one_tested_patient_gives_an_error_but_no_interval(cohort):
    X, sheet = cohort
    options = {"experiment": "regression", "allow_other_scale": True, **QUICK}
    study = evaluate(X[1:], sheet["dose"][1:], validation=X[:1], validation_label=sheet["dose"][:1], **options)
    error = study.main.rows(study.estimates).set_index("metric").loc["rmse"]
    assert error["estimate"] > 0 and np.isnan(error["low"]) and "nan" not in " ".join(study.verdict.details)
