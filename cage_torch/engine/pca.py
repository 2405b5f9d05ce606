"""Principal components of a batch of matrices, by the SVD of the smaller Gram matrix in float64.

Squaring halves the digits, which float64 can spare: it resolves singular values down to a millionth
of the largest, about where float32 input is rounding noise anyway. In return the decomposition is of
a small square matrix, however wide or tall the data, which is also the shape that suits a GPU. As the matrix
is symmetric, its SVD is its eigendecomposition, which CUDA does for a whole batch; it does an SVD one by one.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.engine.algebra import gram

RANK_TOLERANCE = 1e-6


class Components(NamedTuple):
    """Largest first. Components beyond the numerical rank are all zero."""

    singular: Tensor  # [batch, components]
    scores: Tensor  # [batch, components, samples]; the score furthest from zero is positive

    def duals(self) -> Tensor:
        """[batch, components, samples]: each one's loadings are this mix of the samples."""
        inverse = torch.where(self.singular > 0, self.singular.square().reciprocal(), 0)
        return self.scores * inverse.unsqueeze(2)

    def loadings(self, centred: Tensor) -> Tensor:
        """Unit-length [batch, components, genes], given the matrices that were decomposed."""
        return self.duals() @ centred.mT


def decompose(centred: Tensor, most: int | None = None) -> Components:
    """The first `most` components, or all of them, of centred float64 [batch, genes, samples]."""
    if centred.shape[1] >= centred.shape[2]:
        return of_kernel(gram(centred.mT), most)
    singular, vectors = _singular(gram(centred), most)
    return _settled(singular, vectors @ centred)


def of_kernel(kernel: Tensor, most: int | None = None) -> Components:
    """The same from the centred samples' inner products, [batch, samples, samples], read below the diagonal."""
    singular, vectors = _singular(kernel, most)
    return _settled(singular, vectors * singular.unsqueeze(2))


def _singular(products: Tensor, most: int | None) -> tuple[Tensor, Tensor]:
    """The singular values of what `products` were made from, largest first, and their vectors as rows."""
    squares, vectors = torch.linalg.eigh(products)
    return squares.flip(1)[:, :most].clamp(min=0).sqrt(), vectors.mT.flip(1)[:, :most]


def _settled(singular: Tensor, scores: Tensor) -> Components:
    kept = singular > RANK_TOLERANCE * singular[:, :1]
    # Rounding must not choose between two extremes of equal size, so the earlier one counts.
    size = scores.abs()
    extreme = (size >= size.amax(2, keepdim=True) * (1 - 1e-6)).byte().argmax(2, keepdim=True)
    return Components(singular * kept, scores * (scores.gather(2, extreme).sign() * kept.unsqueeze(2)))
