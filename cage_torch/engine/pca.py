"""Principal components of a batch of matrices, by the SVD of the smaller Gram matrix in float64.

Squaring halves the digits, which float64 can spare: it resolves singular values down to a millionth
of the largest, about where float32 input is rounding noise anyway. In return the decomposition is of
a small square matrix, however wide or tall the data, which is also the shape that suits a GPU.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.engine.algebra import lower_gram

RANK_TOLERANCE = 1e-6


class Components(NamedTuple):
    """Largest first. Components beyond the numerical rank are all zero."""

    singular: Tensor  # [batch, components]
    scores: Tensor  # [batch, components, samples]; the score furthest from zero is positive

    def loadings(self, centred: Tensor) -> Tensor:
        """Unit-length [batch, components, genes], given the matrices that were decomposed."""
        inverse = torch.where(self.singular > 0, self.singular.square().reciprocal(), 0)
        return (self.scores * inverse.unsqueeze(2)) @ centred.mT


def decompose(centred: Tensor, most: int | None = None) -> Components:
    """The first `most` components, or all of them, of centred float64 [batch, genes, samples]."""
    wide = centred.shape[1] >= centred.shape[2]
    lower = lower_gram(centred.mT if wide else centred)
    vectors, squares, _ = torch.linalg.svd(lower.tril() + lower.tril(-1).mT)
    vectors, singular = vectors[:, :, :most].mT, squares[:, :most].sqrt()
    kept = singular > RANK_TOLERANCE * singular[:, :1]
    scores = vectors * singular.unsqueeze(2) if wide else vectors @ centred
    # Rounding must not choose between two extremes of equal size, so the earlier one counts.
    size = scores.abs()
    extreme = (size >= size.amax(2, keepdim=True) * (1 - 1e-6)).byte().argmax(2, keepdim=True)
    return Components(singular * kept, scores * (scores.gather(2, extreme).sign() * kept.unsqueeze(2)))
