"""Odds ratios with their 95% intervals, from one logistic regression on a few clinical columns."""

import numpy as np
import pandas as pd

from cage_torch.significance import NORMAL_QUANTILE

PRIOR_SD = 10.0  # of the log-odds for one SD of a column, so that a category with one class has a finite ratio
MOST_STEPS = 100


def odds_ratios(columns: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> pd.DataFrame:
    """A row for each of [samples, columns], for one unit of it. A missing value takes its column's mean."""
    deviations = (pd.DataFrame(columns) - pd.DataFrame(columns).mean()).fillna(0).to_numpy()
    sd = np.where(np.ptp(deviations, axis=0) > 0, deviations.std(0), np.nan)
    design = np.column_stack([np.nan_to_num(deviations / sd), np.ones(len(positive))])

    coef, penalty = np.zeros(design.shape[1]), np.eye(design.shape[1]) / PRIOR_SD**2
    for _ in range(MOST_STEPS):
        fitted = (1 + np.tanh(design @ coef / 2)) / 2
        covariance = np.linalg.inv((design.T * fitted * (1 - fitted)) @ design + penalty)
        step = covariance @ (design.T @ (positive - fitted) - penalty @ coef)
        coef += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break

    variance = covariance.diagonal()
    if len(set(patients)) < len(patients):  # A patient's samples say less than as many patients would.
        by_patient = pd.DataFrame(design * (positive - fitted)[:, None]).groupby(patients).sum().to_numpy()
        variance = np.maximum(variance, np.square(by_patient @ covariance).sum(0))
    log_ratio, margin = coef[:-1] / sd, NORMAL_QUANTILE * np.sqrt(variance[:-1]) / sd
    logs = pd.DataFrame({"odds_ratio": log_ratio, "low": log_ratio - margin, "high": log_ratio + margin})
    return logs.clip(upper=700).apply(np.exp)
