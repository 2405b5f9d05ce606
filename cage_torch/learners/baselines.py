"""What can be predicted with no genes at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from cage_torch.learners.learner import Entry, Fit, Role

if TYPE_CHECKING:
    from cage_torch.learners.training import Table, TrainingSet

NO_GENES = Entry("no_genes", "No genes", Role.BASELINE)
COVARIATES_ONLY = Entry("covariates_only", "Covariates only", Role.BASELINE)
BATCH_ONLY = Entry("batch_only", "Batch only", Role.BASELINE)
TECHNICAL_ONLY = Entry("technical_only", "Technical measures only", Role.BASELINE)


@dataclass(frozen=True)
class NullModel:
    """Give every sample the same prediction: the intercept-only model."""

    details: Mapping[str, Any] = field(default_factory=dict)

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        from cage_torch.learners.stacks import Constant

        predictions = np.stack([each.null_prediction() for each in sets])
        fits = []
        for training, prediction, on_device in zip(sets, predictions, table.compute.tensor(predictions), strict=True):
            outcome, for_all = training.outcome, np.tile(prediction, (1, len(training.samples), 1))
            loss = outcome.score(for_all, training.targets)[outcome.loss][0]
            fits.append(Fit(Constant(on_device), {f"train_{outcome.loss}": loss, **self.details}))
        return fits
