"""A panel of a few genes, chosen anew in every split and set beside the full model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from cage_torch.errors import InputError, listed, some
from cage_torch.learners.experiment import Account, Context, Experiment, Findings, Results
from cage_torch.learners.gene_lists import allowed_among, listed_genes
from cage_torch.learners.guided.experiment import GuidedExperiment
from cage_torch.learners.learner import Contender, Entry, Fit, Role
from cage_torch.learners.panel.listings import formula_listing, genes_listing, panel_genes
from cage_torch.learners.panel.sizes import LARGEST_TRIED
from cage_torch.naming import option
from cage_torch.wording import Listing, plural, series

if TYPE_CHECKING:
    from cage_torch.drawing.picture import Picture
    from cage_torch.model.model import Model

PANEL, FULL_MODEL = Entry("panel", "Panel"), Entry("full_model", "Full model", Role.RIVAL)


@dataclass
class PanelExperiment(Experiment):
    name = "panel"
    title = "Gene panel"
    description = "a panel of a few genes that reproduce the guided model's score"
    plan: ClassVar[Mapping[str, Any]] = {"repeats": 5}
    takes_any_outcome = True
    weighs_classes_equally = True
    own_tables: ClassVar[Mapping[str, Sequence[str]]] = {
        "panel": ("class", "kind", "term", "coefficient"),
        "stand_ins": ("gene", "stand_in", "correlation"),
    }

    n_genes: int | None = None
    forced: Any = None  # a gene or a list
    allowed: Any = None
    allowed_file: str | None = None

    def __post_init__(self) -> None:
        # As plain text, which run.json can store, whatever kind of list they came in.
        self.forced = None if self.forced is None else listed_genes(self.forced).tolist()
        self.allowed = None if self.allowed is None else listed_genes(self.allowed).tolist()

    @property
    def input_files(self) -> list[str]:
        return listed(self.allowed_file)

    def contenders(self, context: Context) -> list[Contender]:
        from cage_torch.learners.panel.learner import Panel

        (full,) = GuidedExperiment().contenders(context)
        allowed, remarks = self._allowed(context)
        for remark in remarks:
            context.console.warn(remark)
        learner = Panel(self.n_genes, self._forced(context), allowed, with_curve=True)
        return [Contender(PANEL, learner, full.sets_at_once), Contender(FULL_MODEL, full.learner, full.sets_at_once)]

    def _forced(self, context: Context) -> list[int]:
        wanted = listed_genes(self.forced)
        positions = context.find_genes(wanted) if len(wanted) else np.empty(0, int)
        if (positions < 0).any():
            raise InputError(
                f"These genes of {option('model.forced')} are not in the cohort: {some(wanted[positions < 0])}. "
                f"Its IDs look like {some(context.genes, 3)}."
            )
        return pd.unique(positions).tolist()

    def _allowed(self, context: Context) -> tuple[list[int] | None, list[str]]:
        """Their positions, or None for all; and a sentence on any that the cohort lacks."""
        wanted = listed_genes(self.allowed, self.allowed_file)
        if self.allowed is None and self.allowed_file is None:
            return None, []
        positions = context.find_genes(wanted) if len(wanted) else np.empty(0, int)
        return allowed_among(wanted, positions, context.genes)

    def explore(self, context: Context, final: Fit | None) -> Findings:
        from cage_torch.learners.panel.formula import Formula
        from cage_torch.learners.panel.stand_ins import stand_ins

        assert final is not None and isinstance(final.predictor, Formula)
        formula = final.predictor
        allowed, remarks = self._allowed(context)
        references = [] if formula.references is None else context.genes[formula.references.genes.tolist()].tolist()
        validated = len(context.training.samples) < len(context.roster)
        account = Account(
            self._methods(context, allowed, references),
            subject="the panel's" if validated else "with the genes chosen anew in each split, the panel's",
            findings=self._findings(len(formula.panel), references) + remarks,
        )
        table = stand_ins(context.table(), context.training.samples, formula.panel, allowed, context.genes)
        return Findings(account, {"stand_ins": table})

    def _findings(self, size: int, references: Sequence[str]) -> list[str]:
        sentence = f"The panel has {plural(size, 'gene')}"
        if self.n_genes is None:
            sentence += ", the fewest that did about as well as more"
        elif size < self.n_genes:
            sentence += ", as there are no more to choose from"
        if references:
            sentence += f", and {plural(len(references), 'reference gene')}"
        if not (self.forced or self.allowed or self.allowed_file):
            return [f"{sentence}."]
        return [f"{sentence}.", "If the genes that you listed were picked on these patients, the figures flatter."]

    def _methods(self, context: Context, allowed: Sequence[int] | None, references: Sequence[str]) -> list[str]:
        among = "" if allowed is None else f", on {plural(len(allowed), 'listed gene')},"
        sentences = [
            f"In each training set we fitted{among} an average of ridge "
            f"{context.training.outcome.family().regressions} on guided subsets of "
            "genes. From the genes that it weighed most, a panel was chosen forward, to reproduce its score by ridge "
            "regression on winsorised values. The panel's score was calibrated on panels that were chosen anew in "
            "inner folds."
        ]
        if self.n_genes is None:
            sentences.append(
                f"Its size was the smallest, up to {LARGEST_TRIED}, whose loss in those folds was within half a "
                "standard error of the least."
            )
        if self.forced:
            sentences.append(f"Every panel included {series(self.forced)}.")
        if context.covariates:
            sentences.append(f"Every formula also included {series(context.covariates)}.")
        if references:
            sentences.append(
                "A panel's counts were normalised by the steadiest well-expressed genes of its training set alone, "
                f"which for the final panel were {series(references)}."
            )
        return sentences

    def tables_of(self, model: Model) -> dict[str, pd.DataFrame]:
        return {"panel": model.formula()}

    def remarks(self, results: Results) -> list[str]:
        return ["", f"Panel: {some(panel_genes(results), LARGEST_TRIED)}. Its formula is in panel.csv."]

    def figures(self, results: Results) -> list[Picture]:
        from cage_torch.learners.panel.figures import choices_picture, size_curves

        return [size_curves(results, FULL_MODEL), *choices_picture(results)]

    def listings(self, results: Results) -> list[Listing]:
        return [formula_listing(results), genes_listing(results)]
