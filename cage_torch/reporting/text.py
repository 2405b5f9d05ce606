"""What the commands print."""

import textwrap
from collections.abc import Mapping

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import some
from cage_torch.outcomes.outcome import Outcome
from cage_torch.reporting.tables import cohorts_listing, comparisons_listing, estimates_table, sweep_rows
from cage_torch.study.record import CohortSummary, Verdict
from cage_torch.study.result import Study
from cage_torch.wording import plural, series

WIDTH = 100
BEST_OF_MANY = (
    "The best of many jobs is an optimistic figure: it owes part of its lead to luck on these very "
    "patients. Confirm it on a new cohort before quoting it."
)


def cohort_facts(cohort: CohortSummary, outcome: Outcome) -> dict[str, str]:
    """The cohort as it was understood, for the console and the report alike."""
    heading, counts = outcome.describe(cohort.classes)
    facts = {"Cohort": f"{cohort.name}, {_size(sum(cohort.classes.values()), cohort.genes)}", heading: counts}
    if cohort.cohorts:
        sizes = ", ".join(f"{name} ({size:,})" for name, size in cohort.cohorts.items())
        facts["Cohorts"] = f"{sizes}; each is left out in turn. The model has the scale of {cohort.reference_cohort}"
    if cohort.validation_classes:
        size = plural(sum(cohort.validation_classes.values()), "more sample")
        facts["Validation cohort"] = f"{size}: {outcome.describe(cohort.validation_classes)[1]}"
    if cohort.patients < cohort.samples:
        facts["Patients"] = f"{cohort.patients:,}; each one's samples stay on one side of every split"
    if cohort.group:
        facts["Groups"] = f"{cohort.groups:,} by '{cohort.group}'; each stays on one side of every split"
    if cohort.covariates:
        facts["Covariates"] = ", ".join(_covariate(name, cohort) for name in cohort.covariates)
    if cohort.batches:
        facts["Batches"] = _batches(cohort)
    if cohort.tied_technical:
        facts["Technical measures tied to the outcome"] = series(cohort.tied_technical)
    if cohort.predicting_columns:
        facts["Other columns that predict it alone"] = some(cohort.predicting_columns)
    if cohort.missing_values:
        facts["Missing values"] = f"{cohort.missing_values:,}, filled with the means of each training set"
    return facts | {"Transform": cohort.transform}


def _covariate(name: str, cohort: CohortSummary) -> str:
    missing = cohort.missing_covariates.get(name)
    gaps = f"; {missing:,} missing, filled with the training mean" if missing else ""
    return f"{name} ({cohort.covariates[name]}{gaps})"


def _batches(cohort: CohortSummary) -> str:
    found = ", ".join(f"{count:,} by '{name}'" for name, count in cohort.batches.items())
    if not cohort.tied_batches:
        return f"{found}; not tied to the outcome"
    tied = series([f"'{name}'" for name in cohort.tied_batches])
    unknown = f", and the {cohort.unknown_batches:,} of no known batch with none" if cohort.unknown_batches else ""
    return f"{found}. The outcome is tied to {tied}, so samples are compared only within batches{unknown}"


def _size(samples: int, genes: int) -> str:
    return f"{plural(samples, 'sample')} × {plural(genes, 'gene')}"


def understood(cohort: CohortSummary, outcome: Outcome) -> str:
    lines = [f"{name}: {value}" for name, value in cohort_facts(cohort, outcome).items()]
    return "\n".join([*lines, *(f"  {note}" for note in cohort.notes)])


def outline(cohort: Cohort) -> str:
    """A cohort that has been read, before any question is asked of it."""
    lines = [
        f"Cohort: {cohort.name}, {_size(len(cohort.samples), len(cohort.genes))}",
        f"Annotations: {some(cohort.samples.columns) or 'none'}",
    ]
    return "\n".join([*lines, *(f"  {note}" for note in cohort.notes)])


def intervals_text(table: pd.DataFrame) -> str:
    """A table from `estimates_table`, turned so that it fits a console."""
    return table.map(str).T.to_string(col_space=18)


def estimates_text(study: Study) -> str:
    if study.is_shard:
        return ""
    splits = len(study.main.rows(study.metrics))
    with_sd = study.experiment.reports_sd and splits > 1
    table = estimates_table(study.estimates, study.entries, study.outcome, sd=with_sd)
    if with_sd:
        lines = [f"Mean ± SD over {splits} splits:", table.map(str).to_string(col_space=12)]
    else:
        lines = ["Held-out estimates, with 95% intervals:", intervals_text(table)]
    lines += textwrap.wrap(study.calls, WIDTH) + study.experiment.remarks(study)
    if by_cohort := cohorts_listing(study):
        lines += ["", f"{by_cohort.title}:", by_cohort.rows.to_string(index=False)]
    if compared := comparisons_listing(study):
        lines += ["", f"The advantage of {study.main.title}, on the same splits:"]
        lines.append(compared.rows.set_index("Against").rename_axis(None).to_string(col_space=28))
    return "\n".join(lines)


def verdict_text(verdict: Verdict) -> str:
    return textwrap.fill(f"Verdict: {verdict}", WIDTH)


def sweep_table(summary: pd.DataFrame, metrics: Mapping[str, str]) -> str:
    table = sweep_rows(summary, metrics).drop(columns="outcome").to_string(index=False)
    return f"{table}\n{textwrap.fill(BEST_OF_MANY, WIDTH)}" if len(summary) > 1 else table
