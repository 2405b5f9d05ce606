"""CAGE: five ways to choose features, with the choice among them made inside the training cohort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cage_torch.errors import InputError, listed, require_count, some
from cage_torch.folds import Stream, generator
from cage_torch.learners.experiment import Account, Context, Experiment, Findings, Results
from cage_torch.learners.gene_lists import listed_genes
from cage_torch.learners.learner import Contender, Entry, Fit
from cage_torch.naming import option
from cage_torch.wording import plural, series

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture

CHOICE, CURVE = Entry("cage", "CAGE's choice"), "cage_curve"
METHOD_TITLES = {
    "ranked_genes": "ranked genes",
    "covariance_pcs": "covariance components",
    "ranked_covariance_pcs": "ranked covariance components",
    "correlation_pcs": "correlation components",
    "ranked_correlation_pcs": "ranked correlation components",
}
SAMPLES_AT_ONCE = 400


@dataclass
class CageExperiment(Experiment):
    name = "cage"
    title = "CAGE feature selection"
    two_classes_only = True
    takes_covariates = False
    own_tables: ClassVar[Mapping[str, Sequence[str]]] = {
        "components": ("component", "explained_variance_ratio"),
        "scores": ("sample", "label", "part"),
    }
    # The intercept-only model is the curves' point M = 0.
    null_details: ClassVar[Mapping[str, Any]] = {"method": "intercept_only", "n_features": 0, "status": "converged"}

    method: str | None = None
    n_features: int | None = None
    max_features: int = 50
    inner_folds: int = 5
    n_probes: int | None = None
    probes: Any = None
    probe_file: str | None = None

    @property
    def input_files(self) -> list[str]:
        return listed(self.probe_file)

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.cage.learner import Cage

        probes = self._chosen_probes(context)
        if probes is not None:
            context.console.say(f"Using {len(probes):,} of the probes.")
        learner = Cage(self.method, self.n_features, self.max_features, self.inner_folds, probes)
        # A CPU takes long enough over one large split for that to be worth reporting.
        return [Contender(CHOICE, learner, sets_at_once=max(1, SAMPLES_AT_ONCE // len(context.roster)))]

    def _chosen_probes(self, context: Context) -> np.ndarray | None:
        """Their positions, or None for all."""
        positions = np.arange(len(context.genes))
        if self.probes is not None or self.probe_file is not None:
            wanted = listed_genes(self.probes, self.probe_file)
            positions = context.find_genes(wanted)
            if (positions < 0).any() or len(wanted) == 0:
                raise InputError(
                    f"{(positions < 0).sum():,} of the {len(wanted):,} listed probes are not in the cohort: "
                    f"{some(wanted[positions < 0])}. Its IDs look like {some(context.genes, 3)}."
                )
        if self.n_probes is not None:
            require_count(option("model.n_probes"), self.n_probes)
            positions = generator((context.seed,), Stream.GENES).permutation(positions)[: self.n_probes]
        return None if len(positions) == len(context.genes) else np.sort(positions)

    def explore(self, context: Context, final: Fit | None) -> Findings:
        from cage_torch.learners.cage.components import component_tables

        assert final is not None
        probes = self._chosen_probes(context)
        validated = len(context.training.samples) < len(context.roster)
        account = Account(
            self._methods(final.details, len(context.genes if probes is None else probes)),
            subject="the model's" if validated else "with the choice made anew in each split, the",
            findings=[self._choice(final)],
        )
        return Findings(account, component_tables(context, probes))

    def _methods(self, chosen: Mapping[str, Any], probes: int) -> list[str]:
        method = METHOD_TITLES[chosen["method"]]
        tried = list(METHOD_TITLES.values()) if self.method in (None, "auto") else [method]
        sizes = f"M = {self.n_features}" if self.n_features else f"M = 1 to {self.max_features}"
        sentences = [
            f"Following Thompson's CAGE (2023), we fitted unpenalised logistic regressions on the first {sizes} "
            f"features, from {plural(probes, 'probe')}, among {series(tried)}. Features were ranked by the training "
            "loss of a one-predictor logistic regression."
        ]
        if "cv_log_loss" in chosen:
            sentences.append(
                f"The final model ({method}, M = {chosen['n_features']}) was chosen among the fits that were not "
                f"separated, by {self.inner_folds}-fold cross-validation within the training set, with ranking and "
                "principal components redone in each fold, and the fewest features preferred among near ties."
            )
        return sentences

    def _choice(self, final: Fit) -> str:
        chosen = final.details
        how = "Cross-validation in the training cohort chose" if "cv_log_loss" in chosen else "The model uses"
        text = f"{how} {METHOD_TITLES[chosen['method']]} with M = {chosen['n_features']}."
        if chosen["status"] != "converged" or not chosen.get("eligible", True):
            return (
                f"{text} That fit separates the classes, in the cohort or in a fold, so its probabilities are "
                "overconfident."
            )
        assert final.variants is not None and final.variants.details is not None
        choices = [point for point in final.variants.details if self.n_features in (None, point["n_features"])]
        ruled_out = sum(not point.get("eligible", True) for point in choices)
        if 2 * ruled_out > len(choices):
            return f"{text} Of {len(choices)} choices, {ruled_out} were ruled out, as they separate the classes."
        return text

    def figures(self, results: Results) -> list[Picture]:
        from cage_torch.drawing.charts import scree_picture
        from cage_torch.learners.cage.figures import loss_curves

        return [loss_curves(results), scree_picture(results.tables["components"]["explained_variance_ratio"])]
