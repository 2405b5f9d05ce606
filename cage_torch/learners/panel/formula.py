"""A panel as a predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.panel.references import References
from cage_torch.learners.training import Table


@dataclass(frozen=True, eq=False)
class Formula(LinearPredictor):
    """Every member has the same genes, in the order of their choice. Counts are normalised by `references`."""

    references: References | None = None

    @property
    def panel(self) -> Tensor:
        return self.genes[0]

    def plain(self) -> LinearPredictor:
        """The same formula, for a table whose counts are normalised by the references already."""
        return LinearPredictor(**{each.name: getattr(self, each.name) for each in fields(LinearPredictor)})

    def values(self, table: Table, samples: Tensor | slice) -> Tensor:
        """Float64 [genes, samples]: the panel's values, as the formula takes them."""
        if self.references is None:
            return table.values[self.panel][:, samples].double()
        return self.references.values(table, self.panel, samples)

    def scores(self, table: Table, samples: Tensor | slice, covariates: Tensor | None = None) -> Tensor:
        own = Table(self.values(table, samples), table.compute)
        rows = torch.arange(len(self.panel), device=self.genes.device)
        return replace(self.plain(), genes=rows.expand_as(self.genes)).scores(own, slice(None), covariates)


@dataclass(frozen=True, eq=False)
class Ladder:
    """One training set's panels of every size. Each holds the genes of the one before."""

    stacked: Formula  # its members are those of every size in turn
    sizes: tuple[int, ...]
    chosen: int  # a position in `sizes`
    links: Sequence[Mapping[str, Any]]  # for each size, the fields that turn its score into a prediction

    @property
    def members(self) -> int:
        return len(self.stacked.coef) // len(self.sizes)

    def formula(self) -> Formula:
        """The panel of the chosen size."""
        whole, size = self.stacked, self.sizes[self.chosen]
        rows = slice(self.chosen * self.members, (self.chosen + 1) * self.members)
        assert whole.winsor_limit is not None
        return replace(
            whole,
            genes=whole.genes[rows, :size].clone(),
            coef=whole.coef[rows, :size].clone(),
            fill=whole.fill[rows, :size].clone(),
            winsor_limit=whole.winsor_limit[rows, :size].clone(),
            intercept=whole.intercept[rows].clone(),
            covariate_coef=None if whole.covariate_coef is None else whole.covariate_coef[rows].clone(),
            **self.links[self.chosen],
        )

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        """[1 + sizes, samples, columns]: the chosen panel's predictions, then those of every size."""
        scores = self.stacked.scores(table, samples, covariates).unflatten(0, (len(self.sizes), self.members))
        if all(link is self.links[0] for link in self.links):
            side_by_side = self.stacked.from_scores(scores.transpose(0, 1).flatten(1))
            by_size = side_by_side.unflatten(0, (len(self.sizes), len(samples)))
        else:
            each_size = zip(self.links, scores, strict=True)
            by_size = torch.stack([replace(self.stacked, **link).from_scores(own) for link, own in each_size])
        return torch.cat([by_size[self.chosen][None], by_size])
