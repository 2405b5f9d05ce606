"""Principal components of a batch of matrices, by the SVD of the smaller Gram matrix in float64.

Squaring halves the digits, which float64 can spare: it resolves singular values down to a millionth
of the largest, about where float32 input is rounding noise anyway. In return the decomposition is of
a small square matrix, however wide or tall the data, which is also the shape that suits a GPU.
"""

from typing import NamedTuple

import torch
from torch import Tensor

RANK_TOLERANCE = 1e-6


class Components(NamedTuple):
    """Largest first. Components beyond the numerical rank are all zero."""

    singular: Tensor  # [batch, components]
    scores: Tensor  # [batch, components, samples]; the score furthest from zero is positive

    def loadings(self, centred: Tensor) -> Tensor:
        """Unit-length [batch, components, genes], given the matrices that were decomposed."""
        inverse = torch.where(self.singular > 0, self.singular.square().reciprocal(), 0)
        return (self.scores * inverse.unsqueeze(2)) @ centred.mT


def centre_(values: Tensor, real: Tensor | None = None, *, missing: bool = True) -> tuple[Tensor, Tensor]:
    """Centre [batch, genes, samples] in place; return the means and standard deviations (n − 1).

    `real` marks the samples that count, as [batch, samples]. The rest, and missing values, become zero.
    Saying that none is `missing` saves time.
    """
    count: Tensor | int = values.shape[2]
    if real is not None:
        count = real.sum(1, keepdim=True)
        values.masked_fill_(~real.unsqueeze(1), torch.nan)
    if missing or real is not None:
        mean = values.nanmean(2).nan_to_num_(0)
        values.sub_(mean.unsqueeze(2)).nan_to_num_(0)
    else:
        mean = values.mean(2)
        values.sub_(mean.unsqueeze(2))
    spread = torch.linalg.vector_norm(values, dim=2) / (count - 1) ** 0.5
    return mean, torch.where(spread > 1e-14 * mean.abs(), spread, 0)


def decompose(centred: Tensor, most: int | None = None) -> Components:
    """The first `most` components, or all of them, of centred float64 [batch, genes, samples]."""
    wide = centred.shape[1] >= centred.shape[2]
    gram = _gram(centred.mT if wide else centred)
    vectors, squares, _ = torch.linalg.svd(gram)
    vectors, singular = vectors[:, :, :most].mT, squares[:, :most].sqrt()
    kept = singular > RANK_TOLERANCE * singular[:, :1]
    scores = vectors * singular.unsqueeze(2) if wide else vectors @ centred
    # Rounding must not choose between two extremes of equal size, so the earlier one counts.
    size = scores.abs()
    extreme = (size >= size.amax(2, keepdim=True) * (1 - 1e-6)).byte().argmax(2, keepdim=True)
    return Components(singular * kept, scores * (scores.gather(2, extreme).sign() * kept.unsqueeze(2)))


def _gram(rows: Tensor, blocks: int = 4) -> Tensor:
    """rows·rowsᵀ, computing only the blocks on and above the diagonal."""
    size = rows.shape[1]
    gram, step = rows.new_zeros(len(rows), size, size), max(64, -(-size // blocks))
    for start in range(0, size, step):
        gram[:, start : start + step, start:] = rows[:, start : start + step] @ rows[:, start:].mT
    return gram.triu() + gram.triu(1).mT
