import numpy as np
import pytest
import torch
from benchmarks import calls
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


FOLLOWED = {"label": None, "time": FOLLOW_UP.f1 + 1.0, "event": FOLLOW_UP.f0}
KINDS = {
    "averaging": ("averaging", {}),
    "classify": ("classify", {}),
    "cage": ("cage", {}),
    "panel of counts": ("panel", {"transform": "counts"}),
    "survival panel": ("panel", FOLLOWED),
    "regression": ("regression", {"label": X[:, 0] + Y}),
    "tied batches": ("classify", {"batch": np.where(np.arange(40) % 8, Y, ~Y)}),
    "threshold": ("classify", {"sensitivity": 0.8}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_more_splits_and_permutations_add_next_to_no_calls_or_waits(kind, pretend):
    """They add some only as their slowest fit takes more steps."""
    study, options = KINDS[kind]

    def cost(times):
        plan = {"scheme": "holdout", "repeats": times, "permutations": times, "model": STUDIES.get(study, {})}
        with PretendGpu() as gpu, gpu.with_kernel():
            evaluate(COHORT, experiment=study, device="cuda", **plan, **options)
        return gpu.calls, gpu.waits.total()

    (few_calls, few_waits), (more_calls, waits) = cost(2), cost(10)
    assert more_calls < (1.5 if study == "cage" else 1.2) * few_calls and waits < few_waits + (
        24 if study == "cage" else 8
    )


@pytest.mark.parametrize(("study", "most"), [("averaging", 2_000), ("classify", 15_000)])
def test_a_default_study_makes_few_calls(study, most):
    """CAGE takes too long to pretend here; the benchmark `calls` counts it."""
    assert calls.count({"experiment": study, **calls.TWO_CLASSES}, kernel=True).calls <= most


def test_splits_with_tables_of_their_own_give_the_same_side_by_side(pretend):
    options = {"batch": np.where(np.arange(40) % 8, Y, ~Y), "repeats": 3}
    with pretend:
        together = run_study("classify", "cuda", **options)
    alone = run_study("classify", "cpu", memory_gb=2e-5, **options)
    assert "batch" in alone
    np.testing.assert_allclose(together["probability_case"], alone["probability_case"], atol=1e-3)


def test_neither_a_devices_last_digits_nor_its_order_of_ties_changes_the_draws(pretend, monkeypatch):
    """Sparse counts have many genes that tie. This device breaks ties backwards, and rounds logarithms up."""
    rng, topk, log2_ = np.random.default_rng(0), torch.Tensor.topk, torch.Tensor.log2_
    counts = rng.poisson(np.exp(rng.normal(-2, 2, 2500) + 0.5 * Y[:, None] * (np.arange(2500) < 99)))

    def said(device):
        return GuidedSubsetClassifier(0, device).fit(counts, Y).predict_proba(counts)

    def backwards(values, *arguments, **options):
        found = topk(values.flip(-1), *arguments, **options)
        return type(found)((found.values, values.shape[-1] - 1 - found.indices))

    usual = said("cpu")
    monkeypatch.setattr(torch.Tensor, "topk", backwards)
    monkeypatch.setattr(torch.Tensor, "log2_", lambda x: log2_(x) if x.is_cpu else log2_(x).mul_(1 + 2**-23))
    with pretend:
        np.testing.assert_allclose(said("cuda"), usual, atol=1e-4)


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
