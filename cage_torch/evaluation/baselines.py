"""What can be predicted with no genes at all."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cage_torch.methods.predictor import Fit, Predictor
from cage_torch.methods.training import Table, TrainingSet

NO_GENES = "no_genes"
COVARIATES_ONLY = "covariates_only"


def prevalence(table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
    """Give every sample the training set's class shares: the intercept-only model."""
    shares = np.stack([each.class_shares for each in sets])
    log_priors, losses = table.compute.tensor(np.log(shares)), -(shares * np.log(shares)).sum(1)
    empty, zero, one = log_priors.new_empty(1, 0), log_priors.new_zeros(1), log_priors.new_ones(1)
    flat = partial(Predictor, "softmax", empty.long(), empty, empty, zero, one, slopes=zero, reach=empty)
    return [Fit(flat(log_prior=row), {"train_log_loss": loss}) for row, loss in zip(log_priors, losses, strict=True)]
