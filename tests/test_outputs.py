"""No command loses a file, and each fails with a plain line."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import python

from cage_torch import InputError, RandomSubsetClassifier, evaluate, load_model, make_synthetic, save_cohort, save_model
from cage_torch.cli import job

STORED = Path(__file__).parent / "stored"
QUICK = ("evaluation.repeats=1", "model.subset_size=5", "model.n_candidates=3")
RUN = ("run", "data=file", "data.path=expr.csv", "data.samples=sheet.csv", "data.label=status", *QUICK)
PREDICT = ("predict", "model=study", "data.path=expr.csv")
MINE = "model,sample,gene,status\nmy,own,work,here\n"


@pytest.fixture(autouse=True)
def files(tmp_path):
    cohort = make_synthetic(24, 40, effect=2)
    cohort.to_frame().T.to_csv(tmp_path / "expr.csv")
    sheet = cohort.samples.rename(columns={"label": "status"})
    sheet["disease state:ch1"], sheet["mol.biol"] = ["a, b"] * 20 + ["c"] * 4, ["007"] * 18 + ["7x"] * 6
    sheet.to_csv(tmp_path / "sheet.csv")


@pytest.fixture
def no_fitting(monkeypatch):
    return lambda: monkeypatch.setattr(job.Job, "_evaluate", lambda *_: pytest.fail("It went on to fit."))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["genes.csv", "metrics.csv", "predictions.csv", "model.h5", "report.html", "run.json"])
def test_a_run_stops_before_it_would_replace_a_users_file(name, cli, no_fitting, tmp_path):
    (tmp_path / name).write_text(MINE)
    before = contents(tmp_path)
    no_fitting()
    assert name in cli(*RUN, "hydra.run.dir=.", fails=True) and contents(tmp_path) == before


def test_a_run_replaces_its_own_files_until_the_user_changes_them(cli, tmp_path):
    (tmp_path / "scores.csv").write_text(MINE)
    cli(*RUN, "hydra.run.dir=.", "evaluation.permutations=2")
    cli(*RUN, "hydra.run.dir=.", "report=false", "evaluation.permutations=0")
    assert not (tmp_path / "permutations.csv").exists() and not (tmp_path / "report.html").exists()
    (tmp_path / "run.json").unlink()  # as if it had been killed at the last moment
    cli(*RUN, "hydra.run.dir=.", "report=false")
    pd.read_csv(tmp_path / "genes.csv").assign(note="follow up").to_csv(tmp_path / "genes.csv", index=False)
    assert "genes.csv" in cli(*RUN, "hydra.run.dir=.", fails=True)
    assert (tmp_path / "scores.csv").read_text() == MINE and "follow up" in (tmp_path / "genes.csv").read_text()


def test_the_other_commands_keep_what_is_not_theirs(cli, tmp_path):
    cli(*RUN, "hydra.run.dir=study", "report=false")
    for name in ("clinical.xlsx", "p_metrics.csv", "notes.csv", "study/report.html"):
        (tmp_path / name).write_text(MINE)
    before = contents(tmp_path)
    for name, command in {
        "predictions.csv": (*PREDICT, "out=study/predictions.csv"),
        "clinical.xlsx": (*PREDICT, "out=clinical.xlsx"),
        "new.xlsx": (*PREDICT, "out=new.xlsx"),
        "notes.csv": (*PREDICT, "out=notes.csv"),
        "p_metrics.csv": (*PREDICT, "data.samples=sheet.csv", "out=p.csv"),
        "model.h5": ("convert", "data.path=expr.csv", "out=study/model.h5"),
        "report.html": ("report", "path=study"),
    }.items():
        assert name in cli(*command, fails=True) and contents(tmp_path) == before
    for _ in range(2):
        cli(*PREDICT, "data.samples=sheet.csv", "out=q.tsv")
        cli("convert", "data.path=expr.csv")


def test_a_report_that_was_edited_is_kept(cli, tmp_path):
    cli(*RUN, "hydra.run.dir=study")
    page = tmp_path / "study" / "report.html"
    page.write_text(page.read_text(encoding="utf-8").replace("<h2>", "<h2>Our "), encoding="utf-8")
    assert "report.html" in cli("report", "path=study", fails=True)


def test_python_follows_the_same_rule(planted, tmp_path):
    classifier = RandomSubsetClassifier().fit(*planted)
    save_model(classifier, tmp_path / "model.h5")
    save_model(classifier, tmp_path / "model.h5")
    with pytest.raises(InputError, match="not a cohort file"):
        save_cohort(make_synthetic(10, 30), tmp_path / "model.h5")
    with pytest.raises(InputError, match=r"model\.h5"):
        evaluate(*planted, repeats=1, permutations=0).save(tmp_path, report=False)
    assert load_model(tmp_path / "model.h5").about["method"] == "RandomSubsetClassifier"


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "multirun.yaml"])
def test_a_sweep_keeps_a_users_file(name, cli, no_fitting, tmp_path):
    shutil.copy(tmp_path / "sheet.csv", tmp_path / name)
    before = contents(tmp_path)
    no_fitting()
    message = cli(*RUN, "-m", f"data.samples={name}", "seed=0,1", "hydra.sweep.dir=.", fails=True)
    assert name in message and contents(tmp_path) == before


def test_a_smaller_sweep_lists_only_its_own_jobs(cli, tmp_path):
    cli(*RUN, "report=false", "hydra.run.dir=all/sweep/single")
    for seeds, count in (("0,1,2", 3), ("5,6", 2)):
        cli(*RUN, "-m", "report=false", f"seed={seeds}", "hydra.sweep.dir=all/sweep")
        assert len(pd.read_csv(tmp_path / "all" / "sweep" / "summary.csv")) == count
    cli("report", "path=all/sweep")
    assert list(pd.read_csv(tmp_path / "all" / "sweep" / "summary.csv")["seed"]) == [5, 6]
    cli("report", "path=all")
    assert list(pd.read_csv(tmp_path / "all" / "summary.csv")["job"]) == ["sweep/0", "sweep/1", "sweep/single"]


def test_a_tilde_is_the_home_folder(cli, monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    cli(*RUN, "report=false", "hydra.run.dir=~/study")
    cli(*RUN, "-m", "report=false", "hydra.sweep.dir=~/sweep")
    assert (tmp_path / "home" / "study" / "run.json").exists() and (
        tmp_path / "home" / "sweep" / "summary.csv"
    ).exists()
    assert not (tmp_path / "~").exists()


def test_a_folder_that_cannot_be_written_stops_the_run_at_once(cli, no_fitting, monkeypatch):
    def refuse(**options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # since the superuser may write anywhere
    no_fitting()
    assert "Cannot write in" in cli(*RUN, "hydra.run.dir=out", fails=True)


def test_a_disk_may_fill_at_any_point_of_an_hdf5_file(tmp_path):
    pytest.importorskip("resource")
    script = f"""
