"""Wording the figures in a run's tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

MODELS = {
    "random_subsets": "Ensemble",
    "single_candidate": "Single candidate",
    "guided_subsets": "Guided subsets",
    "cage": "CAGE's choice",
    "vote": "Vote of the first sets",
    "model": "Model",
    "covariates_only": "Covariates only",
    "no_genes": "No genes",
}
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "log_loss": "Log-loss",
    "brier": "Brier score",
}
CAGE_METHODS = {
    "ranked_genes": "ranked genes",
    "covariance_pcs": "covariance components",
    "ranked_covariance_pcs": "ranked covariance components",
    "correlation_pcs": "correlation components",
    "ranked_correlation_pcs": "ranked correlation components",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(row: Mapping[Any, Any], spread: str, digits: int = 2) -> str:
    """An estimate with its `sd` over splits or its `interval`, where it has one."""
    if pd.isna(row["estimate"]):
        return "undefined"
    text = f"{row['estimate']:.{digits}f}"
    if spread == "sd":
        return text if pd.isna(row["sd"]) else f"{text} ± {row['sd']:.{digits}f}"
    return f"{text} ({row['low']:.{digits}f}–{row['high']:.{digits}f})" if row["low"] < row["high"] else text


def worded(estimates: pd.DataFrame, spread: str) -> pd.DataFrame:
    """A row for each model, by subset size and with the baselines last, and a column for each metric."""
    rows: dict[tuple[Any, ...], dict[str, str]] = {}
    for row in rows_in(estimates):
        size = None if pd.isna(row.get("subset_size")) else int(row["subset_size"])
        name = MODELS[row["model"]] + (f", {size} genes" if size else "")
        place = size is None, size, list(MODELS).index(row["model"]), name
        rows.setdefault(place, {})[METRIC_NAMES[row["metric"]]] = figure(row, spread)
    return pd.DataFrame([rows[place] for place in sorted(rows)], [place[-1] for place in sorted(rows)])


def rows_in(estimates: pd.DataFrame) -> list[dict[Any, Any]]:
    return estimates[estimates["metric"].isin(METRIC_NAMES) & estimates["model"].isin(MODELS)].to_dict("records")
