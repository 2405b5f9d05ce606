"""A model in another lab: noticing, aligning, counts over the genes present, and several cohorts."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.metrics import log_loss

from cage_torch import (
    CageClassifier,
    GuidedSubsetClassifier,
    InputError,
    RandomSubsetClassifier,
    evaluate,
    load_model,
    save_model,
)
from cage_torch.cohort.human_genes import human_genes
from cage_torch.model.depth import Reference
from cage_torch.model.transform import Transform

GENES = 300
QUICK = {"repeats": 1, "permutations": 0}
OUT = "hydra.run.dir=out"
_BIOLOGY = np.random.default_rng(0)
LEVELS, LOADINGS, LENGTHS = (
    _BIOLOGY.normal(8, 2, GENES),
    _BIOLOGY.normal(0, 0.3, (2, GENES)),
    _BIOLOGY.lognormal(0, 0.8, GENES),
)


def patients(seed, *sizes, effect=1.5):
    """Logged expression, in which each class but the first has 15 genes raised."""
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    values = LEVELS + rng.normal(0, 0.7, (len(y), GENES)) + rng.normal(size=(len(y), 2)) @ LOADINGS
    values += 0.7 * effect * (np.arange(GENES) // 15 + 1 == y[:, None])
    ids = [f"lab{seed}-{rng.bytes(4).hex()}" for _ in y]
    return pd.DataFrame(values, ids, [f"g{number}" for number in range(GENES)]), pd.Series(y, ids, name="status")


def elsewhere(X, seed=0):
    rng = np.random.default_rng(seed)
    return X * rng.uniform(0.5, 1.5, GENES) + rng.normal(0, 2, GENES)


def counted(X, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.poisson(2**X * rng.uniform(1, 3, (len(X), 1))), X.index, X.columns).astype(float)


def accuracy(table, y):
    return np.mean(table["prediction"].to_numpy(int) == y.to_numpy())


@pytest.fixture(scope="module")
def model():
    return GuidedSubsetClassifier(0).fit(*patients(1, 40, 40)).model_


@pytest.fixture(scope="module")
def model_of_counts():
    X, y = patients(1, 40, 40)
    return GuidedSubsetClassifier(0).fit(counted(X), y).model_


def test_ordinary_patients_pass_alone_and_in_any_company(model):
    X, y = patients(2, 100, 100)
    together = model.predict(X)["probability_1"]
    for part in (X[y == 1], X[y == 0], X[95:105], *(X[row : row + 1] for row in range(0, 200, 5))):
        np.testing.assert_allclose(model.predict(part)["probability_1"], together[part.index], atol=1e-12)


def test_a_shift_in_genes_that_the_score_ignores_passes(model):
    X, _ = patients(2, 40, 40)
    pd.testing.assert_frame_equal(model.predict(X + 1.0 * ~model.needed), model.predict(X))


@pytest.mark.parametrize("size", [80, 1])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda X: X + 0.8, r"(?s)shifted.*align=True"),
        (lambda X: X.set_axis(np.roll(X.columns, 1), axis=1), "scrambled"),
        (lambda X: X.assign(g0=0, g1=0, g2=0, g3=0), r"zero in every new sample.*g[0-3]"),
    ],
)
def test_each_fault_is_named(model, fault, message, size):
    with pytest.raises(InputError, match=message):
        model.predict(fault(patients(2, 40, 40)[0])[:size])


def test_scrambled_ids_are_noticed_on_any_scale(model):
    X = elsewhere(patients(2, 40, 40)[0])
    with pytest.raises(InputError, match="scrambled"):
        model.predict(X.set_axis(np.roll(X.columns, 1), axis=1), align=True)


def independent(seed, *sizes, genes=GENES, moved=15, effect=1.5):
    """The genes are unrelated but for the class, which moves the first few up or down."""
    rng, y = np.random.default_rng(seed), np.repeat([0, 1], sizes)
    values = LEVELS[:genes] + rng.normal(0, 0.7, (len(y), genes))
    values[y == 1, :moved] += 0.7 * effect * np.resize([1, -1], moved)
    return pd.DataFrame(values).add_prefix("g"), pd.Series(y)


def scrambled(X):
    return X.set_axis(np.random.default_rng(0).permutation(X.columns), axis=1)


@pytest.mark.parametrize("centre", [0, LEVELS], ids=["levels", "ratios"])
def test_one_class_of_a_broad_signal_is_not_taken_for_scrambled(centre):
    X, y = independent(1, 30, 30, moved=150, effect=2)
    model = GuidedSubsetClassifier(0).fit(X - centre, y).model_
    for sizes in ((40, 0), (0, 40)):
        X, y = independent(2, *sizes, moved=150, effect=2)
        assert accuracy(model.predict(X - centre), y) == accuracy(model.predict(X - centre, align=True), y) == 1
    with pytest.raises(InputError, match=r"scrambled|shifted"):
        model.predict(scrambled(independent(2, 20, 20, moved=150, effect=2)[0] - centre))


@pytest.mark.parametrize(("size", "align"), [(40, False), (1, False), (40, True)])
def test_values_that_run_the_other_way_stop_until_turned_round(model, size, align):
    X, y = patients(2, 20, 20)
    cycles = 35 - X
    with pytest.raises(InputError, match=r"(?s)other way.*40 - Ct"):
        model.predict(cycles[:size], align=align)
    assert accuracy(model.predict(40 - cycles, align=True), y) > 0.95


@pytest.mark.parametrize("genes", [12, GENES])
@pytest.mark.parametrize("align", [False, True])
def test_scrambled_ids_stop_though_genes_are_few_or_unrelated(genes, align):
    model = GuidedSubsetClassifier(0).fit(*independent(1, 30, 30, genes=genes, moved=4)).model_
    with pytest.raises(InputError, match="scrambled"):
        model.predict(scrambled(independent(2, 20, 20, genes=genes, moved=4)[0]), align=align)


def test_without_levels_ids_are_confirmed_by_the_signal_or_doubted_aloud():
    model = GuidedSubsetClassifier(0).fit(*independent(1, 30, 30)).model_
    X, y = independent(2, 20, 20)
    other_levels = X - X.mean() + LEVELS[::-1]
    for centred in ((X - X.mean()) / X.std(), other_levels - 8):
        with warnings.catch_warnings(action="error"):
            assert accuracy(model.predict(centred, align=True), y) > 0.9
        with pytest.warns(UserWarning, match="cannot be confirmed"):
            model.predict(scrambled(centred), align=True)
    assert accuracy(model.predict(other_levels, align=True), y) > 0.9


@pytest.mark.parametrize(("first", "rest"), [(1.0, 0), (0.8, -0.8), (-1.5 * (-1) ** (np.arange(GENES) // 15), 0)])
def test_a_shifted_plate_is_named_within_its_batch(model, first, rest):
    X = patients(2, 30, 30)[0].sample(frac=1, random_state=0)
    size = 30 if rest else 15
    batch = pd.concat([X[:size] + first, X[size:] + rest])
    with pytest.raises(InputError, match=f"{size} of 60 new samples are shifted") as stop:
        model.predict(batch)
    named = [name for name in X.index if name in str(stop.value)]
    assert named in (list(X.index[:size][:20]), list(X.index[size:][:20]))


def test_plates_that_cancel_are_noticed_where_the_classes_differ_in_level():
    (X, y), (new, _) = (patients(seed, 30, 30) for seed in (1, 2))
    few = X.columns[:40]
    model = GuidedSubsetClassifier(0).fit(X[few], y).model_
    with pytest.raises(InputError, match="of 60 new samples are shifted"):
        model.predict(new[few] + np.resize([0.9, -0.9], (60, 1)))


def test_a_plate_whose_shift_changes_no_call_passes(model):
    X, _ = patients(2, 30, 30)
    batch = X + 1.5 * np.outer(np.arange(60) % 3 == 0, ~model.needed)
    pd.testing.assert_frame_equal(model.predict(batch), model.predict(X))


@pytest.mark.parametrize("size", [40, 1])
def test_tpm_stops_a_model_of_counts_but_counts_per_million_do_not(model_of_counts, size):
    counts = counted(patients(2, 20, 20)[0])[:size]

    def per_million(values):
        return values.div(values.sum(axis=1), axis=0) * 1e6

    pd.testing.assert_frame_equal(model_of_counts.predict(per_million(counts)), model_of_counts.predict(counts))
    with pytest.raises(InputError, match=r"units.*TPM"):
        model_of_counts.predict(per_million(counts / LENGTHS))


def test_counts_need_only_the_model_genes_and_ignore_a_globin(model_of_counts):
    counts = counted(patients(2, 20, 20)[0])
    expected, spare = model_of_counts.predict(counts)["probability_1"], counts.columns[~model_of_counts.needed]
    globin = counts.assign(**{spare[0]: 5 * counts.sum(axis=1)})
    assert len(spare) > 20
    for changed in (globin, counts.drop(columns=spare)):
        assert (model_of_counts.predict(changed)["probability_1"] - expected).abs().mean() < 0.015


def test_named_reference_genes_set_the_depth():
    reference = Reference(torch.tensor([0, 1, 2]), torch.tensor([100.0, 200.0, 400.0]))
    transform = Transform("counts", depth="reference", reference=reference)
    values = transform(torch.tensor([[300.0, 600, 9999, 21], [50, np.nan, 200, 3.5]]))
    np.testing.assert_allclose(values[:, 3], np.log2(7 + 1), rtol=1e-6)


@pytest.mark.parametrize(
    "classifier",
    [GuidedSubsetClassifier(0), RandomSubsetClassifier(random_state=0), CageClassifier("correlation_pcs", 4)],
    ids=lambda each: type(each).__name__,
)
def test_alignment_allows_for_the_case_mix(classifier):
    training, labels = patients(1, 60, 60)
    model = classifier.fit(training, labels).model_
    X, y = patients(2, 15, 85)
    aligned = model.predict(elsewhere(X), align=True)
    z_scored = classifier.predict_proba((X - X.mean()) / X.std() * training.std() + training.mean())
    assert log_loss(y, aligned["probability_1"]) < 0.6 * log_loss(y, z_scored)
    assert (
        aligned["probability_1"].mean() == pytest.approx(0.85, abs=0.06) and "estimated" in aligned.attrs["alignment"]
    )


@pytest.mark.parametrize("units", [counted, lambda X: 2**X, lambda X: (X - X.mean()) * np.log10(2)])
def test_any_units_can_be_aligned_and_then_predicted_one_at_a_time(model, units, tmp_path):
    X, y = patients(2, 45, 15)
    X = units(X)
    together = model.predict(X, align=True)
    assert accuracy(together, y) > 0.95
    save_model(model.aligned_to(X), tmp_path / "aligned.h5")
    saved = load_model(tmp_path / "aligned.h5")
    alone = pd.concat([saved.predict(X[row : row + 1]) for row in range(0, 60, 6)])
    np.testing.assert_allclose(alone["probability_1"], together["probability_1"][::6], atol=1e-6)


def test_several_classes_are_aligned():
    model = GuidedSubsetClassifier(0).fit(*patients(1, 30, 30, 30, effect=2)).model_
    X, y = patients(2, 10, 80, 10, effect=2)
    assert accuracy(model.predict(elsewhere(X), align=True), y) > 0.95
    assert accuracy(model.predict(elsewhere(X), align=True, prevalence={0: 0.1, 1: 0.8}), y) > 0.95
    with pytest.raises(InputError, match="a share for each class"):
        model.predict(X, align=True, prevalence=0.3)


def test_a_given_prevalence_decides_where_the_scores_cannot(model):
    X = elsewhere(patients(2, 40, 40, effect=0.3)[0])
    for share in (0.2, 0.7):
        said = model.predict(X, align=True, prevalence=share)
        assert said["probability_1"].mean() == pytest.approx(share, abs=0.02)


def test_cases_on_the_training_scale_are_not_split_in_two(model):
    X, y = patients(2, 0, 40)
    assert accuracy(model.predict(X, align=True), y) > 0.95


def test_what_cannot_be_aligned_is_refused(model):
    X = patients(2, 10, 10)[0]
    for data, options, message in (
        (X[:9], {"align": True}, "too small to align"),
        (X, {"align": True, "prevalence": 20}, "above 0 and below 1"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(data, **options)


def test_a_study_aligns_its_validation_cohort_as_predict_does_and_without_its_labels():
    (X, y), (new, truth) = patients(1, 30, 30), patients(2, 10, 40)
    new = counted(elsewhere(new).clip(0, 20)).iloc[:, :120]

    def study(labels, **options):
        return evaluate(X, y, validation=new, validation_label=labels, folds=2, **QUICK, **options)

    with pytest.raises(InputError, match="align=True"):
        study(truth)
    aligned, shuffled = study(truth, align=True), study(truth.set_axis(truth.index[::-1]), align=True)
    said = aligned.main.rows(aligned.predictions)["probability_1"]
    assert aligned.cohort.genes == 120 and "case mix" in aligned.cohort.notes[-1]
    np.testing.assert_allclose(said, aligned.model.predict(new, align=True)["probability_1"], atol=1e-3)
    np.testing.assert_array_equal(said, shuffled.main.rows(shuffled.predictions)["probability_1"])

    told = study(truth, align=True, prevalence=0.8, compare=["elastic_net"]).predictions
    np.testing.assert_allclose(told.groupby("model")["probability_1"].mean().drop("internal_cv"), 0.8, atol=0.04)


def labs(effect=1.0):
    drawn = patients(1, 30, 10, effect=effect), patients(2, 8, 28, effect=effect), patients(3, 15, 15, effect=effect)
    scales = {"a": lambda X: X, "b": elsewhere, "c": counted}
    return {name: scale(X).assign(status=y) for (name, scale), (X, y) in zip(scales.items(), drawn, strict=True)}


def test_each_cohort_is_left_out_and_its_labels_are_never_seen():
    cohorts = labs()
    study = evaluate(cohorts, "status")
    each = study.tables["cohorts"].query("metric == 'auc'")
    assert list(each["cohort"]) == ["a", "b", "c"] and (each["estimate"] > 0.9).all() and study.verdict.convincing
    assert "Each cohort" in study.to_html()
    X, y = patients(9, 20, 20, effect=1.0)
    assert accuracy(study.model.predict(X), y) > 0.85

    cohorts["a"]["status"] = cohorts["a"]["status"].to_numpy()[::-1]
    as_one = pd.concat([frame.assign(lab=name) for name, frame in cohorts.items()])
    other = evaluate(as_one, "status", cohort="lab", permutations=0)
    said = [each.main.rows(each.predictions).query("tested_cohort == 'a'")["probability_1"] for each in (study, other)]
    np.testing.assert_array_equal(*said)


@pytest.mark.parametrize(("effect", "words"), [(-1.0, "worse than chance in d"), (0, "no better than chance in d")])
def test_a_cohort_that_contradicts_the_rest_is_the_headline(effect, words):
    X, y = patients(4, 20, 20, effect=effect)
    study = evaluate(labs() | {"d": X.assign(status=y)}, "status", permutations=0)
    assert words in study.verdict.headline and not study.verdict.convincing
    each = study.tables["cohorts"].query("metric == 'auc'")["estimate"]
    mean = study.main.rows(study.estimates).set_index("metric").loc["auc"]
    assert mean["high"] - mean["low"] > 2 * 1.96 * stats.sem(each)


def test_cohorts_that_differ_only_in_their_mix_show_no_signal():
    study = evaluate(labs(effect=0), "status")
    assert not study.verdict.better_than_chance and (study.genes["q_value"] > 0.05).all()
    assert not study.cohort.tied_technical


def test_a_patient_in_two_cohorts_is_not_trained_on_when_tested():
    cohorts = labs()
    cohorts["b"] = pd.concat([cohorts["b"], cohorts["a"][:4].rename(index=str.upper)])
    study = evaluate(cohorts, "status", permutations=0)
    assert list(study.main.rows(study.metrics)["n_train"]) == [66, 66, 80]


def test_a_cohort_of_one_class_or_of_few_samples_is_refused():
    cohorts = labs()
    for rows, message in ((slice(15), "'c' have the same outcome"), (slice(12, 18), "'c' is too small")):
        with pytest.raises(InputError, match=message):
            evaluate(cohorts | {"c": cohorts["c"][rows]}, "status")


def test_the_commands_pool_files_align_and_save(cli, tmp_path):
    cohorts = labs()
    for name, frame in cohorts.items():
        frame.drop(columns="status").T.to_csv(tmp_path / f"{name}.csv", index_label="gene")
    pd.concat(cohorts.values())["status"].to_csv(tmp_path / "sheet.csv", index_label="sample")
    data = ("data=file", "data.path=[a.csv,b.csv]", "data.samples=sheet.csv", "data.label=status")
    validation = ("validation.path=c.csv", "validation.samples=sheet.csv", "validation.align=true")
    assert "when it is left out" in cli("run", OUT, *data, *validation, "validation.prevalence=0.5")
    assert json.loads((tmp_path / "out/run.json").read_text())["cohort"]["cohorts"] == {"a": 40, "b": 36}

    assert "align=true" in cli("predict", "model=out", "data.path=c.csv", fails=True)
    said = cli("predict", "model=out", "data.path=c.csv", "align=true", "prevalence={1:0.5}", "save_aligned=c.h5")
    assert "taken as given" in said
    cli("predict", "model=c.h5", "data.path=c.csv", "out=again.csv")
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name) for name in ("predictions.csv", "again.csv")))


def test_genes_are_found_under_other_ids_and_shown_with_their_symbols(cli, tmp_path):
    genes = human_genes().symbols.iloc[1000:13000:40]
    (X, y), (new, truth) = patients(1, 20, 20), patients(2, 10, 10)
    X.set_axis([f"p{number}_at" for number in range(GENES)], axis=1).T.to_csv(tmp_path / "a.csv", index_label="probe")
    pd.DataFrame({"ID": [f"p{number}_at" for number in range(GENES)], "entrez": genes.index}).to_csv(
        tmp_path / "chip.csv", index=False
    )
    new.set_axis(genes.to_numpy(), axis=1).T.to_csv(tmp_path / "b.csv", index_label="gene")
    pd.concat([y, truth]).to_csv(tmp_path / "sheet.csv", index_label="sample")
    data = ("data=file", "data.path=a.csv", "data.samples=sheet.csv", "data.label=status", "experiment=classify")
    validation = ("validation.path=b.csv", "validation.samples=sheet.csv", "evaluation.repeats=1")
    assert "data.gene_map" in cli("run", OUT, *data, *validation, fails=True)
    cli("run", OUT, *data, *validation, "data.gene_map=chip.csv")
    table = pd.read_csv(tmp_path / "out/genes.csv")
    assert table.set_index("gene")["symbol"].to_dict() == genes.to_dict()
    assert f"<td>{table['symbol'][0]}</td>" in (tmp_path / "out/report.html").read_text()
    assert "Matched 300 of 300" in cli("predict", "model=out", "data.path=b.csv")
    assert accuracy(pd.read_csv(tmp_path / "predictions.csv"), truth) > 0.9


def test_the_shared_cases(cli, shared, tmp_path):
    def train(folder, matrix):
        cli(
            "run",
            OUT,
            "experiment=classify",
            "data=file",
            f"data.path={folder / matrix}",
            f"data.samples={folder}/samples.csv",
        )

    folder = shared / "cases/shift_one_class"
    train(folder, "expr.csv")
    assert "shift" in cli("predict", "model=out", f"data.path={folder}/new_shifted.csv", fails=True)
    for arguments in ([f"data.path={folder}/new.csv"], [f"data.path={folder}/new_shifted.csv", "align=true"]):
        cli("predict", "model=out", *arguments)
        assert list(pd.read_csv(tmp_path / "predictions.csv")["prediction"]) == ["control", "case"] * 10
    folder = shared / "cases/counts_model_tpm_input"
    train(folder, "counts.csv")
    cli("predict", "model=out", f"data.path={folder}/new_counts.csv")
    assert "TPM" in cli("predict", "model=out", f"data.path={folder}/new_tpm.csv", fails=True)


def test_the_caption_gives_the_threshold_that_an_aligned_cohorts_figures_are_for():
    (X, y), (new, truth) = patients(0, 30, 30, effect=0.5), patients(1, 45, 15, effect=0.5)
    study = evaluate(X, y, validation=elsewhere(new), validation_label=truth, align=True, prevalence=0.25, **QUICK)
    threshold = float(re.search(r"moved the threshold to ([\d.]+) in the validation cohort", study.calls)[1])
    said = study.main.rows(study.predictions)
    assert threshold == pytest.approx(0.25, abs=0.01)
    by_call = said.groupby("prediction")["probability_1"]
    assert by_call.max()["0"] - 5e-4 < threshold < by_call.min()["1"] + 5e-4


def test_a_failed_validation_is_called_so():
    (X, y), (new, truth) = patients(0, 20, 20), patients(1, 15, 15)
    swapped = evaluate(X, y, validation=new, validation_label=1 - truth, **QUICK).verdict
    assert "run the wrong way" in " ".join(swapped.details)

    unrelated = {"validation": new, "validation_label": truth * 0 + np.arange(30) % 2}
    assert "With 30 patients" in " ".join(evaluate(X, y, **unrelated, **QUICK).verdict.details)
    settings = {"max_sets": 3, "first_sets": 3, "shuffles": 19}
    sets = evaluate(X, y, **unrelated, experiment="matryoshka", model=settings, folds=2, **QUICK).verdict
    assert "smaller than chance gives, but held-out" in sets.headline and not sets.convincing

    with pytest.raises(InputError, match=r"'one' of .* is only in the validation cohort; training has 0, 1"):
        evaluate(X, y, validation=new, validation_label=truth.replace(1, "one"), **QUICK)
