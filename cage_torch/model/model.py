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
from cage_torch.errors import InputError, require_count
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.panel.formula import Formula
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.model.alignment import (
    FEWEST_SAMPLES,
    fit_to_mix,
    member_scores,
    on_scale,
    own_transform,
    require_enough,
)
from cage_torch.model.check import Inspection
from cage_torch.model.covariate_check import Range, check_covariates, learn_ranges
from cage_torch.model.covariates import Encoding, encode
from cage_torch.model.finding import Finding
from cage_torch.model.formula import formula_table
from cage_torch.model.handling import Handling, Prevalence
from cage_torch.model.landmarks import Landmarks
from cage_torch.model.logged import logged_counts
from cage_torch.model.matching import cohort_of_frame, in_model_order, require_depth
from cage_torch.model.reasons import give_reasons
from cage_torch.model.scale import Scale, surveyed
from cage_torch.model.transform import Transform
from cage_torch.naming import option
from cage_torch.outcomes.classes.decision import Decision
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome
from cage_torch.threads import ONE_BLAS_THREAD

MARKED_GENES = 64
MOST_REASONS = 1000
ONE_STRATUM = 0.9


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model, as `load_model` and `Study.model` give it. It lives on the CPU, wherever it was fitted.

    Attributes:
        genes: every training gene's ID.
        classes: the classes' names. From a study of two, the positive one is last.
        about: the method, its settings and its cohort. For an aligned model, `alignment` says what was assumed.
    """

    predictor: LinearPredictor
    genes: pd.Index
    outcome: Outcome
    transform: Transform
    scale: Scale
    training_counts: Sequence[int]  # of each stratum
    null_prediction: Sequence[float]  # [columns], with no genes
    training_marks: Sequence[str] = ()
    sketch: Sketch | None = None  # by which a study's model knows its patients, even when measured again
    covariates: Encoding = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    landmarks: Landmarks | None = None
    covariate_ranges: dict[str, Range] = field(default_factory=dict)

    @classmethod
    @ONE_BLAS_THREAD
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
        reference: np.ndarray | None = None,
    ) -> "Model":
        """Add to a predictor what is known of its training samples. `expression` is untransformed.

        If they were aligned to some of their number, those are the `reference`, whose scale new samples must have.
        """
        if isinstance(predictor, Formula):
            if (steady := predictor.references) is not None:
                transform = transform.by_references(steady.genes.cpu(), steady.levels.cpu())
            predictor = predictor.plain()
        predictor = predictor.to("cpu")
        on_its_scale = training if reference is None else training.take(np.isin(training.samples, reference))
        raw, strata = surveyed(expression, on_its_scale.samples, on_its_scale.strata)
        transform = transform.with_reference(raw)
        values = transform(raw)
        scale = Scale.of(raw, values, transform)
        model = cls(
            predictor=predictor,
            genes=genes,
            outcome=training.outcome,
            transform=transform,
            scale=scale,
            landmarks=Landmarks.of(raw, values, strata, scale, predictor),
            training_counts=list(training.outcome.count(training.targets).values()),
            null_prediction=training.null_prediction().tolist(),
            covariates=covariates,
            covariate_ranges=learn_ranges(training.covariates, covariates),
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
        """Which genes a prediction cannot do without."""
        needed = self._scored | self.transform.needs_every_gene
        needed[self.transform.reference_genes] = True
        return needed

    @property
    def _scored(self) -> np.ndarray:
        scored = np.zeros(len(self.genes), bool)
        scored[self.predictor.genes[self.predictor.coef != 0].numpy()] = True
        return scored

    def was_trained_on(self, cohort: Cohort | pd.DataFrame) -> np.ndarray:
        """Which samples have the very values that a training sample had, or look like one of its replicates."""
        cohort = self._as_cohort(cohort)
        position = cohort.find_genes(self.genes)[self.needed][:MARKED_GENES]
        seen = np.isin(_profile_marks(cohort.expression, position), self.training_marks) & (len(position) > 2)
        if self.sketch is None:
            return seen
        expression = in_model_order(cohort, self.genes, self.needed, usual_gaps=1, allow_missing=True)
        return self.sketch.recognises(self.transform(expression).numpy(), seen)

    def predict(
        self,
        data: Cohort | pd.DataFrame,
        *,
        align: bool = False,
        prevalence: Prevalence = None,
        threshold: float | None = None,
        reasons: int = 0,
        allow_missing_genes: bool = False,
        allow_other_scale: bool = False,
        device: str = "auto",
    ) -> pd.DataFrame:
        """Predict for new patients. Genes are matched by ID, so their order and any others do not matter.

        Args:
            data: a `Cohort`, or a DataFrame with a row for each sample and a column for each gene and
                covariate. Values are in the units of the training data; the model applies its own transform.
            align: first bring the cohort onto the training scale, as `aligned_to` does. The result's
                `attrs["alignment"]` then says what was assumed. Without it, no patient's prediction depends on another.
            prevalence: the positive class's share among such patients, or a dict with each class's. Probabilities
                are restated for it and, with `align`, it is taken as the cohort's case mix.
            threshold: the probability above which the positive class is called, in place of the model's own.
            reasons: how many of each patient's main genes to name, as `reason_1`, `reason_2` and so on. With
                `baseline` and `pull_of_the_rest`, their `pull_1`, `pull_2` and so on sum to the log-odds `score`.
            allow_missing_genes: let training means stand in for absent genes, in place of stopping.
            allow_other_scale: warn of a cohort that fails the checks, in place of stopping.
            device: "auto", "cpu", "cuda" or "cuda:N".

        Returns:
            A row for each sample, with its `prediction` and a `probability_<class>` for each class. For
            survival, it has a `risk_score`, a `risk_group` and `survival_at_<horizon>`; for a measurement, a
            `prediction` with the `low` and `high` ends of its interval.

        Example:
            >>> from cage_torch import evaluate, make_synthetic
            >>> cohort = make_synthetic(40, 100)
            >>> model = evaluate(cohort, "label", repeats=1, permutations=0).model
            >>> list(model.predict(cohort.to_frame()[:3]))
            ['prediction', 'probability_control', 'probability_case']
        """
        cohort = self._as_cohort(data)
        handling = Handling(align, prevalence if align else None, allow_missing_genes, allow_other_scale)
        decision = Decision(threshold=threshold, prevalence=None if align else prevalence)
        model, predicted = self.predict_cohort(cohort, handling, Compute.choose(device), Console(), decision)
        index = cohort.samples.index
        table = model.tabulate(cohort, predicted, reasons)
        table = table.set_axis(index if index.nlevels > 1 else index.rename("sample"))
        if align:
            table.attrs["alignment"] = model.about["alignment"]
        return table

    def aligned_to(
        self,
        data: Cohort | pd.DataFrame,
        *,
        prevalence: Prevalence = None,
        allow_missing_genes: bool = False,
        allow_other_scale: bool = False,
    ) -> "Model":
        """This model for another lab or platform, whose later patients it then predicts one at a time.

        Args:
            data: ten or more samples from there, in any units. Their labels are not used.
            prevalence: their case mix, which is otherwise estimated: the share of the last of two `classes`, or a
                dict with a share for each class.
            allow_missing_genes: as for `predict`.
            allow_other_scale: as for `predict`.

        Example:
            >>> from cage_torch import evaluate, make_synthetic
            >>> cohort = make_synthetic(40, 100)
            >>> model = evaluate(cohort, "label", repeats=1, permutations=0).model
            >>> elsewhere = cohort.to_frame() * 2 + 5
            >>> len(model.aligned_to(elsewhere, prevalence=0.5).predict(elsewhere[:1]))
            1
        """
        handling = Handling(True, prevalence, allow_missing_genes, allow_other_scale)
        return self.predict_cohort(self._as_cohort(data), handling, Compute.choose("cpu"), Console())[0]

    def formula(self) -> pd.DataFrame:
        """A panel's whole formula, as in panel.csv.

        Example:
            >>> from cage_torch import evaluate, make_synthetic
            >>> study = evaluate(make_synthetic(40, 100), "label", experiment="panel", model={"n_genes": 2}, repeats=1)
            >>> study.model.formula()["kind"].tolist()
            ['intercept', 'gene', 'gene', 'threshold']
        """
        return formula_table(self)

    def tabulate(self, cohort: Cohort, predicted: np.ndarray, reasons: int) -> pd.DataFrame:
        """This model's predictions of the cohort as the user's columns, with so many `reasons` for each."""
        require_count(option("reasons"), reasons, 0, MOST_REASONS)
        table = self.outcome.tabulate(predicted)
        if not reasons:
            return table
        expression = in_model_order(cohort, self.genes, self._scored, usual_gaps=1, allow_missing=True)
        covariates = encode(cohort.samples, self.covariates) if self.covariates else None
        return pd.concat([table, give_reasons(self, expression, covariates, predicted, reasons)], axis=1)

    def _deciding(self, decision: Decision) -> "Model":
        outcome = self.outcome
        decision.check(outcome.stratum_names if isinstance(outcome, Classes) else [])
        if decision.is_learned:
            setting = option(f"decision.{decision.rules[0]}")
            raise InputError(
                f"{setting} is met by a threshold that is learned in training, so give it to the study. A saved "
                f"model takes another threshold by {option('decision.threshold')}."
            )
        if decision == Decision() or not isinstance(outcome, Classes):
            return self
        shares = np.exp(self.null_prediction)
        point = decision.applied_to(outcome.point, outcome.stratum_names, shares)
        return replace(self, outcome=replace(outcome, point=point))

    def _as_cohort(self, data: Cohort | pd.DataFrame) -> Cohort:
        return data if isinstance(data, Cohort) else cohort_of_frame(data, self.genes, list(self.covariates))

    def predict_cohort(
        self, cohort: Cohort, handling: Handling, compute: Compute, console: Console, decision: Decision | None = None
    ) -> tuple["Model", np.ndarray]:
        """Match, then check or align. Gives the model that was used, and its [samples, columns]."""
        expression = in_model_order(
            cohort,
            self.genes,
            self._scored if handling.align else self.needed,
            usual_gaps=self.scale.gaps,
            allow_missing=handling.allow_missing_genes,
            references=() if handling.align else self.transform.reference_genes,
        )
        check_covariates(cohort.samples, self.covariates, self.covariate_ranges, handling, console)
        covariates = encode(cohort.samples, self.covariates) if self.covariates else None
        self.check(expression, covariates, cohort.samples.index, handling, console)
        model = self._aligned(expression, covariates, handling) if handling.align else self
        if handling.align:
            console.say(model.about["alignment"])
        model = model._deciding(decision or Decision())
        return model, model.predict_matrix(expression, covariates, compute)

    @ONE_BLAS_THREAD
    def check(
        self, expression: Tensor, covariates: np.ndarray | None, ids: pd.Index, handling: Handling, console: Console
    ) -> None:
        """Stop, or warn, if untransformed [samples, genes] in the model's order cannot be handled as is asked."""
        if handling.align:
            require_enough(len(expression), handling)
            finding = self._unalignable(expression, handling)
        else:
            finding = self._off_scale(expression, covariates, ids, handling)
        if finding is None:
            return
        if len(expression) < FEWEST_SAMPLES and handling.option("align", True) in finding.remedy:
            finding = finding._replace(remedy=f"{finding.remedy} That takes {FEWEST_SAMPLES} or more of its samples.")
        finding.report(console, handling)

    def _unalignable(self, raw: Tensor, handling: Handling) -> Finding | None:
        if self.landmarks is None:
            return None
        inspection = self._inspect(raw, own_transform(raw, self.transform)(raw), handling)
        return inspection.finding_if_aligned()

    def _off_scale(
        self, raw: Tensor, covariates: np.ndarray | None, ids: pd.Index, handling: Handling
    ) -> Finding | None:
        require_depth(raw, self.transform, self.genes, ids)
        if logged := logged_counts(raw, self.transform, self.scale, ids, handling):
            return logged
        values, landmarks = self.transform(raw), self.landmarks
        if landmarks is None:
            return self.scale.finding(raw, values, self.transform, ids, handling)

        def change_without(shift: np.ndarray) -> float:
            moved = values.index_add(1, landmarks.genes, -torch.from_numpy(shift).to(values).expand(len(values), -1))
            return self.outcome.difference(*(self._predict_values(each, covariates) for each in (values, moved)))

        return self._inspect(raw, values, handling).finding(ids, change_without)

    def _inspect(self, raw: Tensor, values: Tensor, handling: Handling) -> Inspection:
        assert self.landmarks is not None
        return Inspection(raw, values, self.genes, self.transform, self.scale, self.landmarks, handling)

    def _predict_values(self, values: Tensor, covariates: np.ndarray | None) -> np.ndarray:
        return self.predictor.from_scores(member_scores(self.predictor, values, covariates)).numpy()

    def _aligned(self, raw: Tensor, covariates: np.ndarray | None, handling: Handling) -> "Model":
        if handling.prevalence is None and self._is_one_stratum_on_scale(raw, covariates, handling):
            said = "Not aligned: the cohort is on the training scale already, and nearly all of one class."
            return replace(self, about=self.about | {"alignment": said})

        transform = own_transform(raw, self.transform)
        values = transform(raw)
        scale = Scale.of(raw, values, transform)
        predictor = on_scale(self.predictor, self.scale, scale)
        scores = member_scores(predictor, values, covariates)
        predictor, mix, predicted = fit_to_mix(
            predictor, scores, self.outcome, self.training_counts, handling.prevalence
        )
        few, strata = surveyed(raw, np.arange(len(raw)), self.outcome.predicted_strata(predicted))
        said = f"Aligned {len(raw):,} samples to the training scale, gene by gene. {mix.assumption}"
        if mix.shares is not None and handling.prevalence is None:
            said += f" That assumes that no class is absent. If you know the mix, set {handling.option('prevalence')}."
        return replace(
            self,
            predictor=predictor,
            outcome=self.outcome.assuming(
                mix, np.array(self.training_counts), keep_population=handling.prevalence is None
            ),
            transform=transform,
            scale=scale,
            landmarks=Landmarks.of(few, transform(few), strata, scale, predictor),
            about=self.about | {"alignment": said},
        )

    def _is_one_stratum_on_scale(self, expression: Tensor, covariates: np.ndarray | None, handling: Handling) -> bool:
        """Standardising such a cohort would split it in two, and it has no need of that."""
        values = self.transform(expression)
        if self.landmarks is None or not self.classes or self._inspect(expression, values, handling).shift.size:
            return False
        calls = self._predict_values(values, covariates).argmax(1)
        return bool(np.bincount(calls).max() >= ONE_STRATUM * len(calls))

    def predict_matrix(self, expression: Tensor, covariates: np.ndarray | None, compute: Compute) -> np.ndarray:
        """[samples, columns], for untransformed [samples, genes] in the model's own gene order, unchecked."""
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
        return self.outcome.restate(torch.cat(compute.in_chunks(work, len(expression), each)).cpu().numpy())

    @cached_property
    def _compact(self) -> tuple[Tensor, LinearPredictor]:
        return self.predictor.compact()


def _profile_marks(expression: Tensor, genes: np.ndarray) -> list[str]:
    """A short hash of each sample's values of these genes, from which the values cannot be had."""
    values = expression[:, torch.tensor(genes, device=expression.device)].float().nan_to_num(0).cpu().numpy()
    return [hashlib.sha256(row.tobytes()).hexdigest()[:12] for row in values]
