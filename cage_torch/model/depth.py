"""How deeply a sample was sequenced, in a way that neither a few huge genes nor absent ones can sway."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cage_torch.quantiles import low_medians

CAPPED_SHARE = 0.1
REFERENCE_GENES = 2000  # the brightest that are present give a sample's size factor


def capped_total(counts: Tensor) -> Tensor:
    """[samples]: the reads of [samples, genes], with the top tenth of genes counted as the least of them.

    It needs no other sample, so one table serves all the training sets of a study. NaN counts as an average gene.
    """
    genes, filled = counts.shape[1], counts.nan_to_num(0)
    rank = max(0, genes - 1 - int(CAPPED_SHARE * genes))
    if filled.is_cpu:  # NumPy selects several times faster.
        cap = torch.from_numpy(np.partition(filled.numpy(), rank, axis=1)[:, rank : rank + 1])
    else:
        cap = filled.kthvalue(rank + 1, 1, keepdim=True).values
    total = filled.clamp_(max=torch.where(cap > 0, cap, torch.inf)).sum(1, dtype=torch.float64)
    return total * genes / _known(counts)


def plain_total(counts: Tensor) -> Tensor:
    return counts.nansum(1, dtype=torch.float64) / _known(counts) * counts.shape[1]


def _known(counts: Tensor) -> Tensor:
    return (counts * 0).add_(1).nansum(1)  # several times faster than `nanmean`'s count


@dataclass(frozen=True, eq=False)
class Reference:
    """Some genes' typical levels in the training samples. They may be all genes, or a few housekeeping ones."""

    genes: Tensor  # columns of the matrix
    levels: Tensor  # in counts per million

    @classmethod
    def of(cls, counts: Tensor, genes: Tensor | None = None) -> "Reference":
        """From the training samples' [samples, genes], on the CPU."""
        genes = torch.arange(counts.shape[1]) if genes is None else genes
        per_million = counts[:, genes] * (1e6 / capped_total(counts).clamp(min=1e-9)).to(counts.dtype).unsqueeze(1)
        return cls(genes, torch.from_numpy(low_medians(per_million.numpy().T)).nan_to_num(0))

    def depth(self, counts: Tensor) -> Tensor:
        """[samples], by the median ratio to the reference among the genes that a sample has."""
        genes, levels = self.genes.to(counts.device), self.levels.to(counts.device, torch.float64)
        order = levels.argsort(descending=True, stable=True)
        ratios = (counts[:, genes[order]] / levels[order]).nan_to_num(torch.nan, torch.nan)
        # Faint genes are mostly counting noise, so of many, only the brighter half are asked.
        rank = ratios.isfinite().cumsum(1)
        asked = (rank[:, -1:] // 2).clamp(50, REFERENCE_GENES)
        return 1e6 * ratios.masked_fill_(rank > asked, torch.nan).nanquantile(0.5, 1)

    def completed(self, counts: Tensor) -> Tensor:
        """With what a typical sample of the same depth would have, in place of each NaN."""
        if not counts.sum().isnan():
            return counts
        typical = counts.new_zeros(1, counts.shape[1])
        typical[0, self.genes.to(counts.device)] = self.levels.to(counts)
        expected = typical * (self.depth(counts) / capped_total(typical)).to(counts.dtype).unsqueeze(1)
        return torch.where(counts.isnan(), expected, counts)
