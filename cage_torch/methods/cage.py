"""CAGE (Thompson 2023): unpenalised logistic regressions on the first M features of an ordering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cage_torch.errors import InputError, pick, require_count
from cage_torch.methods.orderings import METHODS, Ordering, orderings
from cage_torch.methods.predictor import Fit, Predictor, Variants, two_class_log_proba
from cage_torch.methods.training import Table, TrainingSet, pose
from cage_torch.solvers import logistic
from cage_torch.solvers.newton import Status

# Nested fits are padded to a common size in bands, so that small ones do not pay for the largest.
BAND = 17


@dataclass(frozen=True, eq=False)
class Curves:
    """One training set's fits, for each method and each M from 1."""

    orderings: list[Ordering]
    coef: Tensor  # [methods, M, features]
    intercept: Tensor  # [methods, M]
    logits: Tensor  # [methods, M, all samples]
    status: Tensor  # [methods, M]
    usable: Tensor  # [methods, M], whether there are M features to be had

    def losses(self, part: TrainingSet, table: Table) -> Tensor:
        """The summed log-loss of these samples, [methods, M]."""
        margins = self.logits[:, :, table.compute.tensor(part.samples)] * table.compute.tensor(2 * part.labels - 1)
        return -two_class_log_proba(margins)[..., 1].sum(2)

    def predictor(self, method: int, size: int) -> Predictor:
        """The fit as one linear score on genes."""
        ordering = self.orderings[method]
        coef = self.coef[method, size - 1, : len(ordering.loadings)] @ ordering.loadings
        intercept = (self.intercept[method, size - 1] - coef @ ordering.centre)[None]
        one = torch.ones_like(intercept)
        return Predictor("average", ordering.genes[None], coef[None], ordering.centre[None], intercept, one)


def fit_curves(table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], sizes: range) -> list[Curves]:
    """Order the features, then fit every method, size and training set on the engine."""
    compute, most = table.compute, sizes[-1]
    found = [[each[method] for method in methods] for each in orderings(table, sets, methods, most)]
    shape = len(sets), len(methods), most
    features = table.values.new_zeros(*shape, table.values.shape[1], dtype=torch.float64)
    usable = features.new_zeros(shape, dtype=torch.bool)
    for n, m in np.ndindex(shape[:2]):
        count = len(found[n][m].values)
        features[n, m, :count], usable[n, m, :count] = found[n][m].values, found[n][m].usable

    rows = torch.arange(usable.numel(), device=compute.device).view(shape)
    coef, intercept = features.new_zeros(*shape, most), features.new_zeros(shape)
    status = usable.new_zeros(shape, dtype=torch.int8)
    for start in range(0, len(sizes), BAND):
        band = sizes[start : start + BAND]
        subsets = rows[:, :, None, : band[-1]].expand(-1, -1, len(band), -1).flatten(1, 2)
        problems = pose(Table(features.flatten(0, 2), compute), sets, subsets, 0)
        counts = compute.tensor(np.tile(band, len(sets) * len(methods)))
        fits = logistic.solve(replace(problems, sizes=counts), compute, exact=True)
        at, size = slice(band[0] - 1, band[-1]), (*shape[:2], len(band))
        coef[:, :, at, : band[-1]] = fits.coef.view(*size, -1)
        intercept[:, :, at], status[:, :, at] = fits.intercept.view(size), fits.status.view(size)
    logits = coef @ features + intercept.unsqueeze(3)
    return [Curves(*parts) for parts in zip(found, coef, intercept, logits, status, usable, strict=True)]


@dataclass(frozen=True)
class Cage:
    """Fit the given method and M, choosing whichever is left open by cross-validation.

    The choice repeats the ranking and the PCA in each fold. A point that is separated, in any fold or
    in the whole training set, is not eligible unless all are.
    """

    method: str | None = None
    n_features: int | None = None
    max_features: int = 50
    folds: int = 5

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

    def __call__(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        return [self._fit(table, each) for each in sets]

    def _fit(self, table: Table, training: TrainingSet) -> Fit:
        fixed = self.method is not None and self.n_features is not None
        most = min(self.n_features or self.max_features, len(table.values))
        sizes = range(most if fixed else 1, most + 1)
        inner = [] if fixed else training.inner_splits(self.folds)
        if any(len(fitted.samples) < 2 for fitted, _ in inner):
            raise InputError("There are too few patients or groups to choose by cross-validation.")
        curves, *folds = fit_curves(table, [training, *(fitted for fitted, _ in inner)], self.methods, sizes)

        count = len(training.samples)
        train_loss = (curves.losses(training, table) / count).cpu().numpy()
        usable, status = curves.usable.cpu().numpy(), curves.status.cpu().numpy()
        cv_loss, eligible = np.zeros_like(train_loss), np.ones_like(usable)
        if folds:
            held_out = [fold.losses(held, table) for fold, (_, held) in zip(folds, inner, strict=True)]
            cv_loss = (torch.stack(held_out).sum(0) / count).cpu().numpy()
            sound = [each.usable & (each.status == Status.CONVERGED) for each in (curves, *folds)]
            eligible = torch.stack(sound).all(0).cpu().numpy()
        # With no eligible point the classes are simply separable, and the fewest features are the safest.
        open_ = np.arange(most) == (most - 1 if self.n_features else 0)
        allowed = eligible & open_ if self.n_features else eligible
        allowed = allowed if allowed.any() else np.broadcast_to(open_, usable.shape)
        method, last = np.unravel_index(np.where(allowed, cv_loss.round(9), np.inf).argmin(), usable.shape)

        def describe(m: int, at: int) -> dict[str, Any]:
            point = {
                "method": self.methods[m],
                "n_features": int(usable[m, : at + 1].sum()),
                "train_log_loss": float(train_loss[m, at]),
                "status": Status(status[m, at]).name.lower(),
            }
            return point | ({"cv_log_loss": float(cv_loss[m, at]), "eligible": bool(eligible[m, at])} if folds else {})

        points = np.argwhere(usable & (np.arange(most) + 1 >= sizes[0]))
        logits = curves.logits[table.compute.tensor(points[:, 0]), table.compute.tensor(points[:, 1])]
        variants = Variants("cage_curve", [describe(*point) for point in points], logits)
        details = describe(int(method), int(last))
        order = curves.orderings[method].order[: details["n_features"]].cpu().numpy()
        return Fit(curves.predictor(int(method), int(last) + 1), details, variants, {"order": order})
