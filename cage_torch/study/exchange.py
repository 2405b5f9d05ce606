"""Who may trade outcomes with whom in a permutation test, and what must be allowed for first."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.folds import Stream, generator, shuffles_within
from cage_torch.study.association import basis_of, centred_within, means_by
from cage_torch.study.dataset import Dataset

UNTIED_BATCHES = 0.125  # for each sample: allowing for more would cost more power than it buys
STEPS, MOST_RANGES = 0.15, 20  # likewise, for all the ranges of numeric covariates; and for each one


@dataclass(frozen=True, eq=False)
class Exchange:
    """Some samples as independent units: a patient's samples are one, if they share an outcome.

    Units trade outcomes only within their block, which is a tied batch, or a patient or group of mixed
    outcomes. Genes and outcomes alike are first freed of the blocks and of the nuisance columns.
    """

    samples: np.ndarray
    unit: np.ndarray  # of each sample
    block: np.ndarray  # of each unit
    nuisance: np.ndarray  # [units, columns], orthonormal
    outcomes: np.ndarray  # [units, contrasts], the residuals

    @classmethod
    def of(cls, dataset: Dataset, samples: np.ndarray, technical: np.ndarray | None = None) -> "Exchange":
        contrasts = dataset.outcome.contrasts(dataset.targets[samples])
        unit, block = _units(dataset, samples)
        columns = [dataset.batches.untied_indicators(int(UNTIED_BATCHES * len(block)))[samples]]
        if dataset.covariates is not None:
            covariates = pd.DataFrame(dataset.covariates[samples])
            columns += [covariates.fillna(covariates.mean()).fillna(0).to_numpy(), covariates.isna().to_numpy()]
            columns += _curves(covariates, int(STEPS * len(block)))
        if technical is not None:
            # Faint genes follow depth along a curve.
            ranks = pd.DataFrame(technical[samples]).rank(pct=True).to_numpy()
            columns += [technical[samples], ranks, ranks**2]
        nuisance = basis_of(centred_within(means_by(np.hstack(columns), unit), block))
        outcomes = centred_within(means_by(contrasts, unit), block)
        return cls(samples, unit, block, nuisance, outcomes - nuisance @ (nuisance.T @ outcomes))

    @property
    def freedom(self) -> int:
        return max(1, len(self.block) - int(self.block.max() + 1) - self.nuisance.shape[1])

    def permuted_outcomes(self, permutations: int) -> np.ndarray:
        """[units, 1 + permutations, contrasts], each of unit length, with the true outcomes first.

        These are Freedman and Lane's permutations of residuals. No seed of the user's sways them.
        """
        rng = generator((0,), Stream.PERMUTATION)
        order = np.vstack([np.arange(len(self.block)), shuffles_within(self.block, permutations, rng)])
        permuted = self.outcomes[order.T].reshape(len(self.block), -1)
        permuted -= self.nuisance @ (self.nuisance.T @ permuted)
        lengths = np.linalg.norm(permuted, axis=0)
        permuted *= np.where(lengths > 1e-6, 1 / lengths.clip(1e-6), 0)
        return permuted.reshape(len(self.block), permutations + 1, -1)

    def residuals(self, values: Tensor, compute: Compute) -> Tensor:
        """From standardised [features, samples] to [features, units], each of unit length or all zero."""

        def means(columns: Tensor, numbers: np.ndarray) -> Tensor:
            counts = compute.tensor(np.bincount(numbers), columns.dtype)
            return columns.new_zeros(len(columns), len(counts)).index_add_(1, compute.tensor(numbers), columns) / counts

        if len(self.block) < len(self.unit):
            values = means(values, self.unit)
        if self.block.any():
            values = values - means(values, self.block)[:, compute.tensor(self.block)]
        else:
            values = values - values.mean(1, keepdim=True)
        if self.nuisance.size:
            nuisance = compute.tensor(self.nuisance, values.dtype)
            values.addmm_(values @ nuisance, nuisance.mT, alpha=-1)
        lengths = torch.linalg.vector_norm(values, dim=1, keepdim=True)
        return values.mul_(torch.where(lengths > 1e-3, 1 / lengths, 0))


def _curves(covariates: pd.DataFrame, most: int) -> list[np.ndarray]:
    """Powers and ranges of each numeric covariate, since genes and outcome may both follow it along a curve."""
    numeric = [column for _, column in covariates.items() if column.nunique() > 2]
    ranges = min(MOST_RANGES, most // max(1, len(numeric)))
    if ranges < 2:
        return []
    columns = []
    for column in numeric:
        standard = ((column - column.mean()) / column.std()).fillna(0).to_numpy()
        columns.append(np.column_stack([standard**2, standard**3]))
        columns.append(pd.get_dummies(np.ceil(ranges * column.rank(pct=True))).to_numpy(float))
    return columns


def _units(dataset: Dataset, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's unit, in order of first appearance, and each unit's block."""
    table = pd.DataFrame(
        {
            "sample": samples,
            "patient": dataset.patients[samples],
            "group": dataset.groups[samples],
            "batch": dataset.blocks[samples],
            "target": np.unique(dataset.targets[samples], return_inverse=True)[1],
        }
    )
    mixed_group = table.groupby("group")["target"].transform("nunique") > 1
    mixed_patient = table.groupby("patient")["target"].transform("nunique") > 1
    # The widest set of samples with one outcome is a unit, and the next wider set is its block.
    units = pd.DataFrame({"group": table["group"], "patient": table["patient"].where(mixed_group, -1)})
    units["sample"] = table["sample"].where(mixed_patient, -1)
    unit = units.groupby(list(units), sort=False).ngroup().to_numpy()
    blocks = pd.DataFrame({"group": table["group"].where(mixed_group, -1)})
    blocks["patient"] = table["patient"].where(mixed_patient, -1)
    blocks["batches"] = table["batch"].groupby(unit).transform("min")
    blocks["to"] = table["batch"].groupby(unit).transform("max")
    if dataset.covariates is not None:
        # A sample whose covariate is missing cannot be freed of it, so it trades with no other, unless most are so.
        unknown = np.isnan(dataset.covariates[samples]).any(1)
        blocks["alone"] = np.where(unknown & (unknown.mean() <= 0.5), unit, -1)
    block = blocks.groupby(list(blocks), sort=False).ngroup().to_numpy()
    return unit, block[np.unique(unit, return_index=True)[1]]
