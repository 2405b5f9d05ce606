"""Fit learners on every split and score them on what was held out. Every study goes through here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cage_torch.device import Compute
from cage_torch.grouping import alike
from cage_torch.learners.learner import Contender, Fit, Role
from cage_torch.learners.linear import LinearPredictor
from cage_torch.model.handling import Handling
from cage_torch.outcomes.classes.yardstick import Yardstick
from cage_torch.outcomes.outcome import Mix, Outcome
from cage_torch.study.aligning import allow_for_mix
from cage_torch.study.dataset import Dataset
from cage_torch.study.decisions import Aligned, Decider
from cage_torch.study.genes import GeneTally
from cage_torch.study.held_out import HeldOut
from cage_torch.study.rounds import Fitter, Round
from cage_torch.study.splits import Split, whole
from cage_torch.study.tables import Tables


class Scored(NamedTuple):
    """One contender's results over some splits."""

    metrics: list[dict[str, Any]]  # rows of metrics.csv
    predictions: pd.DataFrame
    held_out: HeldOut


class Evaluator:
    """One dataset on one device."""

    def __init__(
        self,
        dataset: Dataset,
        seed: int,
        compute: Compute,
        reference: Contender | None = None,
        handling: Handling | None = None,
        decider: Decider | None = None,
    ) -> None:
        """`reference` predicts from the batch, for the learners that cannot take that as a covariate.

        `handling` is that of the validation cohort.
        """
        self.handling = handling or Handling()
        self.aligned: dict[int, Aligned] = {}  # the first model's, of each cohort that was aligned to be tested
        self.dataset, self.seed, self.compute, self.reference = dataset, seed, compute, reference
        self.decider = decider or Decider()
        self.whole = whole(dataset, seed)
        self.tables = Tables(dataset, self.whole, self.handling, compute)
        self.fitter = Fitter(self.tables)

    def score(
        self,
        contender: Contender,
        splits: Sequence[Split],
        *,
        advance: Callable[[int], None] | None = None,
        tally: GeneTally | None = None,
        with_whole: bool = False,
    ) -> Scored:
        """Fit and score one contender. `advance` hears how many more splits are done.

        `with_whole` says that the fit to the whole cohort will be asked for, so that it is fitted among the splits.
        """
        metrics, tested, predicted, cuts, outcomes = [], [], [], [], []
        limits, is_own = self._learn_limits(contender, splits), contender.entry.role == Role.OWN
        for fitted in self.fitter.rounds(contender, splits, with_variants=is_own, with_whole=with_whole):
            predictions, mixes = self._held_out(contender, fitted)
            decided = dict(zip(fitted.splits, self._decide(contender, fitted, limits), strict=True))
            for split, fit, by_model, mix in zip(fitted.splits, fitted.fits, predictions, mixes, strict=True):
                outcome = decided[split]
                if mix is not None:
                    outcome = outcome.assuming(mix, self._counts(split), keep_population=True)
                    aligned = Aligned.of(mix.assumption, decided[split], outcome)
                    self.aligned.setdefault(int(self.dataset.cohorts.numbers[split.test[0]]), aligned)
                metrics += self._metrics(contender, split, fit, by_model, outcome)
                predicted.append(by_model[0])
                cuts.append(np.tile(outcome.cut, (len(split.test), 1)))
                outcomes.append(outcome)
            tested += fitted.splits
            if tally is not None:
                tally.add(fitted.table, [fit.predictor for fit in fitted.fits])
            if advance is not None:
                advance(len(fitted.splits))

        dataset, samples = self.dataset, np.concatenate([split.test for split in tested])
        numbers = np.repeat([split.number for split in tested], [len(split.test) for split in tested])
        held_out = HeldOut(
            split=numbers,
            patient=dataset.patients[samples],
            batch=dataset.batch_numbers[samples],
            targets=dataset.targets[samples],
            predicted=np.concatenate(predicted),
            cut=np.concatenate(cuts),
        )
        who = {
            "cohort": dataset.cohort.name,
            **contender.entry.columns,
            "split": numbers,
            "sample": dataset.cohort.samples.index[samples],
            "patient": held_out.patient + 1,
        }
        if dataset.cohorts.names:
            who["tested_cohort"] = np.array([*dataset.cohorts.names, "validation"])[dataset.cohorts.numbers[samples]]
        if dataset.batches.tied:
            who["batch"] = np.asarray(dataset.batches.names)[samples]
        what = _tabulated(held_out, outcomes, [len(split.test) for split in tested])
        return Scored(metrics, pd.concat([pd.DataFrame(who), what], axis=1), held_out)

    def decide_whole(self, contender: Contender) -> Outcome:
        """The outcome as the fit to every sample outside the external cohort calls it."""
        limits = self._learn_limits(contender, [self.whole])
        if not limits:
            return self.decider.outcome(self.dataset, self.whole, None)
        return self._decide(contender, next(self.fitter.rounds(contender, [self.whole])), limits)[0]

    def _decide(self, contender: Contender, fitted: Round, limits: dict[Split, float | None]) -> list[Outcome]:
        """The outcome as each split's model calls it."""
        yardsticks = self._yardsticks(contender, fitted) if limits else [Yardstick()] * len(fitted.splits)
        outcomes = []
        for split, yardstick in zip(fitted.splits, yardsticks, strict=True):
            limit = limits.get(split)
            learned = None if limit is None else yardstick.point_at(limit)
            outcomes.append(self.decider.outcome(self.dataset, split, learned))
        return outcomes

    def _learn_limits(self, contender: Contender, splits: Sequence[Split]) -> dict[Split, float | None]:
        def score(inner: Sequence[Split]) -> Iterator[tuple[Split, np.ndarray]]:
            for fitted in self.fitter.rounds(contender, inner):
                predictions, mixes = self._held_out(contender, fitted)
                each_split = zip(fitted.splits, predictions, mixes, self._yardsticks(contender, fitted), strict=True)
                for split, (predicted,), mix, yardstick in each_split:
                    if mix is not None and mix.shares is not None:  # A threshold is kept for the training mix.
                        null = split.training_set(self.dataset).null_prediction()
                        predicted = self.dataset.outcome.with_prior(predicted, null, np.log(mix.shares))
                    yield split, yardstick.scores(predicted)

        return self.decider.learn(self.dataset, splits, score)

    def _yardsticks(self, contender: Contender, fitted: Round) -> list[Yardstick]:
        """Only linear models have one. A forest knows its training samples by heart, so they say nothing of it."""
        if not all(isinstance(fit.predictor, LinearPredictor) for fit in fitted.fits):
            return [Yardstick()] * len(fitted.fits)
        on_training = fitted._replace(splits=[replace(split, test=split.train) for split in fitted.splits])
        predictions, _ = self._held_out(contender, on_training.predicted())
        return [Yardstick.of(predicted) for (predicted,) in predictions]

    def score_permuted(
        self, contender: Contender, splits: Sequence[Split], advance: Callable[[int], None]
    ) -> Iterator[tuple[int, float]]:
        """Each split's permutation, and its ranking metric under that permutation's targets."""
        outcome = self.dataset.outcome
        for fitted in self.fitter.rounds(contender, splits):
            for split, predicted in zip(fitted.splits, fitted.predictions, strict=True):
                targets = self.dataset.targets[split.target_from[split.test]]
                scores = outcome.score(predicted, targets, batches=self.dataset.batch_numbers[split.test])
                yield split.permutation, scores[outcome.ranking][0]
            advance(len(fitted.splits))

    def _counts(self, split: Split) -> np.ndarray:
        return np.array(list(self.dataset.outcome.count(self.dataset.targets[split.train]).values()))

    def _held_out(self, contender: Contender, fitted: Round) -> tuple[list[np.ndarray], list[Mix | None]]:
        """Each split's [models, samples, columns] as they are scored, and the mix that any alignment assumed."""
        predictions, mixes = self._given_mix(contender, fitted)
        if self.dataset.corrects_batches and not contender.uses_covariates:
            predictions = self._given_batch(fitted.splits, predictions)
        return predictions, mixes

    def _given_mix(self, contender: Contender, fitted: Round) -> tuple[list[np.ndarray], list[Mix | None]]:
        """Allow for an aligned cohort's case mix. A baseline cannot estimate that, but it is told one that is given."""
        dataset, adjusted, mixes = self.dataset, [], []
        for number, (split, fit, predicted) in enumerate(
            zip(fitted.splits, fitted.fits, fitted.predictions, strict=True)
        ):
            prevalence, mix = self.handling.prevalence if dataset.validation[split.test].all() else None, None
            if self.tables.is_aligned(split) and (contender.entry.role != Role.BASELINE or prevalence is not None):
                scores = None
                if isinstance(fit.predictor, LinearPredictor):
                    columns, covariates = fitted.tested(number)
                    clinical = None if covariates is None else self.compute.tensor(covariates)
                    scores = fit.predictor.scores(fitted.table, self.compute.tensor(columns), clinical)
                predicted, mix = allow_for_mix(predicted, fit.predictor, scores, dataset, split, prevalence)
            adjusted.append(predicted)
            mixes.append(mix)
        return adjusted, mixes

    def _given_batch(self, splits: list[Split], predictions: list[np.ndarray]) -> list[np.ndarray]:
        """These predictions from the genes, joined with those from the batch."""
        assert self.reference is not None
        dataset, joined = self.dataset, []
        rounds = self.fitter.rounds(self.reference, splits)
        priors = [prior for each in rounds for prior in each.predictions]
        for split, predicted, prior in zip(splits, predictions, priors, strict=True):
            joined.append(dataset.outcome.with_prior(predicted, prior, split.training_set(dataset).null_prediction()))
        return joined

    def _metrics(
        self, contender: Contender, split: Split, fit: Fit, predicted: np.ndarray, outcome: Outcome
    ) -> list[dict[str, Any]]:
        scores = outcome.at(outcome.cut).score(
            predicted, self.dataset.targets[split.test], batches=self.dataset.batch_numbers[split.test]
        )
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


def _tabulated(held_out: HeldOut, outcomes: Sequence[Outcome], counts: Sequence[int]) -> pd.DataFrame:
    """Every split's predictions, as its own outcome shows them. Most splits' outcomes are equal."""
    split_of, tables = np.repeat(np.arange(len(counts)), counts), []
    for members in alike(map(outcomes.index, outcomes)):
        outcome, rows = outcomes[members[0]], np.flatnonzero(np.isin(split_of, members))
        tables.append(
            outcome.tabulate(outcome.restate(held_out.predicted[rows]), held_out.targets[rows]).set_axis(rows)
        )
    return pd.concat(tables).sort_index().reset_index(drop=True)
