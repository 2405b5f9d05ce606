import json
import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, python
from sklearn.metrics import log_loss, roc_auc_score

from cage_torch import load_model, make_synthetic
from cage_torch.learners.registry import EXPERIMENTS

SMALL = ("data=synthetic", "data.n_samples=40", "data.n_genes=160", "data.effect=2")
FILE = ("data=file", "data.path=expr.tsv.gz", "data.samples=samples.csv")
QUICK = ("evaluation.repeats=1", "evaluation.permutations=0", "report=false", "hydra.run.dir=out")


@pytest.fixture
def files(tmp_path):
    """A training cohort and a later one, as a user would have them."""
    cohort = make_synthetic(90, 200, 10, 1.5)
    sheet = cohort.samples.rename(columns={"label": "status"}).assign(age=np.arange(90) % 37 + 30, sex=["F", "M"] * 45)
    matrix = cohort.to_frame().T
    matrix.iloc[:, :60].to_csv(tmp_path / "expr.tsv.gz", sep="\t")
    matrix.iloc[::-1, 60:].to_csv(tmp_path / "new.csv")
    sheet[::-1].to_csv(tmp_path / "samples.csv")
    return matrix, sheet


def test_the_default_command(tmp_path):
    """In a fresh process, which also shows that it loads no library that it does not need."""
    done = python("-X", "importtime", "-m", "cage_torch.run", cwd=tmp_path)
    assert done.returncode == 0 and "NEG 42, BCR/ABL 37 (positive)" in done.stdout and "90/90" in done.stderr
    assert not any(f" {name}\n" in done.stderr for name in ("sklearn", "scipy.stats", "highspy", "pooch"))
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert all(" ".join(line.split()) in " ".join(done.stdout.split()) for line in shown.splitlines() if line != "...")
    (folder,) = tmp_path.glob("outputs/*/*")
    metrics, predictions = (
        pd.read_csv(folder / f"{name}.csv", dtype={"sample": str}) for name in ("metrics", "predictions")
    )
    assert metrics.groupby("model").size().to_dict() == {
        "no_genes": 30,
        "random_subsets": 90,
        "single_candidate": 90,
        "technical_only": 30,
    }
    assert set(metrics["n_test"]) == {32} and "01005" in set(predictions["sample"])
    held, row = (
        table.query("model == 'random_subsets' and subset_size == 150 and split == 7")
        for table in (predictions, metrics)
    )
    truth, said = held["label"] == "BCR/ABL", held["probability_BCR/ABL"]
    assert (row["auc"].item(), row["log_loss"].item()) == pytest.approx(
        (roc_auc_score(truth, said), log_loss(truth, said))
    )
    record = json.loads((folder / "run.json").read_text())
    assert record["settings"]["seed"] == 0 and {"versions", "device", "input_sha256", "timings"} <= set(record)
    assert load_model(folder / "model.h5").predictor.genes.shape == (50, 100)


@pytest.mark.parametrize(
    "experiment", [*EXPERIMENTS, *sorted(path.stem for path in (ROOT / "configs" / "experiment").iterdir())]
)
def test_every_experiment_runs_on_any_cohort(experiment, cli, tmp_path):
    small = {"cage": ["model.max_features=25"], "matr": ["model.shuffles=19", "model.minimal=true"]}.get(
        experiment[:4], []
    )
    printed = cli("run", f"experiment={experiment}", *SMALL, *QUICK, "evaluation.folds=3", *small)
    assert "synthetic (simulated)" in printed and "Verdict" in printed
    metrics = pd.read_csv(tmp_path / "out" / "metrics.csv")
    assert set(metrics["cohort"]) == {"synthetic (simulated)"}
    assert metrics[["accuracy", "sensitivity", "specificity", "auc", "log_loss"]].notna().all(axis=None)
    assert (tmp_path / "out" / "model.h5").exists() == (
        experiment not in ("matryoshka", "elastic_net", "random_forest")
    )


