"""The kinds of outcome, by name."""

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError
from cage_torch.naming import option
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.continuous.outcome import Continuous
from cage_torch.outcomes.outcome import Outcome
from cage_torch.outcomes.question import Question
from cage_torch.outcomes.survival.outcome import Survival
from cage_torch.wording import series

OUTCOMES: dict[str, type[Outcome]] = {
    Classes.kind: Classes,
    Survival.kind: Survival,
    Continuous.kind: Continuous,
}


def kind_asked_for(cohort: Cohort, question: Question) -> type[Outcome]:
    """The kind of outcome, for an experiment that takes any."""
    return next((kind for kind in OUTCOMES.values() if kind.suits(cohort, question)), Classes)


def require_own_settings(kind: type[Outcome], question: Question) -> None:
    """A setting for another kind of outcome must not be ignored: the wrong question would be answered."""
    for other in OUTCOMES.values():
        for name in other.settings:
            if name not in kind.settings and getattr(question, name) is not None:
                own = series([option(f"data.{each}") for each in kind.settings])
                raise InputError(
                    f"{option(f'data.{name}')} does not apply here: this experiment's outcome is set by {own}. Leave "
                    f"it out, or use {option('experiment', other.experiment)}."
                )
