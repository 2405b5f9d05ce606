"""The table `genes`, from each gene's mean effects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cage_torch.cohort.gene_ids import symbols_of
from cage_torch.outcomes.outcome import Outcome


def rank_genes(
    genes: pd.Index, effects: np.ndarray, stability: np.ndarray, *, names: Sequence[str], splits: int
) -> pd.DataFrame:
    """Order genes by contribution, their share of all the `effects`, which are [genes, `names`]."""
    size = np.linalg.norm(effects, axis=1)
    table = pd.DataFrame(
        {
            "gene": genes,
            "contribution": size / max(size.sum(), 1e-300),
            "stability": stability,
            **{f"effect_{name}": column for name, column in zip(names, effects.T, strict=True)},
            "splits": splits,
        }
    )
    order = np.lexsort((genes.to_numpy(str), -table["contribution"].to_numpy()))
    table = table.take(order).reset_index(drop=True)
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def with_scores(
    table: pd.DataFrame, genes: pd.Index, z: np.ndarray, q_values: np.ndarray, outcome: Outcome
) -> pd.DataFrame:
    """Add what the expression itself says, whatever sign a model gives a gene. `z` is [`genes`, effects]."""
    names, trend = outcome.effect_names, outcome.words.trend
    strongest = np.abs(z).argmax(1)
    largest = z[np.arange(len(z)), strongest]
    words = np.array([[f"{way} {trend} {name}" for name in names] for way in ("lower", "higher")], object)
    direction = np.where(largest != 0, words[(largest > 0).astype(int), strongest], "")
    return _with_columns(table, pd.DataFrame({"direction": direction, "q_value": q_values}, genes))


def with_symbols(table: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """With the column `symbol` after `gene`, if `genes` are human Entrez or Ensembl IDs."""
    symbols = symbols_of(genes)
    if symbols is None:
        return table
    beside = pd.Series(symbols[genes.get_indexer(table["gene"])], name="symbol")
    return pd.concat([table.loc[:, :"gene"], beside, table.loc[:, "contribution":]], axis=1)


def _with_columns(table: pd.DataFrame, by_gene: pd.DataFrame) -> pd.DataFrame:
    added = by_gene.loc[table["gene"], ["direction", "q_value"]].reset_index(drop=True)
    return pd.concat([table.loc[:, :"contribution"], added, table.loc[:, "stability":]], axis=1)


def merge_genes(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    """The table that one job would have made from all these jobs' splits."""
    joined = pd.concat(tables)
    columns = [f"effect_{name}" for name in names]
    splits = sum(int(table["splits"].iloc[0]) for table in tables)
    weighted = joined[[*columns, "stability"]].mul(joined["splits"], axis=0)
    means = weighted.groupby(joined["gene"].to_numpy()).sum() / max(1, splits)
    merged = rank_genes(
        means.index, means[columns].to_numpy(), means["stability"].to_numpy(), names=names, splits=splits
    )
    return with_symbols(_with_columns(merged, tables[0].set_index("gene")), means.index)
