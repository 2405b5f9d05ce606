"""`PCA`."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cage_torch.arrays import Matrix, as_tensor
from cage_torch.device import Compute, allocate
from cage_torch.engine.moments import centre_
from cage_torch.engine.pca import Components, decompose
from cage_torch.errors import InputError, require_count
from cage_torch.estimators.validation import compute_after_fit, validated


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Exact principal components, in float64. Missing values take their gene's training mean.

    Args:
        n_components: how many to keep, or None for all. Those beyond the numerical rank are dropped.
        scale: divide each gene by its standard deviation (n − 1), for the PCA of the correlations.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Attributes:
        components_: the loadings, [components, genes], of unit length. Each is signed so that its most
            extreme training score is positive.
        explained_variance_, explained_variance_ratio_, singular_values_: [components].
        mean_, scale_: [genes].

    Example:
        >>> from cage_torch import make_synthetic
        >>> PCA(n_components=3).fit_transform(make_synthetic(40, 100).to_frame()).shape
        (40, 3)
    """

    def __init__(self, n_components: int | None = None, scale: bool = False, device: str = "auto") -> None:
        self.n_components = n_components
        self.scale = scale
        self.device = device

    def fit(self, X: Matrix, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Matrix, y: Any = None) -> np.ndarray:
        return self._fit(X).scores[0].mT.cpu().numpy()

    def _fit(self, X: Matrix) -> Components:
        if self.n_components is not None:
            require_count("n_components", self.n_components)
        compute = Compute.choose(self.device)
        matrix = validated(self, X, compute, reset=True)
        if len(matrix) < 2:
            raise InputError("PCA needs at least two samples, but got n_samples = 1.")
        centred = allocate(matrix.shape, torch.float64, compute.device).copy_(matrix).mT[None]
        mean, sd = centre_(centred, missing=bool(matrix.sum().isnan()))
        scale = torch.where(sd > 0, sd, 1) if self.scale else torch.ones_like(sd)
        if self.scale:
            centred /= scale.unsqueeze(2)
        found = decompose(centred, self.n_components)
        self.n_components_ = self._n_features_out = int((found.singular > 0).sum())
        found = Components(*(part[:, : self.n_components_] for part in found))
        self.components_ = found.loadings(centred)[0].cpu().numpy()
        self.mean_, self.scale_ = mean[0].cpu().numpy(), scale[0].cpu().numpy()
        self.singular_values_ = found.singular[0].cpu().numpy()
        self.explained_variance_ = self.singular_values_**2 / (len(matrix) - 1)
        self.explained_variance_ratio_ = self.explained_variance_ / float((sd / scale).square().sum())
        return found

    def transform(self, X: Matrix) -> np.ndarray:
        """Scores, [samples, components], not whitened."""
        check_is_fitted(self)
        compute = compute_after_fit(self.device)
        mean, scale, loadings = (as_tensor(v, compute, "PCA") for v in (self.mean_, self.scale_, self.components_))
        standard = (validated(self, X, compute, reset=False) - mean).div_(scale).nan_to_num_(0)
        return (standard @ loadings.mT).cpu().numpy()

    def inverse_transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(X) @ self.components_ * self.scale_ + self.mean_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
