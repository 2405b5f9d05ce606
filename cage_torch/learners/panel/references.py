"""Reference genes, which take the place of sequencing depth when only a panel's genes are measured."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cage_torch.learners.training import Table, Transforming

COUNT = 5
WELL_EXPRESSED = 0.25  # the share of genes, from the top, that they come from
ROUNDING = 1e-4  # of a logged value


@dataclass(frozen=True, eq=False)
class References:
    genes: Tensor  # [references], rows of the table
    levels: Tensor  # [references], their usual counts per million

    def values(self, table: Table, genes: Tensor, samples: Tensor | slice) -> Tensor:
        """Float64 [genes, samples], as they would be had only these genes and the references been counted.

        Undoing the table's logarithm gives the counts but for a factor in each sample, which the references cancel.
        """
        transform, count = table.transform, len(self.genes)
        assert transform is not None
        logged = table.values[torch.cat([self.genes, genes])][:, samples].double()
        counts = (logged.exp2() - transform.prior).masked_fill_(logged < _lowest(transform), 0)
        by_references = transform.by_references(torch.arange(count, device=genes.device), self.levels)
        return by_references(counts.mT).mT[count:]


def _lowest(transform: Transforming) -> float:
    """The value below which a gene was not counted, or was flattened."""
    return math.log2(transform.floor + transform.prior) + ROUNDING


def choose_references(table: Table, samples: np.ndarray, avoided: Tensor) -> References | None:
    """The steadiest of the genes that are well expressed in all these samples. Only counts need any."""
    if table.transform is None or table.transform.kind != "counts":
        return None
    compute, columns = table.compute, table.compute.tensor(samples)

    def work(part: slice) -> Tensor:
        return table.values[part].index_select(1, columns).nan_to_num_(torch.inf, torch.inf).amin(1)

    least = torch.cat(compute.in_chunks(work, len(table.values), 16 * len(samples)))
    least = least.nan_to_num(posinf=-1).index_fill_(0, avoided, -2)
    count = min(COUNT, max(1, len(least) // 6))
    candidates = least.argsort(descending=True, stable=True)[: max(count, int(WELL_EXPRESSED * len(least)))]
    values = table.values[candidates].index_select(1, columns).double()
    # Gaps would pass for steadiness, so they count against a gene.
    unsteady = Table(values, compute).sds(np.arange(len(samples))) + values.isnan().double().mean(1)
    unsteady.masked_fill_(least[candidates] < _lowest(table.transform), torch.inf)
    chosen = unsteady.argsort(stable=True)[:count]
    levels = values[chosen].nanmean(1).exp2() - table.transform.prior
    return References(candidates[chosen], levels.clamp(min=1))
