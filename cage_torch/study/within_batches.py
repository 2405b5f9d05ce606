"""Keeping a tied batch out of what a model learns from the genes."""

from dataclasses import replace

import numpy as np
import torch

from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table


def centred_by_batch(table: Table, batches: np.ndarray, training: np.ndarray) -> Table:
    """Every sample, less how far its batch's training samples lie from the training mean. No outcome is used.

    A batch that has no training sample is left as it is.
    """
    compute, centred = table.compute, torch.empty_like(table.values)
    columns, batch_of = compute.tensor(training), compute.tensor(batches)

    def work(part: slice) -> None:
        values = table.values[part].index_select(1, columns)
        mean = values.nanmean(1, keepdim=True)
        totals = values.new_zeros(2, len(values), batches.max() + 1)
        totals.index_add_(
            2, batch_of[columns], torch.stack([(values - mean).nan_to_num(0), 1.0 - values.isnan().float()])
        )
        centred[part] = table.values[part] - (totals[0] / totals[1].clamp(min=1))[:, batch_of]

    compute.in_chunks(work, len(centred), 32 * centred.shape[1])
    return replace(table, values=centred)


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
