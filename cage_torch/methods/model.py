"""A fitted model with all that it takes to predict for new patients."""

import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.cohort.cohort import Cohort
from cage_torch.device import Compute
from cage_torch.errors import InputError, some
from cage_torch.methods.covariates import Encoding, encode
from cage_torch.methods.predictor import Predictor
from cage_torch.methods.scale import Scale
from cage_torch.methods.training import Table, TrainingSet
from cage_torch.transform import Transform

MARKED_GENES = 64


@dataclass(frozen=True, eq=False)
class Model:
    """Lives on the CPU, wherever it was fitted. Of two classes, the second is the positive one."""

    predictor: Predictor
    genes: pd.Index  # every training gene, in the predictor's order
    classes: list[Any]
    transform: Transform
    scale: Scale
    covariates: Encoding = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)  # the method, its settings and its cohort

    @property
    def needed(self) -> np.ndarray:
        """Which genes affect a prediction. Depth is summed over all of them."""
        needed = np.full(len(self.genes), self.transform.kind == "counts")
        needed[self.predictor.genes[self.predictor.coef != 0].numpy()] = True
        return needed

    def remember(self, expression: Tensor, training: TrainingSet) -> "Model":
        """Note the training set's class counts and profiles, against which later scores are judged."""
        marks = profile_marks(expression, np.flatnonzero(self.needed)[:MARKED_GENES])
        self.about["class_counts"] = np.bincount(training.labels).tolist()
        self.about["training_marks"] = sorted(marks[sample] for sample in training.samples)
        return self

    def was_trained_on(self, cohort: Cohort) -> np.ndarray:
        """Which samples have the very values that a training sample had."""
        position = cohort.find_genes(self.genes)[self.needed][:MARKED_GENES]
        return np.isin(profile_marks(cohort.expression, position), self.about["training_marks"]) & (len(position) > 2)

    def predict(
        self,
        data: Cohort | pd.DataFrame,
        *,
        allow_missing_genes: bool = False,
        allow_other_scale: bool = False,
        device: str = "auto",
    ) -> pd.DataFrame:
        """A `prediction` and a `probability_<class>` for each sample. Genes are matched by ID.

        A DataFrame has a row for each sample, and a column for each gene and covariate.
        """
        log_proba = self.log_proba(data, allow_missing_genes, allow_other_scale, Compute.choose(device), warnings.warn)
        index = data.samples.index if isinstance(data, Cohort) else data.index
        return prediction_table(log_proba, self.classes).set_index(index.rename("sample"))

    def log_proba(
        self,
        data: Cohort | pd.DataFrame,
        allow_missing_genes: bool,
        allow_other_scale: bool,
        compute: Compute,
        say: Callable[[str], None],
    ) -> np.ndarray:
        cohort = data if isinstance(data, Cohort) else self._cohort_of(data)
        aligned = self._align(cohort, allow_missing_genes)
        ids = cohort.samples.index
        if warning := self.scale.check(aligned, self.transform, ids, compute, "allow_other_scale", allow_other_scale):
            say(warning)
        covariates = encode(cohort.samples, self.covariates) if self.covariates else None
        return self.log_proba_aligned(aligned, covariates, compute)

    def log_proba_aligned(self, expression: Tensor, covariates: np.ndarray | None, compute: Compute) -> np.ndarray:
        """[samples, classes] for untransformed [samples, genes] in the model's own gene order."""
        used, predictor = self._compact
        used, predictor = used.to(expression.device), predictor.to(compute.device)

        def listed(values: Tensor) -> Tensor:
            return (values if len(used) == values.shape[1] else values.index_select(1, used)).to(compute.device)

        def work(part: slice) -> Tensor:
            # Only counts need a sample's other genes, for its depth.
            rows = expression[part]
            values = listed(self.transform(rows)) if self.transform.kind == "counts" else self.transform(listed(rows))
            table = Table(values.mT.to(torch.float64, copy=True, memory_format=torch.contiguous_format), compute)
            known = None if covariates is None else compute.tensor(covariates[part])
            return predictor.log_proba(predictor.scores(table, slice(None), known))

        each = 24 * predictor.genes.numel() + 8 * len(self.genes) * (self.transform.kind == "counts") + 1000
        return torch.cat(compute.in_chunks(work, len(expression), each)).cpu().numpy()

    @cached_property
    def _compact(self) -> tuple[Tensor, Predictor]:
        """The genes that the predictor lists, and the predictor on a table of just those."""
        used, renumbered = self.predictor.genes.unique(return_inverse=True)
        return used, replace(self.predictor, genes=renumbered)

    def _cohort_of(self, frame: pd.DataFrame) -> Cohort:
        if not isinstance(frame, pd.DataFrame):
            raise InputError("Genes are matched by ID, so pass a Cohort, or a DataFrame with genes as columns.")
        frame = frame.rename(columns=str)
        if not frame.columns.isin(self.genes).any() and frame.index.isin(self.genes).any():
            raise InputError("The DataFrame has the model's genes as rows, but they must be columns. Pass its `.T`.")
        genes = frame.loc[:, frame.columns.isin(self.genes) | [dtype.kind == "f" for dtype in frame.dtypes]]
        cohort = Cohort(
            torch.from_numpy(genes.to_numpy(np.float64, copy=True, na_value=np.nan)),
            genes.columns,
            frame.loc[:, frame.columns.isin(list(self.covariates))],
        )
        if cohort.expression.isinf().any():
            sample, gene = cohort.expression.isinf().nonzero()[0].tolist()
            raise InputError(f"Gene {genes.columns[gene]} is infinite in sample {frame.index[sample]}.")
        return cohort.merge_duplicate_genes()

    def _align(self, cohort: Cohort, allow_missing: bool) -> Tensor:
        """The cohort's values in the model's gene order, with NaN for absent genes."""
        position, needed = cohort.find_genes(self.genes), self.needed
        absent = needed & (position < 0)
        if absent.any() and (absent == needed).all():
            raise InputError(
                f"None of the model's {needed.sum():,} genes ({some(self.genes[needed], 3)}) is in the new "
                f"data ({some(cohort.genes, 3)}). Both must use the same kind of gene ID."
            )
        aligned = cohort.expression
        if not np.array_equal(position, np.arange(len(cohort.genes))):
            aligned = cohort.take_genes(position.clip(0)).expression
            aligned[:, torch.from_numpy(position < 0)] = torch.nan
        if allow_missing or not needed.any():
            return aligned
        remedy = "To go on with their training means in place of them, set allow_missing_genes=true."
        if absent.any():
            raise InputError(
                f"{absent.sum():,} of the model's {needed.sum():,} genes are missing from the new data: "
                f"{some(self.genes[absent], 5)}.\n{remedy}"
            )
        gaps = np.array([np.count_nonzero(np.isnan(row)) for row in aligned.numpy()]) - (position < 0).sum()
        sparse = gaps / max(1, (position >= 0).sum()) > (1 + self.scale.gaps) / 2
        if sparse.any():
            raise InputError(
                f"{sparse.sum():,} of {len(sparse):,} samples lack most of their values: "
                f"{some(cohort.samples.index[sparse], 5)}.\n{remedy}"
            )
        return aligned


def prediction_table(log_proba: np.ndarray, classes: list[Any], labels: np.ndarray | None = None) -> pd.DataFrame:
    """Each sample's prediction and probabilities and, given its true class, that and its log-loss."""
    names = np.array(classes, object)
    table = pd.DataFrame(np.exp(log_proba), columns=[f"probability_{name}" for name in classes])
    table.insert(0, "prediction", names[log_proba.argmax(1)])
    if labels is not None:
        table.insert(0, "label", names[labels])
        table["log_loss"] = -log_proba[np.arange(len(labels)), labels]
    return table


def profile_marks(expression: Tensor, genes: np.ndarray) -> list[str]:
    """A short hash of each sample's values of these genes, from which the values cannot be had."""
    values = expression[:, torch.tensor(genes, device=expression.device)].float().nan_to_num(0).cpu().numpy()
    return [hashlib.sha256(row.tobytes()).hexdigest()[:12] for row in values]
