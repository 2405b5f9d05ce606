"""Fitting a contender on many splits: in rounds that share a table, which on the CPU run side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from cage_torch.device import full_precision
from cage_torch.grouping import alike
from cage_torch.learners.learner import Contender, Fit, Role
from cage_torch.learners.stacks import predict_all
from cage_torch.learners.training import Table
from cage_torch.model.transform import Transform
from cage_torch.study.splits import Split
from cage_torch.study.tables import Tables
from cage_torch.threads import in_threads


class Round(NamedTuple):
    table: Table
    splits: list[Split]
    fits: list[Fit]
    covariates: np.ndarray | None  # of all samples
    predictions: Sequence[np.ndarray] = ()  # each split's [models, samples, columns], main model first

    def tested(self, number: int) -> tuple[np.ndarray, np.ndarray | None]:
        """One split's test samples, as columns of the table, and their covariates."""
        split = self.splits[number]
        columns = split.test + self.table.first_column(number)
        return columns, None if self.covariates is None else self.covariates[split.target_from[split.test]]

    def predicted(self, *, with_variants: bool = False) -> "Round":
        predictors = [fit.variants.predictor if fit.variants and with_variants else fit.predictor for fit in self.fits]
        samples, covariates = zip(*map(self.tested, range(len(predictors))), strict=True)
        predictions = predict_all(predictors, self.table, samples, None if self.covariates is None else covariates)
        return self._replace(predictions=[each if each.ndim == 3 else each[None] for each in predictions])


class Fitter:
    def __init__(self, tables: Tables) -> None:
        self.tables, self.dataset, self.compute, self.whole = tables, tables.dataset, tables.compute, tables.whole
        self._table_bytes = 8 * self.dataset.cohort.values.size
        self._whole_fits: dict[Contender, Fit] = {}

    def sets_at_once(self, contender: Contender) -> int:
        """The most training sets that make a round."""
        if contender.on_host:
            return 1
        if contender.entry.role != Role.BASELINE and self.tables.differ_by_split:
            return self.compute.room_for(4 * self._table_bytes)
        return max(contender.sets_at_once, self.compute.room_for(self._table_bytes) if self.compute.is_gpu else 1)

    def fit_whole(self, contender: Contender) -> Fit:
        """The fit to every sample outside the external cohort."""
        if contender not in self._whole_fits:
            list(self.rounds(contender, [], with_whole=True))
        return self._whole_fits[contender]

    def rounds(
        self, contender: Contender, splits: Sequence[Split], *, with_variants: bool = False, with_whole: bool = False
    ) -> Iterator[Round]:
        """`with_whole` says that `fit_whole` will be asked for, so that it is fitted among the splits."""
        dataset, tables, covariates = self.dataset, self.tables, contender.own_features
        if covariates is None and contender.uses_covariates:
            covariates = dataset.model_covariates
        adds_whole = with_whole and all(split.seed != self.whole.seed for split in splits)
        planned = self._plan(contender, [*splits, self.whole] if adds_whole else splits)
        workers = min(self._workers(contender), len(planned))

        def fit(task: tuple[Table, list[Split]]) -> Round | None:
            table, some = task
            sets = [split.training_set(dataset, covariates) for split in some]
            sets = [replace(each, samples=each.samples + table.first_column(n)) for n, each in enumerate(sets)]
            own = replace(table, compute=self.compute.shared_by(workers)) if workers > 1 else table
            if self._is_fitted(contender, some):
                fits = [self._whole_fits[contender]]
            else:
                with full_precision(self.compute.device):
                    fits = contender.learner.fit(own, sets)
            if some[-1].seed == self.whole.seed:
                self._whole_fits[contender] = fits[-1]
                if adds_whole:
                    some, fits = some[:-1], fits[:-1]
            if not some:
                return None
            fitted = Round(table, some, fits, covariates)
            return fitted.predicted(with_variants=with_variants) if len(some[0].test) else fitted

        tasks = ((tables.shared() if kind is None else tables.of(some, kind), some) for kind, some in planned)
        return filter(None, in_threads(fit, tasks, workers))

    def _is_fitted(self, contender: Contender, splits: Sequence[Split]) -> bool:
        """Whether these are just the whole cohort, whose fit is kept. A fit may hold values of its own table."""
        is_whole = [split.seed for split in splits] == [self.whole.seed]
        return is_whole and contender in self._whole_fits and not self.tables.differ_by_split

    def _workers(self, contender: Contender) -> int:
        """How many rounds are fitted side by side. Large tables keep every core busy as it is."""
        is_safe = getattr(contender.learner, "thread_safe", False)
        if self.compute.is_gpu or not is_safe or contender.entry.role == Role.BASELINE:
            return 1
        return min(torch.get_num_threads(), self.compute.room_for(4 * self._table_bytes, caches=np.inf))

    def _plan(self, contender: Contender, splits: Sequence[Split]) -> list[tuple[Transform | None, list[Split]]]:
        """Splits share a round if their training samples call for the same transform. A baseline needs none."""
        sees_genes, workers, rounds = contender.entry.role != Role.BASELINE, self._workers(contender), []
        transforms = [self.tables.transform_of(split) if sees_genes else None for split in splits]
        # On the CPU, the whole cohort goes alone, as the splits would be padded to its size.
        is_apart = [split is self.whole and not self.compute.is_gpu for split in splits]
        for members in alike(zip(transforms, is_apart, strict=True)):
            each_worker = -(-len(members) // (self.sets_at_once(contender) * workers))
            for some in np.array_split(members, min(len(members), each_worker * workers)):
                rounds.append((transforms[members[0]], [splits[number] for number in some]))
        return rounds
