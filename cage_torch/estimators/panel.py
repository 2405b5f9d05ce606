"""`PanelClassifier`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from cage_torch.arrays import Matrix, Vector
from cage_torch.cohort.frames import flat_ids
from cage_torch.cohort.gene_ids import match_genes
from cage_torch.console import Console
from cage_torch.errors import InputError, some
from cage_torch.estimators.base import Classifier
from cage_torch.learners.gene_lists import allowed_among, listed_genes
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
        allowed: the only other genes that it may hold. Any that `X` lacks are named in a warning.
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
        self._panel = Panel(self.n_genes, self._forced(X), self._allowed(X))
        super().fit(X, y, groups)
        covariates = list(self._covariate_columns())
        columns = X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(self.n_features_in_ + len(covariates))
        self._is_gene = np.array([name not in covariates for name in columns])
        return self

    def _find(self, listed: object, X: Any) -> tuple[pd.Index, np.ndarray, pd.Index]:
        """The listed genes, their positions or -1, and all the genes of `X`."""
        genes, wanted = self._split(X)[0], listed_genes(listed)
        if not isinstance(genes, pd.DataFrame):
            numbers = pd.RangeIndex(np.shape(genes)[-1])
            return wanted, numbers.map(str).get_indexer_for(wanted), numbers
        names = flat_ids(genes.columns).map(str)
        return wanted, match_genes(wanted, names).position if len(wanted) else np.empty(0, int), names

    def _forced(self, X: Any) -> list[int]:
        if self.forced is None:
            return []
        wanted, positions, _ = self._find(self.forced, X)
        if (positions < 0).any():
            raise InputError(f"X has no column for these forced genes: {some(wanted[positions < 0])}.")
        return pd.unique(positions).tolist()

    def _allowed(self, X: Any) -> list[int] | None:
        if self.allowed is None:
            return None
        wanted, positions, names = self._find(self.allowed, X)
        if len(wanted) == 0:
            raise InputError("`allowed` is empty. Leave it as None to allow every gene.")
        allowed, remarks = allowed_among(wanted, positions, names)
        for remark in remarks:
            Console().warn(remark)
        return allowed

    def _learner(self) -> Learner:
        return self._panel

    def _describe(self, fit: Fit) -> None:
        self.n_genes_ = fit.details["n_genes"]
        self.coef_ = self.model_.predictor.net_coef(self.n_features_in_).numpy()
        self.references_ = np.array(self.model_.transform.reference_genes, int)

    @property
    def formula_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.formula()

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which columns of `X` are genes to measure, as a mask or as `indices`: the panel's, and any references."""
        check_is_fitted(self)
        mask = np.zeros(self._is_gene.shape, bool)
        measured = np.union1d(self.model_.predictor.genes[0].numpy(), self.references_)
        mask[np.flatnonzero(self._is_gene)[measured]] = True
        return np.flatnonzero(mask) if indices else mask