@pytest.mark.parametrize(
    "experiment",
    [
        ["experiment=averaging"],
        ["experiment=cage", "model.max_features=4", "model.n_probes=150"],
        ["experiment=classify", "data.covariates=[age,sex]"],
    ],
    ids=lambda settings: settings[0],
)
def test_from_files_to_predictions(experiment, cli, files, tmp_path):
    cli("convert", "data.path=expr.tsv.gz", "data.samples=samples.csv", "out=cohort.h5")
    cli("run", *experiment, "data=file", "data.path=cohort.h5", "data.label=status", *QUICK)
    printed = cli("predict", "model=out/model.h5", "data.path=new.csv", "data.samples=samples.csv", "out=new/said.csv")
    said = pd.read_csv(tmp_path / "new" / "said.csv")
    assert list(said.columns) == ["sample", "prediction", "probability_control", "probability_case"]
    auc = roc_auc_score(files[1].loc[said["sample"], "status"] == "case", said["probability_case"])
    assert auc > 0.8 and f"{auc:.2f}" in printed and "flatter" not in printed
    assert "trained on 60 of these 60" in cli("predict", "model=out", "data.path=cohort.h5")

    cli(
        "run",
        *experiment,
        *FILE,
        "data.label=status",
        "validation.path=new.csv",
        "validation.samples=samples.csv",
        *QUICK,
    )
    validated = pd.read_csv(tmp_path / "out" / "predictions.csv")[:30]
    np.testing.assert_allclose(validated["probability_case"], said["probability_case"], atol=1e-3)


def test_a_model_of_counts_keeps_its_transform(cli, files, tmp_path):
    counts = (2 ** files[0]).round()
    counts.iloc[:, :60].to_csv(tmp_path / "expr.tsv.gz", sep="\t")
    assert "counts per million" in cli("run", *FILE, "data.label=status", *QUICK)
    said = []
    for table in (counts, pd.concat([counts * 5, (counts * 99).add_prefix("extra", axis=0)])):
        table.to_csv(tmp_path / "later.csv")
        cli("predict", "model=out/model.h5", "data.path=later.csv")
        said.append(pd.read_csv(tmp_path / "predictions.csv")["probability_case"])
    np.testing.assert_allclose(*said, atol=1e-5)
    assert "30 of 30 samples are on a different scale" in cli("predict", "model=out", "data.path=new.csv", fails=True)
    assert "Warning: 30 of 30" in cli("predict", "model=out", "data.path=new.csv", "allow_other_scale=true")
    external = ("validation.path=new.csv", "validation.samples=samples.csv")
    assert "validation.allow_other_scale" in cli("run", *FILE, "data.label=status", *external, *QUICK, fails=True)


def test_the_verdict_on_noise_and_on_covariates(cli, files, tmp_path):
    test = (
        "experiment=classify",
        *QUICK,
        "evaluation.permutations=19",
        "evaluation.folds=2",
        "model.inner_repeats=1",
    )
    assert "Verdict: No better than chance" in cli("run", *test, *SMALL, "data.n_planted=0")
    printed = cli("run", *test, *FILE, "data.label=status", "data.covariates=age")
    assert "Covariates only" in printed and "Better than chance, beyond the covariates" in printed
    assert "p = 0.05" in " ".join(printed.split())


def test_two_groups_are_pointed_to_validation(cli, files):
    assert "validation.column" in cli(
        "run", "experiment=classify", *FILE, "data.label=status", "data.group=sex", fails=True
    )


def test_six_patients_get_no_verdict(cli):
    tiny = ("data=synthetic", "data.n_samples=6", "data.n_genes=50", "data.effect=9", "evaluation.permutations=39")
    assert "No verdict: too few patients" in cli("run", "experiment=classify", *QUICK, *tiny)


def test_cage_says_when_separation_rules_out_most_choices(cli):
    printed = cli(
        "run",
        "experiment=cage",
        *SMALL,
        *QUICK,
        "model.method=covariance_pcs",
        "model.max_features=20",
        "data.effect=0.7",
    )
    assert re.search(r"Of 20 choices, 1\d were ruled out", " ".join(printed.split()))


def test_cage_on_a_list_of_probes(cli, tmp_path):
    (tmp_path / "probes.txt").write_text("planted_1\r\n\r\nplanted_2\r\n")
    cli("run", "experiment=cage", *SMALL, *QUICK, "model.probe_file=probes.txt", "model.probes=[planted_3]")
    assert set(pd.read_csv(tmp_path / "out" / "genes.csv").query("contribution > 0")["gene"]) <= {
        f"planted_{n}" for n in (1, 2, 3)
    }
    assert pd.read_csv(tmp_path / "out" / "metrics.csv")["n_features"].max() == 3


