"""`evaluate`, its rivals, and the design that lets a method be added in one place."""

import doctest
import json
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import python
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

import cage_torch
from cage_torch import InputError, evaluate, make_synthetic
from cage_torch.learners.experiment import Experiment
from cage_torch.learners.learner import Contender, Entry, Fit
from cage_torch.learners.registry import EXPERIMENTS

QUICK = {"repeats": 1, "permutations": 0}
COHORT = make_synthetic(50, 120, 10, 1.2)
X, Y = COHORT.to_frame(), COHORT.samples["label"]


def test_python_and_the_command_write_the_same_study(cli, tmp_path):
    X.T.to_csv(tmp_path / "expr.csv")
    Y.to_csv(tmp_path / "sheet.csv")
    settings = ("experiment=classify", "seed=3", "evaluation.repeats=2", "evaluation.permutations=2", "compare=cage")
    cli("run", *settings, "data=file", "data.path=expr.csv", "data.samples=sheet.csv", "hydra.run.dir=command")
    study = evaluate(X.astype(float), Y[::-1], seed=3, repeats=2, permutations=2, compare=["cage"])
    written = study.save(tmp_path / "python")
    assert {path.name for path in written} == {path.name for path in (tmp_path / "command").iterdir()}
    for name, table in study.tables.items():
        theirs, ours = (pd.read_csv(tmp_path / each / f"{name}.csv") for each in ("command", "python"))
        assert list(table.columns) == list(theirs.columns)
        pd.testing.assert_frame_equal(
            *(each.drop(columns="cohort", errors="ignore") for each in (ours, theirs)), atol=1e-5
        )
    assert json.loads((tmp_path / "command" / "run.json").read_text())["verdict"]["headline"] == study.verdict.headline
    cli("report", "path=python")
    assert (tmp_path / "python" / "report.html").read_text(encoding="utf-8") == study.to_html()
    assert study._repr_html_().startswith("<iframe") and "Verdict" in str(study)


def test_a_label_may_be_a_column_a_series_or_an_array():
    expected = evaluate(COHORT, "label", **QUICK).estimates
    numbered = X.assign(relapse=(Y == "case").astype(int))
    for data, label in (
        (X.assign(status=Y), "status"),
        (X, Y.to_numpy()),
        (numbered, "relapse"),
        (numbered, numbered["relapse"]),
    ):
        pd.testing.assert_frame_equal(evaluate(data, label, **QUICK).estimates, expected)


def test_a_validation_cohort_takes_its_labels_by_id_or_its_own():
    joined = evaluate(X[:30], Y, validation=X[30:], **QUICK)
    apart = evaluate(X[:30], Y[:30], validation=X[30:], validation_label=Y[30:].to_numpy(), **QUICK)
    assert list(joined.main.rows(joined.predictions)["label"]) == list(Y[30:])
    pd.testing.assert_frame_equal(joined.estimates, apart.estimates)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": Y.reset_index(drop=True)}, "joined by ID"),
        ({"label": Y.to_numpy()[:7]}, "one value for each"),
        ({"data": X.to_numpy()}, "Cohort or a DataFrame"),
        ({"data": X.assign(gene7=["n.d.", *range(49)])}, "'gene7' is 'n.d.'"),
        ({"group": Y[:9]}, "lacks 41 samples"),
        ({"samples": "sheet.csv"}, "must be a DataFrame"),
        ({"model": LinearSVC()}, "goes in `compare`"),
        ({"repeats": 0}, "`repeats` must be"),
        ({"model": {"size": 3}}, "n_candidates"),
        ({"compare": ["elastic"]}, "Did you mean 'elastic_net'"),
        ({"compare": {"line": LinearRegression()}}, "not a classifier"),
        ({"compare": {"no_genes": DummyClassifier()}}, "already has"),
        ({"experiment": "cage", "label": np.arange(50) % 3}, r"classes=\['A', 'B'\].*experiment='classify'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_messages_name_pythons_arguments(arguments, message):
    with pytest.raises(InputError, match=message) as raised:
        evaluate(**{"data": X, "label": Y} | QUICK | arguments)
    assert "data." not in str(raised.value).replace(" data. ", "") and "evaluation." not in str(raised.value)


def test_a_rival_meets_the_same_splits_and_the_same_transform():
    twin = {"twin": cage_torch.GuidedSubsetClassifier(0)}
    raw, rival = 2**X, LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-9)
    study = evaluate(
        raw,
        Y,
        compare={"ridge": rival, "svm": LinearSVC(class_weight={"case": 2}), "guess": DummyClassifier()} | twin,
        **QUICK,
    )
    ours, theirs = (study.predictions.query("model == @name") for name in ("guided_subsets", "ridge"))
    assert ours[["split", "sample"]].to_numpy().tolist() == theirs[["split", "sample"]].to_numpy().tolist()

    logged, losses = np.log2(raw + 1).astype(float), []
    for _, held in theirs.groupby("split"):
        train = ~X.index.isin(held["sample"])
        said = rival.fit(logged[train], Y[train] == "case").predict_proba(logged.loc[held["sample"]])[:, 1]
        np.testing.assert_allclose(held["probability_case"], said, atol=2e-3)
        losses.append(log_loss(held["label"] == "case", said))
    loss = study.comparisons.set_index(["rival", "metric"]).loc[("ridge", "log_loss")]
    assert loss["advantage"] == pytest.approx(np.mean(losses) - ours["log_loss"].mean(), abs=2e-3)
    assert loss["low"] < loss["advantage"] < loss["high"]
    assert "'guess' does worse" in str(study.verdict) and "'twin' does as well" in str(study.verdict)


