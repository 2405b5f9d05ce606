"""`Study`: the result of one study."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cage_torch.io.paths import PathLike, user_path
from cage_torch.learners.experiment import Experiment
from cage_torch.learners.learner import Entry
from cage_torch.outcomes.outcome import Outcome
from cage_torch.study.held_out import HeldOut
from cage_torch.study.record import Record

if TYPE_CHECKING:
    from cage_torch.model.model import Model


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Study(Record):
    """What `evaluate` found. In a notebook it shows as the report, and `print` gives the command's summary.

    Attributes:
        verdict: its `better_than_chance`, `headline` and `details`.
        estimates: a row for each model and metric, with its `estimate` and the 95% interval `low` and `high`.
        comparisons: the main model's paired `advantage` over each rival and baseline, with its interval.
        predictions: a row for each model, split and held-out sample.
        metrics: a row for each model and split.
        genes: a row for each gene, best first.
        tables: those and the experiment's own, by the names of their CSV files.
        model: the `Model` fitted to all training samples, or None if the method has none to save.
        permutation_test: the test that the verdict rests on, with its `p_value`, or None.
        cohort: the cohort as it was understood, with its `notes`.

    Example:
        >>> from cage_torch import evaluate, make_synthetic
        >>> study = evaluate(make_synthetic(60, 300, effect=2), "label", repeats=1, permutations=19)
        >>> study.verdict.better_than_chance
        True
    """

    experiment: Experiment
    outcome: Outcome
    tables: Mapping[str, pd.DataFrame]
    model: "Model | None" = None
    held_out: Sequence[HeldOut | None] = ()  # for each entry; a study that was read from a folder has none

    @property
    def main(self) -> Entry:
        return self.entries[0]

    @property
    def is_shard(self) -> bool:
        return self.plan.shards > 1

    @property
    def estimates(self) -> pd.DataFrame:
        return self.tables["estimates"]

    @property
    def comparisons(self) -> pd.DataFrame:
        return self.tables["comparisons"]

    @property
    def predictions(self) -> pd.DataFrame:
        return self.tables["predictions"]

    @property
    def metrics(self) -> pd.DataFrame:
        return self.tables["metrics"]

    @property
    def genes(self) -> pd.DataFrame:
        return self.tables["genes"]

    def save(self, folder: PathLike, *, report: bool = True) -> list[Path]:
        """Write what the command writes: the CSV files, `model.h5`, `report.html` and `run.json`.

        Args:
            folder: it is made if need be. An earlier study in it is replaced, and any other file is kept.
            report: whether to write `report.html`.

        Returns:
            The files that were written.
        """
        from cage_torch.study.folder import write_study

        page = self.to_html if report and not self.is_shard else None
        return write_study(self, user_path(folder), page)

    def to_html(self) -> str:
        """The report, as one page that needs no network."""
        from cage_torch.reporting.run_page import render

        return render(self)

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the report's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 50rem; border: 0; background: white"
        return f'<iframe title="Report" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"Study({self.experiment.name} on {self.cohort.name}: {self.verdict.headline})"

    def __str__(self) -> str:
        from cage_torch.reporting.text import estimates_text, understood, verdict_text

        return "\n\n".join([understood(self.cohort, self.outcome), estimates_text(self), verdict_text(self.verdict)])