import os, resource
from cage_torch import load_model, make_synthetic, save_cohort
from cage_torch.model.file import write_model
model, cohort = load_model({str(STORED / "model-v1-softmax.h5")!r}), make_synthetic(20, 600)
for limit in range(1, 90_000, 1500):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for write, what in ((write_model, model), (save_cohort, cohort)):
        try:
            write(what, "out/a.h5")
        except OSError as error:
            print(error.strerror, os.listdir("out"))
        else:
            os.remove("out/a.h5")
"""
    done = python("-B", "-c", script, cwd=tmp_path)
    assert done.returncode == 0 and set(done.stdout.splitlines()) == {"File too large []"}, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it kills a process by a signal")
@pytest.mark.parametrize(("launcher", "plugin"), [("cores", "joblib"), ("local", "submitit")])
def test_a_killed_job_is_listed_in_the_summary(launcher, plugin, tmp_path):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def watch(event, arguments):\n"
        "    if event == 'open' and str(arguments[0]).endswith('fatal.csv'):\n"
        f"        os.kill(os.getpid(), {int(signal.SIGKILL)})\n"
        "sys.addaudithook(watch)\n"
    )
    shutil.copy(tmp_path / "sheet.csv", tmp_path / "fatal.csv")
    sweep = ("-m", f"hydra/launcher={launcher}", "data.samples=fatal.csv,sheet.csv", "hydra.sweep.dir=out")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    arguments = [each for each in RUN[1:] if not each.startswith("data.samples")]
    done = python(
        "-m", "cage_torch.run", *arguments, *sweep, "report=false", cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}
    )
    assert done.returncode == 1 and "did not finish" in done.stderr and "Traceback" not in done.stderr, done.stderr
    status = list(pd.read_csv(tmp_path / "out" / "summary.csv")["status"])
    assert len(status) == 2 and status[0] == "unfinished" and (launcher == "cores" or status[1] == "done")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("memory_gb=inf", "finite"),
        ("data.path=~$e.csv", "no file ~$e.csv"),
        ("data.positive=a, b", "\"data.positive='a, b'\""),
    ],
)
def test_an_odd_setting_gets_a_plain_line(argument, message, cli):
    assert message in cli(*RUN, argument, fails=True)


@pytest.mark.parametrize(
    ("argument", "samples"),
    [
        ("data.covariates=none", 24),
        ("data.where.disease state:ch1='a, b'", 20),
        ("data.where={'disease state:ch1':'a, b'}", 20),
        ("data.where={disease state:ch1:['a, b',c],mol.biol:007}", 18),
        ("data.where.mol.biol=007", 18),
        ("+data.where.mol.biol=[007,7x]", 24),
    ],
)
def test_any_column_and_value_can_be_named(argument, samples, cli, tmp_path):
    cli(*RUN, argument, "report=false", "hydra.run.dir=out")
    assert json.loads((tmp_path / "out" / "run.json").read_text())["cohort"]["samples"] == samples


def test_a_model_takes_any_dataframe_or_says_why_not(planted):
    X, y = planted
    model = RandomSubsetClassifier().fit(X, y).model_
    levels = X.set_axis(pd.MultiIndex.from_arrays([y, X.index])).set_axis(
        pd.MultiIndex.from_product([["chr1"], X.columns]), axis=1
    )
    np.testing.assert_array_equal(model.predict(levels)["probability_case"], model.predict(X)["probability_case"])
    for empty in (X[:0], X[[]], pd.DataFrame()):
        with pytest.raises(InputError, match="empty"):
            model.predict(empty)


def test_a_class_that_starts_with_an_underscore_is_in_the_legend(planted):
    X, y = planted
    assert (
        ">_low</text>"
        in evaluate(X, y.replace("case", "_low"), repeats=1, permutations=0).to_html().partition("Calibration")[0]
    )


def test_replaced_predictions_take_their_scores_with_them(cli, tmp_path):
    cli(*RUN, "hydra.run.dir=study")
    new = make_synthetic(24, 40, effect=2, seed=5)
    new.to_frame().set_axis(load_model(tmp_path / "study/model.h5").genes, axis=1).T.to_csv(tmp_path / "new.csv")
    new.samples.to_csv(tmp_path / "new_sheet.csv")
    asked = ("predict", "model=study", "data.path=new.csv", "out=p.csv", "allow_other_scale=true")
    cli(*asked, "data.samples=new_sheet.csv")
    cli(*asked, "out=p.tsv")
    cli(*asked, "out=p.tsv")
    assert (tmp_path / "p_metrics.csv").exists()
    (tmp_path / "p.tsv").unlink()
    assert "Removed p_metrics.csv" in cli(*asked)
    assert not (tmp_path / "p_metrics.csv").exists()
    (tmp_path / "p_metrics.csv").write_text(MINE)
    cli(*asked)
    assert (tmp_path / "p_metrics.csv").read_text() == MINE


def test_an_argument_with_no_name_is_explained(cli):
    assert "name=value" in cli("report", "study", fails=True)
