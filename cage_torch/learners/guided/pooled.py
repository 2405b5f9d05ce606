"""Each training set's own small table: the genes that passed one of its screens, standardised."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute, allocate
from cage_torch.learners.guided.guidance import Pool, standardise_
from cage_torch.learners.samples import Samples
from cage_torch.learners.training import Table, TrainingSet, covariates_of


class Pooled(NamedTuple):
    """A set's features are its genes, filled up with others that it does not use, and then the covariates."""

    genes: Tensor  # [sets, genes], their rows in the table
    place: Tensor  # [sets, all genes], where each pooled gene is among the set's features
    standard: Tensor  # [sets, features, samples], winsorised
    centre: Tensor  # [sets, features]
    sd: Tensor

    @property
    def covariates(self) -> Tensor:
        """Their places."""
        return torch.arange(self.genes.shape[1], self.standard.shape[1], device=self.genes.device)

    def renumbered(self, pool: Pool) -> Pool:
        return pool._replace(genes=self.place.gather(1, pool.genes.flatten(1)).view(pool.genes.shape))

    def with_covariates(self, subsets: Tensor) -> Tensor:
        return torch.cat([subsets, self.covariates.expand(*subsets.shape[:-1], -1)], -1)

    def table(self, compute: Compute) -> Table:
        """All the sets' features in turn."""
        return Table(self.standard.flatten(0, 1), compute)

    def rows(self, places: Tensor) -> Tensor:
        """From [sets, ...] places to rows of that table."""
        sets, features, _ = self.standard.shape
        first = torch.arange(0, sets * features, features, device=places.device)
        return places + first.view(-1, *[1] * (places.ndim - 1))


def pool_genes(
    table: Table, sets: Sequence[TrainingSet], samples: Samples, pools: Sequence[Pool], limit: float
) -> Pooled:
    """The host waits here, to size the lists of genes."""
    compute, covariates = table.compute, covariates_of(sets, table.compute)
    marks = table.values.new_zeros(len(sets), len(table.values), dtype=torch.int8)
    for pool in pools:
        marks.scatter_(1, pool.genes.flatten(1), 1)
    count = int(marks.count_nonzero(1).max())
    genes = marks.argsort(dim=1, descending=True, stable=True)[:, :count]
    features = count + (0 if covariates is None else covariates.shape[1])
    standard = allocate((len(sets), features, samples.width), torch.float32, compute.device)
    moments = standard.new_empty(2, len(sets), features, dtype=torch.float64)

    def work(some: slice, part: slice) -> None:
        own = samples[some]
        values = table.at(genes[some, part], own.columns).double()
        moments[:, some, part] = standardise_(values, own.weights, limit, missing=table.missing)
        standard[some, part, : own.width], standard[some, part, own.width :] = values, 0

    compute.in_blocks(work, len(sets), count, 20 * samples.width)
    if covariates is not None:
        moments[:, :, count:] = standardise_(covariates, samples.weights, np.inf)
        standard[:, count:] = covariates
    return Pooled(genes, marks.cumsum(1) - 1, standard, *moments)
