"""Whether the genes go with the outcome at all, and which do: a permutation test that fits no model.

Each gene's score is its correlation with the outcome, so all permutations together are one matrix product.
Four statistics sum the scores up, each sensitive to its own kind of signal, and the test judges the best of them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import Compute, full_precision
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.learners.training import Table
from cage_torch.study.composition import composition_correction
from cage_torch.study.exchange import Exchange

PERMUTATIONS = 1999
FOR_GENES = 199  # permutations that are pooled over all genes, for their q-values; no test takes fewer
MOST_WORK = 2e11  # multiplications, past which permutations are cut
MOST_KERNEL_UNITS = 1500  # past this, patterns that the genes share are not worth their cost
WINSOR_SDS = 3.0
# Ridges on the samples' kernel, relative to its mean diagonal.
WHITENING_RIDGE, PREDICTING_RIDGE = 0.3, 0.05
BINS_A_UNIT, LARGEST_Z = 200, 12


class Scores(NamedTuple):
    z: np.ndarray  # [genes, contrasts], positive where a gene rises with the contrast
    q_values: np.ndarray  # [genes]
    statistics: np.ndarray  # [1 + permutations], the true outcome's first


def score_genes(table: Table, exchange: Exchange, *, with_test: bool) -> Scores:
    compute, has_kernel = table.compute, with_test and len(exchange.block) <= MOST_KERNEL_UNITS
    affordable = int(MOST_WORK / len(table.values) / exchange.outcomes.size) // 100 * 100 - 1
    permutations = int(np.clip(affordable, FOR_GENES, PERMUTATIONS)) if has_kernel else FOR_GENES
    outcomes = compute.tensor(exchange.permuted_outcomes(permutations), torch.float32) * exchange.freedom**0.5
    first_outcomes, samples = outcomes[:, : FOR_GENES + 1].contiguous(), compute.tensor(exchange.samples)
    null_counts, kept, moments = outcomes.new_zeros(BINS_A_UNIT * LARGEST_Z), [], []
    corrected = composition_correction(table, samples)
    is_everyone = np.array_equal(exchange.samples, np.arange(table.values.shape[1]))

    def work(part: slice) -> Tensor:
        values = table.values[part] if is_everyone else table.values[part].index_select(1, samples)
        values = corrected(values.to(torch.float64, copy=True))
        sds = centre_(values[None], missing=table.missing)[1]
        standard = values.mul_(inverse_of(sds).mT).clamp_(-WINSOR_SDS, WINSOR_SDS).float()
        residuals = exchange.residuals(standard, compute)
        z = torch.tensordot(residuals, first_outcomes, 1)
        observed = z[:, 0].clone()
        null_counts.add_(z[:, 1:].abs().amax(2).clamp_(max=LARGEST_Z).histc(len(null_counts), 0, LARGEST_Z))
        if has_kernel:
            kept.append(residuals)
        else:
            moments.append(_moments(z))
        return observed

    with full_precision(compute.device):
        each = 8 * first_outcomes[0].numel() + 32 * len(samples)
        z = torch.cat(compute.in_chunks(work, len(table.values), each)).cpu().numpy()
        if has_kernel:
            statistics = _with_shared_patterns(torch.cat(kept), outcomes, compute)
        else:
            summed = torch.stack(moments).sum(0)
            statistics = [summed[0], *_tail_weights(summed)]
    return Scores(z, _q_values(z, null_counts.cpu().numpy()), _best_of(torch.stack(statistics).cpu().numpy()))


def _moments(z: Tensor) -> Tensor:
    """The sums of z², z⁴ and z⁸ over [genes, permutations, contrasts], as [3, permutations]. It overwrites `z`."""
    return torch.stack([z.square_().sum(0).sum(1) for _ in range(3)]).double()


def _tail_weights(moments: Tensor) -> list[Tensor]:
    """How far some genes, and very few, stand out from the rest."""
    second = moments[0].clamp(min=1e-30)
    return [moments[1] / second**2, moments[2] / second**4]


def _with_shared_patterns(residuals: Tensor, outcomes: Tensor, compute: Compute) -> list[Tensor]:
    """Patterns that many genes share hide the genes that matter, so a ridge takes them out first."""
    kernel = (residuals.mT @ residuals).double()
    kernel /= kernel.diagonal().mean().clamp(min=1e-30)
    identity = torch.eye(len(kernel), dtype=kernel.dtype, device=kernel.device)
    whitener = torch.linalg.inv_ex(kernel + WHITENING_RIDGE * identity).inverse.float()

    def work(part: slice) -> Tensor:
        whitened = torch.nn.functional.normalize(residuals[part] @ whitener)
        return _moments(torch.tensordot(whitened, outcomes, 1))

    moments = torch.stack(compute.in_chunks(work, len(residuals), 4 * outcomes[0].numel())).sum(0)

    # Whether units of like outcome are alike. A unit's likeness to itself says only how noisy it is.
    flat = outcomes.flatten(1).double()
    likeness = (kernel * (1 - identity) @ flat * flat).sum(0)
    # How well ridge regression on all the genes predicts each unit from the others.
    inverse = torch.linalg.inv_ex(kernel + PREDICTING_RIDGE * identity).inverse
    left_out = flat - inverse @ flat / inverse.diagonal().unsqueeze(1)
    agreement = (torch.nn.functional.normalize(left_out - left_out.mean(0), dim=0) * flat).sum(0)
    return [*(each.view(outcomes.shape[1:]).sum(1) for each in (likeness, agreement)), *_tail_weights(moments)]


def _best_of(statistics: np.ndarray) -> np.ndarray:
    """−log10 of the harmonic mean of each permutation's p-values, which is close to that of the smallest."""
    # Rounded, so that permutations that deal the same outcomes tie.
    rounded = [np.round(np.arcsinh(each / max(np.median(np.abs(each)), 1e-30)), 4) for each in statistics]
    p_values = pd.DataFrame(rounded).rank(axis=1, method="max", ascending=False, pct=True).to_numpy()
    return np.log10((1 / p_values).mean(0))


def _q_values(z: np.ndarray, null_counts: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, from p-values under the permutations of all genes together."""
    at_least = null_counts[::-1].astype(float).cumsum()[::-1]
    bins = (np.abs(z).max(1) * BINS_A_UNIT).astype(int).clip(0, len(at_least) - 1)
    p_values = (at_least[bins] + 1) / (at_least[0] + 1)
    order = np.argsort(-p_values, kind="stable")
    q_values = np.empty(len(z))
    q_values[order] = np.minimum.accumulate(p_values[order] * len(z) / np.arange(len(z), 0, -1))
    return q_values.clip(max=1)


def score_predictions(scores: np.ndarray, exchange: Exchange) -> np.ndarray:
    """For a validation cohort, the statistics of fixed predictions: [samples, contrasts], against the outcome."""
    if not exchange.nuisance.shape[1]:  # Ranks make it a test of the AUC, but they would bend a covariate's effect.
        scores = pd.DataFrame(scores).rank().to_numpy()
    sds = scores.std(0)
    standard = torch.from_numpy((scores - scores.mean(0)) / np.where(sds > 0, sds, 1))
    residuals = exchange.residuals(standard.mT, Compute.choose("cpu")).numpy()
    return np.einsum("cu,upc->p", residuals, exchange.permuted_outcomes(PERMUTATIONS)) / len(residuals)
