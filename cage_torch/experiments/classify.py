"""The recommended model: evaluated, tested against chance, then fitted to all samples."""

from dataclasses import dataclass

from cage_torch.evaluation.baselines import COVARIATES_ONLY
from cage_torch.evaluation.evaluate import Contender, Evaluator
from cage_torch.experiments.console import Console
from cage_torch.experiments.study import Study, evaluate_and_fit
from cage_torch.io.results import Results
from cage_torch.methods.guided import Guided


@dataclass
class ClassifyStudy(Study):
    name = "classify"
    two_classes = False

    n_candidates: int = 10
    inner_repeats: int = 2

    def run(self, evaluator: Evaluator, console: Console) -> Results:
        task = evaluator.task
        at_once = max(1, min(25, 10**8 // task.cohort.expression.numel()))
        contenders = [Contender("guided_subsets", Guided(self.n_candidates, self.inner_repeats), {}, at_once)]
        if task.covariates is not None:
            contenders.append(Contender(COVARIATES_ONLY, Guided(1, self.inner_repeats, use_genes=False)))
        return evaluate_and_fit(evaluator, contenders, console)
