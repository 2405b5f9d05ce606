import hashlib
import json
import os
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from conftest import python
from omegaconf import OmegaConf
from stand_ins import serving, uci_archive

from cage_torch import make_synthetic
from cage_torch.cli.machine import Share, remember_visible_gpus, share_of_machine

SMALL = ("data=synthetic", "data.n_samples=30", "data.n_genes=60", "report=false")
QUICK = ("evaluation.repeats=2", "model.n_candidates=4", "report=false")


def test_a_failed_job_is_listed_and_stops_no_other(cli, tmp_path):
    assert "2 of the sweep's jobs" in cli("run", "-m", *SMALL, *QUICK, "model.subset_size=0,5", "seed=0,1", fails=True)
    (sweep,) = (tmp_path / "multirun").iterdir()
    summary = pd.read_csv(sweep / "summary.csv")
    assert list(summary.columns[:4]) == ["job", "seed", "model.subset_size", "status"]
    assert list(summary["status"]) == ["failed", "failed", "done", "done"] and "subset_size must" in summary["error"][0]
    assert summary["auc"][3] == pytest.approx(
        pd.read_csv(sweep / "3" / "metrics.csv").query("model == 'random_subsets'")["auc"].mean()
    )
    page = (sweep / "report.html").read_text(encoding="utf-8")
    (sweep / "report.html").unlink()
    cli("report", f"path={sweep}")
    assert (
        "optimistic" in page
        and "subset_size must" in page
        and (sweep / "report.html").read_text(encoding="utf-8") == page
    )


def test_a_sweep_resumes_but_never_reuses_other_settings_or_data(cli, tmp_path):
    def write(seed):
        cohort = make_synthetic(30, 60, seed=seed)
        cohort.to_frame().join(cohort.samples).to_csv(tmp_path / "a.csv")

    def reused(*more):
        sweep = (
            "data=file",
            "data.path=a.csv",
            *QUICK,
            "model.subset_size=5",
            "seed=0,1,2",
            "hydra.sweep.dir=sweep",
        )
        return cli("run", "-m", *sweep, *more).count("already finished")

    write(0)
    assert reused() == 0
    (tmp_path / "sweep" / "1" / "run.json").unlink()
    assert reused() == 2 and reused() == 3
    write(1)
    assert reused() == 0 and reused("model.l2=2") == 0


@pytest.mark.parametrize("experiment", ["averaging", "classify"])
def test_merged_shards_equal_one_job(experiment, cli, tmp_path):
    study = (f"experiment={experiment}", *SMALL, *QUICK, "evaluation.permutations=5", "evaluation.folds=2")
    cli("run", *study, "hydra.run.dir=one")
    cli("run", "-m", *study, "evaluation.shards=3", "evaluation.shard=range(3)", "hydra.sweep.dir=sweep")
    for name, order in {
        "estimates": ["model", "metric"],
        "permutations": ["permutation"],
        "genes": ["gene"],
    }.items():
        one, merged = (
            pd.read_csv(tmp_path / folder / f"{name}.csv")
            .drop(columns="rank", errors="ignore")
            .sort_values(order, kind="stable", ignore_index=True)
            for folder in ("one", "sweep/merged-0")
        )
        pd.testing.assert_frame_equal(one, merged, atol=1e-4)
    verdicts = [
        json.loads((tmp_path / folder / "run.json").read_text())["verdict"] for folder in ("one", "sweep/merged-0")
    ]
    assert verdicts[0] == verdicts[1] and (tmp_path / "sweep" / "merged-0" / "model.h5").exists()
    (tmp_path / "sweep" / "2" / "run.json").unlink()
    cli("report", "path=sweep")
    assert list(pd.read_csv(tmp_path / "sweep" / "summary.csv")["status"]) == [
        "incomplete",
        "incomplete",
        "unfinished",
    ]


@pytest.mark.parametrize(("launcher", "plugin"), [("cores", "joblib"), ("local", "submitit")])
def test_parallel_jobs_on_an_empty_cache_download_once(launcher, plugin, tmp_path):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    archive = uci_archive(60, 200)
    with serving(archive) as (address, asked):
        source = (f"data.url={address}/file", f"data.sha256={hashlib.sha256(archive).hexdigest()}")
        sweep = (
            "-m",
            f"hydra/launcher={launcher}",
            "experiment=tcga_avg",
            "seed=0,1",
            "hydra.sweep.dir=sweep",
        )
        done = python("-m", "cage_torch.run", *sweep, *source, *QUICK, cwd=tmp_path)
    assert done.returncode == 0 and asked == ["/file"], done.stderr
    assert list(pd.read_csv(tmp_path / "sweep" / "summary.csv")["status"]) == ["done", "done"]
    if not torch.cuda.is_available():
        assert json.loads((tmp_path / "sweep" / "1" / "run.json").read_text())["device"] == "cpu (1 thread)"


@pytest.fixture
def two_gpus(monkeypatch):
    """Of 16 GB each, on twelve cores. It records which were opened, and the number of threads."""
    machine = SimpleNamespace(threads=0, opened=[], trouble=None)
    monkeypatch.setattr("joblib.cpu_count", lambda: 12)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (2**34, 2**34))
    monkeypatch.setattr("cage_torch.device.gpu_trouble", lambda index: machine.opened.append(index) or machine.trouble)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: setattr(machine, "threads", count))
    return machine


def test_jobs_that_run_together_take_different_gpus_and_share_their_memory(two_gpus, tmp_path):
    launcher, auto = OmegaConf.create({"_target_": "plugin.JoblibLauncher", "n_jobs": 4}), Share("auto", None)
    with share_of_machine(auto, launcher, tmp_path) as first:
        for _ in range(2):
            with (
                share_of_machine(auto, launcher, tmp_path) as second,
                share_of_machine(Share("cpu", None), launcher, tmp_path) as third,
            ):
                assert (first, second, third) == (("cuda:0", 2), ("cuda:1", 2), ("cpu", None))
    assert two_gpus.opened == [0, 1, 1] and two_gpus.threads == 3
    two_gpus.trouble = "the driver is too old"
    with share_of_machine(auto, launcher, tmp_path) as share:
        assert share.device == "cpu"


@pytest.mark.parametrize("visible", [None, "2,3", ""])
def test_local_jobs_see_the_gpus_that_the_sweep_saw(visible, two_gpus, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    remember_visible_gpus()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # as submitit leaves it
    with share_of_machine(
        Share("cpu", None), OmegaConf.create({"_target_": "a.LocalLauncher", "cpus_per_task": 1}), tmp_path
    ):
        assert os.environ.get("CUDA_VISIBLE_DEVICES") == visible
