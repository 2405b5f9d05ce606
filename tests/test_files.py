import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import python

from cage_torch import (
    CageClassifier,
    GuidedSubsetClassifier,
    InputError,
    RandomSubsetClassifier,
    load_leukemia,
    load_model,
    make_synthetic,
    read_cohort,
    save_cohort,
    save_model,
)
from cage_torch.io.tables import read_table, write_table

STORED = Path(__file__).parent / "stored"


def test_the_bundled_cohort():
    cohort = load_leukemia()
    assert cohort.expression.shape == (128, 12625) and (cohort.samples.index[0], cohort.genes[0]) == (
        "01005",
        "1000_at",
    )
    assert cohort.expression[0, 0] == pytest.approx(7.597323) and cohort.samples["age"].iloc[0] == 53
    assert cohort.samples["lineage"].value_counts().to_dict() == {"B": 95, "T": 33}


def test_a_cohort_comes_back_whole(tmp_path):
    cohort = make_synthetic(300, 30).noting("A note.")
    cohort.samples["a/b é"], cohort.samples["age"] = ["=x", None, "007"] * 100, [1.5, np.nan] * 150
    save_cohort(cohort, tmp_path / "a.h5")
    back = read_cohort(tmp_path / "a.h5")
    pd.testing.assert_frame_equal(back.to_frame(), cohort.to_frame())
    assert back.samples.to_csv() == cohort.samples.to_csv() and back.samples["age"].dtype == float
    assert (back.name, back.origin, back.notes) == ("synthetic (simulated)", cohort.origin, cohort.notes)


@pytest.mark.parametrize("path", sorted(STORED.glob("cohort-*.h5")), ids=lambda path: path.name)
def test_stored_cohorts_still_open(path):
    cohort = read_cohort(path)
    assert cohort.expression.shape == (20, 12) and cohort.expression.isnan().sum() == 1 and cohort.notes == ("A note.",)
    assert cohort.samples.iloc[0][["age", "site"]].tolist() == [40, "Zürich"] and pd.isna(
        cohort.samples["site"].iloc[2]
    )


@pytest.mark.parametrize("path", sorted(STORED.glob("model-*.h5")), ids=lambda path: path.name)
def test_stored_models_still_predict_the_same(path, device):
    said = load_model(path).predict(read_cohort(STORED / "cohort-v1.h5"), device=device)
    expected = pd.read_csv(path.with_suffix(".csv"))
    np.testing.assert_allclose(said["probability_case"], expected["probability_case"], atol=1e-9)
    assert said["prediction"].tolist() == expected["prediction"].tolist()


@pytest.fixture(
    params=[
        RandomSubsetClassifier(random_state=0),
        GuidedSubsetClassifier(0),
        CageClassifier("correlation_pcs", 3),
    ],
    ids=repr,
)
def saved(request, planted, tmp_path, device):
    classifier = request.param.set_params(device=device).fit(*planted)
    save_model(classifier, tmp_path / "model.h5")
    return classifier, load_model(tmp_path / "model.h5")


def test_gene_order_extra_genes_and_company_change_no_prediction(saved, planted):
    (classifier, model), X = saved, planted[0]
    expected = classifier.predict_proba(X)[:, 0]
    shuffled = X.sample(frac=1, axis=1, random_state=0).assign(extra=1e6, note="text")
    np.testing.assert_allclose(model.predict(shuffled, device="cpu")["probability_case"], expected, atol=1e-12)
    np.testing.assert_allclose(
        model.predict(X[7:8].rename(columns=str.upper))["probability_case"], expected[7], atol=1e-12
    )


def test_missing_genes_and_another_scale_stop_a_prediction(saved, planted):
    model, X = saved[1], planted[0]
    gene = model.genes[model.needed][0]
    with pytest.raises(InputError, match=f"(?s)1 of the model's .* {gene}.*allow_missing_genes"):
        model.predict(X.drop(columns=gene))
    filled = model.predict(X.drop(columns=gene), allow_missing_genes=True)["probability_case"]
    np.testing.assert_allclose(filled, model.predict(X.assign(**{gene: X[gene].mean()}))["probability_case"], atol=1e-5)
    for other in (2**X, X * np.log(2), (X - X.mean()) / X.std()):
        with pytest.raises(InputError, match=r"(?s)60 of 60 samples.*allow_other_scale"):
            model.predict(other)
    with pytest.warns(UserWarning, match="60 of 60 samples are on a different scale"):
        assert len(model.predict(2**X, allow_other_scale=True)) == len(model.predict(X + 0.3)) == 60
    with pytest.raises(InputError, match="genes as rows"):
        model.predict(X.T)
    with pytest.raises(InputError, match="lack most of their values"):
        model.predict(X[:1] * np.nan)


def test_truncated_foreign_and_newer_files_are_refused(tmp_path):
    path = Path(shutil.copy(STORED / "model-v1-average.h5", tmp_path))
    with pytest.raises(InputError, match="model file, not a cage_torch cohort"):
        read_cohort(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load_model(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="truncated"):
        load_model(path)
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="foreign"):
        load_model(path)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    save_cohort(make_synthetic(10, 30), tmp_path / "a.h5")
    with pytest.raises(TypeError):
        save_cohort(replace(make_synthetic(20, 30), origin={"bad": object()}), tmp_path / "a.h5")
    assert len(read_cohort(tmp_path / "a.h5").samples) == 10 and len(list(tmp_path.glob("*.h5*"))) == 1


@pytest.mark.parametrize(
    "command",
    [
        ["convert", f"data.path={STORED / 'cohort-v1.h5'}", "out=out/a.h5"],
        [
            "run",
            "data=synthetic",
            "data.n_genes=50",
            "evaluation.repeats=1",
            "report=false",
            "hydra.run.dir=out",
        ],
    ],
    ids=lambda command: command[0],
)
def test_a_full_disk_harms_no_earlier_output(command, cli, tmp_path):
    resource = pytest.importorskip("resource")
    cli(*command)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    cramped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))}
    done = python("-B", "-m", f"cage_torch.{command[0]}", *command[1:], cwd=tmp_path, **cramped)
    assert done.returncode == 1 and "Error: File too large" in done.stderr and "Traceback" not in done.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    table = pd.DataFrame({"sample": ["=1+1", "@x", "+x", "-1", "-", "'=x", "NA", "01005"], "=y": -1.5})
    write_table(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split()[:6] == [
        "sample,'=y",
        "'=1+1,-1.5",
        "'@x,-1.5",
        "'+x,-1.5",
        "-1,-1.5",
        "-,-1.5",
    ]
    assert read_table(tmp_path / "a.csv").to_dict() == table.to_dict()


@pytest.mark.parametrize("dtype", ["f2", "f8", "i4"])
def test_a_cohort_file_that_another_program_wrote_may_hold_any_numbers(dtype, tmp_path):
    save_cohort(make_synthetic(6, 30), path := tmp_path / "cohort.h5")
    values = np.arange(180).reshape(6, 30)
    with h5py.File(path, "a") as file:
        del file["expression"]
        file["expression"] = values.astype(dtype)
    read = read_cohort(path).expression.numpy()
    assert read.dtype == np.float32 and (read == values).all()
