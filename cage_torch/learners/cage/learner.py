"""CAGE (Thompson 2023): unpenalised logistic regressions on the first M features of an ordering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine import solver
from cage_torch.engine.design import Status
from cage_torch.errors import InputError, pick, require_count
from cage_torch.learners.cage.experiment import CURVE, METHOD_TITLES
from cage_torch.learners.cage.orderings import Ordering, orderings
from cage_torch.learners.learner import Fit, Variants
from cage_torch.learners.linear import LinearPredictor, two_class_log_proba
from cage_torch.learners.training import Table, TrainingSet, logistic_problems, padded

# Nested fits are padded to a common size in bands, so that small ones do not pay for the largest.
BAND = 17
# Over the root of the number of samples, losses this close are tied. That is a little under one standard error.
NEAR_TIE = 0.4
METHODS = tuple(METHOD_TITLES)


@dataclass(frozen=True, eq=False)
class Curves:
    """The fits of each training set, for each method and each M from 1."""

    orderings: list[list[Ordering]]
    coef: Tensor  # [sets, methods, M, features]
    intercept: Tensor  # [sets, methods, M]
    logits: Tensor  # [sets, methods, M, all samples]
    status: Tensor  # [sets, methods, M]
    usable: Tensor  # [sets, methods, M], whether there are M features to be had
    order: Tensor  # [sets, methods, M], which gene or component the last feature is

    def losses(self, parts: Sequence[TrainingSet], compute: Compute) -> Tensor:
        """The log-loss of one part for each set, summed by its samples' evidence: [sets, methods, M]."""
        columns, real = padded([each.samples for each in parts])
        signs = compute.tensor(2 * padded([each.targets for each in parts])[0] - 1)[:, None, None]
        margins = self.logits.take_along_dim(compute.tensor(columns)[:, None, None], 3) * signs
        evidence = padded([np.ones(len(each.samples)) if each.evidence is None else each.evidence for each in parts])[0]
        losses = -torch.nn.functional.logsigmoid(margins) * compute.tensor(evidence)[:, None, None]
        return torch.where(compute.tensor(real)[:, None, None], losses, 0).sum(3)

    def predictor(self, number: int, method: int, size: int) -> LinearPredictor:
        """One fit as a linear score on genes."""
        ordering = self.orderings[number][method]
        coef = self.coef[number, method, size - 1, : len(ordering.loadings)] @ ordering.loadings
        intercept = (self.intercept[number, method, size - 1] - coef @ ordering.centre)[None]
        one = torch.ones_like(intercept)
        return LinearPredictor("average", ordering.genes[None], coef[None], ordering.centre[None], intercept, one)


class _Fetched(NamedTuple):
    """One training set's curves on the host, each float64 [methods, M]."""

    loss: np.ndarray
    usable: np.ndarray
    status: np.ndarray
    order: np.ndarray


def fit_curves(table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], sizes: range) -> Curves:
    """Order the features, then fit every method, size and training set on the engine."""
    compute, most = table.compute, sizes[-1]
    found = [[each[method] for method in methods] for each in orderings(table, sets, methods, most)]
    shape = len(sets), len(methods), most
    features = table.values.new_zeros(*shape, table.values.shape[1], dtype=torch.float64)
    usable, order = features.new_zeros(shape, dtype=torch.bool), features.new_zeros(shape, dtype=torch.int64)
    for n, m in np.ndindex(shape[:2]):
        ordering = found[n][m]
        at = n, m, slice(len(ordering.order))
        features[at], usable[at], order[at] = ordering.values, ordering.usable, ordering.order

    rows = torch.arange(usable.numel(), device=compute.device).view(shape)
    coef, intercept = features.new_zeros(*shape, most), features.new_zeros(shape)
    status = usable.new_zeros(shape, dtype=torch.int8)
    for start in range(0, len(sizes), BAND):
        band = sizes[start : start + BAND]
        subsets = rows[:, :, None, : band[-1]].expand(-1, -1, len(band), -1).flatten(1, 2)
        problems = logistic_problems(Table(features.flatten(0, 2), compute), sets, subsets, 0)
        counts = compute.tensor(np.tile(band, len(sets) * len(methods)))
        fits = solver.solve(replace(problems, sizes=counts), compute, exact=True)
        span, size = slice(band[0] - 1, band[-1]), (*shape[:2], len(band))
        coef[:, :, span, : band[-1]] = fits.coef.view(*size, -1)
        intercept[:, :, span], status[:, :, span] = fits.intercept.view(size), fits.status.view(size)
    logits = coef @ features + intercept.unsqueeze(3)
    return Curves(found, coef=coef, intercept=intercept, logits=logits, status=status, usable=usable, order=order)


