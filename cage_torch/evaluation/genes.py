"""Which genes the fitted models lean on, and how steadily."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch

from cage_torch.evaluation.task import Task
from cage_torch.methods.predictor import Predictor
from cage_torch.methods.training import Table

TOP = 50


class GeneTally:
    """Sums each gene's effect, its coefficient times its standard deviation, over fitted models."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.names = task.classes[1:] if len(task.classes) == 2 else task.classes
        self.totals = np.zeros((len(self.names) + 1, len(task.cohort.genes)))
        self.count = 0
        self.spreads: WeakKeyDictionary[Table, torch.Tensor] = WeakKeyDictionary()

    def add(self, table: Table, predictors: Sequence[Predictor]) -> None:
        if not predictors:
            return
        genes = len(table.values)
        if table not in self.spreads:
            self.spreads[table] = table.spreads(self.task.training)
        scale = self.spreads[table]
        totals = scale.new_zeros(self.totals.shape, dtype=torch.float64)
        for predictor in predictors:
            effects = predictor.net_coef(genes) * scale
            sizes, top = effects.square().sum(0).topk(min(TOP, genes))
            totals[:-1] += effects
            totals[-1].index_add_(0, top, (sizes > 0).double())
        self.totals += totals.cpu().numpy()
        self.count += len(predictors)

    def table(self) -> pd.DataFrame:
        columns = [*(f"effect_{name}" for name in self.names), "stability"]
        means = pd.DataFrame(self.totals.T / max(1, self.count), columns=columns)
        return rank_genes(means.assign(gene=self.task.cohort.genes, splits=self.count))


def rank_genes(means: pd.DataFrame) -> pd.DataFrame:
    """Order genes by contribution, their share of all the mean effects, and name each one's direction."""
    effects = means.filter(regex="^effect_")
    values = effects.to_numpy()
    size, strongest = np.linalg.norm(values, axis=1), np.abs(values).argmax(1)
    words = np.array([[f"{way} in {name[7:]}" for name in effects] for way in ("lower", "higher")], object)
    direction = words[(values[np.arange(len(values)), strongest] > 0).astype(int), strongest]
    ranked = means[["gene"]].assign(
        contribution=size / max(size.sum(), 1e-300), direction=np.where(size > 0, direction, "")
    )
    ranked = pd.concat([ranked, means[["stability"]], effects, means[["splits"]]], axis=1)
    order = np.lexsort((ranked["gene"].to_numpy(str), -ranked["contribution"].to_numpy()))
    ranked = ranked.take(order).reset_index(drop=True)
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
    return ranked


def merge_genes(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The table that one job would have made from all these jobs' splits."""
    joined = pd.concat(tables)
    weighted = joined.filter(regex="^(effect_|stability$)").mul(joined["splits"], axis=0)
    total = sum(int(table["splits"].iloc[0]) for table in tables)
    means = weighted.groupby(joined["gene"].to_numpy()).sum() / total
    return rank_genes(means.rename_axis("gene").reset_index().assign(splits=total))
