import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax

from cage_torch import InputError, PanelClassifier, evaluate, load_model, make_synthetic
from cage_torch.device import Compute
from cage_torch.learners.panel.learner import Panel
from cage_torch.learners.panel.selection import select
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.outcomes.classes.outcome import Classes

QUICK = {"experiment": "panel", "repeats": 1, "folds": 3, "permutations": 0}


def cohort(samples=90, genes=300, planted=8, effect=1.5, classes=2, seed=0):
    made = make_synthetic(samples, genes, planted, effect, classes, seed=seed)
    return made.to_frame().astype(float), made.samples["label"]


def as_counts(X, seed=0):
    rng = np.random.default_rng(seed)
    levels, spread = rng.normal(5, 2, X.shape[1]), rng.uniform(0.1, 0.8, X.shape[1])
    depth = rng.uniform(0.5, 3, (len(X), 1))
    return pd.DataFrame(rng.poisson(depth * np.exp(levels + spread * (X - X.mean()))), X.index, X.columns)


def by_hand(path, data):
    """The probabilities, as someone with only panel.csv and the manual would compute them."""
    formula = pd.read_csv(path)
    references = formula[formula["kind"] == "reference"]
    size = (data[references["term"]] / references["level"].to_numpy()).median(axis=1)
    scores = {}
    for row in formula[formula["coefficient"].notna()].to_dict("records"):
        value = pd.Series(1.0, data.index) if row["kind"] == "intercept" else data[row["term"]]
        if row["kind"] == "gene":
            names = {"x": value, "size": size, "log2": np.log2, "asinh": np.arcsinh, "max": np.maximum}
            value = eval(row["transform"], names).clip(row["low"], row["high"])
        if pd.notna(row["category"]):
            value = (value == row["category"]).astype(float)
        scores[row["class"]] = scores.get(row["class"], 0) + row["coefficient"] * value.fillna(row["if_missing"])
    scores = pd.DataFrame(scores).add_prefix("probability_")
    return scores.apply(expit) if scores.shape[1] == 1 else pd.DataFrame(softmax(scores, 1), data.index, scores.columns)


def test_forward_selection_is_that_of_trying_every_gene(rng):
    X, scores = rng.normal(size=(30, 12)), rng.normal(size=(30, 2))
    gram, cross = X.T @ X + 3 * np.eye(12), X.T @ scores
    reserve = torch.arange(12)[None] == 5
    found = select(
        torch.tensor(gram)[None],
        torch.tensor(cross)[None],
        forced=1,
        reserve=reserve,
        sizes=torch.arange(1, 13),
        steps=12,
    )

    def ridge(genes):
        return np.linalg.solve(gram[np.ix_(genes, genes)], cross[genes])

    chosen = [0]
    while len(chosen) < 11:
        gains = {
            gene: (ridge([*chosen, gene]) * cross[[*chosen, gene]]).sum() for gene in set(range(12)) - {5, *chosen}
        }
        chosen.append(max(gains, key=gains.get))
    assert found.order[0].tolist() == [*chosen, 5]
    for size in (1, 4, 11):
        assert np.allclose(found.coef[0, size - 1].T, np.pad(ridge(chosen[:size]), ((0, 12 - size), (0, 0))))


@pytest.mark.parametrize("classes", [2, 3])
def test_sets_fitted_together_are_as_if_alone_and_see_no_other_sample(classes, rng):
    X, y = cohort(60, 100, classes=classes)
    targets, outcome, compute = pd.factorize(y)[0], Classes(tuple(range(classes))), Compute.choose("cpu")
    samples = [np.arange(45), np.arange(10, 60)]
    sets = [TrainingSet(each, targets[each], each, outcome, (number,)) for number, each in enumerate(samples)]
    table, everyone = Table(torch.tensor(X.T.to_numpy()), compute), torch.arange(60)
    together = Panel(with_curve=True).fit(table, sets)
    spoiled = table.values.index_fill(1, torch.arange(45, 60), 99)
    (alone,) = Panel().fit(Table(spoiled, compute), sets[:1])
    expected = alone.predictor.predict(table, everyone)
    assert alone.details == together[0].details
    assert torch.allclose(together[0].predictor.predict(table, everyone), expected, atol=1e-3)
    (three,) = Panel(3).fit(table, sets[:1])
    assert torch.allclose(
        together[0].variants.predictor.predict(table, everyone, None)[3],
        three.predictor.predict(table, everyone),
        atol=1e-3,
    )


