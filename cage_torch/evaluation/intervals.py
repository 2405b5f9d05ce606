"""Estimates and 95% intervals, from saved metrics and predictions alone."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cage_torch.evaluation.baselines import COVARIATES_ONLY, NO_GENES
from cage_torch.evaluation.metrics import METRICS, score
from cage_torch.folds import Stream, generator

DRAWS = 400
Z = 1.96
# A bootstrap of predictions sees each patient only as a test case. Where patients also train the models
# that judge the others, the variance is about doubled, and more for models that select genes. This factor
# brings the coverage in scripts/simulate.py to 95%.
REUSE = 3
GAIN = "log_loss_gain"


def estimate(
    metrics: pd.DataFrame, predictions: pd.DataFrame, classes: Sequence[str], settings: Sequence[str]
) -> pd.DataFrame:
    """A row for each model, setting and metric: its mean over splits, their SD, and an interval.

    Each bootstrap draw gives a patient one weight in every split, so the interval narrows with more
    patients but not with more repeats. `log_loss_gain` is the baseline's log-loss less the model's.
    """
    keys = ["model", *settings]
    patients = pd.Index(np.unique(predictions["patient"]))
    weights = generator((0,), Stream.BOOTSTRAP).standard_exponential((DRAWS, len(patients)))
    reuse = REUSE if predictions["split"].nunique() > 1 else 1
    drawn = {
        _name(key): _draw(rows, classes, weights, patients)
        for key, rows in predictions.groupby(keys, dropna=False, sort=False)
    }
    counts = predictions.groupby("label")["patient"].nunique().reindex(classes).fillna(0).to_numpy()
    sizes = _effective_sizes(counts, len(patients))
    if reuse > 1:
        sizes["auc"] /= 2  # In small cohorts its bootstrap is too narrow even so, and Wilson's interval must serve.
    reference = COVARIATES_ONLY if (metrics["model"] == COVARIATES_ONLY).any() else NO_GENES
    baseline = metrics[metrics["model"] == reference].set_index("split")["log_loss"]
    baseline_draws = next(draws["log_loss"] for name, draws in drawn.items() if name[0] == reference)

    estimates = []
    metrics = metrics.assign(**{GAIN: metrics["split"].map(baseline) - metrics["log_loss"]})
    for key, rows in metrics.groupby(keys, dropna=False, sort=False):
        draws = drawn.get(_name(key))
        if draws is None and rows["split"].duplicated().any():
            continue  # a family of variants, such as a curve, which has no one figure
        for metric in (*METRICS, GAIN):
            mean, low, high = rows[metric].mean(), np.nan, np.nan
            if draws is not None and not np.isnan(mean):
                spread = np.std(baseline_draws - draws["log_loss"] if metric == GAIN else draws[metric])
                low, high = _interval(metric, mean, spread * reuse**0.5, sizes[metric], key[0] == NO_GENES)
            summary = {"metric": metric, "estimate": mean, "sd": rows[metric].std(), "low": low, "high": high}
            estimates.append({**dict(zip(keys, key, strict=True)), **summary})
    return pd.DataFrame(estimates)


def _name(key: tuple[object, ...]) -> tuple[str, ...]:
    return tuple("" if pd.isna(part) else str(part).removesuffix(".0") for part in key)


def _draw(rows: pd.DataFrame, classes: Sequence[str], weights: np.ndarray, patients: pd.Index) -> dict[str, np.ndarray]:
    """Each metric in each draw, computed within splits and then averaged, as the estimate is."""
    labels, patient = pd.Index(classes).get_indexer(rows["label"]), patients.get_indexer(rows["patient"])
    log_proba = np.log(rows[[f"probability_{name}" for name in classes]].to_numpy().clip(1e-300))
    log_proba[np.arange(len(rows)), labels] = -rows["log_loss"].to_numpy()
    scored = [
        score(log_proba[None, at], labels[at], weights[:, patient[at]]) for at in rows.groupby("split").indices.values()
    ]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return {metric: np.nanmean([each[metric] for each in scored], 0) for metric in METRICS}


def _effective_sizes(counts: np.ndarray, patients: int) -> dict[str, float]:
    """The number of coin tosses that each metric is about as certain as."""
    counts = counts.clip(1)
    balanced = len(counts) ** 2 / (1 / counts).sum()
    sizes = dict.fromkeys((*METRICS, GAIN), float(patients))
    sizes |= {"balanced_accuracy": balanced, "auc": 0.75 * balanced, "sensitivity": balanced}
    return sizes | ({"sensitivity": counts[1], "specificity": counts[0]} if len(counts) == 2 else {})


def _interval(metric: str, mean: float, error: float, size: float, fixed: bool) -> tuple[float, float]:
    reach = Z * (1 + 2 / size) * error
    if metric == GAIN:
        return mean - reach, mean + reach
    if metric in ("log_loss", "brier"):
        # Losses are skewed, and a confident error may simply not have turned up among so few patients.
        unseen = 0 if fixed else (3 if metric == "log_loss" else 1.5) / size
        reach = np.hypot(reach, unseen)
        factor = np.exp(min(reach / max(mean, 1e-300), 2))
        return mean / factor, max(mean * factor, mean + reach)
    if fixed and error < 1e-12:
        return mean, mean
    # A bootstrap of few or no errors is too narrow. Wilson's interval is not, so take the wider.
    middle = (mean + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * np.sqrt(mean * (1 - mean) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return max(0, min(mean - reach, middle - half)), min(1, max(mean + reach, middle + half))


def p_value(observed: float, null: np.ndarray) -> float:
    """(b + 1)/(B + 1), where b counts the null values that are at least the observed one."""
    return float((1 + (~(null < observed - 1e-12)).sum()) / (1 + len(null)))
