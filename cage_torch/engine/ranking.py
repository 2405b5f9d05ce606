"""Rank features by the training loss of their one-predictor logistic regressions."""

from dataclasses import replace

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine import solver
from cage_torch.engine.criteria import training_loss
from cage_torch.engine.design import Problems

ROUNDING = 1e-3  # room for float32, in which the bounds' sums may be taken
SMALL_BATCH, SMALL_GPU_BATCH = 20_000, 20_000_000  # values that cost less to fit than a second round does


def best_features(problems: Problems, features: int, keep: int, compute: Compute) -> Tensor:
    """The `keep` best of each training set's `features`, best first, as [sets, keep] positions.

    `problems` gives the sets and their table, which holds either features that all the sets share or each
    set's own in turn. The order is that of fitting them all, but features whose loss provably exceeds
    that of `keep` others are not fitted. Equal losses keep their order, and constant features come last.
    """
    floors = _loss_floors(problems, features, compute)
    keep, losses = min(keep, features), torch.full_like(floors, torch.nan)

    def fit(chosen: Tensor) -> None:
        some = replace(problems, subsets=chosen.unsqueeze(1) % len(problems.table), owner=chosen // features)
        losses.view(-1)[chosen] = training_loss(some, solver.solve(some, compute, exact=True), compute)

    first = torch.arange(len(floors), device=compute.device).unsqueeze(1) * features
    promising = max(2 * keep, (SMALL_GPU_BATCH if compute.is_gpu else SMALL_BATCH) // problems.labels.numel())
    fit((floors.topk(min(promising, features), largest=False).indices + first).flatten())
    bar = losses.topk(keep, largest=False).values[:, -1:]
    undecided = (losses.isnan() & (floors <= bar) & floors.isfinite()).flatten().nonzero().squeeze(1)
    if len(undecided):
        fit(undecided)
    # Rounded, so that duplicate features tie on every device.
    return losses.nan_to_num_(torch.inf, torch.inf).round(decimals=9).argsort(dim=1, stable=True)[:, :keep]


def _loss_floors(problems: Problems, features: int, compute: Compute) -> Tensor:
    """A lower bound on each loss, [sets, features]; infinity for a feature that is constant in all samples.

    By duality, any probabilities that satisfy the score equations have an entropy no greater than
    the least loss. The least-squares line satisfies them, so it serves wherever it stays within 0 and 1.
    Its entropy falls short of the null model's by the sum of its divergences from the prevalence. A divergence
    over the squared distance is convex, and so greatest at one of the line's ends.

    The sets' sums are one matrix product. Samples outside a set only widen the range that its line must
    fit in, so they change which fits are skipped, never the ranking.
    """
    tables = problems.table.unflatten(0, (-1, features))
    prevalence, total = problems.null_models.view(len(tables), -1, 2).split(1, 2)
    weights = problems.all_weights.double()
    sides = torch.stack([weights, weights * (problems.labels - prevalence.view(-1, 1))])
    if problems.columns is not None:
        by_column = sides.new_zeros(*sides.shape[:2], tables.shape[2])
        sides = by_column.scatter_add_(2, problems.columns.expand_as(sides), sides)
    # For each table, its sets' weights and then their weighted residuals.
    sides = torch.cat(list(sides.unflatten(1, (len(tables), -1))), 1).to(tables.dtype)
    sets, missing = sides.shape[1] // 2, bool(tables.sum().isnan())

    def work(part: slice) -> Tensor:
        values = tables[:, part]
        values = values - (values.nanmean if missing else values.mean)(2, keepdim=True)
        count, unexplained = total, torch.zeros_like(total)
        if missing:
            count, unexplained = (sides @ (values == values).to(sides.dtype).mT).double().chunk(2, 1)
            values.nan_to_num_(0)
        low, high = values.amin(2).unsqueeze(1), values.amax(2).unsqueeze(1)
        sums, product = (sides @ values.mT).double().chunk(2, 1)
        raw_squares = (sides[:, :sets] @ values.square_().mT).double()
        mean = sums / count
        squares, product = raw_squares - sums * mean, product - unexplained * mean
        slope = product / squares
        ends = prevalence + slope * torch.stack([low - mean, high - mean])
        least = (ends * (1 - ends)).amin(0)
        gain = slope * product * _divergence_by_square(ends, prevalence).amax(0)
        null = total * (torch.special.entr(prevalence) + torch.special.entr(1 - prevalence))
        sure = (least > ROUNDING) & (squares > 0.1 * raw_squares) & (raw_squares > 1e-30) & squares.isfinite()
        return torch.where(sure, null - gain * (1 + ROUNDING) - ROUNDING, torch.where(high > low, 0, torch.inf))

    each = len(tables) * (2 * tables.element_size() * tables.shape[2] + 100 * sets)
    return torch.cat(compute.in_chunks(work, features, each), 2).flatten(0, 1)


def _divergence_by_square(probability: Tensor, prevalence: Tensor) -> Tensor:
    """Kullback and Leibler's, over the squared difference. Where that would be mere rounding, an upper bound."""
    gap, other = probability - prevalence, 1 - probability
    divergence = probability * (probability / prevalence).log_() + other * (other / (1 - prevalence)).log_()
    return torch.where(gap.abs() > 1e-4, divergence / gap.square(), 1 / (prevalence * (1 - prevalence)))
