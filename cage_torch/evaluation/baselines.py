"""What can be predicted with no genes at all."""

from collections.abc import Sequence

import numpy as np
import torch

from cage_torch.methods.predictor import Fit, Predictor
from cage_torch.methods.training import Table, TrainingSet

NO_GENES = "no_genes"
COVARIATES_ONLY = "covariates_only"


def prevalence(table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
    """Give every sample the training set's class shares: the intercept-only model."""
    counts = np.stack([np.bincount(each.labels, minlength=each.classes) for each in sets])
    intercepts = table.compute.tensor(np.log(counts.clip(0.5)))
    empty = intercepts.new_empty(counts.shape[1], 0)
    return [Fit(Predictor("softmax", empty.long(), empty, empty, row, torch.ones_like(row))) for row in intercepts]
