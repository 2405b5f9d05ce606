"""`PanelClassifier`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from cage_torch.arrays import Matrix, Vector
from cage_torch.cohort.frames import flat_ids
from cage_torch.errors import InputError, some
from cage_torch.estimators.base import Classifier
from cage_torch.learners.gene_lists import listed_genes
from cage_torch.learners.learner import Fit, Learner
from cage_torch.learners.panel.learner import Panel


class PanelClassifier(Classifier):
    """A few genes and a formula, chosen to reproduce the recommended model. It takes any number of classes.

    Args:
        n_genes: the panel's size, forced genes included. None takes the smallest, up to 50, that does about as
            well as the best in inner folds.
        random_state: draws the inner folds and the guided model's subsets.
        device: "auto", "cpu", "cuda" or "cuda:N".
        covariates: columns of `X` that enter the formula: names in a DataFrame, else positions.
        forced: genes that the panel must hold: names in a DataFrame, else positions among the genes.
        allowed: the only other genes that it may hold.
        value_transform, allow_other_scale: as for `GuidedSubsetClassifier`.

    Attributes:
        n_genes_: the panel's size.
        formula_: the whole formula, as in panel.csv.
        coef_: [1, genes] for two classes, else [classes, genes]; zero outside the panel.
        references_: for counts, the positions of the genes that they are normalised by; else none.
        model_: a `Model`, whose `predict` needs only the panel's genes and the references.

    Example:
        >>> from cage_torch import make_synthetic
        >>> cohort = make_synthetic(40, 100)
        >>> X, y = cohort.to_frame(), cohort.samples["label"]
        >>> len(X.columns[PanelClassifier(n_genes=5, random_state=0).fit(X, y).get_support()])
        5
    """

    _multi_class = True

    def __init__(
        self,
        n_genes: int | None = None,
        random_state: Any = None,
        device: str = "auto",
        covariates: Sequence[str] | Sequence[int] | None = None,
        forced: Sequence[str] | Sequence[int] | None = None,
        allowed: Sequence[str] | Sequence[int] | None = None,
        value_transform: str = "auto",
        allow_other_scale: bool = False,
    ) -> None:
        self.n_genes = n_genes
        self.random_state = random_state
        self.device = device
        self.covariates = covariates
        self.forced = forced
        self.allowed = allowed
        self.value_transform = value_transform
        self.allow_other_scale = allow_other_scale

    def fit(self, X: Matrix, y: Vector, groups: Vector | None = None) -> Self:
        """Decide the transform, choose the panel, and fit it. The arguments are as for `GuidedSubsetClassifier`."""
        forced = [] if self.forced is None else self._positions("forced", X)
        self._panel = Panel(self.n_genes, forced, None if self.allowed is None else self._positions("allowed", X))
        super().fit(X, y, groups)
        covariates = list(self._covariate_columns())
        columns = X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(self.n_features_in_ + len(covariates))
        self._is_gene = np.array([name not in covariates for name in columns])
        return self

    def _positions(self, argument: str, X: Any) -> list[int]:
        genes, wanted = self._split(X)[0], listed_genes(getattr(self, argument))
        names = flat_ids(genes.columns) if isinstance(genes, pd.DataFrame) else pd.RangeIndex(np.shape(genes)[-1])
        positions = names.map(str).get_indexer_for(wanted)
        if (positions < 0).any():
            raise InputError(f"X has no column for these {argument} genes: {some(wanted.difference(names.map(str)))}.")
        if argument == "allowed" and len(wanted) == 0:
            raise InputError("`allowed` is empty. Leave it as None to allow every gene.")
        return positions.tolist()

    def _learner(self) -> Learner:
        return self._panel

    def _describe(self, fit: Fit) -> None:
        reference = self.model_.transform.reference
        self.n_genes_ = fit.details["n_genes"]
        self.coef_ = self.model_.predictor.net_coef(self.n_features_in_).numpy()
        self.references_ = np.empty(0, int) if reference is None else reference.genes.numpy()

    @property
    def formula_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.formula()

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which columns of `X` are the panel's genes, as a mask or as `indices`. Covariates and references are not."""
        check_is_fitted(self)
        mask = np.zeros(self._is_gene.shape, bool)
        mask[np.flatnonzero(self._is_gene)[self.model_.predictor.genes[0].numpy()]] = True
        return np.flatnonzero(mask) if indices else mask