def test_the_verdict_says_when_a_rival_is_better():
    cohort = make_synthetic(80, 1000, 3, 3.0)
    study = evaluate(cohort, experiment="averaging", model={"subset_size": 5}, repeats=2, compare=["elastic_net"])
    assert "'Elastic net' does better than this model" in str(study.verdict)
    page = study.to_html()
    assert "Compared on the same splits" in page and ">Elastic net</text>" in page


class NearestMean:
    def __init__(self, means):
        self.means = means

    def predict(self, table, samples, covariates):
        return (-torch.cdist(table.values[:, samples].mT, self.means)).double().log_softmax(1)


@dataclass
class NearestMeanExperiment(Experiment):
    name = "nearest_mean"
    title = "Nearest class mean"

    def contenders(self, context):
        return [Contender(Entry(self.name, self.title), self)]

    def fit(self, table, sets):
        def means(each):
            return torch.stack([table.values[:, each.samples[each.targets == k]].mean(1) for k in (0, 1)])

        return [Fit(NearestMean(means(each))) for each in sets]


@pytest.mark.parametrize("setting", ["experiment=nearest_mean", "compare=[nearest_mean]"])
def test_a_registered_learner_shows_everywhere(setting, cli, monkeypatch, tmp_path):
    monkeypatch.setitem(EXPERIMENTS, "nearest_mean", NearestMeanExperiment)
    printed = cli("run", setting, "data=synthetic", "data.n_genes=60", "evaluation.repeats=1", "hydra.run.dir=out")
    assert "Nearest class mean" in printed
    assert "<th>Nearest class mean</th>" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for name in ("metrics", "estimates", "predictions"):
        assert "nearest_mean" in set(pd.read_csv(tmp_path / "out" / f"{name}.csv")["model"])


def test_help_convert_and_report_do_without_pytorch(tmp_path):
    X.T.to_csv(tmp_path / "expr.csv")
    for shard in range(2):
        study = evaluate(COHORT, experiment="cage", model={"max_features": 3}, repeats=2, shard=shard, shards=2)
        study.save(tmp_path / "shards" / str(shard))
    script = """
import runpy, sys
reports = "report path=shards", "report path=shards/merged-0"
for command in ("run --help", "predict --help", "convert data.path=expr.csv", *reports):
    sys.argv = command.split()
    try:
        runpy.run_module("cage_torch." + sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
    assert "torch" not in sys.modules, command
"""
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0 and (tmp_path / "shards" / "merged-0" / "model.h5").exists(), done.stderr


@pytest.mark.parametrize("name", cage_torch.__all__)
def test_each_public_name_has_an_example_that_runs(name):
    thing = getattr(cage_torch, name)
    tests = doctest.DocTestFinder().find(thing, name, globs=dict(vars(import_module(thing.__module__))))
    assert name == "InputError" or any(test.examples for test in tests)
    assert not any(doctest.DocTestRunner().run(test).failed for test in tests)
