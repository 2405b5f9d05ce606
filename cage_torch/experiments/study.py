"""What every study is, and the steps that most of them share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from cage_torch.evaluation.evaluate import Contender, Evaluator
from cage_torch.experiments.console import Console
from cage_torch.io.results import Results


class Study(ABC):
    """A study's settings, which a config calls `model`, and what it does with them."""

    name: ClassVar[str]
    two_classes: ClassVar[bool] = True

    @abstractmethod
    def run(self, evaluator: Evaluator, console: Console) -> Results: ...


def evaluate_and_fit(evaluator: Evaluator, contenders: list[Contender], console: Console, save: bool = True) -> Results:
    """Evaluate the contenders, then refit the first on all samples. Of several shards, the first does that."""
    with console.progress("Fitting splits") as progress:
        tables = evaluator.evaluate(contenders, progress)
    main = contenders[0]
    model = evaluator.model(main) if save and evaluator.plan.shard == 0 else None
    facts: dict[str, Any] = {"main": {"model": main.name, **main.setting}}
    if model is not None:
        facts["final_fit"] = evaluator.fit_whole(main).details
    return Results(tables, facts, model)
