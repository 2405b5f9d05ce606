"""A batch of problems, and the dense, standardised designs that the solvers iterate on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import torch
from torch import Tensor

from cage_torch.device import Compute, allocate
from cage_torch.engine.algebra import dot
from cage_torch.engine.losses import LOGISTIC, Loss
from cage_torch.engine.moments import centre_, inverse_of


class Status(IntEnum):
    """How a solver left a problem."""

    CONVERGED = 0
    SEPARATED = 1
    OUT_OF_ITERATIONS = 2


@dataclass(frozen=True)
class Problems:
    """Regressions that draw their features from one table.

    Each problem minimises its loss + Σ penalty/2·coef², with a free intercept if the loss has one.
    Problems that share samples, labels and weights belong to one training set. A missing value
    (NaN) takes the feature's mean in the problem's own training set.
    """

    table: Tensor  # [all features, all samples]
    subsets: Tensor  # [problems, features], rows of the table
    penalty: Tensor  # broadcasts to [problems, features]
    owner: Tensor  # [problems], the training set of each
    labels: Tensor  # [sets, samples]
    weights: Tensor | None = None  # [sets, samples]; zero leaves a sample out
    columns: Tensor | None = None  # [sets, samples], columns of the table; all of them if None
    sizes: Tensor | None = None  # [problems], how many leading features count; all if None
    standardise: bool = True  # whether the penalty is on standardised or on raw coefficients
    loss: Loss = LOGISTIC

    @cached_property
    def all_weights(self) -> Tensor:
        return torch.ones_like(self.labels) if self.weights is None else self.weights

    @cached_property
    def null_models(self) -> Tensor:
        """Each set's mean label and total weight, [sets, 2]."""
        weights = self.all_weights.double()
        total = weights.sum(1, keepdim=True)
        return torch.cat([dot(weights, self.labels) / total, total], 1)

    @property
    def shares_moments(self) -> bool:
        """Whether it is less work to measure each row of the table once than for every subset it is in."""
        return len(self.labels) == 1 and self.subsets.numel() > len(self.table)

    def with_sets(self, sets: Tensor) -> "Problems":
        """The same table with only these training sets, in this order."""
        weights, columns = (None if each is None else each[sets] for each in (self.weights, self.columns))
        return replace(self, labels=self.labels[sets], weights=weights, columns=columns)

    def gather(self, subsets: Tensor, owner: Tensor) -> Tensor:
        """A copy of these rows' training samples, [problems, features, samples]."""
        values = self.table.index_select(0, subsets.flatten()).unflatten(0, subsets.shape)
        if self.columns is None:
            return values
        return values.gather(2, self.columns[owner].unsqueeze(1).expand(-1, subsets.shape[1], -1))

    def bytes_each(self, dtype: torch.dtype) -> int:
        """A problem's working memory: its design, and BFGS's history or Newton's Hessian."""
        features, samples = self.subsets.shape[1], self.labels.shape[1]
        gathering = self.table.element_size() * features * self.table.shape[1]
        if dtype == torch.float64:
            return gathering + 8 * (3 * (features + 3) * samples + 2 * features**2)
        return gathering + 4 * ((1 if self.shares_moments else 6) * (features + 8) * samples + 190 * features)


# From problems, some subsets and their owners to those features' means and SDs, [problems, features].
Measure = Callable[[Problems, Tensor, Tensor], tuple[Tensor, Tensor]]


