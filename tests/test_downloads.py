import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from stand_ins import aegis_series, serving, uci_archive, uci_tables, zipped

from cage_torch import read_cohort
from cage_torch.io import download, public

ARCHIVE = uci_archive(60, 200)
CHECKSUM = f"data.sha256={hashlib.sha256(ARCHIVE).hexdigest()}"
TCGA = ("run", "experiment=tcga_avg", "evaluation.repeats=2", "report=false", "hydra.run.dir=out")
AEGIS = ("run", "experiment=cage_aegis", "model.max_features=4", "hydra.run.dir=out")


@pytest.fixture(autouse=True)
def no_live_addresses(monkeypatch):
    for name in ("TCGA", "AEGIS"):
        monkeypatch.setattr(public, name, replace(getattr(public, name), urls=("unreachable://nowhere",)))
    monkeypatch.setattr(public, "AEGIS_PROBES", 80)
    monkeypatch.setattr(download, "PAUSE_SECONDS", (0, 0, 0))


def cached(tmp_path):
    return [path for path in (tmp_path / "cache").iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize("content", [ARCHIVE, zipped(ARCHIVE)], ids=["tar", "zip"])
def test_tcga_is_downloaded_once(content, cli, tmp_path):
    with serving(content) as (address, asked):
        for _ in range(2):
            assert "LUAD 12, KIRC 12 (positive)" in cli(*TCGA, f"data.url={address}/file", CHECKSUM)
    assert asked == ["/file"]
    (path,), (values, labels) = cached(tmp_path), uci_tables(60, 200)
    np.testing.assert_allclose(read_cohort(path).expression, values, rtol=1e-6)
    assert list(read_cohort(path).samples["Class"]) == list(labels["Class"])


@pytest.mark.parametrize("content", [ARCHIVE, zipped(ARCHIVE)], ids=["tar", "zip"])
def test_an_archive_fetched_by_hand(content, cli, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    assert "24 samples" in cli(*TCGA, "data.path=mine", CHECKSUM, "data.cache=elsewhere")
    assert "checksum" in cli(*TCGA, "data.path=mine", fails=True)
    (tmp_path / "cache" / public.TCGA.file_names[0]).write_bytes(content)
    assert "24 samples" in cli(*TCGA, CHECKSUM)


def test_classify_takes_all_five_tumour_types(cli, tmp_path):
    (tmp_path / "mine").write_bytes(ARCHIVE)
    settings = [
        "experiment=classify",
        "data=tcga",
        "evaluation.repeats=1",
        "evaluation.permutations=0",
        "hydra.run.dir=out",
    ]
    assert "Verdict: Better than chance" in cli("run", *settings, "data.path=mine", CHECKSUM)
    assert pd.read_csv(tmp_path / "out" / "predictions.csv").filter(like="probability_").shape[1] == 5


@pytest.mark.parametrize("path", ["/cut", "/gone"])
def test_a_failed_download_leaves_no_cache_and_says_what_to_do(path, cli, tmp_path):
    with serving(ARCHIVE) as (address, _):
        message = cli(*TCGA, f"data.url={address}{path}", CHECKSUM, "seed=3", fails=True)
        assert cached(tmp_path) == [] and str(tmp_path / "cache" / public.TCGA.file_names[0]) in message
        assert message.rstrip().endswith("report=false seed=3 data=leukemia") and "experiment=tcga_avg" in message
        assert "checksum" in cli(*TCGA, f"data.url={address}/file", fails=True) and cached(tmp_path) == []
    assert "failed or broke off" in cli(*TCGA, f"data.url={address}/file", fails=True)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/busy"], ["/busy"] * 3),
        (["/gone", "/busy"], ["/gone", "/busy", "/busy", "/busy"]),
        (["/cut", "/file"], ["/cut", "/file"]),
        (["/page", "/file"], ["/page", "/file"]),
    ],
)
def test_a_download_is_tried_again_and_at_the_next_address(paths, expected):
    with serving(ARCHIVE) as (address, asked):
        tcga = replace(public.TCGA, urls=tuple(address + path for path in paths))
        path = download.cached(tcga, print, sha256=hashlib.sha256(ARCHIVE).hexdigest())
    assert asked == expected and read_cohort(path).values.shape == (60, 200)


def test_the_second_address_is_tried_when_the_first_refuses_the_connection():
    with serving(ARCHIVE) as (address, asked):
        with serving(b"") as (closed, _):
            pass
        tcga = replace(public.TCGA, urls=(f"{closed}/file", f"{address}/second"))
        download.cached(tcga, print, sha256=hashlib.sha256(ARCHIVE).hexdigest())
    assert asked == ["/second"]


def test_aegis_trains_on_the_first_trial_and_validates_on_the_second(cli, tmp_path):
    with serving(aegis_series(80)) as (address, _):
        cli(*AEGIS, f"data.url={address}/file")
    null = pd.read_csv(tmp_path / "out" / "metrics.csv").query("model == 'no_genes'").iloc[0]
    assert (null["n_train"], null["n_test"]) == (375, 130)
    assert (null["train_log_loss"], null["log_loss"]) == pytest.approx((0.6487, 0.7343), abs=1e-4)
    assert json.loads((tmp_path / "out" / "run.json").read_text())["plan"]["scheme"] == "external"
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    trials = scores.groupby("part")[["pooled_PC1", "pooled_PC2"]]
    assert (np.ptp(trials.mean().to_numpy(), axis=0) > 2 * trials.std().max()).any()
    assert "Scores by cohort" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((79,), "79 probes"),
        ((80, (243, 132, 66, 63)), "504 samples"),
        ((80, (242, 133, 66, 64)), "242 cancer"),
    ],
)
def test_aegis_stops_if_a_count_differs(arguments, message, cli, tmp_path):
    with serving(aegis_series(*arguments)) as (address, _):
        assert message in cli(*AEGIS, f"data.url={address}/file", fails=True) and cached(tmp_path) == []
