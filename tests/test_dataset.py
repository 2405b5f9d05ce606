from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from cage_torch import InputError, evaluate, make_synthetic
from cage_torch.device import Compute
from cage_torch.model.transform import Transform, survey
from cage_torch.outcomes.question import Question
from cage_torch.study.dataset import Parts, define_dataset


def cohort_with(ids=None, **columns):
    count = len(next(iter(columns.values())))
    return replace(make_synthetic(count, 30), samples=pd.DataFrame(columns, ids or [f"s{n}" for n in range(count)]))


def test_labels_are_merged_and_missing_ones_named():
    dataset = define_dataset(
        cohort_with(status=["Tumour", "tumour ", "Tumour", "normal", "NORMAL", "normal", "N/A", None]),
        Question(),
    )
    assert dataset.outcome.stratum_names == ["normal", "Tumour"] and list(dataset.targets) == [1, 1, 1, 0, 0, 0]
    assert "no label: s6, s7" in " ".join(dataset.cohort.notes)


@pytest.mark.parametrize(
    "classes",
    [("0", "1"), ("no", "yes"), ("Liver Non-Tumor", "Liver Tumor"), ("benign", "cancer"), ("-", "+"), ("LUAD", "KIRC")],
)
def test_the_default_positive_class(classes):
    assert define_dataset(cohort_with(label=classes * 2), Question()).outcome.stratum_names == list(classes)


def test_labels_are_merged_however_an_accent_is_encoded():
    assert (
        len(define_dataset(cohort_with(label=["r\u00e9cidive", "re\u0301cidive", "x", "x"]), Question()).outcome.names)
        == 2
    )


def test_choosing_classes_and_samples():
    cohort = cohort_with(
        title=[f"{kind} rep{n}" for n in range(4) for kind in ("Ctl", "A", "B")], site=list("xxxxxxxxxyyy")
    )
    question = Question("TITLE", r"^(\w+)", where={"site": "X"})
    assert np.bincount(define_dataset(cohort, question).targets).tolist() == [3, 3, 3]
    assert define_dataset(cohort, replace(question, classes=["a", "ctl"])).outcome.stratum_names == ["Ctl", "A"]
    assert define_dataset(cohort, replace(question, positive="b")).outcome.stratum_names == ["rest", "B"]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (Question("stauts"), "Did you mean 'status'.*status, kind, site"),
        (Question("status", positive="c"), "Choose from: a, b"),
        (Question("kind"), "'z' of 'kind' has 1 sample.*s3"),
        (Question("status", group="site"), "one patient or group"),
        (Question("status", covariates="status"), "cannot be a covariate"),
        (Question("status", classes=["a"]), "at least two classes"),
    ],
)
def test_mistakes_are_named(question, message):
    with pytest.raises(InputError, match=message):
        define_dataset(cohort_with(status=list("aabb"), kind=list("yyyz"), site=list("ppqq")), question)


def test_patients_are_known_by_column_barcode_and_profile():
    ids = ["TCGA-A3-3306-01", "TCGA.A3.3306.11", "c", "d", "e", "f", "g", "h"]
    cohort = cohort_with(ids, label=list("abababab"), **{"Patient ID": [None, None, "p", "P ", "q", None, None, None]})
    cohort.expression[5] = cohort.expression[4]
    assert list(define_dataset(cohort, Question("label")).patients) == [0, 0, 1, 1, 2, 2, 3, 4]


def test_a_training_patient_is_dropped_from_validation():
    cohort = cohort_with(label=list("abababab"), patient=list("pqrstupv"))
    dataset = define_dataset(
        cohort, Question("label"), Parts(np.arange(8) >= 5, np.zeros(8, int), cohort.samples.index)
    )
    assert list(dataset.cohort.samples.index[dataset.validation]) == ["s5", "s7"]


def decide(values, training=None):
    facts = survey(torch.tensor(values, dtype=torch.float32), Compute.choose("cpu"))
    training = np.arange(len(values)) if training is None else training
    return Transform.decide("auto", facts, training, training % 2)


def test_the_transform_suits_the_values(rng):
    level = rng.lognormal(4, 2, (10, 500))
    counts = rng.poisson(level)
    assert decide(counts).kind == decide(counts + (rng.random(level.shape) < 0.25) * 0.37).kind == "counts"
    assert decide(np.round(level - 40)).kind == "asinh"
    assert decide(level).kind == "log2"
    assert decide(np.log2(counts + 1)).kind == decide(rng.normal(200, 5, (10, 6))).kind == "none"
    assert decide(np.vstack([np.log2(level[:3]), counts]), np.arange(3)).kind == "none"


@pytest.mark.parametrize("period", [2, 4, 7])
def test_a_regular_pattern_of_whole_numbers_does_not_make_counts(period, rng):
    values = rng.uniform(2, 14, (6, 14_000))
    values[:, ::period] = values[:, ::period].round()
    assert decide(values).kind == "none"


def test_counts_are_the_same_at_any_depth(rng):
    counts = torch.tensor(rng.poisson(rng.lognormal(4, 2, (10, 500))), dtype=torch.float32)
    transform = decide(counts.numpy())
    capped = counts.minimum(counts.sort(1).values[:, [-51]]).sum(1, True)
    np.testing.assert_allclose(transform(counts * 7), (counts / capped * 1e6 + transform.prior).log2(), 1e-5)


@pytest.mark.parametrize("method", ["averaging", "classify"])
def test_depth_does_not_become_the_signal(method, rng):
    """One class is sequenced five times as deeply, and nothing else differs."""

    def auc(transform):
        labels, level = np.arange(100) % 2, rng.lognormal(2.5, 2, 2000)
        counts = rng.poisson(level * rng.gamma(10, 0.1, (100, 2000)) * np.where(labels, 5, 1)[:, None])
        cohort = make_synthetic(100, 2000)
        cohort.expression[:], cohort.samples["label"] = torch.tensor(counts), labels
        study = evaluate(cohort, experiment=method, transform=transform, scheme="cv", repeats=1, permutations=0)
        return study.main.rows(study.metrics)["auc"].mean()

    assert np.mean([auc("auto") for _ in range(4)]) < 0.62 and auc("log2") > 0.99


def test_a_cohort_takes_samples_by_mask_or_position_and_genes_by_name():
    cohort = make_synthetic(6, 30, 0)
    assert list(cohort.take_samples(np.array([1, 2, 3])).samples.index) == list(cohort.samples.index[1:4])
    np.testing.assert_array_equal(cohort.take_samples(np.arange(6) > 3).values, cohort.values[4:])
    assert list(cohort.find_genes([cohort.genes[7], "absent"])) == [7, -1]
