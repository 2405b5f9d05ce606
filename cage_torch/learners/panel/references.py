"""Reference genes, which take the place of sequencing depth when only a panel's genes are measured."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cage_torch.learners.training import Table

COUNT = 5
WELL_EXPRESSED = 0.25  # the share of genes, from the top, that they come from
FEWEST_READS = 0.5  # stands in for a reference gene's zero, which has no logarithm


@dataclass(frozen=True, eq=False)
class References:
    """A value is log2(max(count / size, floor) + prior), where size is the geometric mean of count / level."""

    genes: Tensor  # [references], rows of the table
    levels: Tensor  # [references], their usual counts per million
    prior: float
    floor: float

    def normalise(self, counts: Tensor, of_references: Tensor) -> Tensor:
        """From [samples, genes] and [samples, references]. The references that a sample has speak for the rest."""
        ratios = of_references.clamp(min=FEWEST_READS) / self.levels.to(counts.device)
        size = ratios.log().nanmean(1, keepdim=True).exp().to(counts.dtype)
        return (counts / size).clamp_(min=self.floor).add_(self.prior).log2_()

    def values(self, table: Table, genes: Tensor, samples: Tensor | slice) -> Tensor:
        """Float64 [genes, samples], from the counts behind the table and from no other gene."""
        assert table.source is not None
        expression = table.source.expression
        wanted = torch.cat([genes, self.genes]).to(expression.device)
        counts = expression.index_select(1, wanted).to(table.compute.device)[samples].double()
        return self.normalise(counts[:, : len(genes)], counts[:, len(genes) :]).mT


def choose_references(table: Table, samples: np.ndarray, avoided: Tensor) -> References | None:
    """The steadiest of the well-expressed genes in these samples, or None unless the table came from counts."""
    if table.source is None or table.source.transform.kind != "counts":
        return None
    columns = table.compute.tensor(samples)

    def work(part: slice) -> Tensor:
        return table.values[part].index_select(1, columns).mean(1, dtype=torch.float64)

    # A gene with a missing value has no mean, and so comes last.
    means = torch.cat(table.compute.in_chunks(work, len(table.values), 16 * len(samples)))
    means = means.nan_to_num(-1).index_fill_(0, avoided, -2)
    count = min(COUNT, max(1, len(means) // 6))
    candidates = means.argsort(descending=True, stable=True)[: max(count, int(WELL_EXPRESSED * len(means)))]
    sds = Table(table.values[candidates], table.compute).sds(samples)
    genes = candidates[sds.argsort(stable=True)[:count]].sort().values

    transform = table.source.transform
    levels = (means[genes].exp2() - transform.prior).clamp(min=1)
    return References(genes, levels, transform.prior, transform.floor)
