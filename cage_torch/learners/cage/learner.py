"""CAGE (Thompson 2023): unpenalised logistic regressions on the first M features of an ordering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from cage_torch.engine.design import Status
from cage_torch.errors import InputError, pick, require_count
from cage_torch.grouping import padded
from cage_torch.learners.cage.curves import Points, fit_curves
from cage_torch.learners.cage.experiment import CURVE, METHOD_TITLES
from cage_torch.learners.learner import Fit, Variants
from cage_torch.learners.stacks import Beside
from cage_torch.learners.training import Table, TrainingSet

# Over the root of the number of samples, losses this close are tied. That is a little under one standard error.
NEAR_TIE = 0.4
METHODS = tuple(METHOD_TITLES)


class _Fetched(NamedTuple):
    """One training set's curves on the host, each float64 [methods, M]."""

    loss: np.ndarray
    usable: np.ndarray
    status: np.ndarray
    order: np.ndarray


class _Choice(NamedTuple):
    place: tuple[int, int]  # in [methods, M]
    details: dict[str, Any]
    order: np.ndarray  # the chosen features
    points: np.ndarray  # the places that the curves show, numbered through [methods, M]
    point_details: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Cage:
    """Fit the given method and M, choosing whichever is left open by cross-validation.

    The choice repeats the ranking and the PCA in each fold. A point that is separated, in any fold or
    in the whole training set, is not eligible unless all are. Of near ties, the fewest features win.
    """

    thread_safe = True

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
        most = self.n_features or self.max_features
        each = 8 * fitted * (len(self.methods) * most * (4 * most + 6 * samples) + 4 * genes)
        batches = table.compute.in_chunks(lambda part: self._fit(table, sets[part]), len(sets), each, caches=np.inf)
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
        stacked = torch.stack([losses, curves.features.usable, curves.status, curves.features.order], 1).cpu().numpy()
        fetched = [_Fetched(*each) for each in stacked]
        by_fold = iter(fetched[len(sets) :])
        choices = [
            self._choose(fetched[n], [next(by_fold) for _ in inner[n]], len(each.samples))
            for n, each in enumerate(sets)
        ]
        predictors = curves.predictors(table, sets, [each.place for each in choices], self.probes)
        # A set whose genes are all constant has no point, so each gets a spare one.
        points = table.compute.tensor(padded([np.append(each.points, 0) for each in choices])[0])
        logits = curves.logits[: len(sets)].flatten(1, 2).take_along_dim(points.unsqueeze(2), 1)
        return [
            Fit(
                predictor,
                choice.details,
                variants=Variants(CURVE, Beside(predictor, Points(own[: len(choice.points)])), choice.point_details),
                unconverged=int(choice.details["status"] == Status.OUT_OF_ITERATIONS.name.lower()),
                extras={"order": choice.order},
            )
            for predictor, choice, own in zip(predictors, choices, logits, strict=True)
        ]

    def _choose(self, own: _Fetched, folds: list[_Fetched], count: int) -> _Choice:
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

        shown, details = usable & open_ if self.is_fixed else usable, describe(method, last)
        described = [describe(*point) for point in np.argwhere(shown)]
        return _Choice(
            (method, last), details, order[method, : details["n_features"]], np.flatnonzero(shown), described
        )


def _simplest_of_the_best(losses: np.ndarray, samples: int) -> tuple[int, int]:
    """The place in [methods, M] of the least loss at the smallest M that comes near the best."""
    near = losses <= losses.min() + NEAR_TIE / samples**0.5
    last = int(near.any(0).argmax())
    return int(losses[:, last].argmin()), last
