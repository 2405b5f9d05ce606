"""Finding things in a run's tables of metrics and predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def rows_of(table: pd.DataFrame, wanted: Mapping[str, Any]) -> pd.DataFrame:
    for name, value in wanted.items():
        table = table[table[name].isin([value])]
    return table


def set_errors(metrics: pd.DataFrame) -> dict[Any, float]:
    """The held-out error of each of Matryoshka's first sets. Other studies have none."""
    single = rows_of(metrics, {"model": "single_set"})
    return (1 - single.groupby("set")["accuracy"].mean()).to_dict() if len(single) else {}


def often_misclassified(predictions: pd.DataFrame, most: int = 10) -> pd.DataFrame:
    rows = predictions.assign(
        wrong=predictions["label"] != predictions["prediction"], right=np.exp(-predictions["log_loss"])
    )
    samples = rows.groupby(["sample", "label"]).agg(
        wrong=("wrong", "sum"), tested=("wrong", "size"), right=("right", "mean")
    )
    samples = samples[samples["wrong"] > 0].assign(share=lambda table: table["wrong"] / table["tested"])
    return samples.sort_values(["share", "right"], ascending=[False, True]).head(most).reset_index()
