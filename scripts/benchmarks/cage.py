"""CAGE at AEGIS's size, 375 + 130 simulated samples × 21,685 probes, beside R and scikit-learn."""

import io

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA as ReferencePCA

from benchmarks.measure import Options, header, row, rscript, seconds
from cage_torch import PCA, make_synthetic
from cage_torch.device import Compute
from cage_torch.learners.cage.curves import fit_curves
from cage_torch.learners.cage.learner import METHODS
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.model.transform import Transform
from cage_torch.outcomes.classes.outcome import TWO_CLASSES


def run(options: Options) -> None:
    cohort, compute = make_synthetic(505, 21685, 200, 0.25), Compute.choose(options.device)
    X, y = cohort.expression.double().numpy(), (cohort.samples["label"] == "case").to_numpy(int)
    everyone = TrainingSet(np.arange(505), y, np.arange(505), TWO_CLASSES, (0,))
    parts = everyone.take(everyone.samples < 375), everyone.take(everyone.samples >= 375)

    def compare() -> np.ndarray:
        table = Table.of(cohort.expression, Transform(), compute)
        curves = fit_curves(table, parts[:1], METHODS, range(1, 51))
        losses = [curves.losses([part], compute).flatten() / len(part.samples) for part in parts]
        return torch.stack(losses, 1).cpu().numpy()

    header("Task", "Seconds", "Peer", "Its seconds", "Largest difference", "Gain")
    if not options.quick:
        printed, _, taken = rscript("cage_reference.R", X, y, 375, "").rpartition("\n")
        r = pd.read_csv(io.StringIO(printed))
        gap, ours = (
            np.abs(compare() - r[["train_log_loss", "log_loss"]])[~r["separated"]].max(axis=None),
            seconds(compare),
        )
        row(
            "Five methods, M = 1…50",
            f"{ours:.2f}",
            "R, `glm.fit` and `prcomp`",
            f"{float(taken):.1f}",
            f"{gap:.0e}",
            f"{float(taken) / ours:.0f}×",
        )
    mine, theirs = PCA(device=options.device), ReferencePCA(svd_solver="full")
    ours, peer = seconds(lambda: mine.fit(X[:375])), seconds(lambda: theirs.fit(X[:375]))
    gap = np.abs(np.abs(mine.components_) - np.abs(theirs.components_[:374])).max()
    row("Full PCA", f"{ours:.2f}", "scikit-learn, exact", f"{peer:.2f}", f"{gap:.0e}", f"{peer / ours:.1f}×")
