"""What the commands print."""

import os
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import some
from cage_torch.evaluation.rows import rows_of, set_errors
from cage_torch.io.results import Results
from cage_torch.reporting.wording import figure, plural, worded

WIDTH = 100
BEST_OF_MANY = (
    "The best of many jobs is an optimistic figure: it owes part of its lead to luck on these very "
    "patients. Confirm it on a new cohort before quoting it."
)


def cohort_facts(cohort: dict[str, Any]) -> dict[str, str]:
    """The cohort as it was understood, for the console and the report alike."""

    def counts(classes: dict[str, int]) -> str:
        marked = (f"{name} {count}" + " (positive)" * (name == cohort["positive"]) for name, count in classes.items())
        return ", ".join(marked)

    facts = {
        "Cohort": f"{cohort['name']}, {plural(cohort['samples'], 'sample')} × {plural(cohort['genes'], 'gene')}",
        f"Classes in '{cohort['label']}'": counts(cohort["classes"]),
    }
    if cohort["validation_classes"]:
        facts["Validation cohort"] = counts(cohort["validation_classes"])
    if cohort["patients"] < cohort["samples"]:
        facts["Patients"] = f"{cohort['patients']:,}; each one's samples stay on one side of every split"
    if cohort["group"]:
        facts["Groups"] = f"{cohort['groups']:,} by '{cohort['group']}'; each stays on one side of every split"
    if cohort["covariates"]:
        facts["Covariates"] = ", ".join(f"{name} ({kind})" for name, kind in cohort["covariates"].items())
    if cohort["missing_values"]:
        facts["Missing values"] = f"{cohort['missing_values']:,}, filled with the means of each training set"
    return facts | {"Transform": cohort["transform"]}


def understood(cohort: dict[str, Any], device: str) -> str:
    lines = [f"{name}: {value}" for name, value in cohort_facts(cohort).items()]
    return "\n".join([*lines, *(f"  {note}" for note in cohort["notes"]), f"Device: {device}"])


def outline(cohort: Cohort) -> str:
    """A cohort that has been read, before any question is asked of it."""
    lines = [f"Cohort: {cohort.name}, {plural(len(cohort.samples), 'sample')} × {plural(len(cohort.genes), 'gene')}"]
    lines.append(f"Annotations: {some(cohort.samples.columns) or 'none'}")
    return "\n".join([*lines, *(f"  {note}" for note in cohort.notes)])


def console_table(estimates: pd.DataFrame, spread: str) -> str:
    table = worded(estimates, spread)
    if spread == "sd":
        return table.drop(columns=["Balanced accuracy", "Brier score"]).to_string(col_space=12)
    return table.T.to_string(col_space=18)


def findings(results: Results, written: list[str], folder: Path) -> str:
    facts, plan = results.facts, results.facts["plan"]
    where = f"Wrote {', '.join(written)}\n  in {folder}{os.sep}"
    if "verdict" not in facts:
        return f"This is shard {plan['shard']} of {plan['shards']}; cage_torch.report merges them.\n{where}"
    metrics = results.tables["metrics"]
    main = rows_of(metrics, facts["main"])
    by_split = facts["study"] == "averaging" and len(main) > 1
    caption = f"Mean ± SD over {len(main)} splits:" if by_split else "Held-out estimates, with 95% intervals:"
    lines = [caption, console_table(results.tables["estimates"], "sd" if by_split else "interval")]
    if facts["study"] == "averaging":
        model = facts["settings"]["model"]
        lines.append(f"Effective number of models: {main['effective_models'].mean():.1f} of {model['n_candidates']}.")
        lines[-1] += f" The saved model has {facts['main']['subset_size']} genes a subset."
        for column, meaning in (
            ("separated", "were separated, and took a small ridge"),
            ("unconverged", "did not converge"),
        ):
            if count := int(metrics[column].sum()):
                lines.append(f"{count:,} candidate fits {meaning}.")
    if errors := set_errors(metrics).values():
        lines.append(
            f"Held-out error of the first sets: {', '.join(f'{e:.2f}' for e in errors)}; of their vote: "
            f"{1 - main['accuracy'].mean():.2f}."
        )
    conclusion = textwrap.fill(
        f"Verdict: {facts['verdict']['headline']}. {' '.join(facts['verdict']['details'])}", WIDTH
    )
    return "\n".join([*lines, "", where, "", conclusion])


def sweep_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """Each job's varied settings, its main estimates in words, and its verdict or error."""
    table = summary.loc[:, :"status"].fillna("")
    for metric, name in (("auc", "AUC"), ("log_loss", "Log-loss"), ("accuracy", "Accuracy")):
        parts = summary.reindex(columns=[metric, f"{metric}_low", f"{metric}_high"]).set_axis(
            ["estimate", "low", "high"], axis=1
        )
        table[name] = ["" if pd.isna(row["estimate"]) else figure(row, "interval") for row in parts.to_dict("records")]
    return table.assign(outcome=summary.get("verdict", summary["error"]).fillna(summary["error"]))


def sweep_table(summary: pd.DataFrame) -> str:
    table = sweep_rows(summary).drop(columns="outcome").to_string(index=False)
    return f"{table}\n{textwrap.fill(BEST_OF_MANY, WIDTH)}" if len(summary) > 1 else table
