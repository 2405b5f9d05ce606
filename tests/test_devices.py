import numpy as np
import pytest
import torch
from pretend_gpu import PretendGpu

from cage_torch import (
    PCA,
    CageClassifier,
    GuidedSubsetClassifier,
    GuidedSubsetRegressor,
    GuidedSubsetSurvival,
    PanelClassifier,
    RandomSubsetClassifier,
    evaluate,
    fit_cox,
    fit_logistic,
    make_synthetic,
    matryoshka,
)
from cage_torch.device import Compute
from cage_torch.engine import bfgs

COHORT = make_synthetic(40, 60, 6, 1.5)
X, Y = COHORT.expression.numpy(), (COHORT.samples["label"] == "case").to_numpy()
GAPPY = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
COUNTS = np.round(100 * np.exp(X - X.mean(0)))
FOLLOW_UP = np.rec.fromarrays([np.arange(40) % 4 > 0, np.arange(40) % 7 + 3 * Y])
CALLS = {
    "engine": lambda device: fit_logistic(X, Y, np.arange(60).reshape(3, 20), l2=[0, 1, 9], device=device).coef,
    "weights": lambda device: fit_logistic(X, Y, [[0], [1]], sample_weight=X[:, :2].T, device=device).coef,
    "pca": lambda device: PCA(5, True, device).fit(GAPPY).transform(X),
    "aic": lambda device: RandomSubsetClassifier(5, 4, "aic", 1, 0, device).fit(GAPPY, Y).predict_proba(GAPPY),
    "cv": lambda device: RandomSubsetClassifier(5, 4, "cv", 1, 0, device).fit(X, Y).predict_proba(X),
    "cage": lambda device: CageClassifier(None, None, device, 4).fit(GAPPY, Y).predict_proba(X),
    "guided": lambda device: GuidedSubsetClassifier(0, device, [0]).fit(GAPPY, np.arange(40) % 3).predict_proba(X),
    "cox": lambda device: fit_cox(X, FOLLOW_UP, np.arange(9).reshape(3, 3), l2=[0, 1, 9], device=device).coef,
    "survival": lambda device: GuidedSubsetSurvival(0, device, [0]).fit(GAPPY, FOLLOW_UP).predict(X),
    "regression": lambda device: GuidedSubsetRegressor(0, device).fit(GAPPY, X[:, 0] + Y).predict_interval(X),
    "panel": lambda device: PanelClassifier(3, 0, device, [0]).fit(COUNTS, np.arange(40) % 3).predict_proba(COUNTS),
    "matryoshka": lambda device: np.concatenate(matryoshka(X, Y, max_sets=2, device=device).sets),
}
STUDIES = {
    "averaging": {"subset_size": 5, "n_candidates": 4},
    "classify": {"n_candidates": 2, "inner_repeats": 1},
    "cage": {"max_features": 3, "n_probes": 30},
    "matryoshka": {"max_sets": 2, "first_sets": 1, "shuffles": 19},
    "panel": {},
    "elastic_net": {},
}


@pytest.fixture
def pretend(monkeypatch):
    choose = Compute.choose
    monkeypatch.setattr(
        Compute, "choose", lambda device, *rest: choose("cpu") if device == "cpu" else PretendGpu.compute
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    return PretendGpu()


def run_study(study, device, repeats=1, **options):
    plan = {"scheme": "holdout", "repeats": repeats, "permutations": 1}
    return evaluate(COHORT, experiment=study, model=STUDIES[study], device=device, **plan, **options).predictions


def test_the_pretend_gpu_catches_a_tensor_on_the_wrong_device(pretend):
    with pretend, pytest.raises(RuntimeError, match="mixes"):
        pretend.compute.tensor([1.0, 2.0]) + torch.zeros(2)


@pytest.mark.parametrize("inference", [False, True])
def test_the_pretend_gpu_counts_every_way_to_wait(inference):
    with PretendGpu() as gpu, torch.inference_mode(inference):
        values = gpu.compute.tensor([1.0, 2.0])
        fetched = bool(values.all()), values.sum().item(), values.tolist(), len(values.nonzero())
    assert fetched == (True, 3, [1, 2], 2) and gpu.waits.total() == 4


@pytest.mark.parametrize("name", CALLS)
def test_no_tensor_is_made_on_the_wrong_device(name, pretend):
    with pretend:
        result = CALLS[name]("cuda")
    assert pretend.calls > 10
    np.testing.assert_allclose(result, CALLS[name]("cpu"), atol=1e-3)


@pytest.mark.parametrize("study", STUDIES)
def test_whole_studies_stay_on_the_device(study, pretend):
    with pretend:
        there = run_study(study, "cuda")
    np.testing.assert_allclose(there["probability_case"], run_study(study, "cpu")["probability_case"], atol=1e-3)


def test_pooling_and_alignment_stay_on_the_device(pretend):
    def predicted(device):
        return run_study("classify", device, cohort=np.arange(40) // 20)["probability_case"]

    with pretend:
        there = predicted("cuda")
    np.testing.assert_allclose(there, predicted("cpu"), atol=1e-3)


def waits_of(study, repeats):
    with PretendGpu() as gpu:
        run_study(study, "cuda", repeats)
    return gpu.waits.total()


@pytest.mark.parametrize("study", ["averaging", "classify"])
def test_the_host_does_not_wait_for_each_split(study, pretend):
    assert waits_of(study, 12) - waits_of(study, 2) < 5


def test_cage_does_not_wait_for_each_fold(pretend):
    """Sixty more training sets add waits only as their slowest fit takes more Newton steps."""
    assert waits_of("cage", 12) - waits_of("cage", 2) < 20


@pytest.mark.parametrize("name", CALLS)
def test_every_device_agrees_with_the_cpu(name, device):
    np.testing.assert_allclose(CALLS[name](device), CALLS[name]("cpu"), atol=1e-3)


@pytest.mark.parametrize("study", STUDIES)
def test_a_seed_gives_the_same_study_on_every_device_and_at_every_chunk_size(study, device):
    small, usual = run_study(study, device, memory_gb=2e-5), run_study(study, "cpu")
    assert list(small["sample"]) == list(usual["sample"])
    np.testing.assert_allclose(small["probability_case"], usual["probability_case"], atol=1e-3)


def test_running_out_of_memory_leads_to_smaller_chunks(bfgs_flavour, monkeypatch):
    subsets, start = np.arange(60).reshape(20, 3), bfgs.start
    expected, refused = fit_logistic(X, Y, subsets, device="cpu").coef, []

    def cramped(design):
        if len(design.subsets) > 3:
            refused.append(len(design.subsets))
            raise torch.OutOfMemoryError
        return start(design)

    monkeypatch.setattr(bfgs, "start", cramped)
    np.testing.assert_allclose(fit_logistic(X, Y, subsets, device="cpu").coef, expected, atol=5e-4)
    assert refused == [20, 10, 5]
