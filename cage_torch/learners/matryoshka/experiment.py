"""Matryoshka: split the genes into separating sets, then ask whether that is more than chance gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from cage_torch.errors import require_count
from cage_torch.learners.experiment import Context, Experiment, Findings, Results
from cage_torch.learners.learner import Contender, Entry, Fit
from cage_torch.naming import option
from cage_torch.significance import FEWEST_PERMUTATIONS
from cage_torch.wording import Listing

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture

VOTE, SINGLE_SET = Entry("vote", "Vote of the first sets"), "single_set"
SETS_LISTED = 10


@dataclass
class MatryoshkaExperiment(Experiment):
    name = "matryoshka"
    title = "Matryoshka gene sets"
    two_classes_only = True
    takes_covariates = False
    saves_model = False
    can_be_sharded = False  # The search is one sequence of sets.
    own_tables: ClassVar[Mapping[str, Sequence[str]]] = {
        "components": ("component", "explained_variance_ratio"),
        "scores": ("sample", "label", "part"),
        "sets": ("set", "size", "genes"),
        "coefficients": ("set", "gene"),
        "trace": ("SM", "IT", "MNM", "SUM"),
        "null_sizes": ("shuffle", "set", "size", "found"),
    }

    minimal: bool = False
    max_sets: int | None = None
    first_sets: int = 5
    shuffles: int = 39
    time_limit: float = 10.0

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.matryoshka.vote import Vote

        require_count(option("model.first_sets"), self.first_sets)
        require_count(option("model.shuffles"), self.shuffles, FEWEST_PERMUTATIONS)
        return [Contender(VOTE, Vote(self.first_sets, self.minimal), on_host=True)]

    def explore(self, context: Context, final: Fit | None) -> Findings:
        from cage_torch.learners.matryoshka.findings import find_sets

        return find_sets(self, context)

    def remarks(self, results: Results) -> list[str]:
        errors = _set_errors(results)
        if not errors or pd.isna(list(errors.values())).any():
            return []
        vote = 1 - results.main.rows(results.tables["metrics"])["accuracy"].mean()
        each = ", ".join(f"{error:.2f}" for error in errors.values())
        return [f"Held-out error of the first sets: {each}; of their vote: {vote:.2f}."]

    def figures(self, results: Results) -> list[Picture]:
        from cage_torch.learners.matryoshka.figures import set_pictures

        return [] if results.tables["sets"].empty else set_pictures(results)

    def listings(self, results: Results) -> list[Listing]:
        sets, errors = results.tables["sets"].head(SETS_LISTED), _set_errors(results)
        if sets.empty:
            return []
        rows = {
            "Set": sets["set"],
            "RatioSV": sets["rip_ratio_sv"].map("{:.1f}%".format),
            "Training errors of Fisher's LDF": sets["fisher_ldf_errors"],
            "Held-out error": [f"{errors[number]:.2f}" if number in errors else "" for number in sets["set"]],
            "Genes": sets["genes"],
        }
        reading = (
            "Held-out error is that of the set found at the same place in each fold's own search. All the sets are "
            "in sets.csv."
        )
        return [Listing("The first sets", reading, pd.DataFrame(rows))]


def _set_errors(results: Results) -> dict[Any, float]:
    """The held-out error of each of the first sets, by its number."""
    metrics = results.tables["metrics"]
    single = metrics[metrics["model"] == SINGLE_SET]
    return (1 - single.groupby("set")["accuracy"].mean()).to_dict() if len(single) else {}
