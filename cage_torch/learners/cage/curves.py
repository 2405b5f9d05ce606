"""Every method's regressions on its first M features, for every M and training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine import solver
from cage_torch.engine.algebra import dot
from cage_torch.grouping import alike, padded
from cage_torch.learners.cage.orderings import Orderings, orderings
from cage_torch.learners.linear import LinearPredictor, two_class_log_proba
from cage_torch.learners.samples import of_samples
from cage_torch.learners.stacks import Stackable
from cage_torch.learners.training import Table, TrainingSet, logistic_problems

# On the CPU, nested fits are made in bands of sizes, each of which starts from the largest fits of the one before.
BAND = 6


@dataclass(frozen=True, eq=False)
class Curves:
    """The fits of each training set, for each method and each M from 1."""

    features: Orderings
    coef: Tensor  # [sets, methods, M, features]
    intercept: Tensor  # [sets, methods, M]
    logits: Tensor  # [sets, methods, M, all samples]
    status: Tensor  # [sets, methods, M]

    def losses(self, parts: Sequence[TrainingSet], compute: Compute) -> Tensor:
        """The log-loss of one part for each set, summed by its samples' evidence: [sets, methods, M]."""
        columns, real = padded([each.samples for each in parts])
        signs = compute.tensor(2 * padded([each.targets for each in parts])[0] - 1)[:, None, None]
        margins = self.logits.take_along_dim(compute.tensor(columns)[:, None, None], 3) * signs
        evidence = padded([np.ones(len(each.samples)) if each.evidence is None else each.evidence for each in parts])[0]
        losses = -torch.nn.functional.logsigmoid(margins) * compute.tensor(evidence)[:, None, None]
        return torch.where(compute.tensor(real)[:, None, None], losses, 0).sum(3)

    def predictors(
        self, table: Table, sets: Sequence[TrainingSet], chosen: Sequence[tuple[int, int]], rows: np.ndarray | None
    ) -> list[LinearPredictor]:
        """Each of the first sets' fit at one place in [methods, M], as a linear score on genes.

        `rows` are the table's genes' positions in the cohort, if it has only some.
        """
        compute, predictors = table.compute, {}
        for members in alike(method for method, _ in chosen):
            numbers, method = compute.tensor(members), chosen[members[0]][0]
            at = numbers, method, compute.tensor([chosen[number][1] for number in members])
            own_sets = [sets[number] for number in members]
            genes, coef, centre = self.features.on_genes(table, own_sets, numbers, method, self.coef[at])
            genes = genes if rows is None else compute.tensor(rows)[genes]
            intercept = self.intercept[at].unsqueeze(1) - dot(coef, centre)
            parts = (genes.unsqueeze(1), coef.unsqueeze(1), centre.unsqueeze(1), intercept, torch.ones_like(intercept))
            for number, *own in zip(members, *parts, strict=True):
                predictors[number] = LinearPredictor("average", *own)
        return [predictors[number] for number in range(len(chosen))]


@dataclass(frozen=True, eq=False)
class Points(Stackable):
    """Some of a training set's fits, which know every sample of their table already."""

    logits: Tensor  # [points, all samples]

    def predict(self, table: Table, samples: Tensor, covariates: Tensor | None = None) -> Tensor:
        return two_class_log_proba(of_samples(self.logits, samples))

    def bytes_each(self, table: Table, samples: int) -> int:
        return 64 * self.logits.numel()


def fit_curves(table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], sizes: range) -> Curves:
    """Order the features, then fit every method, size and training set on the engine."""
    compute, most = table.compute, sizes[-1]
    features = orderings(table, sets, methods, most)
    values, shape = features.values, features.order.shape
    rows = torch.arange(shape.numel(), device=compute.device).view(shape)
    coef, intercept, status = values.new_zeros(*shape, most), values.new_zeros(shape), torch.zeros_like(rows).char()
    width = len(sizes) if compute.is_gpu else BAND
    largest: list[Tensor] = []
    for start in range(0, len(sizes), width):
        band = sizes[start : start + width]
        subsets = rows[:, :, None, : band[-1]].expand(-1, -1, len(band), -1).flatten(1, 2)
        problems = logistic_problems(Table(values.flatten(0, 2), compute), sets, subsets, 0)
        counts = compute.tensor(np.tile(band, len(sets) * len(methods)))
        smaller = solver.Fits(*(each.repeat_interleave(len(band), 0) for each in largest)) if largest else None
        fits = solver.solve(replace(problems, sizes=counts), compute, exact=True, smaller=smaller)
        largest = [each[len(band) - 1 :: len(band)] for each in fits]
        span, size = slice(band[0] - 1, band[-1]), (*shape[:2], len(band))
        coef[:, :, span, : band[-1]] = fits.coef.view(*size, -1)
        intercept[:, :, span], status[:, :, span] = fits.intercept.view(size), fits.status.view(size)
    return Curves(
        features, coef=coef, intercept=intercept, logits=coef @ values + intercept.unsqueeze(3), status=status
    )
