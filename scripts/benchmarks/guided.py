"""`GuidedSubsetClassifier` beside a default ten-fold `cv.glmnet` (alpha 0.5): log-loss, and one fit's time."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_val_predict

from benchmarks.measure import Options, geometric_mean, header, real_cohort, row, rscript, seconds
from cage_torch import GuidedSubsetClassifier, make_synthetic

PANEL = (
    "alon",
    "golub",
    "shipp",
    "singh",
    "vantveer",
    "gravier",
    "aml_gse2191",
    "chiaretti_bcrabl",
    "chiaretti_relapse",
)
# Samples, genes, planted genes, effect and classes.
SIMULATED = {
    "sparse": (100, 5000, 5, 1.3, 2),
    "dense": (100, 5000, 1000, 0.25, 2),
    "null": (100, 5000, 0, 0.0, 2),
    "large": (800, 2000, 100, 0.2, 2),
    "four classes": (120, 2000, 40, 1.0, 4),
}
SEEDS = range(3)


def our_loss(X: np.ndarray, y: np.ndarray, partitions: list[np.ndarray], device: str) -> float:
    losses = []
    for folds in partitions:
        for seed in SEEDS:
            said = cross_val_predict(
                GuidedSubsetClassifier(seed, device),
                X,
                y,
                cv=PredefinedSplit(folds),
                method="predict_log_proba",
            )
            losses.append(-said[np.arange(len(y)), y].mean())
    return float(np.mean(losses))


def on_fresh_folds(X: np.ndarray, y: np.ndarray, repeats: int, device: str) -> list[float]:
    """Our log-loss and glmnet's, on the same new five-fold partitions."""
    partitions = [np.empty(len(y), int) for _ in range(repeats)]
    for seed, folds in enumerate(partitions, 2027):
        for fold, (_, held) in enumerate(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)):
            folds[held] = fold
    theirs = [float(rscript("glmnet_reference.R", X, y, ",".join(map(str, folds)))) for folds in partitions]
    return [our_loss(X, y, partitions, device), float(np.mean(theirs))]


def run(options: Options) -> None:
    header("Cohort", "Panel folds", "Fresh folds", "glmnet, fresh folds", "One fit", "cv.glmnet", "Gain")
    losses, gains = [], []
    for name in PANEL[: 2 if options.quick else None]:
        X, samples = real_cohort(name, options)
        X, y = np.arcsinh(X / 50) if X.max() > 1000 else X, pd.factorize(samples["label"], sort=True)[0]
        given = our_loss(X, y, [samples[column].to_numpy() for column in ("fold_1", "fold_2")], options.device)
        losses.append([given, *on_fresh_folds(X, y, 2, options.device)])
        ours = seconds(partial(GuidedSubsetClassifier(0, options.device).fit, X, y))
        peer = float(rscript("glmnet_reference.R", X, y))
        gains.append(peer / ours)
        row(
            name,
            *(f"{loss:.3f}" for loss in losses[-1]),
            f"{ours:.3f} s",
            f"{peer:.2f} s",
            f"{gains[-1]:.1f}×",
        )
    row("Mean", *(f"{loss:.3f}" for loss in np.mean(losses, 0)), "", "", f"{geometric_mean(gains):.1f}×")

    print("\nSimulated cohorts, each the mean of three:\n")
    header("Signal", "Samples × genes", "Guided", "glmnet")
    for name, shape in list(SIMULATED.items())[: 1 if options.quick else None]:
        cohorts = (make_synthetic(*shape, seed=100 + seed) for seed in SEEDS)
        pairs = [
            on_fresh_folds(each.expression.numpy(), pd.factorize(each.samples["label"])[0], 1, options.device)
            for each in cohorts
        ]
        row(name, f"{shape[0]:,} × {shape[1]:,}", *(f"{loss:.3f}" for loss in np.mean(pairs, 0)))
