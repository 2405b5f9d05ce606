"""Keeping a tied batch out of what a model learns from the genes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table


def centred_by_batch(table: Table, batches: np.ndarray, training: Sequence[np.ndarray]) -> Table:
    """Every sample, less how far its batch's training samples lie from the training mean. No outcome is used.

    The table has a version for each training set, and so has the result; one version may serve them all.
    A batch that has no training sample is left as it is. In float64, every device rounds to the same values.
    """
    compute, genes, count = table.compute, len(table.values), batches.max() + 1
    is_training = np.array([np.isin(np.arange(len(batches)), each) for each in training])
    # Each training sample adds to its batch's total, and the others to a spare one.
    added_to, batch_of = compute.tensor(np.where(is_training, batches, count)), compute.tensor(batches)
    versions = table.values.unflatten(1, (table.versions, -1)).expand(-1, len(training), -1)
    centred = table.values.new_empty(versions.shape)

    def totals(values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(*values.shape[:2], count + 1).scatter_add_(2, added_to.expand_as(values), values)[
            ..., :-1
        ]

    def work(part: slice) -> None:
        values = versions[part].double()
        sums = totals(values.nan_to_num(0) if table.missing else values)
        known = totals((values == values).double() if table.missing else torch.ones_like(values[:1]))
        mean = sums.sum(2, keepdim=True) / known.sum(2, keepdim=True)
        offsets = (sums / known - mean).nan_to_num_(0)
        centred[part] = values - offsets.gather(2, batch_of.expand_as(values))

    compute.in_chunks(work, genes, 32 * centred[0].numel())
    return replace(table, values=centred.flatten(1), versions=len(training))


def without_batches(predictor: LinearPredictor, covariates: int) -> LinearPredictor:
    """The predictor for a patient of no known batch. It keeps its first `covariates` columns, which are the user's."""
    coef, fill = predictor.covariate_coef, predictor.covariate_fill
    if coef is None or fill is None or len(fill) == covariates:
        return predictor
    return replace(
        predictor,
        intercept=predictor.intercept + coef[:, covariates:] @ fill[covariates:],
        covariate_coef=coef[:, :covariates] if covariates else None,
        covariate_fill=fill[:covariates] if covariates else None,
    )
