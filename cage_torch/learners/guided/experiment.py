"""The recommended model: evaluated, tested against chance, then fitted to all samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from cage_torch.learners.experiment import Account, Context, Experiment, Findings
from cage_torch.learners.learner import Contender, Entry, Fit
from cage_torch.outcomes.continuous.outcome import Continuous
from cage_torch.outcomes.survival.outcome import Survival
from cage_torch.wording import plural, series

GUIDED = Entry("guided_subsets", "Guided subsets")


@dataclass
class GuidedExperiment(Experiment):
    plan: ClassVar[Mapping[str, Any]] = {"repeats": 5}
    weighs_classes_equally = True

    n_candidates: int = 10
    inner_repeats: int = 2

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.guided.learner import Guided

        values = len(context.genes) * len(context.roster)
        learner = Guided(self.n_candidates, self.inner_repeats)
        return [Contender(GUIDED, learner, sets_at_once=max(1, min(25, 10**8 // values)))]

    def explore(self, context: Context, final: Fit | None) -> Findings:
        family = context.training.outcome.family()
        drawn = "each were drawn in proportion to ridge and to reweighted ridge coefficients. The two kinds"
        if final is not None and "whole" in final.extras["guides"]:
            drawn = (
                "were drawn in proportion to reweighted ridge coefficients. These and one ridge regression on up to "
                "5,000 of the most variable genes"
            )
        methods = [
            f"We averaged ridge {family.regressions} on subsets of standardised, winsorised genes. In each fold of "
            f"{plural(self.inner_repeats, 'five-fold partition')} of the training set, genes were screened by a t "
            f"statistic, and {self.n_candidates} subsets {drawn} were weighted, and their mean score was calibrated, "
            "on out-of-fold predictions."
        ]
        if len(context.training.outcome.effect_names) > 1:
            methods.append("Each class was fitted against the rest, and the scores were combined by a softmax.")
        if context.covariates:
            methods.append(f"Every regression also included {series(context.covariates)}.")
        return Findings(Account(methods))


@dataclass
class ClassifyExperiment(GuidedExperiment):
    name = "classify"
    title = "Guided-subset classification"


@dataclass
class SurvivalExperiment(GuidedExperiment):
    name = "survival"
    title = "Guided-subset survival"
    outcome_type = Survival


@dataclass
class RegressionExperiment(GuidedExperiment):
    name = "regression"
    title = "Guided-subset regression"
    outcome_type = Continuous