@dataclass(frozen=True, eq=False)
class Cage:
    """Fit the given method and M, choosing whichever is left open by cross-validation.

    The choice repeats the ranking and the PCA in each fold. A point that is separated, in any fold or
    in the whole training set, is not eligible unless all are. Of near ties, the fewest features win.
    """

    method: str | None = None
    n_features: int | None = None
    max_features: int = 50
    folds: int = 5
    probes: np.ndarray | None = None  # the only genes that it may use

    def __post_init__(self) -> None:
        method = pick(self.method or "auto", ("auto", *METHODS), "CAGE method")
        object.__setattr__(self, "method", None if method == "auto" else method)
        require_count("max_features", self.max_features, most=500)
        require_count("folds", self.folds, 2, 100)
        if self.n_features is not None:
            require_count("n_features", self.n_features, most=500)

    @property
    def methods(self) -> Sequence[str]:
        return METHODS if self.method is None else [self.method]

    @property
    def is_fixed(self) -> bool:
        return self.method is not None and self.n_features is not None

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        table = table.of_genes(self.probes)
        genes, samples = table.values.shape
        fitted = 1 if self.is_fixed else self.folds + 1
        each = 8 * fitted * len(self.methods) * (self.n_features or self.max_features) * (genes + 6 * samples)
        batches = table.compute.in_chunks(lambda part: self._fit(table, sets[part]), len(sets), 2 * each, reread=False)
        return [fit for batch in batches for fit in batch]

    def _fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        """Fit the sets and all their inner folds at once, and fetch what the choice needs in one piece."""
        most = min(self.n_features or self.max_features, len(table.values))
        sizes = range(most if self.is_fixed else 1, most + 1)
        inner = [[] if self.is_fixed else each.inner_splits(self.folds) for each in sets]
        folds = [split for splits in inner for split in splits]
        if any(len(fitted.samples) < 2 for fitted, _ in folds):
            raise InputError("There are too few patients or groups to choose by cross-validation.")
        curves = fit_curves(table, [*sets, *(fitted for fitted, _ in folds)], self.methods, sizes)
        losses = curves.losses([*sets, *(held for _, held in folds)], table.compute)
        stacked = torch.stack([losses, curves.usable, curves.status, curves.order], 1).cpu().numpy()
        fetched = [_Fetched(*each) for each in stacked]
        by_fold = iter(fetched[len(sets) :])
        return [
            self._choose(curves, n, fetched[n], [next(by_fold) for _ in inner[n]], len(each.samples), table.compute)
            for n, each in enumerate(sets)
        ]

    def _choose(
        self, curves: Curves, number: int, own: _Fetched, folds: list[_Fetched], count: int, compute: Compute
    ) -> Fit:
        usable, status, order = (each.astype(int) for each in (own.usable, own.status, own.order))
        train_loss, most = own.loss / count, usable.shape[1]
        cv_loss = sum((fold.loss for fold in folds), np.zeros_like(train_loss)) / count
        eligible = np.all([(each.usable > 0) & (each.status == Status.CONVERGED) for each in (own, *folds)], 0)
        # With no eligible point the classes are simply separable, and the fewest features are the safest.
        open_ = np.arange(most) == (most - 1 if self.n_features else 0)
        allowed = eligible & open_ if self.n_features else eligible
        allowed = allowed if allowed.any() else np.broadcast_to(open_, usable.shape)
        method, last = _simplest_of_the_best(np.where(allowed, cv_loss.round(9), np.inf), count)

        def describe(m: int, at: int) -> dict[str, Any]:
            point = {
                "method": self.methods[m],
                "n_features": int(usable[m, : at + 1].sum()),
                "train_log_loss": float(train_loss[m, at]),
                "status": Status(status[m, at]).name.lower(),
            }
            validated = {"cv_log_loss": float(cv_loss[m, at]), "eligible": bool(eligible[m, at])}
            return point if self.is_fixed else point | validated

        points = np.argwhere(usable & open_ if self.is_fixed else usable)
        logits = curves.logits[number, compute.tensor(points[:, 0]), compute.tensor(points[:, 1])]
        predictor = curves.predictor(number, method, last + 1)
        if self.probes is not None:
            predictor = replace(predictor, genes=compute.tensor(self.probes)[predictor.genes])

        def predict_all(table: Table, samples: Tensor, covariates: Tensor | None = None) -> Tensor:
            return torch.cat([predictor.predict(table, samples)[None], two_class_log_proba(logits[:, samples])])

        details = describe(method, last)
        return Fit(
            predictor,
            details,
            variants=Variants(CURVE, predict_all, [describe(*point) for point in points]),
            unconverged=int(status[method, last] == Status.OUT_OF_ITERATIONS),
            extras={"order": order[method, : details["n_features"]]},
        )


def _simplest_of_the_best(losses: np.ndarray, samples: int) -> tuple[int, int]:
    """The place in [methods, M] of the least loss at the smallest M that comes near the best."""
    near = losses <= losses.min() + NEAR_TIE / samples**0.5
    last = int(near.any(0).argmax())
    return int(losses[:, last].argmin()), last
