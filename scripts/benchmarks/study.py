"""The averaging study, 30 splits × 3 sizes × 50 candidates, fitted and scored, beside scikit-learn's bagging."""

import warnings
from functools import partial

import numpy as np
import torch
from joblib import Parallel, delayed
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import Options, header, row, seconds
from cage_torch import load_leukemia, make_synthetic
from cage_torch.device import Compute
from cage_torch.learners.averaging.learner import Averaging
from cage_torch.learners.learner import Contender, Entry
from cage_torch.outcomes.question import Question
from cage_torch.study.dataset import Dataset, define_dataset
from cage_torch.study.evaluator import Evaluator
from cage_torch.study.plan import Plan
from cage_torch.study.splits import splits_of

SIZES, PLAN = (50, 100, 150), Plan("holdout", 30)


def ours(dataset: Dataset, device: str) -> float:
    evaluator, losses = Evaluator(dataset, 0, Compute.choose(device)), []
    splits = [splits_of(dataset, PLAN, 0, repeat)[0] for repeat in range(PLAN.repeats)]
    for size in SIZES:
        scored = evaluator.score(Contender(Entry("ensemble", ""), Averaging(size)), splits)
        losses += [each["log_loss"] for each in scored.metrics if each["model"] == "ensemble"]
    return float(np.mean(losses))


def bagging(X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    scaler = StandardScaler().fit(X[train])
    fitted, held, losses = scaler.transform(X[train]), scaler.transform(X[test]), []
    for size in SIZES:
        with warnings.catch_warnings(action="ignore"):
            model = BaggingClassifier(LogisticRegression(), 50, max_features=size, bootstrap=False).fit(
                fitted, y[train]
            )
        said = model.predict_proba(held)[:, 1]
        roc_auc_score(y[test], said)
        losses.append(log_loss(y[test], said))
    return float(np.mean(losses))


def run(options: Options) -> None:
    datasets = {
        "leukemia": define_dataset(
            load_leukemia(), Question("mol.biol", classes=["BCR/ABL", "NEG"], where={"lineage": "B"})
        ),
        "simulated, like TCGA": define_dataset(make_synthetic(287, 20531, 5000, 1.5), Question()),
    }
    header("Cohort", "Samples × genes", "Seconds", "Log-loss", "Bagging", "Its log-loss", "Gain")
    with Parallel(torch.get_num_threads()) as pool:
        for name, dataset in datasets.items():
            X, splits = (
                dataset.cohort.expression.numpy(),
                [splits_of(dataset, PLAN, 0, repeat)[0] for repeat in range(30)],
            )
            jobs = [delayed(bagging)(X, dataset.targets, split.train, split.test) for split in splits]
            losses = ours(dataset, options.device), np.mean(pool(jobs))
            mine, peer = seconds(partial(ours, dataset, options.device)), seconds(partial(pool, jobs), 1)
            row(
                name,
                f"{len(X)} × {X.shape[1]:,}",
                f"{mine:.2f}",
                f"{losses[0]:.3f}",
                f"{peer:.1f}",
                f"{losses[1]:.3f}",
                f"{peer / mine:.0f}×",
            )
