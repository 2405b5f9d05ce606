"""A batch of logistic problems, and the dense, standardised designs that the solvers iterate on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.device import allocate


@dataclass(frozen=True)
class Problems:
    """Logistic regressions that draw their features from one table.

    Each problem minimises Σ weight·log-loss + Σ penalty/2·coef², with a free intercept and labels
    of 0 or 1. Problems that share samples, labels and weights belong to one training set. A missing
    value (NaN) takes the feature's mean in the problem's own training set.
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

    def bytes_each(self, dtype: torch.dtype) -> int:
        """A problem's working memory: its design, and BFGS's history or Newton's Hessian."""
        features, samples = self.subsets.shape[1], self.labels.shape[1]
        if dtype == torch.float32:
            return 4 * ((features + 6) * samples + 96 * features)
        return 8 * (3 * (features + 3) * samples + 2 * features**2)


class Scratch:
    """Memory that every chunk reuses; fresh pages would cost as much as several iterations."""

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        self.dtype, self.device = dtype, device
        self.buffers: dict[str, Tensor] = {}

    def __call__(self, name: str, *shape: int) -> Tensor:
        needed = torch.Size(shape).numel()
        if name not in self.buffers or not needed <= len(self.buffers[name]) < 2 * needed:
            # One that is far too large goes too: chunks shrink when a GPU has run out of memory.
            self.buffers.pop(name, None)
            self.buffers[name] = allocate([needed], self.dtype, self.device)
        return self.buffers[name][:needed].view(shape)


class Design(NamedTuple):
    """One chunk of problems. The last feature is the intercept."""

    matrix: Tensor  # [problems, features + 1, samples], standardised
    labels: Tensor  # [problems, samples]
    weights: Tensor | None  # [problems, samples]
    penalty: Tensor  # [problems, features + 1], on the standardised scale
    centre: Tensor  # [problems, features]
    inverse_scale: Tensor  # [problems, features]; zero for a constant feature
    scratch: Scratch

    def null_model(self) -> tuple[Tensor, Tensor]:
        """Each problem's prevalence and total weight, both [problems, 1]."""
        weights = torch.ones_like(self.labels) if self.weights is None else self.weights
        total = weights.sum(-1, keepdim=True)
        return dot(weights, self.labels) / total, total


def dot(left: Tensor, right: Tensor) -> Tensor:
    """Inner products along the last axis, which is kept."""
    return (left * right).sum(-1, keepdim=True)


def combine(vector: Tensor, rows: Tensor) -> Tensor:
    """[batch, m] × [batch, m, n] → [batch, n]."""
    return torch.bmm(vector.unsqueeze(1), rows).squeeze(1)


def solve_positive(matrix: Tensor, right: Tensor) -> Tensor:
    """matrix⁻¹·right, for a batch of positive definite matrices. Nothing here waits on a GPU or raises."""
    factor = torch.linalg.cholesky_ex(matrix).L
    half = torch.linalg.solve_triangular(factor, right, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)


def standardise_(rows: Tensor, weights: Tensor | None, *, missing: bool) -> tuple[Tensor, Tensor]:
    """Give [sets, features, samples] mean 0 and standard deviation 1 (n − 1) in place.

    Returns the centres and inverse scales. Missing values and constant features become zero.
    """
    count: Tensor | int = rows.shape[-1]
    if weights is not None:
        # Scaled to count the samples that they include, so that their unit does not matter.
        count = (weights > 0).sum(-1, keepdim=True).clamp(min=1).to(rows.dtype)
        weights = (weights / weights.sum(-1, keepdim=True)).nan_to_num_(0) * count

    def total(values: Tensor) -> Tensor:
        return values.sum(-1) if weights is None else combine(weights, values.mT)

    if missing:
        centre = (total(rows.nan_to_num(0)) / total((~rows.isnan()).to(rows.dtype))).nan_to_num_(0)
        rows.sub_(centre.unsqueeze(-1)).nan_to_num_(0)
    else:
        centre = total(rows) / count
        rows.sub_(centre.unsqueeze(-1))
    norm = torch.linalg.vector_norm(rows, dim=-1) if weights is None else total(rows.square()).sqrt_()
    scale = norm / (count - 1) ** 0.5
    # The rounded mean of equal values differs from them, so "constant" needs a little room.
    inverse_scale = torch.where(scale > centre.abs() * (64 * torch.finfo(rows.dtype).eps), 1 / scale, 0)
    rows.mul_(inverse_scale.unsqueeze(-1))
    return centre, inverse_scale


