"""Fit learners on every split and score them on what was held out. Every study goes through here."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import Compute, full_precision
from cage_torch.learners.learner import Contender, Fit, Role
from cage_torch.learners.training import Table
from cage_torch.model.transform import Transform, survey
from cage_torch.study.dataset import Dataset
from cage_torch.study.genes import GeneTally
from cage_torch.study.held_out import HeldOut
from cage_torch.study.splits import Split, whole


class Scored(NamedTuple):
    """One contender's results over some splits."""

    metrics: list[dict[str, Any]]  # rows of metrics.csv
    predictions: pd.DataFrame
    held_out: HeldOut


class _Batch(NamedTuple):
    table: Table
    splits: list[Split]
    fits: list[Fit]


class Evaluator:
    """One dataset on one device. The matrix moves there once."""

    def __init__(self, dataset: Dataset, seed: int, compute: Compute) -> None:
        self.dataset, self.compute = dataset, compute
        self.survey = survey(dataset.cohort.expression, compute)
        self.whole = whole(dataset, seed)
        self.transform = self._transform_of(self.whole)
        self._table: dict[Transform, Table] = {}
        self._whole_fits: dict[Contender, Fit] = {}

    def _transform_of(self, split: Split) -> Transform:
        strata = self.dataset.strata[split.target_from[split.train]]
        return Transform.decide(self.dataset.question.transform, self.survey, split.train, strata)

    def table(self, transform: Transform | None = None) -> Table:
        """Every sample under one transform: by default, that of the whole training cohort."""
        transform = transform or self.transform
        if transform not in self._table:
            self._table.clear()
            self._table[transform] = Table.of(self.dataset.cohort.expression, transform, self.compute)
        return self._table[transform]

    def score(
        self,
        contender: Contender,
        splits: Sequence[Split],
        advance: Callable[[int], None] = lambda splits: None,
        tally: GeneTally | None = None,
    ) -> Scored:
        """Fit and score one contender. `advance` hears how many more splits are done."""
        metrics, tested, predicted = [], [], []
        for batch in self._fit(contender, splits):
            predictions = self._predict(batch, with_variants=contender.entry.role == Role.OWN)
            for split, fit, by_model in zip(batch.splits, batch.fits, predictions, strict=True):
                metrics += self._metrics(contender, split, fit, by_model)
                predicted.append(by_model[0])
            tested += batch.splits
            if tally is not None:
                tally.add(batch.table, [fit.predictor for fit in batch.fits])
            advance(len(batch.splits))

        dataset, samples = self.dataset, np.concatenate([split.test for split in tested])
        numbers = np.repeat([split.number for split in tested], [len(split.test) for split in tested])
        held_out = HeldOut(numbers, dataset.patients[samples], dataset.targets[samples], np.concatenate(predicted))
        who = {
            "cohort": dataset.cohort.name,
            **contender.entry.columns,
            "split": numbers,
            "sample": dataset.cohort.samples.index[samples],
            "patient": held_out.patient + 1,
        }
        what = dataset.outcome.tabulate(held_out.predicted, held_out.targets)
        return Scored(metrics, pd.concat([pd.DataFrame(who), what], axis=1), held_out)

    def score_permuted(
        self, contender: Contender, splits: Sequence[Split], advance: Callable[[int], None]
    ) -> Iterator[tuple[int, float]]:
        """Each split's permutation, and its ranking metric under that permutation's targets."""
        outcome = self.dataset.outcome
        for batch in self._fit(contender, splits):
            for split, predicted in zip(batch.splits, self._predict(batch, with_variants=False), strict=True):
                targets = self.dataset.targets[split.target_from[split.test]]
                yield split.permutation, outcome.score(predicted, targets)[outcome.ranking][0]
            advance(len(batch.splits))

    def fit_whole(self, contender: Contender) -> Fit:
        """The fit to every sample outside the external cohort."""
        if contender not in self._whole_fits:
            next(self._fit(contender, [self.whole]))
        return self._whole_fits[contender]

    def _fit(self, contender: Contender, splits: Sequence[Split]) -> Iterator[_Batch]:
        """Fit in batches, each of splits whose training samples call for the same transform."""
        alike = defaultdict(list)
        for split in splits:
            alike[self._transform_of(split)].append(split)
        for transform, members in alike.items():
            table = self.table(transform)
            for start in range(0, len(members), contender.sets_at_once):
                batch = members[start : start + contender.sets_at_once]
                with full_precision(self.compute.device):
                    fits = contender.learner.fit(table, [split.training_set(self.dataset) for split in batch])
                for split, fit in zip(batch, fits, strict=True):
                    if split.seed == self.whole.seed:
                        self._whole_fits[contender] = fit
                yield _Batch(table, batch, fits)
            del table

    def _predict(self, batch: _Batch, *, with_variants: bool) -> list[np.ndarray]:
        """Each split's [models, samples, columns], main model first, fetched from the device in one piece."""
        pieces: list[Tensor] = []
        for split, fit in zip(batch.splits, batch.fits, strict=True):
            test, covariates = self.compute.tensor(split.test), None
            if self.dataset.covariates is not None:
                covariates = self.compute.tensor(self.dataset.covariates[split.target_from[split.test]])
            if fit.variants and with_variants:
                pieces.append(fit.variants.predict(batch.table, test))
            else:
                pieces.append(fit.predictor.predict(batch.table, test, covariates)[None])
        flat = torch.cat([piece.flatten() for piece in pieces]).cpu().split([each.numel() for each in pieces])
        return [values.view(piece.shape).numpy() for values, piece in zip(flat, pieces, strict=True)]

    def _metrics(self, contender: Contender, split: Split, fit: Fit, predicted: np.ndarray) -> list[dict[str, Any]]:
        scores = self.dataset.outcome.score(predicted, self.dataset.targets[split.test])
        by_model = np.column_stack(list(scores.values()))

        def row(name: str, values: np.ndarray, details: dict[str, Any]) -> dict[str, Any]:
            return {
                "cohort": self.dataset.cohort.name,
                "model": name,
                **contender.entry.setting,
                "split": split.number,
                "repeat": split.repeat,
                "n_train": len(split.train),
                "n_test": len(split.test),
                **dict(zip(scores, values, strict=True)),
                **details,
            }

        status = {} if fit.unconverged is None else {"unconverged": fit.unconverged}
        rows = [row(contender.entry.name, by_model[0], fit.details | status)]
        if fit.variants is None or len(by_model) == 1:
            return rows
        if fit.variants.details is None:
            return [*rows, row(fit.variants.name, by_model[1:].mean(0), {})]
        variants = zip(by_model[1:], fit.variants.details, strict=True)
        return rows + [row(fit.variants.name, values, details) for values, details in variants]
