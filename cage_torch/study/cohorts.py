"""The cohorts of a study that has several, each from its own lab or platform."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.errors import InputError, some
from cage_torch.naming import option
from cage_torch.outcomes.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Cohorts:
    """The training cohorts come first, by name. Beside several, a validation cohort has the next number."""

    names: list[str]  # of the training cohorts; empty if there is only one
    numbers: np.ndarray  # of each sample

    @classmethod
    def of(cls, column: pd.Series | None, validation: np.ndarray, strata: np.ndarray) -> "Cohorts":
        from cage_torch.model.alignment import FEWEST_SAMPLES  # It loads PyTorch, which a report does without.

        if column is None:
            return cls([], np.zeros(len(validation), int))
        cells = as_categories(column)[~validation]
        if cells.isna().any():
            raise InputError(f"These samples have no cohort in '{column.name}': {some(cells.index[cells.isna()])}.")
        codes, names = pd.factorize(cells, sort=True)
        if len(names) < 2:
            raise InputError(
                f"'{column.name}' names only one cohort to train on, {names[0]}. Leave out {option('data.cohort')}."
            )
        remedy = f"Leave it out with {option('data.where')}."
        for number, name in enumerate(names):
            members = strata[~validation][codes == number]
            if len(members) < FEWEST_SAMPLES:
                raise InputError(
                    f"The cohort '{name}' is too small to align: it has {len(members)} usable samples, and needs "
                    f"{FEWEST_SAMPLES}. {remedy}"
                )
            if len(set(members)) < 2:
                raise InputError(
                    f"All samples of the cohort '{name}' have the same outcome, so what is due to that cannot be told "
                    f"from what is due to their lab. {remedy}"
                )
        numbers = np.full(len(validation), len(names))
        numbers[~validation] = codes
        return cls([str(name) for name in names], numbers)

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.numbers).tolist(), strict=False))

    def reference(self, training: np.ndarray) -> np.ndarray:
        """Those of these samples that are of the largest cohort among them, whose scale the others are given."""
        numbers = self.numbers[training]
        return training[numbers == np.bincount(numbers).argmax()]


class Disagreement(NamedTuple):
    headline: str
    advice: str


def disagreement(each_cohort: pd.DataFrame, outcome: Outcome) -> Disagreement | None:
    """From the table `cohorts`, those that do not beat chance and lie clearly below the ones that do.

    If none does, it is those that lie clearly below both chance and the typical cohort.
    """
    ranking = each_cohort[each_cohort["metric"] == outcome.ranking].set_index("cohort")
    holds = ranking["low"] > outcome.chance
    bar = ranking["low"][holds].mean() if holds.any() else ranking["low"].median()
    fails = ~holds & (ranking["high"] < bar)
    if not fails.any():
        return None
    is_reversed = (ranking["high"][fails] < outcome.chance).all()
    headline = (
        f"The cohorts disagree: {'worse' if is_reversed else 'no better'} than chance in "
        f"{some(ranking.index[fails], 3)} ({outcome.metrics[outcome.ranking].title} "
        f"{ranking['estimate'][fails].mean():.2f}, against {ranking['estimate'][~fails].mean():.2f} elsewhere)"
    )
    causes = "labels are not swapped, and that the values do not run the other way, as Ct does"
    if not is_reversed:
        causes = "labels mean the same there, and that the sample and gene IDs are right"
    return Disagreement(headline, f"The mean over cohorts describes none of them well. Check that the {causes}.")