class Designs:
    """Builds the design of any chunk of a batch, in one precision."""

    def __init__(self, problems: Problems, dtype: torch.dtype) -> None:
        table, subsets = problems.table, problems.subsets
        if subsets.numel() < len(table):
            table = table[subsets.flatten()]
            subsets = torch.arange(len(table), device=table.device).view(subsets.shape)
        self.dtype = dtype
        self.moments: tuple[Tensor, Tensor] | None = None
        # With one training set, each feature is standardised once, not once for every subset it is in.
        single = len(problems.labels) == 1
        if single and problems.columns is not None:
            table = table[:, problems.columns[0]]
        self.missing, delicate = _inspect(table)
        working = torch.float64 if delicate else dtype
        if single or table.dtype != working or not table.is_contiguous():
            table = allocate(table.shape, working, table.device).copy_(table)
        if single:
            weights = None if problems.weights is None else problems.weights.to(working)
            centre, inverse_scale = standardise_(table[None], weights, missing=self.missing)
            self.moments = centre[0], inverse_scale[0]
            table = table.to(dtype)
        self.problems = replace(problems, table=table, subsets=subsets)
        self.gathered, self.scratch = Scratch(table.dtype, table.device), Scratch(dtype, table.device)

    def __call__(self, chosen: slice | Tensor) -> Design:
        problems = self.problems
        subsets, owner = problems.subsets[chosen], problems.owner[chosen]
        count, features = subsets.shape
        weights = None if problems.weights is None else problems.weights[owner].to(problems.table.dtype)
        rows = torch.nn.functional.pad(subsets, (0, 1)).flatten()
        matrix = self.gathered("rows", len(rows), problems.table.shape[1])
        matrix = torch.index_select(problems.table, 0, rows, out=matrix).view(count, features + 1, -1)
        if self.moments is not None:
            centre, inverse_scale = (moment.take(subsets) for moment in self.moments)
        else:
            if problems.columns is not None:
                columns = problems.columns[owner].unsqueeze(1).expand(-1, features + 1, -1)
                matrix = torch.gather(matrix, 2, columns, out=self.gathered("training", *columns.shape))
            centre, inverse_scale = (m[:, :-1] for m in standardise_(matrix, weights, missing=self.missing))
        if problems.sizes is not None:
            counted = torch.arange(features, device=matrix.device) < problems.sizes[chosen, None]
            matrix[:, :-1] *= counted.unsqueeze(-1)
            inverse_scale = inverse_scale * counted
        matrix[:, -1] = 1
        penalty = problems.penalty.expand(problems.subsets.shape)[chosen]
        if not problems.standardise:
            penalty = penalty * inverse_scale.square()
        # A constant feature has no data to hold its coefficient at zero, so a penalty does.
        penalty = torch.nn.functional.pad(torch.where(inverse_scale > 0, penalty, 1), (0, 1))
        return Design(
            matrix.to(self.dtype),
            problems.labels[owner].to(self.dtype),
            None if weights is None else weights.to(self.dtype),
            penalty.to(self.dtype),
            centre,
            inverse_scale,
            self.scratch,
        )


def _inspect(table: Tensor) -> tuple[bool, bool]:
    """Whether any value is missing, and whether any feature is beyond float32's range or digits."""
    low, high = table.amin(1), table.amax(1)
    missing = bool(high.isnan().any())
    if missing:
        low, high = table.nan_to_num(torch.inf).amin(1), table.nan_to_num(-torch.inf).amax(1)
    size = torch.maximum(low.abs(), high.abs())
    delicate = (high > low) & ((high - low < 1e-2 * size) | (size > 1e15) | (size < 1e-15))
    return missing, bool(delicate.any())
