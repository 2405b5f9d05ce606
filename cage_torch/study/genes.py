"""Which genes the fitted models lean on, and how steadily."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch

from cage_torch.learners.learner import Predictor
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table
from cage_torch.study.dataset import Dataset
from cage_torch.study.gene_ranking import rank_genes

TOP = 50


class GeneTally:
    """Sums each gene's effect, its coefficient times its standard deviation, over the models that have one."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.names = dataset, dataset.outcome.effect_names
        # A row for each effect, and a last one for how often the gene was among the top.
        self.totals = np.zeros((len(self.names) + 1, len(dataset.cohort.genes)))
        self.count = 0
        self.sds: WeakKeyDictionary[Table, torch.Tensor] = WeakKeyDictionary()

    def add(self, table: Table, predictors: Sequence[Predictor]) -> None:
        linear = [each for each in predictors if isinstance(each, LinearPredictor)]
        if not linear:
            return
        if table not in self.sds:
            self.sds[table] = table.sds(self.dataset.training)
        genes, sds = len(table.values), self.sds[table]
        totals = sds.new_zeros(self.totals.shape, dtype=torch.float64)
        for predictor in linear:
            effects = predictor.net_coef(genes) * sds
            sizes, top = effects.square().sum(0).topk(min(TOP, genes))
            totals[:-1] += effects
            totals[-1].index_add_(0, top, (sizes > 0).double())
        self.totals += totals.cpu().numpy()
        self.count += len(linear)

    def table(self) -> pd.DataFrame:
        means = self.totals / max(1, self.count)
        return rank_genes(self.dataset.cohort.genes, means[:-1].T, means[-1], names=self.names, splits=self.count)
