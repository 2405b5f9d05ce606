"""The kinds of outcome, by name."""

from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome

OUTCOMES: dict[str, type[Outcome]] = {
    Classes.kind: Classes,
}