def test_it_finds_the_planted_genes_and_takes_more_only_when_they_help(rng):
    X, y = rng.normal(size=(200, 400)), np.arange(200) % 2
    one, many = X.copy(), X.copy()
    one[:, 7] += 3 * y
    many[:, :20] += 0.8 * y[:, None]
    assert PanelClassifier(random_state=0).fit(one, y).get_support(indices=True).tolist() == [7]
    chosen = PanelClassifier(random_state=0).fit(many, y).get_support(indices=True)
    assert len(chosen) >= 8 and np.mean(chosen < 20) > 0.7


@pytest.mark.parametrize(("planted", "effect"), [(0, 0), (600, 0.3)])
def test_it_is_not_overconfident_when_no_few_genes_carry_the_signal(planted, effect):
    X, y = cohort(680, 2000, planted, effect)
    panel = PanelClassifier(10, 0).fit(X[:80], y[:80])
    said = panel.predict_log_proba(X[80:])[np.arange(600), panel.classes_.searchsorted(y[80:])]
    assert -said.mean() < np.log(2) + 0.03


def test_a_study_of_noise_is_at_chance_and_warns_of_genes_picked_beforehand():
    X, y = cohort(80, 2000, 0, 0)
    study = evaluate(X, y, **QUICK, model={"n_genes": 10})
    assert study.estimates.query("model == 'panel' and metric == 'auc'")["estimate"].item() < 0.65
    assert "picked beforehand" not in str(study.verdict)
    picked = evaluate(X[study.genes["gene"][:15]], y, repeats=1, permutations=0)
    assert "picked beforehand" in str(picked.verdict) and "experiment=panel" in str(picked.verdict)


def test_forced_and_allowed_genes(planted, tmp_path):
    X, y = planted
    allowed, forced = X.columns[100:130], X.columns[200]
    (tmp_path / "list.txt").write_text("\n".join([*allowed, "absent"]))
    settings = {"n_genes": 4, "forced": forced, "allowed_file": str(tmp_path / "list.txt")}
    with pytest.warns(UserWarning, match="lacks 1 of the 31 allowed genes: absent"):
        study = evaluate(X, y, **QUICK, model=settings)
    assert "genes: absent" in " ".join(str(study).split())
    stability = study.genes.set_index("gene")["stability"]
    assert stability[forced] == 1 and stability[allowed].sum() == pytest.approx(3) == stability.sum() - 1
    stand_ins = study.tables["stand_ins"]
    others = X[allowed.difference(study.tables["panel"]["term"])].corrwith(X[forced])
    assert stand_ins["stand_in"][:3].tolist() == others.abs().nlargest(3).index.tolist()
    assert np.allclose(stand_ins["correlation"][:3], others[stand_ins["stand_in"][:3]])

    with_age = X.assign(age=np.arange(60.0)).iloc[:, ::-1]
    with pytest.warns(UserWarning, match="lacks 1 of the 31 allowed genes: absent"):
        panel = PanelClassifier(4, 0, covariates=["age"], forced=[forced], allowed=[*allowed, "absent"]).fit(
            with_age, y
        )
    chosen = with_age.columns[panel.get_support()]
    assert len(chosen) == 4 and set(chosen) - set(allowed) == {forced}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_genes": 0}, "whole number from 1"),
        ({"forced": ["absent"]}, "not in the cohort: absent"),
        ({"allowed": ["absent"]}, "None of the 1 allowed gene"),
        ({"n_genes": 1, "forced": "two"}, "room for 1"),
    ],
)
def test_mistakes_are_named(planted, settings, message):
    X, y = planted
    if settings.get("forced") == "two":
        settings = settings | {"forced": X.columns[:2]}
    with pytest.raises(InputError, match=message):
        evaluate(X, y, **QUICK, model=settings)


