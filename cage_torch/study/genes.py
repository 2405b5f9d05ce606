"""Which genes the fitted models lean on, and how steadily."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch

from cage_torch.engine.selecting import largest
from cage_torch.learners.learner import Predictor
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.stacks import in_stacks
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
        """If the table has several versions, there is one for each predictor."""
        if not all(isinstance(each, LinearPredictor) for each in predictors):
            return
        if table not in self.sds:
            self.sds[table] = table.sds(self.dataset.training)
        compute, genes, sds = table.compute, len(table.values), self.sds[table]

        def work(stack: LinearPredictor, numbers: list[int]) -> torch.Tensor:
            effects = stack.net_coef(genes).mul_((sds if len(sds) == 1 else sds[compute.tensor(numbers)]).unsqueeze(1))
            sizes = effects.square().sum(1)
            top = largest(sizes, min(TOP, genes))
            times = sizes.new_zeros(genes).index_add_(0, top.flatten(), (sizes.gather(1, top) > 0).double().flatten())
            return torch.cat([effects.sum(0), times[None]])

        parts = in_stacks(work, predictors, compute, lambda each: 32 * (self.totals.size + each.coef.numel()))
        self.totals += torch.stack(parts).sum(0).cpu().numpy()
        self.count += len(predictors)

    def table(self) -> pd.DataFrame:
        means = self.totals / max(1, self.count)
        return rank_genes(self.dataset.cohort.genes, means[:-1].T, means[-1], names=self.names, splits=self.count)
