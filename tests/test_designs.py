"""The verdict in flawed studies. scripts/simulate.py runs each of these many times over."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from flawed_designs import DESIGNS, deal
from scipy.stats import pearsonr
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from cage_torch import InputError, evaluate, load_leukemia, make_synthetic, read_cohort
from cage_torch.cohort.column_names import clinical_features, describes_processing
from cage_torch.outcomes.classes.metrics import score
from cage_torch.outcomes.classes.outcome import TWO_CLASSES
from cage_torch.study.held_out import HeldOut
from cage_torch.study.intervals import Bootstrap

EXPRESSION = load_leukemia().to_frame().iloc[:80, ::25]
SMALL = {
    "classify": {"inner_repeats": 1, "n_candidates": 4},
    "averaging": {"subset_size": 50, "n_candidates": 10},
    "cage": {"max_features": 3, "method": "ranked_genes"},
    "matryoshka": {"max_sets": 1, "first_sets": 1, "shuffles": 19},
}


def flawed(design, effect=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return DESIGNS[design](*deal(EXPRESSION, effect, rng), rng)


def run(arguments, experiment="classify", **options):
    return evaluate(
        **{"experiment": experiment, "model": SMALL[experiment], "scheme": "cv", "repeats": 1} | arguments | options
    )


def auc_of(study):
    return study.main.rows(study.estimates).set_index("metric").loc["auc", "estimate"]


def with_columns(arguments, **columns):
    cohort = arguments["data"]
    return arguments | {"data": replace(cohort, samples=cohort.samples.assign(**columns))}


@pytest.mark.parametrize("design", DESIGNS)
def test_no_flaw_passes_for_a_signal(design):
    studies = [run(flawed(design, seed=seed)) for seed in range(3)]
    assert sum(study.verdict.better_than_chance for study in studies) <= 1
    if design == "depth_gap":
        assert all("technical measures" in study.verdict.headline for study in studies)
    else:
        assert np.mean([auc_of(study) for study in studies]) < 0.7


@pytest.mark.parametrize("experiment", SMALL)
def test_every_experiment_looks_within_batches(experiment):
    ignored = run(flawed("confounded_batch"), experiment, batch="none")
    assert ignored.verdict.better_than_chance and auc_of(ignored) > 0.7
    null, real = (run(flawed("confounded_batch", effect), experiment) for effect in (0, 3))
    assert not null.verdict.better_than_chance and not null.verdict.convincing and (null.genes["q_value"] > 0.05).all()
    assert real.verdict.better_than_chance and "within batches" in str(real.verdict)


def test_a_model_learned_within_batches_needs_no_batch_to_predict():
    rng = np.random.default_rng(0)
    frame, labels = deal(EXPRESSION, 2.5, rng)
    study = run(DESIGNS["confounded_batch"](frame, labels, rng))
    said = study.model.predict(frame, allow_other_scale=True)["probability_case"]
    assert roc_auc_score(labels, said) > 0.95 and "Scores by batch" in study.to_html()


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%b %d %Y"])
def test_classes_that_were_scanned_one_after_the_other_get_no_verdict(spelling):
    arguments = flawed("clean", 2)
    arguments["data"] = arguments["data"].take_samples(np.arange(80) > 6)
    days = arguments["data"].samples["label"].rank(method="first")
    dates = (pd.Timestamp("2020-01-01") + pd.to_timedelta(3 * days, "D")).dt.strftime(spelling)
    verdict = run(with_columns(arguments, **{"scan date:ch1": dates})).verdict
    assert not verdict.better_than_chance and verdict.headline.startswith("No verdict") and "scan date" in str(verdict)


def test_plates_that_are_numbered_anew_at_each_site(rng):
    frame, labels = deal(EXPRESSION, 0, rng)
    site = np.arange(80) % 2
    plate = site ^ labels ^ (np.arange(80) < 8)
    shifted = frame + rng.normal(0, 0.5, (4, frame.shape[1]))[2 * site + plate]
    study = run({"data": shifted, "label": labels}, samples=pd.DataFrame({"site": site, "plate": plate}, frame.index))
    assert study.cohort.tied_batches == ["site", "plate"] and not study.verdict.better_than_chance


def test_samples_of_unknown_batch_are_no_batch():
    arguments = flawed("confounded_batch")
    study = run(with_columns(arguments, batch=arguments["data"].samples["batch"].where(np.arange(80) % 3 > 0)))
    assert study.cohort.unknown_batches == 27 and not study.verdict.better_than_chance


def test_a_class_in_a_batch_of_its_own_is_named(rng):
    labels = np.arange(80) % 3
    study = run({"data": deal(EXPRESSION, 0, rng)[0], "label": labels}, batch=labels == 2)
    assert "No batch holds 2 beside another class" in str(study.verdict)


@pytest.mark.parametrize("gaps", [0, 0.25])
def test_a_covariate_may_act_along_a_curve_or_be_missing(gaps, rng):
    def is_fooled():
        frame, age = deal(EXPRESSION, 0, rng)[0], rng.uniform(20, 80, 80)
        bend = ((age - 50) / 17) ** 2
        frame += np.outer(bend, rng.normal(0, 0.3, frame.shape[1]))
        known = pd.Series(age, frame.index, name="age").mask(rng.random(80) < gaps)
        return run(
            {"data": frame, "label": bend + rng.normal(0, 0.5, 80) > 1}, covariates=known
        ).verdict.better_than_chance

    assert sum(is_fooled() for _ in range(12)) <= 2


def test_a_balanced_batch_changes_no_figure_and_other_columns_are_listed():
    arguments = flawed("clean", 1.5)
    labels = arguments["data"].samples["label"]
    plain = run(arguments)
    more = run(
        with_columns(
            arguments,
            plate=labels.groupby(labels).cumcount() % 4,
            stage=labels.map({"case": 3, "control": 1}),
            height=np.arange(80),
        )
    )
    pd.testing.assert_frame_equal(plain.estimates, more.estimates)
    assert (
        more.cohort.batches == {"plate": 4}
        and more.cohort.predicting_columns == ["stage"]
        and more.verdict.better_than_chance
    )


def test_columns_that_describe_processing():
    processing = (
        "Batch,batch_id,seqBatch,PlateID,run,Lane,Sentrix_ID,flow_cell,scandate,Scan.Date,date,site,Center Name"
    )
    processing += ",Characteristics[batch],hybridization date:ch1,tissue_source_site,rna_extraction_day"
    processing += ",medical_center,seq_round,date_received,lib_prep_method,array_type,processing_group"
    others = "CHIP_status,KIT,study_group,sample_type,germinal center,hospital stay"
    others += ",tumor site,primary_site,date of death,date.cr,platelets,day,label,sample,id,age,lab_result"
    assert list(filter(describes_processing, f"{processing},{others}".split(","))) == processing.split(",")


def test_clinical_columns_are_told_from_genes(rng):
    clinical = [
        "OS",
        "OS.time",
        "PFI_months",
        "days_to_death",
        "vital_status",
        "AgeAtDiagnosis",
        "t.dmfs",
        "Overall Survival (Months)",
    ]
    genes = [
        "OS9",
        "EFS",
        "TTR",
        "BCR",
        "DSS1",
        "AGER",
        "TIMELESS",
        "age-1",
        "1007_s_at",
        "programmed cell death protein 1",
    ]
    names = pd.Index([*clinical, *genes])
    assert list(names[clinical_features(names, rng.normal(size=(9, len(names))))]) == clinical


def test_a_restated_label_stops_the_study_but_a_true_marker_passes(rng):
    frame, labels = deal(EXPRESSION, 0, rng)
    coded = np.where(np.arange(80) < 2, 1 - labels, labels) + 1
    with pytest.raises(InputError, match="'v17' is listed among the genes, but merely restates"):
        run({"data": frame.assign(v17=coded), "label": labels})
    xist = frame.assign(XIST=labels * rng.normal(12, 1, 80))
    study = run({"data": xist, "label": labels})
    assert study.verdict.better_than_chance and study.genes.loc[0, ["gene", "direction"]].tolist() == [
        "XIST",
        "higher in 1",
    ]


def test_training_patients_cannot_validate():
    study = run(flawed("training_patients_in_validation", 1.5))
    assert sum(study.cohort.validation_classes.values()) == 40 and "40 more samples" in str(study)
    assert "internal_cv" in set(study.estimates["model"]) and study.verdict.better_than_chance
    cohort = flawed("clean")["data"]
    frame = cohort.to_frame()
    with pytest.raises(InputError, match="No validation sample is left"):
        run({"data": cohort, "label": "label"}, validation=((frame - frame.mean()) / frame.std()).join(cohort.samples))


def test_predict_does_not_score_the_training_patients_measured_again(cli, tmp_path, rng):
    cohort = flawed("clean")["data"]
    frame = cohort.to_frame()
    run({"data": cohort.take_samples(np.arange(80) < 50), "label": "label"}).save(tmp_path / "study", report=False)
    again = (frame + rng.normal(0, 0.2 * frame.std(), frame.shape)).join(cohort.samples)
    again.add_prefix("new_", axis=0).to_csv(tmp_path / "new.csv")
    assert "trained on 50 of these 80" in cli("predict", "model=study", "data.path=new.csv")


def test_no_seed_sways_the_test_and_it_holds_its_level():
    arguments = flawed("clean", 0.4)
    assert len({run(arguments, "averaging", seed=seed).permutation_test.p_value for seed in range(3)}) == 1
    tiny = {"subset_size": 2, "n_candidates": 1}
    null = [
        evaluate(make_synthetic(24, 60, 0, seed=seed), experiment="averaging", model=tiny, repeats=1)
        for seed in range(40)
    ]
    p_values = np.array([study.permutation_test.p_value for study in null])
    assert (p_values <= 0.05).sum() <= 5 and p_values.mean() == pytest.approx(0.5, abs=0.15)


def test_q_values_agree_with_statsmodels(rng):
    labels, values = np.arange(100) % 2, rng.normal(size=(100, 1000))
    values[:, :100] += 0.7 * labels[:, None]
    genes = run({"data": pd.DataFrame(values).add_prefix("g"), "label": labels}, "averaging").genes.set_index("gene")
    theirs = multipletests(pearsonr(values, labels[:, None]).pvalue, method="fdr_bh")[1]
    np.testing.assert_allclose(genes["q_value"][[f"g{n}" for n in range(1000)]], theirs, rtol=0.1, atol=0.01)


@pytest.mark.parametrize("dispersion", [0.05, 0.17])
def test_genes_that_rise_do_not_make_the_other_counts_fall(dispersion, rng):
    labels, means = np.arange(80) % 2, np.tile(rng.lognormal(4, 1.5, 1000), (80, 1))
    means[labels == 1, :100] *= 3
    counts = rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape) * rng.lognormal(0, 0.2, (80, 1)))
    genes = run({"data": pd.DataFrame(counts), "label": labels}, "averaging").genes
    found = genes["gene"][genes["q_value"] <= 0.05].astype(int)
    assert (found < 100).sum() > 85 and (found >= 100).mean() < 0.15


def test_the_auc_within_batches_counts_only_their_own_pairs(rng):
    labels, batches, logits = rng.integers(2, size=90), rng.integers(3, size=90), rng.normal(size=90)
    log_proba = -np.logaddexp(0, np.stack([logits, -logits], 1))
    own = [batches == batch for batch in range(3)]
    pairs = [labels[each].sum() * (1 - labels[each]).sum() for each in own]
    expected = np.average([roc_auc_score(labels[each], logits[each]) for each in own], weights=pairs)
    assert score(log_proba[None], labels, batches=batches)["auc"][0] == pytest.approx(expected)


@pytest.mark.parametrize(("cases", "controls", "gap"), [(20, 20, 1), (66, 64, 0.5), (25, 100, 1.5), (50, 50, 2)])
def test_an_external_auc_has_about_delongs_interval(cases, controls, gap, rng):
    labels = np.repeat([1, 0], [cases, controls])
    logits, none = rng.normal(size=len(labels)) + gap * labels, np.zeros(len(labels), int)
    log_proba = -np.logaddexp(0, np.stack([logits, -logits], 1))
    tested = HeldOut(none, np.arange(len(labels)), none, labels, log_proba, np.empty((len(labels), 0)))
    bootstrap = Bootstrap(TWO_CLASSES, tested)
    ours = bootstrap.estimate(bootstrap.resample(tested), "auc")
    in_order = logits[:cases, None] > logits[cases:]
    delong = 2 * 1.96 * np.sqrt(in_order.mean(1).var(ddof=1) / cases + in_order.mean(0).var(ddof=1) / controls)
    assert ours.high - ours.low == pytest.approx(delong, rel=0.15)


def test_missing_covariates_are_counted():
    age = np.where(np.arange(80) < 7, np.nan, np.arange(80))
    assert "age (numeric; 7 missing" in str(run(with_columns(flawed("clean"), age=age), covariates="age"))


@pytest.mark.parametrize(
    ("case", "sheet", "label", "patients"),
    [
        ("sra_runs_one_biosample", "runs.csv", "disease", 16),
        ("sdrf_individual", "x.sdrf.txt", "Characteristics[disease]", 20),
        ("geoquery_patient_ch1", "pdata.csv", "disease:ch1", 20),
        ("target_barcodes", "samples.csv", "status", 20),
        ("outcome_columns", None, "status", None),
    ],
)
def test_real_spellings_of_leaks(case, sheet, label, patients, shared):
    folder = shared / "cases" / case
    study = run({"data": read_cohort(folder / "expr.csv", sheet and folder / sheet), "label": label})
    assert study.cohort.patients == (patients or study.cohort.samples) and not study.verdict.better_than_chance
