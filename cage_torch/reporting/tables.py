"""A study's figures as tables of text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cage_torch.learners.baselines import NO_GENES, TECHNICAL_ONLY
from cage_torch.learners.learner import Entry, Role
from cage_torch.outcomes.outcome import Metric, Outcome
from cage_torch.significance import LEVEL
from cage_torch.study.result import Study
from cage_torch.wording import Listing

TOP_GENES = 15
SHARE = Metric("")


class Cell(NamedTuple):
    value: str
    uncertainty: str = ""

    def __str__(self) -> str:
        return f"{self.value} {self.uncertainty}".strip()


def with_interval(
    row: Mapping[Any, Any], column: str = "estimate", metric: Metric = SHARE, decimals: int = 2, sign: str = ""
) -> Cell:
    value, low, high = (metric.spell(row[name], decimals, sign) for name in (column, "low", "high"))
    between = " to " if sign or row["low"] < 0 else "–"
    return Cell(value, f"({low}{between}{high})" if row["low"] < row["high"] else "")


def with_sd(row: Mapping[Any, Any]) -> Cell:
    if pd.isna(row["estimate"]):
        return Cell("undefined")
    return Cell(f"{row['estimate']:.2f}", "" if pd.isna(row["sd"]) else f"± {row['sd']:.2f}")


def estimates_table(
    estimates: pd.DataFrame, entries: Sequence[Entry], outcome: Outcome, *, sd: bool = False
) -> pd.DataFrame:
    """A row for each model and a column for each metric: with intervals or, more briefly, with SDs over splits."""

    def place(entry: Entry) -> tuple[int, list[int]]:
        return {Role.INTERNAL: 1, Role.RIVAL: 2, Role.BASELINE: 3}.get(entry.role, 0), list(entry.setting.values())

    every = {**outcome.metrics, **outcome.derived_metrics}
    metrics = {name: metric for name, metric in every.items() if metric.brief or not sd}
    ordered, rows = sorted(entries, key=place), []
    for entry in ordered:
        found = entry.rows(estimates).set_index("metric").to_dict("index")
        rows.append(
            {
                metric.title: with_sd(found[name]) if sd else with_interval(found[name], metric=metric)
                for name, metric in metrics.items()
            }
        )
    return pd.DataFrame(rows, [entry.title for entry in ordered])


def comparisons_listing(study: Study) -> Listing | None:
    """None unless there are rivals, covariates or tied batches."""
    others = [entry for entry in study.entries if entry.role in (Role.RIVAL, Role.BASELINE)]
    if all(entry in (NO_GENES, TECHNICAL_ONLY) for entry in others):
        return None
    if study.cohort.tied_batches:  # Against these, the batch would earn the credit.
        others = [entry for entry in others if entry not in (NO_GENES, TECHNICAL_ONLY)]
    rows = []
    for entry in others:
        row = {"Against": entry.title}
        for found in study.comparisons[study.comparisons["rival"] == entry.name].to_dict("records"):
            metric = study.outcome.metrics[found["metric"]]
            row[f"{metric.title} {'lower' if metric.is_loss else 'higher'} by"] = str(
                with_interval(found, "advantage", metric, decimals=3, sign="+")
            )
        rows.append(row)
    reading = (
        f"Paired differences on the same held-out patients, with 95% intervals. Above zero, “{study.main.title}” is "
        "the better; an interval that holds zero shows no difference."
    )
    return Listing("Compared on the same splits", reading, pd.DataFrame(rows))


def cohorts_listing(study: Study) -> Listing | None:
    if "cohorts" not in study.tables:
        return None
    by_metric, outcome = study.tables["cohorts"].groupby("metric"), study.outcome
    first = by_metric.get_group(outcome.ranking)
    rows = {"Cohort": list(first["cohort"]), "Samples": list(first["samples"])}
    for name in (outcome.ranking, outcome.loss):
        figures = by_metric.get_group(name).itertuples()
        rows[outcome.metrics[name].title] = [f"{row.estimate:.3f} ({row.low:.3f} to {row.high:.3f})" for row in figures]
    reading = "Each cohort is predicted by a model of the others alone. All metrics are in cohorts.csv."
    return Listing("Each cohort, when it is left out", reading, pd.DataFrame(rows))


def genes_listing(study: Study) -> Listing | None:
    """None for a model that has no coefficients."""
    if not study.genes["splits"].any():
        return None
    genes = study.genes[study.genes["contribution"] > 0].head(TOP_GENES)
    rows = {
        "Rank": genes["rank"],
        "Gene": genes["gene"],
        **({"Symbol": genes["symbol"].fillna("")} if "symbol" in genes else {}),
        "Direction": genes["direction"],
        "q-value": [f"{q:.2g} ✓" if q <= LEVEL else f"{q:.2g}" for q in genes["q_value"]],
        "Contribution": genes["contribution"].map("{:.2%}".format),
        "Stability": genes["stability"].map("{:.0%}".format).where(genes["splits"] > 1, "one fit only"),
    }
    passing = (study.genes["q_value"] <= LEVEL).sum()
    sentences = [
        ""
        if study.verdict.better_than_chance
        else "The model was not shown to beat chance, so this list may be noise.",
        f"A tick marks a gene that passes on its own, at a false discovery rate of {LEVEL:.0%}; {passing:,} of all "
        f"{len(study.genes):,} do. That allows for the same things as the test does. Direction is that of its "
        f"expression.",
        "Contribution is a gene's share of all the genes' effects. Stability is how often it was among the top 50 as "
        "the training set changed; that can be high by chance.",
        study.account.gene_caveat,
        "All genes are in genes.csv.",
    ]
    return Listing("Top genes", " ".join(filter(None, sentences)), pd.DataFrame(rows))


def sweep_rows(summary: pd.DataFrame, metrics: Mapping[str, str]) -> pd.DataFrame:
    """Each job's varied settings, its main estimates in words, and its verdict or error."""
    table = summary.loc[:, :"status"].fillna("")
    for name, title in metrics.items():
        parts = summary[[name, f"{name}_low", f"{name}_high"]].set_axis(["estimate", "low", "high"], axis=1)
        table[title] = ["" if pd.isna(row["estimate"]) else str(with_interval(row)) for row in parts.to_dict("records")]
    return table.assign(outcome=summary.get("verdict", summary["error"]).fillna(summary["error"]))
