"""Whether the genes go with the outcome at all, and which do: a permutation test that fits no model.

Each gene's score is its correlation with the outcome, so all permutations together are one matrix product.
Three statistics sum the scores up, each sensitive to its own kind of signal, and the test judges the best of them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import Compute, full_precision
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.learners.training import Table
from cage_torch.study.exchange import Exchange

PERMUTATIONS = 1999
FOR_GENES = 199  # permutations that are pooled over all genes, for their q-values; no test takes fewer
MOST_WORK = 2e11  # multiplications, past which permutations are cut
MOST_KERNEL_UNITS = 2500
WINSOR_SDS = 3.0
SHARPNESS = 0.4  # Σ exp(0.4 z²) is the Bayes factor for a few genes whose z has a prior variance of 5
RIDGE = 1.0  # relative to the kernel's mean diagonal
BINS_A_UNIT, LARGEST_Z = 200, 12


class Scores(NamedTuple):
    z: np.ndarray  # [genes, contrasts], positive where a gene rises with the contrast
    q_values: np.ndarray  # [genes]
    statistics: np.ndarray  # [1 + permutations], the true outcome's first


def score_genes(table: Table, exchange: Exchange, *, with_test: bool) -> Scores:
    compute, units = table.compute, len(exchange.block)
    affordable = int(MOST_WORK / len(table.values) / exchange.outcomes.size)
    permutations = int(np.clip(affordable // 100 * 100 - 1, FOR_GENES, PERMUTATIONS)) if with_test else FOR_GENES
    outcomes = compute.tensor(exchange.permuted_outcomes(permutations), torch.float32)
    scaled, samples = outcomes.flatten(1) * exchange.freedom**0.5, compute.tensor(exchange.samples)
    kernel = outcomes.new_zeros(units, units) if with_test and units <= MOST_KERNEL_UNITS else None
    few_genes = outcomes.new_zeros(permutations + 1, dtype=torch.float64)
    null_counts = outcomes.new_zeros(BINS_A_UNIT * LARGEST_Z)

    def work(part: slice) -> Tensor:
        values = table.values[part].index_select(1, samples).double()
        sds = centre_(values[None], missing=table.missing)[1]
        residuals = exchange.residuals(values.mul_(inverse_of(sds).mT).clamp_(-WINSOR_SDS, WINSOR_SDS).float(), compute)
        z = (residuals @ scaled).unflatten(1, outcomes.shape[1:])
        observed = z[:, 0].clone()
        largest = z[:, 1 : FOR_GENES + 1].abs().amax(2).clamp_(max=LARGEST_Z)
        null_counts.add_(largest.histc(len(null_counts), 0, LARGEST_Z))
        few_genes.add_(z.square_().mul_(SHARPNESS).clamp_(max=70).exp_().sum(0).sum(1))
        if kernel is not None:
            kernel.addmm_(residuals.mT, residuals)
        return observed

    with full_precision(compute.device):
        each = 4 * scaled.shape[1] + 32 * len(samples)
        z = torch.cat(compute.in_chunks(work, len(table.values), each, reread=units < 1000)).cpu().numpy()
        statistics = [few_genes] if kernel is None else [few_genes, *_many_genes(kernel, outcomes)]
    return Scores(z, _q_values(z, null_counts.cpu().numpy()), _best_of(torch.stack(statistics).cpu().numpy()))


def _many_genes(kernel: Tensor, outcomes: Tensor) -> list[Tensor]:
    """Whether units of like outcome are alike: over all genes, and with the strongest patterns toned down."""
    kernel, flat = kernel.double() / kernel.diagonal().mean().clamp(min=1e-30), outcomes.flatten(1).double()
    identity = torch.eye(len(kernel), dtype=kernel.dtype, device=kernel.device)
    toned_down = torch.linalg.solve_ex(kernel + RIDGE * identity, kernel).result
    # A unit's likeness to itself says only how noisy it is.
    between_units = [likeness * (1 - identity) for likeness in (kernel, toned_down)]
    return [((likeness @ flat) * flat).sum(0).view(outcomes.shape[1:]).sum(1) for likeness in between_units]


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
