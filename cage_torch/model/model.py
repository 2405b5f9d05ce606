"""A fitted model with all that it takes to predict for new patients."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.sketch import Sketch
from cage_torch.console import Console
from cage_torch.device import Compute
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.model.covariates import Encoding, encode
from cage_torch.model.matching import cohort_of_frame, in_model_order
from cage_torch.model.scale import Scale
from cage_torch.model.transform import Transform
from cage_torch.outcomes.outcome import Outcome

MARKED_GENES = 64


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model, as `load_model` and `Study.model` give it. It lives on the CPU, wherever it was fitted.

    Attributes:
        genes: every training gene's ID.
        classes: the classes' names. From a study of two, the positive one is last.
        about: the method, its settings and its cohort.
    """

    predictor: LinearPredictor
    genes: pd.Index
    outcome: Outcome
    transform: Transform
    scale: Scale
    training_counts: Sequence[int]  # of each stratum
    training_marks: Sequence[str] = ()
    sketch: Sketch | None = None  # by which a study's model knows its patients, even when measured again
    covariates: Encoding = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def assemble(
        cls,
        predictor: LinearPredictor,
        *,
        expression: Tensor,
        training: TrainingSet,
        genes: pd.Index,
        transform: Transform,
        covariates: Encoding,
        about: dict[str, Any],
    ) -> "Model":
        """Add to a predictor what is known of its training samples. `expression` is untransformed."""
        model = cls(
            predictor=predictor.to("cpu"),
            genes=genes,
            outcome=training.outcome,
            transform=transform,
            scale=Scale.of(expression, transform, training.samples),
            training_counts=list(training.outcome.count(training.targets).values()),
            covariates=covariates,
            about=about,
        )
        marks = _profile_marks(expression, np.flatnonzero(model.needed)[:MARKED_GENES])
        return replace(model, training_marks=sorted(marks[sample] for sample in training.samples))

    def __repr__(self) -> str:
        return f"Model({self.about.get('method')}: {self.needed.sum():,} of {len(self.genes):,} genes)"

    @property
    def classes(self) -> list[Any]:
        return list(getattr(self.outcome, "names", ()))

    @property
    def needed(self) -> np.ndarray:
        """Which genes affect a prediction. Depth is summed over all of them."""
        needed = np.full(len(self.genes), self.transform.kind == "counts")
        needed[self.predictor.genes[self.predictor.coef != 0].numpy()] = True
        return needed

    def was_trained_on(self, cohort: Cohort) -> np.ndarray:
        """Which samples have the very values that a training sample had, or look like one of its replicates."""
        position = cohort.find_genes(self.genes)[self.needed][:MARKED_GENES]
        seen = np.isin(_profile_marks(cohort.expression, position), self.training_marks) & (len(position) > 2)
        if self.sketch is None:
            return seen
        expression = in_model_order(cohort, self.genes, self.needed, usual_gaps=1, allow_missing=True)
        return seen | self.sketch.recognises(self.transform(expression).numpy())

    def predict(
        self,
        data: Cohort | pd.DataFrame,
        *,
        allow_missing_genes: bool = False,
        allow_other_scale: bool = False,
        device: str = "auto",
    ) -> pd.DataFrame:
        """Predict for new patients. Genes are matched by ID, so their order and any others do not matter.

        Args:
            data: a `Cohort`, or a DataFrame with a row for each sample and a column for each gene and
                covariate. Values are in the units of the training data; the model applies its own transform.
            allow_missing_genes: let training means stand in for absent genes, in place of stopping.
            allow_other_scale: warn of samples on another scale, in place of stopping.
            device: "auto", "cpu", "cuda" or "cuda:N".

        Returns:
            A row for each sample, with its `prediction` and a `probability_<class>` for each class.

        Example:
            >>> from cage_torch import evaluate, make_synthetic
            >>> cohort = make_synthetic(40, 100)
            >>> model = evaluate(cohort, "label", repeats=1, permutations=0).model
            >>> list(model.predict(cohort.to_frame()[:3]))
            ['prediction', 'probability_control', 'probability_case']
        """
        cohort = data if isinstance(data, Cohort) else cohort_of_frame(data, self.genes, list(self.covariates))
        predicted = self.predict_cohort(
            cohort,
            Compute.choose(device),
            Console(),
            allow_missing_genes=allow_missing_genes,
            allow_other_scale=allow_other_scale,
        )
        index = cohort.samples.index
        return self.outcome.tabulate(predicted).set_axis(index if index.nlevels > 1 else index.rename("sample"))

    def predict_cohort(
        self, cohort: Cohort, compute: Compute, console: Console, *, allow_missing_genes: bool, allow_other_scale: bool
    ) -> np.ndarray:
        """[samples, columns], as the outcome defines them, after matching and checking."""
        expression = in_model_order(
            cohort, self.genes, self.needed, usual_gaps=self.scale.gaps, allow_missing=allow_missing_genes
        )
        self.scale.check(expression, self.transform, cohort.samples.index, console, allowed=allow_other_scale)
        covariates = encode(cohort.samples, self.covariates) if self.covariates else None
        return self.predict_matrix(expression, covariates, compute)

    def predict_matrix(self, expression: Tensor, covariates: np.ndarray | None, compute: Compute) -> np.ndarray:
        """The same for untransformed [samples, genes] in the model's own gene order, unchecked."""
        used, predictor = self._compact
        used, predictor = used.to(expression.device), predictor.to(compute.device)

        def used_genes(values: Tensor) -> Tensor:
            return (values if len(used) == values.shape[1] else values.index_select(1, used)).to(compute.device)

        def work(part: slice) -> Tensor:
            if self.transform.kind == "counts":  # Only counts need a sample's other genes, for its depth.
                values = used_genes(self.transform(expression[part]))
            else:
                values = self.transform(used_genes(expression[part]))
            table = Table(values.mT.to(torch.float64, copy=True, memory_format=torch.contiguous_format), compute)
            known = None if covariates is None else compute.tensor(covariates[part])
            return predictor.predict(table, slice(None), known)

        each = 24 * predictor.genes.numel() + 8 * len(self.genes) * (self.transform.kind == "counts") + 1000
        return torch.cat(compute.in_chunks(work, len(expression), each)).cpu().numpy()

    @cached_property
    def _compact(self) -> tuple[Tensor, LinearPredictor]:
        """The genes that the predictor lists, and the predictor on a table of just those."""
        used, renumbered = self.predictor.genes.unique(return_inverse=True)
        return used, replace(self.predictor, genes=renumbered)


def _profile_marks(expression: Tensor, genes: np.ndarray) -> list[str]:
    """A short hash of each sample's values of these genes, from which the values cannot be had."""
    values = expression[:, torch.tensor(genes, device=expression.device)].float().nan_to_num(0).cpu().numpy()
    return [hashlib.sha256(row.tobytes()).hexdigest()[:12] for row in values]
