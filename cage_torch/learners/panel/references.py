"""Reference genes, which take the place of sequencing depth when only a panel's genes are measured."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from cage_torch.engine.moments import centre_
from cage_torch.engine.selecting import largest
from cage_torch.learners.samples import Samples, of_samples
from cage_torch.learners.training import Table, Transforming

COUNT = 5
WELL_EXPRESSED = 0.25  # the share of genes, from the top, that they come from
ROUNDING = 1e-4  # of a logged value


@dataclass(frozen=True, eq=False)
class References:
    """One training set's, or with a first axis, those of several."""

    genes: Tensor  # [references], rows of the table
    levels: Tensor  # [references], their usual counts per million

    def __getitem__(self, sets: int | slice) -> "References":
        return References(self.genes[sets], self.levels[sets])

    def values(self, table: Table, genes: Tensor, samples: Tensor | slice) -> Tensor:
        """Float64 [genes, samples], as they would be had only these genes and the references been counted.

        Undoing the table's logarithm gives the counts but for a factor in each sample, which the references cancel.
        """
        transform, count = table.transform, self.genes.shape[-1]
        assert transform is not None
        logged = table.at(torch.cat([self.genes, genes], -1), samples).double()
        counts = (logged.exp2() - transform.prior).masked_fill_(logged < _lowest(transform), 0)
        # In units of their own levels, every set's references are alike.
        counts[..., :count, :] /= self.levels.unsqueeze(-1)
        by_references = transform.by_references(torch.arange(count, device=genes.device), counts.new_ones(count))
        by_sample = counts.mT
        return by_references(by_sample.flatten(0, -2)).reshape(by_sample.shape).mT[..., count:, :]


def _lowest(transform: Transforming) -> float:
    """The value below which a gene was not counted, or was flattened."""
    return math.log2(transform.floor + transform.prior) + ROUNDING


def choose_references(table: Table, samples: Samples, avoided: Tensor) -> References | None:
    """Each set's steadiest of the genes that are well expressed in all its samples. Only counts need any."""
    if table.transform is None or table.transform.kind != "counts":
        return None
    compute, genes = table.compute, len(table.values)
    count, least = min(COUNT, max(1, genes // 6)), table.values.new_empty(len(samples), genes)

    def find_least(some: slice, part: slice) -> None:
        values = of_samples(table.values[part], samples[some].columns)
        least[some, part] = values.nan_to_num_(torch.inf, torch.inf).amin(2)

    compute.in_blocks(find_least, len(samples), genes, 16 * samples.width)
    least = least.nan_to_num(posinf=-1).index_fill_(1, avoided, -2)
    candidates = largest(least, max(count, int(WELL_EXPRESSED * genes)), ranked=True)
    means, unsteady = least.new_empty(2, *candidates.shape, dtype=torch.float64)

    def find_unsteady(some: slice, part: slice) -> None:
        own = samples[some]
        values, real = table.at(candidates[some, part], own.columns).double(), own.real.unsqueeze(1)
        # Gaps would pass for steadiness, so they count against a gene.
        gaps = (values.isnan() & real).sum(2) / real.sum(2)
        means[some, part], sd = centre_(values, own.weights)
        unsteady[some, part] = sd + gaps

    compute.in_blocks(find_unsteady, len(samples), candidates.shape[1], 24 * samples.width)
    unsteady.masked_fill_(least.gather(1, candidates) < _lowest(table.transform), torch.inf)
    chosen = largest(-unsteady, count, ranked=True)
    levels = means.gather(1, chosen).exp2() - table.transform.prior
    return References(candidates.gather(1, chosen), levels.clamp(min=1))
