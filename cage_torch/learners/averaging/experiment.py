"""Random-subset model averaging, at each subset size, beside its own candidates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from cage_torch.errors import InputError, listed, require_count
from cage_torch.learners.experiment import Account, Context, Experiment, Findings, Results
from cage_torch.learners.learner import Contender, Entry, Fit, Role
from cage_torch.naming import option
from cage_torch.wording import plural, series

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture

ENSEMBLE, SINGLE_CANDIDATE = "random_subsets", "single_candidate"
WEIGHTINGS = {
    "equal": "equal weights",
    "aic": "Akaike weights",
    "cv": "the weights that minimised five-fold cross-validated log-loss within the training set",
}


@dataclass
class AveragingExperiment(Experiment):
    name = "averaging"
    title = "Random-subset model averaging"
    plan: ClassVar[Mapping[str, Any]] = {"scheme": "holdout", "repeats": 30}
    two_classes_only = True
    takes_covariates = False
    reports_sd = True

    subset_size: Any = field(default_factory=lambda: [50, 100, 150])
    saved_size: int | None = None
    n_candidates: int = 50
    weighting: str = "equal"
    l2: float = 1.0

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.averaging.learner import Averaging

        contenders = []
        for size in self._sizes(len(context.genes)):
            setting = {"subset_size": size}
            ensemble = Entry(ENSEMBLE, f"Ensemble, {size} genes", Role.OWN, setting)
            single = Entry(SINGLE_CANDIDATE, f"Single candidate, {size} genes", Role.VARIANT, setting)
            learner = Averaging(size, self.n_candidates, self.weighting, self.l2)
            contenders.append(Contender(ensemble, learner, variant=single))
        if max(listed(self.subset_size)) > len(context.genes):
            context.console.say(f"The cohort has {len(context.genes):,} genes, so a larger subset is all of them.")
        return contenders

    def _sizes(self, genes: int) -> list[int]:
        """The saved size comes first. It is fixed beforehand, since picking the best-scoring one would flatter it."""
        for size in listed(self.subset_size):
            require_count("subset_size", size, most=10_000)
        sizes = sorted(set(listed(self.subset_size)))
        if not sizes:
            raise InputError(f"{option('model.subset_size')} needs at least one size.")
        saved = sizes[(len(sizes) - 1) // 2] if self.saved_size is None else self.saved_size
        return list(dict.fromkeys(min(size, genes) for size in (saved, *sizes)))

    def explore(self, context: Context, final: Fit | None) -> Findings:
        sizes = self._sizes(len(context.genes))
        penalty = f"with a ridge penalty of {self.l2:g}"
        if not self.l2:
            penalty = "without a penalty (or at a ridge of 0.001 where separated)"
        methods = [
            f"Following Rahardiantoro et al. (2019), we fitted {plural(self.n_candidates, 'logistic regression')} "
            f"{penalty} on random subsets of {series(sorted(sizes))} standardised genes, and averaged their "
            f"probabilities with {WEIGHTINGS[self.weighting.strip().lower()]}.",
            f"The subset size of the final model, {sizes[0]}, was fixed in advance.",
        ]
        caveat = "Random subsets include a gene only by luck, so this ranking is rough."
        return Findings(Account(methods, subject=f"the {sizes[0]}-gene ensemble's", gene_caveat=caveat))

    def remarks(self, results: Results) -> list[str]:
        metrics = results.tables["metrics"]
        effective = results.main.rows(metrics)["effective_models"].mean()
        lines = [
            f"Effective number of models: {effective:.1f} of {self.n_candidates}. "
            f"The saved model has {results.main.setting['subset_size']} genes a subset."
        ]
        if separated := int(metrics["separated"].sum()):
            lines.append(f"{separated:,} candidate fits were separated, and took a small ridge.")
        return lines

    def figures(self, results: Results) -> list[Picture]:
        from cage_torch.learners.averaging.figures import against_candidates, by_subset_size

        return [against_candidates(results), by_subset_size(results)]
