"""From a study's tables to its estimates and verdict, for one job or for several shards together."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cage_torch.evaluation.genes import merge_genes
from cage_torch.evaluation.intervals import estimate, p_value
from cage_torch.evaluation.rows import rows_of
from cage_torch.io.model_file import load_model
from cage_torch.io.results import Results, read_results, write_results
from cage_torch.reporting.verdict import verdict


def conclude(results: Results) -> None:
    """Add the table `estimates`, the permutation test and the verdict."""
    tables, facts = results.tables, results.facts
    settings = [name for name in facts["main"] if name != "model"]
    tables["estimates"] = estimate(tables["metrics"], tables["predictions"], list(facts["cohort"]["classes"]), settings)
    if "permutations" in tables:
        # Each permutation is one repeat of the splits, so it is compared with one repeat of the true labels.
        observed = float(rows_of(tables["metrics"], facts["main"] | {"repeat": 0})["auc"].mean())
        null = tables["permutations"]["auc"].to_numpy()
        if not pd.isna(observed):
            facts["permutation_test"] = {
                "auc": observed,
                "permutations": len(null),
                "p_value": p_value(observed, null),
            }
    facts["verdict"] = verdict(results)


def save(results: Results, folder: Path) -> list[str]:
    """Conclude, draw the report and write the folder. A shard only writes its part."""
    page = None
    if results.facts["plan"]["shards"] == 1:
        conclude(results)
        if results.facts["settings"]["report"]:
            from cage_torch.reporting.run_page import render

            page = render(results)
    return write_results(results, page, folder)


def merge(shards: Sequence[Path]) -> Results:
    """The results that one job would have had, from all the shards' folders, in order."""
    parts = [read_results(folder) for folder in shards]
    merged = parts[0]
    for name, order in (("metrics", "split"), ("predictions", "split"), ("permutations", "permutation")):
        if pieces := [part.tables[name] for part in parts if name in part.tables]:
            merged.tables[name] = pd.concat(pieces).sort_values(order, kind="stable", ignore_index=True)
    merged.tables["genes"] = merge_genes([part.tables["genes"] for part in parts])
    merged.facts["timings"] = {
        name: sum(part.facts["timings"][name] for part in parts) for name in merged.facts["timings"]
    }
    merged.facts["plan"]["shards"] = 1
    merged.facts["merged_from"] = [folder.name for folder in shards]
    merged.model = load_model(shards[0] / "model.h5")
    return merged