@pytest.mark.parametrize("kind", ["logged", "intensities", "counts", "three classes"])
def test_the_formula_alone_gives_the_predictions_from_a_file_of_its_genes(kind, cli, tmp_path):
    X, y = cohort(classes=3 if kind == "three classes" else 2)
    X = {"intensities": np.exp(X - X.mean() + 6), "counts": as_counts(X)}.get(kind, X)
    sheet = pd.DataFrame({"label": y, "age": np.arange(90) / 2 + 30, "sex": ["F", "F", "M"] * 30})
    X[:70].T.to_csv("expr.csv")
    sheet.to_csv("samples.csv")
    prevalence = ["decision.prevalence=0.1"] * (kind != "three classes")
    data = ["data=file", "data.path=expr.csv", "data.samples=samples.csv", "data.covariates=[age,sex]", *prevalence]
    plan = ["evaluation.repeats=1", "evaluation.folds=2", "evaluation.permutations=0", f"report={kind == 'counts'}"]
    cli("run", "experiment=panel", "model.n_genes=5", *data, *plan, "hydra.run.dir=out")

    formula = pd.read_csv("out/panel.csv")
    genes = formula["term"][formula["kind"].isin(["gene", "reference"])].unique()
    assert len(genes) == (10 if kind == "counts" else 5)
    new = X.loc[X.index[70:], genes].astype(float)
    new.iloc[0, 0] = np.nan
    new.T.to_csv("new.csv")
    cli("predict", "model=out", "data.path=new.csv", "data.samples=samples.csv")
    said, expected = pd.read_csv("predictions.csv", index_col=0), by_hand("out/panel.csv", new.join(sheet))
    assert np.allclose(said[expected.columns], expected, atol=1e-5)
    cuts = formula["level"][formula["kind"] == "threshold"].to_numpy()
    if len(cuts) == 1:
        assert cuts[0] == pytest.approx(0.1)
        assert (said["prediction"] == "case").tolist() == (expected["probability_case"] > 0.1).tolist()
    else:
        assert ("probability_" + said["prediction"]).tolist() == (expected / cuts).idxmax(axis=1).tolist()
    model = load_model("out/model.h5")
    assert np.allclose(model.predict(new.join(sheet)[1:2])[expected.columns], expected[1:2], atol=1e-5)
    with pytest.raises(InputError, match="missing from the new data"):
        model.predict(new.join(sheet).drop(columns=genes[-1]))
    if kind == "counts":
        assert "median of the reference genes" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_panel_of_counts_is_evaluated_as_its_references_normalise_it():
    X, y = cohort(100)
    counts = as_counts(X)
    study = evaluate(counts[:70], y, **QUICK, model={"n_genes": 5}, validation=counts[70:])
    formula = study.tables["panel"]
    new = counts.loc[counts.index[70:], formula["term"][formula["kind"].isin(["gene", "reference"])]]
    held_out = study.predictions.query("model == 'panel'")["probability_case"]
    assert np.allclose(study.model.predict(new)["probability_case"], held_out, atol=1e-4)
    assert np.allclose(study.model.predict(7 * new)["probability_case"], held_out, atol=1e-4)
    steadiness = np.log(counts.div(counts.sum(axis=1), axis=0) + 1e-6).std().rank(pct=True)
    assert steadiness[formula["term"][formula["kind"] == "reference"]].max() < 0.2

    elsewhere = (new * np.arange(1, 11)).mul(np.arange(1, 31), axis=0)
    aligned = study.model.predict(elsewhere, align=True)
    assert np.mean(aligned["prediction"] == y[70:]) > 0.75


@pytest.fixture(scope="module")
def counted():
    """A panel of counts, and new patients' counts of the genes that it asks for."""
    X, y = cohort(100)
    counts = as_counts(X)
    panel = PanelClassifier(10, 0).fit(counts[:80], y[:80])
    return panel, counts.iloc[80:, panel.get_support()]


def test_reference_genes_are_asked_for_and_no_mean_stands_in_for_them(counted):
    panel, new = counted
    model, references = panel.model_, panel.feature_names_in_[panel.references_]
    assert new.shape[1] == 15 and len(model.predict(new)) == 20
    for lost, allow in ((references[:1], False), (references, True)):
        with pytest.raises(InputError, match=f"reference genes are missing from the new data: {lost[0]}") as error:
            model.predict(new.drop(columns=lost), allow_missing_genes=allow)
        assert "allow_missing_genes" not in str(error.value)
    with pytest.raises(InputError, match="no count of any reference gene"):
        model.predict(new[:1].assign(**dict.fromkeys(references, np.nan)))


def test_one_patients_logged_counts_are_stopped_and_small_amounts_are_not(counted):
    panel, new = counted
    for row in range(len(new)):
        patient = new[row : row + 1]
        for log in (np.log2, np.log, np.log10):
            with pytest.raises(InputError, match="look like logarithms"):
                panel.model_.predict(log(patient + 1))
        rescaled = panel.model_.predict(patient * 25.3 / patient.max(axis=None))
        assert np.allclose(rescaled["probability_case"], panel.model_.predict(patient)["probability_case"], atol=1e-4)


def test_a_file_of_the_panels_genes_in_other_units_is_stopped(planted):
    X, y = planted
    panel = PanelClassifier(5, 0).fit(X[:50], y[:50])
    with pytest.raises(InputError, match="scale"):
        panel.model_.predict(50 + 2 ** X.iloc[50:51, panel.get_support()])
