"""A panel as a predictor."""

from dataclasses import dataclass, fields, replace
from typing import Any

from torch import Tensor

from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.panel.references import References
from cage_torch.learners.stacks import Stackable
from cage_torch.learners.training import Table


@dataclass(frozen=True, eq=False)
class Formula(LinearPredictor):
    """Every member has the same genes, in the order of their choice. Counts are normalised by `references`."""

    references: References | None = None

    @property
    def panel(self) -> Tensor:
        return self.genes[..., 0, :]

    def plain(self) -> LinearPredictor:
        """The same formula, for a table whose counts are normalised by the references already."""
        return LinearPredictor(**{each.name: getattr(self, each.name) for each in fields(LinearPredictor)})

    def values(self, table: Table, samples: Tensor | slice) -> Tensor:
        if self.references is None:
            return table.at(self.panel, samples).unsqueeze(-3)
        return self.references.values(table, self.panel, samples).unsqueeze(-3)


@dataclass(frozen=True, eq=False)
class Ladder(Stackable):
    """One training set's panels of every size. Each holds the genes of the one before."""

    joined: Formula  # its members are those of every size in turn
    links: dict[str, Tensor]  # the fields that turn a score into a prediction, each [sizes, ...]

    def formula(self, place: int, size: int) -> Formula:
        """The panel at this place among the sizes."""
        whole, members = self.joined, len(self.joined.coef) // len(self.links["weights"])
        rows = slice(place * members, (place + 1) * members)
        assert whole.winsor_limit is not None
        link: dict[str, Any] = {name: each[place] for name, each in self.links.items()}
        return replace(
            whole,
            genes=whole.genes[rows, :size],
            coef=whole.coef[rows, :size],
            fill=whole.fill[rows, :size],
            winsor_limit=whole.winsor_limit[rows, :size],
            intercept=whole.intercept[rows],
            covariate_coef=None if whole.covariate_coef is None else whole.covariate_coef[rows],
            **link,
        )

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None) -> Tensor:
        """[sizes, samples, columns]."""
        links: dict[str, Any] = self.links
        scores = self.joined.scores(table, samples, covariates).unflatten(-2, (links["weights"].shape[-2], -1))
        return replace(self.joined, **links).from_scores(scores)

    def bytes_each(self, table: Table, samples: int) -> int:
        return self.joined.bytes_each(table, samples)