def test_matryoshka_tables(cli, tmp_path):
    assert "are smaller than chance" in cli("run", "experiment=matryoshka", *SMALL, *QUICK, "model.shuffles=19")
    sets, coefficients, scores = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("sets", "coefficients", "scores")
    )
    assert (sets[["rip_errors", "hsvm_errors", "lp_oldf_errors"]] == 0).all(axis=None)
    first, X = coefficients.query("set == 1"), make_synthetic(40, 160, effect=2).to_frame()
    np.testing.assert_allclose(
        X[first["gene"]] @ first["rip"].to_numpy() + sets["rip_intercept"][0], scores["SM1"], atol=1e-3
    )
    assert sets["rip_ratio_sv"][0] == pytest.approx(200 / np.ptp(scores["SM1"]))
    assert pd.crosstab(scores["label"], scores["ward_cluster"]).max().sum() == 40


def test_matryoshka_on_noise_and_on_a_cohort_that_does_not_separate(cli):
    noise = ("experiment=matryoshka", *SMALL, *QUICK, "data.n_planted=0", "model.shuffles=19")
    assert "no smaller than chance" in cli("run", *noise, "model.max_sets=2", "model.first_sets=2")
    assert "No gene set separates" in cli("run", *noise, "data.n_genes=2", "report=true")


def test_names_that_hydra_would_refuse(cli, files, tmp_path):
    (tmp_path / "expr.tsv.gz").rename(tmp_path / "Données (1).tsv.gz")
    assert "60 samples" in cli("convert", "data.path=Données (1).tsv.gz")
    assert "Classes in 't(9;22)'" in cli(
        "run", "data.label=t(9;22)", "data.where={sex:M}", "model.subset_size=5", *QUICK
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "experiment=clasify"], "Choose from: averaging, cage"),
        (["run", "model.subsets=5"], "no setting 'model.subsets'"),
        (["run", "seed=x"], "seed"),
        (["run", "seed=0,1"], "multirun"),
        (["run", "device=cuda:99"], "CUDA GPUs"),
        (["run", "model.weighting=best"], "equal, aic, cv"),
        (["run", "model.subset_size=0"], "subset_size must be"),
        (["run", "evaluation.test_fraction=40"], "between 0 and 1"),
        (["run", "data.path=expr.tsv.gz"], "Add data=file"),
        (["run", "data=file"], "data.path"),
        (["run", "data=file", "data.path=absent.csv"], "no file absent.csv"),
        (["run", "data=file", "data.path=expr.tsv.gz"], "data.samples"),
        (["run", *FILE, "data.label=state"], "Did you mean 'status'"),
        (["run", *SMALL, "data.n_classes=3"], "data.classes"),
        (["run", "data=synthetic", "data.n_samples=999999"], "too large"),
        (["run", "experiment=cage", "model.probes=[nope]"], "nope"),
        (["convert", "data.path=new.csv", "out=new.csv"], "is an input"),
        (["predict", "model=new.csv", "data.path=expr.tsv.gz"], "not a cage_torch model"),
        (["report", "path=new.csv"], "is a file"),
        (["run", *FILE, "data.label=age"], "experiment=regression"),
        (["report", "path=."], "no run and no sweep"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_mistake_is_a_line_or_two(arguments, message, cli, files, tmp_path):
    printed = cli(*arguments, fails=True)
    assert printed.startswith("Error: ")
    assert message in printed and len(printed.splitlines()) <= 2 and not list(tmp_path.glob("outputs/*/*"))


@pytest.mark.parametrize("command", ["run", "convert", "predict", "report"])
def test_help_gives_an_example(command, cli):
    assert f"python -m cage_torch.{command}" in cli(command, "--help")


def test_real_tcga_tumours(shared, cli, tmp_path):
    folder = shared / "cohorts" / "tcga_kirc_luad"
    cli(
        "run",
        "data=file",
        f"data.path={folder / 'expression.tsv.gz'}",
        f"data.samples={folder / 'samples.tsv'}",
        *QUICK,
    )
    assert pd.read_csv(tmp_path / "out" / "metrics.csv").query("model == 'random_subsets'")["accuracy"].min() > 0.95