def measure(problems: Problems, subsets: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
    weights = None if problems.weights is None else problems.weights[owner]
    return centre_(problems.gather(subsets, owner).double(), weights)


@dataclass(frozen=True, eq=False)
class Design:
    """One chunk of problems, in the precision of its `penalty`. The last feature is the intercept."""

    problems: Problems
    subsets: Tensor  # [problems, features]
    owner: Tensor  # [problems]
    centre: Tensor  # [problems, features]
    inverse_scale: Tensor  # [problems, features]; zero for a constant feature
    penalty: Tensor  # [problems, features + 1], on the standardised scale

    @cached_property
    def matrix(self) -> Tensor:
        """[problems, features + 1, samples], standardised."""
        pad = torch.nn.functional.pad
        values = self.problems.gather(pad(self.subsets, (0, 1)), self.owner).to(self.centre.dtype)
        values.sub_(pad(self.centre, (0, 1)).unsqueeze(2)).nan_to_num_(0, torch.inf, -torch.inf)
        values.mul_(pad(self.inverse_scale, (0, 1)).unsqueeze(2))[:, -1] = 1
        return values.to(self.penalty.dtype)

    @cached_property
    def labels(self) -> Tensor:
        return self.problems.labels.to(self.penalty.dtype)[self.owner]

    @cached_property
    def weights(self) -> Tensor:
        return self.problems.all_weights.to(self.penalty.dtype)[self.owner]

    def null_model(self) -> tuple[Tensor, Tensor]:
        """Each problem's intercept with no features, and the curvature there, both [problems, 1]."""
        mean, total = self.problems.null_models[self.owner].to(self.penalty.dtype).split(1, 1)
        return self.problems.loss.null_model(mean, total)


class Designs:
    """Builds the design of any chunk of a batch, in one precision."""

    def __init__(self, problems: Problems, dtype: torch.dtype, compute: Compute, measure: Measure = measure) -> None:
        table, subsets = problems.table, problems.subsets
        if not table.is_contiguous():
            if subsets.numel() < len(table):
                table = table.mT.index_select(1, subsets.flatten()).mT
                subsets = torch.arange(len(table), device=table.device).view(subsets.shape)
            table = allocate(table.shape, table.dtype, table.device).copy_(table)
        self.problems, self.dtype, self.measure = replace(problems, table=table, subsets=subsets), dtype, measure
        self.shared: list[Tensor] | None = None
        if self.problems.shares_moments:
            rows = torch.arange(len(table), device=table.device).unsqueeze(1)
            parts = compute.in_chunks(
                lambda part: self._scaling(self.problems, rows[part], 0 * rows[part, 0]),
                len(table),
                32 * table.shape[1],
            )
            self.shared = [torch.cat(each) for each in zip(*parts, strict=True)]

    def _scaling(self, problems: Problems, subsets: Tensor, owner: Tensor) -> list[Tensor]:
        """Centres and inverse scales, rounded to the precision in which they will be applied."""
        centre, sd = self.measure(problems, subsets, owner)
        working = torch.promote_types(self.dtype, self.problems.table.dtype)
        return [centre.to(working), inverse_of(sd).to(working)]

    def __call__(self, chosen: slice | Tensor) -> Design:
        problems = self.problems
        subsets, owner = problems.subsets[chosen], problems.owner[chosen]
        if len(problems.labels) > len(owner):  # Or each chunk would convert the labels and weights of all.
            problems, owner = problems.with_sets(owner), torch.arange(len(owner), device=owner.device)
        if self.shared is None:
            centre, inverse_scale = self._scaling(problems, subsets, owner)
        else:
            centre, inverse_scale = (each.take(subsets) for each in self.shared)
        if problems.sizes is not None:
            inverse_scale *= torch.arange(subsets.shape[1], device=owner.device) < problems.sizes[chosen, None]
        penalty = problems.penalty.expand(problems.subsets.shape)[chosen].to(centre.dtype)
        if not problems.standardise:
            penalty = penalty * inverse_scale.square()
        # A constant feature has no data to hold its coefficient at zero, so a penalty does. Nor has the
        # intercept of a loss that has no use for one.
        on_intercept = 0 if problems.loss.has_intercept else 1
        penalty = torch.nn.functional.pad(torch.where(inverse_scale > 0, penalty, 1), (0, 1), value=on_intercept)
        return Design(problems, subsets, owner, centre, inverse_scale, penalty.to(self.dtype))
