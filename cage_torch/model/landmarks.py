"""How training samples of each stratum lie on some genes, so that a new cohort can be judged as a whole."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.learners.linear import LinearPredictor
from cage_torch.model.scale import SURVEYED_SAMPLES, Scale
from cage_torch.model.transform import LEAST_WHOLE

MODEL_GENES = 600  # those that weigh most
OTHER_GENES = 400
FURTHEST = 5.0  # standard deviations, at which values are clipped
AXES = 3
SPARE_AXES, AXIS_ROUNDS = 5, 3


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Values are in training SDs from the training mean. All of it is an average over samples."""

    genes: Tensor  # columns of the matrix
    weights: Tensor  # [genes], each one's share in the score
    means: Tensor  # [strata, genes]
    sizes: Tensor  # [strata]
    zeros: Tensor  # [strata, genes], the share of values that are 0 before the transform
    axes: Tensor  # [axes, genes], along which genes vary together
    on_axes: float  # the share of variance that samples have along axes that were found without them
    level_sd: float  # of a sample's mean over the genes
    # A sample's weighted squared distance from its stratum's mean:
    distance: float  # its average,
    most_distance: float  # its largest,
    overlap: float  # and the root mean square of the like product of two samples
    whole_counts: bool  # whether the training values were whole numbers

    @classmethod
    def of(
        cls, raw: Tensor, values: Tensor, strata: np.ndarray, scale: Scale, predictor: LinearPredictor
    ) -> "Landmarks | None":
        """From [samples, genes] before and after the transform."""
        sd = scale.sd.numpy()
        varying = np.flatnonzero(sd > 0)
        effect = np.nan_to_num(predictor.net_coef(len(sd)).norm(dim=0).numpy() * sd)
        present, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        if not effect.any() or len(strata) < len(present) + 4:
            return None
        weightiest = np.argsort(-effect, kind="stable")[: min(MODEL_GENES, np.count_nonzero(effect))]
        genes = np.union1d(weightiest, np.random.default_rng(0).permutation(varying)[:OTHER_GENES])
        weights = effect[genes] / effect[genes].sum()

        standard = standardised(values.numpy().take(genes, 1), scale, genes).filled.astype(float)
        averaging = (strata == np.arange(len(present))[:, None]) / sizes[:, None]
        means = averaging @ standard
        # Scaled to be as far from the means as a new sample would be.
        residuals = (standard - means[strata]) * np.sqrt(len(strata) / (len(strata) - len(present)))
        products = (residuals * weights) @ residuals.T
        distances = products.diagonal()
        measured = raw.numpy().take(genes, 1)
        return cls(
            genes=torch.from_numpy(genes),
            weights=torch.from_numpy(weights),
            means=torch.from_numpy(means),
            sizes=torch.from_numpy(sizes),
            zeros=torch.from_numpy(averaging @ (measured == 0)),
            axes=torch.from_numpy(main_axes(standard)),
            on_axes=share_on_axes(standard[1::2], main_axes(standard[::2])),
            level_sd=float(standard.mean(1).std(ddof=1)),
            distance=float(distances.mean()),
            most_distance=float(distances.max()),
            overlap=float(np.sqrt(np.mean(products[np.triu_indices(len(strata), 1)] ** 2))),
            whole_counts=are_whole(measured),
        )


class Sums(NamedTuple):
    """Of some samples' standardised values."""

    total: np.ndarray  # [genes]
    heard: np.ndarray  # [genes], how many of them have a value
    samples: int


class Standard(NamedTuple):
    """[samples, genes] in training SDs from the training mean."""

    filled: np.ndarray  # with zero for what is missing
    gaps: np.ndarray | None  # where that is, if anywhere

    def sums(self, group: np.ndarray | None = None) -> Sums:
        """Over the samples in this mask, or all."""
        group = np.ones(len(self.filled), bool) if group is None else group
        samples = np.count_nonzero(group)
        lacking = np.zeros(self.filled.shape[1], int) if self.gaps is None else self.gaps[group].sum(0)
        return Sums((group.astype(self.filled.dtype) @ self.filled).astype(float), samples - lacking, int(samples))


def standardised(values: np.ndarray, scale: Scale, genes: np.ndarray) -> Standard:
    """From the transformed [samples, these genes], in their precision."""
    standard = values - scale.centre.numpy()[genes]
    standard /= scale.sd.numpy()[genes]
    gaps = np.isnan(standard.clip(-FURTHEST, FURTHEST, out=standard))
    if not gaps.any():
        return Standard(standard, None)
    standard[gaps] = 0
    return Standard(standard, gaps)


def are_whole(raw: np.ndarray) -> bool:
    """Whether these are counts, of which estimators such as RSEM make some fractional."""
    positive = raw[raw > 0]
    return bool(np.count_nonzero(positive == positive.round()) > LEAST_WHOLE * len(positive))


def share_on_axes(standard: np.ndarray, axes: np.ndarray) -> float:
    """A sample's overall level is left aside, as no reordering of its genes changes that."""
    patterns = standard - standard.mean(1, keepdims=True)
    return float(np.square(patterns @ axes.T).sum() / max(np.square(patterns).sum(), 1e-12))


def some_rows(values: np.ndarray) -> np.ndarray:
    """Evenly spaced, and enough to show how genes vary together."""
    return values[:: -(-len(values) // SURVEYED_SAMPLES)]


def main_axes(standard: np.ndarray, count: int = AXES) -> np.ndarray:
    """[axes, genes], with the strongest last. Subspace iteration finds those that stand out, and no others matter."""
    patterns = standard - standard.mean(1, keepdims=True)
    products = (patterns @ patterns.T).astype(float)
    products /= max(np.trace(products), 1e-300)
    basis = np.random.default_rng(0).standard_normal((len(products), count + SPARE_AXES))
    for _ in range(AXIS_ROUNDS):
        basis = np.linalg.qr(products @ (products @ (products @ basis))).Q
    strongest = basis @ np.linalg.eigh(basis.T @ products @ basis).eigenvectors[:, -count:]
    axes = strongest.T.astype(patterns.dtype) @ patterns
    return axes / np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-9)
