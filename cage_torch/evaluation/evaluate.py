"""Fit models on every split and score them on what was held out. Every study goes through here."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch.device import Compute, full_precision
from cage_torch.evaluation.baselines import NO_GENES, prevalence
from cage_torch.evaluation.genes import GeneTally
from cage_torch.evaluation.metrics import METRICS, score
from cage_torch.evaluation.splits import Plan, Split, splits_of, whole
from cage_torch.evaluation.task import Task
from cage_torch.methods.model import Model, prediction_table
from cage_torch.methods.predictor import Fit, Method, two_class_log_proba
from cage_torch.methods.scale import Scale
from cage_torch.methods.training import Table
from cage_torch.outcomes.classes.labels import REST
from cage_torch.transform import Transform, survey

# Told how many splits are done, and how many there are.
Progress = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    method: Method
    setting: dict[str, int] = field(default_factory=dict)
    splits_at_once: int = 50  # how often progress is heard of


class Evaluator:
    """One task on one device. The matrix moves there once."""

    def __init__(self, task: Task, plan: Plan, seed: int, compute: Compute) -> None:
        self.task, self.plan, self.seed, self.compute = task, plan.for_task(task), seed, compute
        self._survey = survey(task.cohort.expression, compute)
        self._table: dict[Transform, Table] = {}
        self._whole_fits: dict[Contender, Fit] = {}
        self.whole = whole(task, seed)
        self.transform = self._transform_of(self.whole)

    def _transform_of(self, split: Split) -> Transform:
        labels = self.task.labels[split.donors[split.train]]
        return Transform.decide(self.task.question.transform, self._survey, split.train, labels)

    def table(self, transform: Transform | None = None) -> Table:
        transform = transform or self.transform
        if transform not in self._table:
            self._table.clear()
            self._table[transform] = Table.of(self.task.cohort.expression, transform, self.compute)
        return self._table[transform]

    def evaluate(self, contenders: Sequence[Contender], progress: Progress) -> dict[str, pd.DataFrame]:
        """The tables `metrics`, `predictions`, `genes` and `permutations`, for this shard.

        The first contender is the one whose genes are ranked and whose AUC is tested by permutation.
        """
        task, plan = self.task, self.plan
        repeats = range(plan.repeats)[plan.shard :: plan.shards]
        permutations = range(1, (plan.permutations or 0) + 1)[plan.shard :: plan.shards]
        splits = [split for repeat in repeats for split in splits_of(task, plan, self.seed, repeat)]
        each = len(splits_of(task, plan, self.seed, 0))
        done, total = 0, len(splits) * len(contenders) + len(permutations) * each
        metrics: list[dict[str, Any]] = []
        predictions, tally, null = [], GeneTally(task), []

        for contender in [*contenders, Contender(NO_GENES, prevalence)]:
            for table, batch, fits in self._fit(contender, splits):
                held_out = self._predict(table, batch, fits)
                metrics += self._metrics(contender, batch, fits, held_out)
                predictions.append(self._predictions(contender, batch, held_out))
                if contender is contenders[0]:
                    tally.add(table, [fit.predictor for fit in fits])
                progress(done := min(total, done + len(batch) * (contender in contenders)), total)

        step = max(1, contenders[0].splits_at_once // each)
        for start in range(0, len(permutations), step):
            shuffled = [s for p in permutations[start : start + step] for s in splits_of(task, plan, self.seed, 0, p)]
            for table, batch, fits in self._fit(contenders[0], shuffled):
                for split, log_proba in zip(batch, self._predict(table, batch, fits), strict=True):
                    auc = score(log_proba, task.labels[split.donors[split.test]])["auc"][0]
                    null.append((split.permutation, auc))
                progress(done := min(total, done + len(batch)), total)

        tables = {"genes": tally.table()}
        if splits:
            tables |= {
                "metrics": pd.DataFrame(metrics),
                "predictions": pd.concat(predictions, ignore_index=True),
            }
            for name in ("metrics", "predictions"):
                tables[name] = tables[name].astype(dict.fromkeys(contenders[0].setting, "Int64"))
        if null:
            by_fold = pd.DataFrame(null, columns=["permutation", "auc"])
            tables["permutations"] = by_fold.groupby("permutation", as_index=False).mean()
        return tables

    def fit_whole(self, contender: Contender) -> Fit:
        """The fit to every sample outside the external cohort."""
        if contender not in self._whole_fits:
            self._whole_fits[contender] = next(self._fit(contender, [self.whole]))[2][0]
        return self._whole_fits[contender]

    def model(self, contender: Contender) -> Model:
        task, fit, expression = self.task, self.fit_whole(contender), self.task.cohort.expression
        about = {
            "method": contender.name,
            **contender.setting,
            "fit": fit.details,
            "cohort": task.cohort.name,
        }
        about |= {"label": task.question.label, "label_pattern": task.question.label_pattern}
        about["against_the_rest"] = task.classes[0] == REST
        scale, predictor = Scale.of(expression, self.transform, task.training), fit.predictor.to("cpu")
        model = Model(predictor, task.cohort.genes, task.classes, self.transform, scale, task.encoding, about)
        return model.remember(expression, self.whole.training_set(task))

    def _fit(self, contender: Contender, splits: Sequence[Split]) -> Iterator[tuple[Table, list[Split], list[Fit]]]:
        """Fit in batches, each of splits whose training samples call for the same transform."""
        alike = defaultdict(list)
        for split in splits:
            alike[self._transform_of(split)].append(split)
        for transform, members in alike.items():
            table = self.table(transform)
            for start in range(0, len(members), contender.splits_at_once):
                batch = members[start : start + contender.splits_at_once]
                with full_precision(self.compute.device):
                    fits = contender.method(table, [split.training_set(self.task) for split in batch])
                if batch[0].seed == self.whole.seed:
                    self._whole_fits[contender] = fits[0]
                yield table, batch, fits
            del table

    def _predict(self, table: Table, batch: list[Split], fits: list[Fit]) -> list[np.ndarray]:
        """Each split's held-out log-probabilities, fetched from the device in one piece.

        Each is [models, samples, classes], with the main model first and any variants after it.
        """
        pieces = []
        for split, fit in zip(batch, fits, strict=True):
            known, test = self.task.covariates, self.compute.tensor(split.test)
            covariates = None if known is None else self.compute.tensor(known[split.donors[split.test]])
            scores = fit.predictor.scores(table, test, covariates)
            pieces.append(fit.predictor.log_proba(scores)[None])
            if fit.variants and not split.permutation:
                logits = scores if fit.variants.logits is None else fit.variants.logits[:, test]
                pieces[-1] = torch.cat([pieces[-1], two_class_log_proba(logits)])
        flat = torch.cat([piece.flatten() for piece in pieces]).cpu().split([each.numel() for each in pieces])
        return [values.view(piece.shape).numpy() for values, piece in zip(flat, pieces, strict=True)]

    def _metrics(
        self, contender: Contender, batch: list[Split], fits: list[Fit], held_out: list[np.ndarray]
    ) -> Iterator[dict[str, Any]]:
        for split, fit, log_proba in zip(batch, fits, held_out, strict=True):
            scores = np.column_stack(list(score(log_proba, self.task.labels[split.test]).values()))
            rows = [(contender.name, scores[0], fit.details)]
            if fit.variants and fit.variants.details is None:
                rows.append((fit.variants.name, scores[1:].mean(0), {}))
            elif fit.variants and fit.variants.details:
                rows += [(fit.variants.name, *each) for each in zip(scores[1:], fit.variants.details, strict=True)]
            for name, values, details in rows:
                yield {
                    "cohort": self.task.cohort.name,
                    "model": name,
                    **contender.setting,
                    "split": split.number,
                    "repeat": split.repeat,
                    "n_train": len(split.train),
                    "n_test": len(split.test),
                    **dict(zip(METRICS, values, strict=True)),
                    **details,
                }

    def _predictions(self, contender: Contender, batch: list[Split], held_out: list[np.ndarray]) -> pd.DataFrame:
        task, log_proba = self.task, np.concatenate([each[0] for each in held_out])
        test, sizes = np.concatenate([split.test for split in batch]), [len(split.test) for split in batch]
        who = {
            "cohort": task.cohort.name,
            "model": contender.name,
            **contender.setting,
            "split": np.repeat([split.number for split in batch], sizes),
            "sample": task.cohort.samples.index[test],
            "patient": task.patients[test] + 1,
        }
        return pd.concat([pd.DataFrame(who), prediction_table(log_proba, task.classes, task.labels[test])], axis=1)
