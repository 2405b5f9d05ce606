"""Random-subset model averaging, at each subset size, beside its own candidates."""

from dataclasses import dataclass, field, replace
from typing import Any

from cage_torch.errors import InputError, listed
from cage_torch.evaluation.evaluate import Contender, Evaluator
from cage_torch.experiments.console import Console
from cage_torch.experiments.study import Study, evaluate_and_fit
from cage_torch.io.results import Results
from cage_torch.methods.averaging import Averaging


@dataclass
class AveragingStudy(Study):
    name = "averaging"

    subset_size: Any = field(default_factory=lambda: [50, 100, 150])
    saved_size: int | None = None
    n_candidates: int = 50
    weighting: str = "equal"
    l2: float = 1.0

    def run(self, evaluator: Evaluator, console: Console) -> Results:
        methods = [Averaging(size, self.n_candidates, self.weighting, self.l2) for size in listed(self.subset_size)]
        if not methods:
            raise InputError("model.subset_size needs at least one size.")
        # The saved size is fixed beforehand. Picking the best-scoring one would flatter it.
        sizes = sorted({method.subset_size for method in methods})
        saved = sizes[(len(sizes) - 1) // 2] if self.saved_size is None else self.saved_size
        genes = len(evaluator.task.cohort.genes)
        if sizes[-1] > genes:
            console.say(f"The cohort has {genes:,} genes, so a larger subset is all of them.")
        contenders = [
            Contender("random_subsets", replace(methods[0], subset_size=size), {"subset_size": size})
            for size in dict.fromkeys(min(size, genes) for size in (saved, *sizes))
        ]
        results = evaluate_and_fit(evaluator, contenders, console)
        results.facts["sizes"] = sorted(each.setting["subset_size"] for each in contenders)
        return results
