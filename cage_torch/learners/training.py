"""What every learner is given: one table of expression, and many training sets within it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cage_torch.device import Compute, allocate
from cage_torch.engine.design import Problems
from cage_torch.engine.losses import LOGISTIC, Loss
from cage_torch.engine.moments import centre_
from cage_torch.folds import Seed, Stream, generator, k_folds
from cage_torch.grouping import padded
from cage_torch.learners.samples import of_samples
from cage_torch.outcomes.outcome import Outcome


class Transforming(Protocol):
    """What a learner may know of the transform that made its table."""

    @property
    def kind(self) -> str: ...
    @property
    def prior(self) -> float: ...
    @property
    def floor(self) -> float: ...
    def by_references(self, genes: Tensor, levels: Tensor) -> "Transforming": ...
    def __call__(self, values: Tensor) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class Table:
    """Transformed expression on the device."""

    values: Tensor  # [genes, samples], with NaN where missing
    compute: Compute
    transform: Transforming | None = None  # that made the values, for a learner that normalises counts anew
    versions: int = 1  # of the cohort, side by side, where each training set needs it corrected in its own way

    @classmethod
    def of(cls, expression: Tensor, transform: Transforming, compute: Compute) -> "Table":
        """Move [samples, genes] to the device, transforming it on the way.

        The host does that, since a last digit that depended on the device would change which genes are drawn.
        """
        samples, genes = expression.shape
        values = allocate((genes, samples), expression.dtype, compute.device)

        def work(part: slice) -> None:
            values[:, part] = transform(expression[part].cpu()).to(compute.device).mT

        compute.host.in_chunks(work, samples, 16 * genes, caches=np.inf)
        return cls(values, compute, transform)

    def of_genes(self, positions: np.ndarray | None) -> "Table":
        """The table of these genes alone, or of all."""
        if positions is None:
            return self
        return replace(self, values=self.values[self.compute.tensor(positions)], transform=None)

    def at(self, genes: Tensor, samples: Tensor | slice) -> Tensor:
        """A copy of [..., genes, samples]. The samples are shared, or each set has its own, as it has its genes."""
        if isinstance(samples, Tensor) and 2 * samples.shape[-1] < self.values.shape[1]:
            return self.values[genes.unsqueeze(-1), samples.unsqueeze(-2)]
        return of_samples(self.values.index_select(0, genes.flatten()).unflatten(0, genes.shape), samples)

    @property
    def cohort_size(self) -> int:
        return self.values.shape[1] // self.versions

    @cached_property
    def missing(self) -> bool:
        return bool(self.values.sum().isnan())

    def first_column(self, number: int) -> int:
        """That of the version for the training set of this number."""
        return number % self.versions * self.cohort_size

    def sds(self, samples: np.ndarray) -> Tensor:
        """Each gene's standard deviation among these samples, [versions, genes], in the table's precision."""
        columns = None if len(samples) == self.cohort_size else self.compute.tensor(samples)

        def work(part: slice) -> Tensor:
            values = self.values[part].unflatten(1, (self.versions, -1))
            values = values.clone() if columns is None else values.gather(2, columns.expand(*values.shape[:2], -1))
            return centre_(values, missing=self.missing)[1]

        return torch.cat(self.compute.in_chunks(work, len(self.values), 16 * self.versions * len(samples))).mT

    def weighted_sums(self, genes: Tensor, coef: Tensor, fill: Tensor | None = None) -> Tensor:
        """Σ coef·value for each row of [..., size], as [..., samples], without gathering.

        `fill` stands in for missing values, and may be left out if there are none.
        """

        def bags(table: Tensor, weights: Tensor) -> Tensor:
            weights = weights.to(table.dtype).flatten(0, -2)
            sums = torch.nn.functional.embedding_bag(
                genes.flatten(0, -2), table, mode="sum", per_sample_weights=weights
            )
            return sums.unflatten(0, genes.shape[:-1])

        if fill is None or not self.missing:
            return bags(self.values, coef).double()
        filled, gaps = self._filled
        return bags(filled, coef).double() + bags(gaps, coef * fill)

    @cached_property
    def _filled(self) -> tuple[Tensor, Tensor]:
        return self.values.nan_to_num(0), self.values.isnan().to(self.values.dtype)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a learner may learn from."""

    samples: np.ndarray  # columns of the table
    targets: np.ndarray  # as the outcome defines them
    groups: np.ndarray  # samples of one group stay together in inner folds
    outcome: Outcome
    seed: Seed
    covariates: np.ndarray | None = None  # [samples, columns], numeric
    # Within tied batches, how much each sample tells of the genes, with a mean of one. For choosing among models.
    evidence: np.ndarray | None = None

    @property
    def strata(self) -> np.ndarray:
        return self.outcome.strata(self.targets)

    def null_prediction(self) -> np.ndarray:
        return self.outcome.null_prediction(self.targets)

    def inner_splits(self, folds: int) -> list[tuple["TrainingSet", "TrainingSet"]]:
        """The fitted and the held-out part of each inner fold."""
        fold = k_folds(self.strata, self.groups, folds, generator(self.seed, Stream.INNER_FOLDS))
        return [(self.take(fold != k), self.take(fold == k)) for k in range(fold.max() + 1)]

    def take(self, keep: np.ndarray) -> "TrainingSet":
        return replace(
            self,
            samples=self.samples[keep],
            targets=self.targets[keep],
            groups=self.groups[keep],
            covariates=None if self.covariates is None else self.covariates[keep],
            evidence=None if self.evidence is None else self.evidence[keep],
        )


def covariates_of(sets: Sequence[TrainingSet], compute: Compute) -> Tensor | None:
    """Float64 [sets, columns, samples], filled up as `Samples` are."""
    rows = [each.covariates for each in sets if each.covariates is not None]
    return compute.tensor(padded(rows)[0].swapaxes(1, 2), torch.float64).contiguous() if rows else None


def logistic_problems(table: Table, sets: Sequence[TrainingSet], subsets: Tensor, l2: ArrayLike) -> Problems:
    """One two-class problem for each row of `subsets`, which is [sets, problems of each, features]."""
    return problems_of(table, [(each.samples, each.targets) for each in sets], subsets, l2, LOGISTIC)


def problems_of(
    table: Table, sets: Sequence[tuple[np.ndarray, np.ndarray]], subsets: Tensor, l2: ArrayLike, loss: Loss
) -> Problems:
    """The same for any loss, where each set is given as its samples and their labels."""
    compute = table.compute
    columns, real = padded([samples for samples, _ in sets])
    return Problems(
        table=table.values,
        subsets=subsets.flatten(0, 1),
        penalty=compute.tensor(l2, torch.float64),
        owner=compute.tensor(np.arange(len(sets)).repeat(subsets.shape[1])),
        labels=compute.tensor(padded([labels for _, labels in sets])[0], torch.float32),
        weights=None if real.all() else compute.tensor(real, torch.float32),
        columns=compute.tensor(columns),
        loss=loss,
    )
