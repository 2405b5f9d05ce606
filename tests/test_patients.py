"""Patients from columns, sample IDs and the expression, in one cohort, across two, and against a model's sketch."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from cage_torch import make_synthetic
from cage_torch.cohort import replicates, vocabulary
from cage_torch.cohort.patients import find_patients, join, may_name_patients, patient_columns
from cage_torch.cohort.sketch import Sketch


def simulated(samples, genes=600, seed=0):
    return make_synthetic(samples, genes, 0, seed=seed).values


def copies(values, chosen, rng, noise=0.3):
    return values[chosen] + noise * values.std(0) * rng.standard_normal(values[chosen].shape)


def z_scored(values):
    return (values - values.mean(0)) / values.std(0)


def quantile_normalised(values):
    return np.sort(values).mean(0)[values.argsort().argsort()]


def by_expression(values, **options):
    return list(find_patients(values, pd.RangeIndex(len(values)), {}, **options).numbers)


def by_ids(ids, values=None, **options):
    values = simulated(len(ids), 200) if values is None else values
    return list(find_patients(values, pd.Index(ids), {}, **options).numbers)


def two_cohorts(training, new, ids=None, **options):
    ids = pd.RangeIndex(len(training) + len(new)) if ids is None else pd.Index(ids)
    cohorts = np.repeat([0, 1], [len(training), len(new)])
    return find_patients(np.vstack([training, new]), ids, {}, cohorts=cohorts, **options)


def numbered(truth):
    return list(pd.factorize(np.asarray(truth))[0])


PATIENT_COLUMNS = [
    "patient",
    "Patient ID",
    "pt_id",
    "USUBJID",
    "SUBJID",
    "MRN",
    "BioSample",
    "Characteristics[individual]",
    "patient id:ch1",
    "patient.id.ch1",
    "patientId",
    "donorID",
    "Subject #",
    "mouse",
    "Mouse No.",
    "animal_id",
    "cell line id",
    "cell_line",
    "bcr_patient_barcode",
    "case_id",
    "case",
    "cases.submitter_id",
    "case_submitter_id",
    "participant.id",
    "original_patient_id",
    "ID del paciente",
    "Patienten-Nr.",
    "numéro du patient",
    "患者编号",
    "Factor Value[individual]",
    "patient.1",
    "Medical Record Number",
    "Patient (anonymised)",
]


@pytest.mark.parametrize("name", PATIENT_COLUMNS)
def test_a_column_of_patients_is_recognised_and_kept_by_the_readers(name):
    assert patient_columns(pd.DataFrame({name: [f"K{number // 2}" for number in range(20)]})) == [name]
    assert may_name_patients(vocabulary.key(name))


def test_columns_that_describe_patients_do_not_identify_them():
    names = [
        "patient age",
        "patient_sex",
        "donor type",
        "subject status",
        "age of patient",
        "Characteristics[age]",
        "patient group:ch1",
        "sample_id",
        "number of patients",
        "mouse strain",
        "case status",
        "path",
        "batch",
        "ratio",
        "index",
        "patient age (years)",
    ]
    assert patient_columns(pd.DataFrame({name: np.arange(20) // 2 for name in names})) == []
    assert not any(map(may_name_patients, ["sample", "sampleid", "geoaccession", "run"]))


@pytest.mark.parametrize(
    ("name", "values", "identifies"),
    [
        ("case", ["case", "control"], False),
        ("case", [0, 1], False),
        ("patient", ["yes", "no"], False),
        ("subject", ["healthy control", "asthma", "COPD"], False),
        ("donor", ["living", "deceased"], False),
        ("cell line", ["MCF7", "T47D"], False),
        ("mouse", ["WT", "KO"], False),
        ("pT", ["1a", "1b", "2", "3a", "3b", "4"], False),
        ("PT", [11.2, 12.5, 13.0, 11.9, 14.1, 12.2], False),
        ("donor", [1, 2], True),
        ("patient", ["A", "B", "C"], True),
        ("patient", ["Ames", "Bell", "Case", "Dunn", "Eddy", "Ford"], True),
    ],
)
def test_values_that_are_plainly_categories_overrule_the_name(name, values, identifies):
    assert bool(patient_columns(pd.DataFrame({name: values * 4}))) == identifies


def test_a_column_joins_whatever_the_spelling_but_not_by_a_placeholder():
    column = pd.Series(["p1", "P1 ", "-", "-", None, "none", "none", "p2"])
    found = find_patients(simulated(8), pd.Index(list("abcdefgh")), {"who": column})
    assert list(found.numbers) == [0, 0, 1, 2, 3, 4, 5, 6]
    assert found.notes == ("Took 2 samples for one patient, as they share a value of 'who': a, b.",)


def test_chains_of_keys_join():
    assert list(join(pd.Series(["a", "a", None, "b", None]), np.array([1, 2, 3, 2, 4]))) == [0, 0, 1, 0, 2]


@pytest.mark.parametrize(
    "spellings",
    [
        "TCGA-AB-{:04}-01A TCGA.AB.{:04}.11A",
        "TARGET-20-PA{:04}-09A TARGET-20-PA{:04}-04A",
        "GTEX-1{:04}-0226-SM-5GZZ7 GTEX-1{:04}-1326-SM-5EGHH",
        "P{:02}_rep1 P{:02}_rep2",
        "K{}_rep1 K{}_rep2 K{}_rep3",
        "K{}-a K{}-b",
        "K{}a K{}b",
        "K{}_T K{}_N",
        "{}T {}N",
        "K{}_pre K{}_post",
        "K{}.1 K{}.2",
        "K{} K{}.1",
        "K{}_S1_L001_R1_001.bam K{}_S1_L002_R1_001.bam",
        "control_{}_day0 control_{}_day7",
        "K{}_tumour_rep1 K{}_tumour_rep2 K{}_normal_rep1",
        "patient{}_liver patient{}_blood",
        "tumour_P{:02} normal_P{:02}",
    ],
)
def test_ids_that_name_a_patient_join_without_the_expression(spellings):
    ids = [spelling.format(patient) for patient in range(1, 13) for spelling in spellings.split()]
    assert by_ids(ids) == numbered(np.arange(len(ids)) // len(spellings.split()))


@pytest.mark.parametrize(
    "ids",
    [
        [f"{name}_{number}" for name in ("control", "case") for number in range(1, 41)],
        [f"{name}_rep{number}" for name in ("tumour", "normal", "WT", "KO", "drug") for number in (1, 2, 3)],
        [f"{name}_{time}_rep{n}" for name in ("WT", "KO") for time in ("6h", "day2", "10uM") for n in (1, 2, 3)],
        [f"{name}_rep{number}" for name in ("MCF7", "T47D") for number in range(1, 7)],
        [f"{name}_rep{number}" for name in ("control", "IL6", "CD40", "TGFB1") for number in (1, 2, 3)],
        [f"{name}_{number}" for name in ("control", "P53_wt", "P53_ko", "P01") for number in range(1, 13)],
        [f"C{name}_rep{number}" for name in range(5) for number in range(1, 13)],
        [f"{name}_patient{number}" for name in ("control", "case") for number in range(1, 21)],
        [f"{name}{number}" for name in "TN" for number in range(1, 21)],
        [f"S{number}" for number in range(1, 81)],
        [f"GSM{1000 + number}" for number in range(40)],
        [f"{plate}{n}_{row}{well:02}" for plate in ("plate", "P0") for n in (1, 2) for row in "AD" for well in (1, 2)],
        [f"batch{batch}_{number}" for batch in range(8) for number in (1, 2, 3)],
        [f"{site:02}-{number:03}" for site in range(12) for number in (1, 2, 3)],
        [f"{site}-{number}" for site in range(12) for number in (1, 2, 3)],
        [f"57236460{chip}_{place}" for chip in range(10, 16) for place in "ABCDEFGHIJKL"],
        [f"S10-{number}" for number in range(100, 140)],
        [f"simulated_sample_{number}" for number in range(1, 41)],
        [f"GTEx_sample_{number}" for number in range(20)],
    ],
    ids=lambda ids: ids[-1],
)
def test_ids_that_count_samples_do_not_join(ids):
    assert by_ids(ids) == list(range(len(ids)))


def test_the_expression_settles_ids_that_could_mean_either(rng):
    ids = [f"{tissue}{number}" for tissue in "TN" for number in range(20)]
    tumours = simulated(20)
    normals = copies(tumours, np.arange(20), rng, noise=2.5)
    assert len(set(by_expression(np.vstack([tumours, normals])))) > 35
    assert by_ids(ids, np.vstack([tumours, normals])) == [*range(20), *range(20)]


@pytest.mark.parametrize(
    ("patients", "genes", "replicated", "times"),
    [
        (60, 2000, 3, 1),
        (60, 254, 30, 1),
        (40, 600, 40, 1),
        (20, 600, 20, 5),
        (16, 50, 16, 3),
        (4, 600, 4, 1),
        (7, 600, 1, 1),
        (400, 60, 20, 1),
    ],
)
def test_planted_replicates_are_found_and_nothing_else(patients, genes, replicated, times, rng):
    values, chosen = simulated(patients, genes), np.repeat(np.arange(replicated), times)
    assert by_expression(np.vstack([values, copies(values, chosen, rng)])) == [*range(patients), *chosen]


def test_counts_at_another_depth_are_found_among_many_silent_genes(rng):
    rates = np.hstack([2 ** (simulated(30) - 2), np.full((30, 3000), 0.3)])
    counts = np.vstack([rng.poisson(rates), rng.poisson(rates * rng.uniform(0.2, 5, (30, 1)))])
    assert by_expression(counts) == [*range(30), *range(30)]


def test_replicates_are_found_across_a_strong_batch_and_through_missing_values(rng):
    values = simulated(30)
    values = np.vstack([values, copies(values, np.arange(30), rng) + rng.normal(0, 2, 600)])
    values[rng.random(values.shape) < 0.2] = np.nan
    assert by_expression(values) == [*range(30), *range(30)]


@pytest.mark.parametrize("sizes", [(4, 4), (30, 30), (40, 3), (40, 2), (5, 5, 5), (20,) * 6])
def test_distinct_classes_are_not_patients(sizes, rng):
    values = simulated(sum(sizes)) + np.repeat(rng.normal(0, 1.2, (len(sizes), 600)), sizes, axis=0)
    assert by_expression(values) == list(range(sum(sizes)))


@pytest.mark.parametrize(("samples", "genes"), [(6, 30), (8, 5000), (60, 20), (60, 50), (150, 3000), (600, 40)])
def test_simulated_cohorts_get_no_joins(samples, genes):
    for seed in range(4):
        cohort = make_synthetic(samples, genes, seed=seed)
        found = find_patients(cohort.values, cohort.samples.index, {})
        assert (list(found.numbers), found.notes) == (list(range(samples)), ())


def test_too_few_genes_are_not_guessed_from(rng):
    values = simulated(30, 12)
    assert by_expression(np.vstack([values, copies(values, [0], rng, 0.01), values[:1]])) == [*range(31), 0]


@pytest.mark.filterwarnings("error")
def test_empty_and_odd_samples_join_nobody():
    values = simulated(20)
    values[:2], values[2:4, 5:], values[4, 0], values[:, 7] = np.nan, np.nan, np.inf, 1
    assert by_expression(values) == list(range(20))
    assert [by_expression(values[5 : 5 + count]) for count in range(5)] == [list(range(count)) for count in range(5)]


def test_the_order_of_samples_and_genes_and_chunking_change_nothing(rng, monkeypatch):
    values = simulated(280, 1500)
    values = np.vstack([values, copies(values, np.arange(40), rng, 0.72)])  # so noisy that only some are found
    found = np.array(by_expression(values))
    assert 280 < len(set(found)) < 320
    samples, genes = rng.permutation(320), rng.permutation(1500)
    monkeypatch.setattr(replicates, "CELLS_AT_ONCE", 10_000)
    assert by_expression(np.asfortranarray(values[samples][:, genes])) == numbered(found[samples])


def test_without_guessing_only_what_is_certain_joins(rng):
    values = simulated(12)
    values = np.vstack([values, copies(values, [0], rng), values[1:2]])
    ids = [
        "a",
        "b",
        "TCGA-AB-1234-01",
        "TCGA-AB-1234-11",
        *(f"K{n}_rep{r}" for n in range(4) for r in (1, 2)),
        "c",
        "d",
    ]
    assert by_ids(ids, values, guess=False) == [0, 1, 2, 2, *range(3, 12), 1]
    notes = find_patients(values, pd.Index(ids), {}).notes
    assert [note.split(": ")[1] for note in notes] == [
        "TCGA-AB-1234-01, TCGA-AB-1234-11.",
        "b, d.",
        "K0_rep1, K0_rep2; K1_rep1, K1_rep2; K2_rep1, K2_rep2; and others.",
        "a, c.",
    ]


RENORMALISED = {
    "z-scored": z_scored,
    "quantile-normalised": quantile_normalised,
    "shifted": lambda values: values + np.linspace(-3, 3, values.shape[1]),
    "unlogged": lambda values: 2**values,
}


@pytest.mark.parametrize("how", RENORMALISED)
@pytest.mark.parametrize(("old", "fresh"), [(40, 0), (5, 25), (6, 0), (0, 30)])
def test_training_patients_are_known_in_a_renormalised_cohort(how, old, fresh):
    values = simulated(40 + fresh)
    training, new = values[:40], RENORMALISED[how](np.vstack([values[:old], values[40:]]))
    truth = [*range(40), *range(old), *range(40, 40 + fresh)]
    assert list(two_cohorts(training, new, guess=False).numbers) == truth
    assert list(Sketch.of(training).recognises(new)) == [True] * old + [False] * fresh


def test_a_shared_id_is_one_patient_unless_the_expression_says_otherwise(rng):
    values, ids = simulated(60), [f"S{number}" for number in range(30)] * 2
    training, strangers = values[:30], values[30:]
    remeasured = copies(training, np.arange(30), rng, noise=2.5)
    assert list(two_cohorts(training, remeasured, ids).numbers) == [*range(30), *range(30)]
    apart = two_cohorts(training, strangers, ids)
    assert list(apart.numbers) == list(range(60))
    assert apart.notes[0].startswith("30 sample IDs recur in another cohort with unrelated expression")
    mixed = np.vstack([remeasured[:2], strangers[2:]])
    assert list(two_cohorts(training, mixed, ids).numbers) == [*range(30), 0, 1, *range(30, 58)]
    assert list(two_cohorts(training[:, :8], strangers[:, :8], ids).numbers) == [*range(30), *range(30)]
    accessions = [f"GSM{10_000 + number}" for number in range(30)] * 2
    assert list(two_cohorts(training, strangers, accessions).numbers) == [*range(30), *range(30)]


def test_cohorts_that_are_numbered_alike_and_sorted_by_class_stay_apart(rng):
    values = simulated(80) + np.tile(np.repeat(rng.normal(0, 1, (2, 600)), 20, axis=0), (2, 1))
    ids = [f"K{number}_{visit}" for number in range(20) for visit in ("pre", "post")] * 2
    assert list(two_cohorts(values[:40], values[40:], ids).numbers) == list(np.arange(80) // 2)


@pytest.mark.parametrize("genes", [60, 254, 3000])
def test_a_stored_sketch_knows_single_replicates_and_no_strangers(genes, rng):
    values = make_synthetic(160, genes, genes // 4, 2.0).values
    training = np.vstack([values[:60], copies(values, np.arange(10), rng)])
    sketch = Sketch(**{name: np.array(array) for name, array in asdict(Sketch.of(training)).items()})
    new = np.vstack([copies(values, np.arange(60), rng), values[60:]])
    seen = np.concatenate([sketch.recognises(sample[None]) for sample in new])
    assert seen[:60].mean() >= 0.95
    assert not seen[60:].any()


def test_a_sketch_copes_with_absent_genes(rng):
    values = simulated(100, 2000)
    new = copies(values, np.arange(100), rng)
    new[:, rng.random(2000) < 0.5] = np.nan
    sketch = Sketch.of(values[:50])
    assert list(sketch.recognises(new)) == [True] * 50 + [False] * 50
    assert not sketch.recognises(np.full((5, 2000), np.nan)).any()


@pytest.mark.parametrize("genes", [50, 2000])
def test_a_sketch_is_small_and_cannot_be_solved_for_the_values(genes, rng):
    values = rng.standard_normal((3000, genes), np.float32)
    sketch = Sketch.of(values)
    assert sketch.sums[0].nbytes <= min(256, genes / 2)
    # Even a regression that is shown the answers leaves most of the values unknown.
    answers = values[np.argsort(values.view("u4").sum(1, dtype="u8"), kind="stable")][:, sketch.genes]
    residual = np.linalg.lstsq(sketch.sums.astype(float), answers)[1]
    assert 0.45 < residual.sum() / np.square(answers).sum() < 0.75


def test_too_small_a_cohort_leaves_an_empty_sketch():
    for values in (simulated(4), simulated(30, 12)):
        sketch = Sketch.of(values)
        assert sketch.mean.size == 0
        assert not sketch.recognises(values).any()


@pytest.mark.parametrize("name", ["cohorts/tcga_kirc_luad", "cohorts/singh", "corpus/transfer/sex_rnaseq/pickrell"])
def test_replicates_planted_among_real_patients(name, shared, rng):
    values = pd.read_csv(shared / name / "expression.tsv.gz", sep="\t", index_col=0).to_numpy().T
    found = np.array(by_expression(np.vstack([values, copies(values, np.arange(20), rng)])))
    assert (found[-20:] == found[:20]).mean() >= 0.95
    assert (np.bincount(found[:-20])[found[:-20]] > 1).mean() <= 0.02


@pytest.mark.parametrize(
    ("case", "sheet", "patients"),
    [
        ("sra_runs_one_biosample", "runs.csv", 16),
        ("sdrf_individual", "x.sdrf.txt", 20),
        ("geoquery_patient_ch1", "pdata.csv", 20),
        ("target_barcodes", "samples.csv", 20),
    ],
)
def test_leaky_files_give_the_same_patients_by_their_sheet_and_by_expression(case, sheet, patients, shared):
    values = pd.read_csv(shared / "cases" / case / "expr.csv", index_col=0).to_numpy().T
    samples = pd.read_csv(shared / "cases" / case / sheet, sep="," if sheet.endswith("csv") else "\t", index_col=0)
    named = {name: samples[name] for name in patient_columns(samples)}
    truth = list(np.arange(len(values)) // (len(values) // patients))
    assert list(find_patients(values, samples.index, named, guess=False).numbers) == truth
    assert by_expression(values) == truth
