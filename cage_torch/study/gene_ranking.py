"""The table `genes`, from each gene's mean effects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def rank_genes(
    genes: pd.Index, effects: np.ndarray, stability: np.ndarray, *, names: Sequence[str], splits: int
) -> pd.DataFrame:
    """Order genes by contribution, their share of all the `effects`, which are [genes, `names`]."""
    size, strongest = np.linalg.norm(effects, axis=1), np.abs(effects).argmax(1)
    words = np.array([[f"{way} in {name}" for name in names] for way in ("lower", "higher")], object)
    rises = effects[np.arange(len(effects)), strongest] > 0
    table = pd.DataFrame(
        {
            "gene": genes,
            "contribution": size / max(size.sum(), 1e-300),
            "direction": np.where(size > 0, words[rises.astype(int), strongest], ""),
            "stability": stability,
            **{f"effect_{name}": column for name, column in zip(names, effects.T, strict=True)},
            "splits": splits,
        }
    )
    order = np.lexsort((genes.to_numpy(str), -table["contribution"].to_numpy()))
    table = table.take(order).reset_index(drop=True)
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def merge_genes(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    """The table that one job would have made from all these jobs' splits."""
    joined = pd.concat(tables)
    columns = [f"effect_{name}" for name in names]
    splits = sum(int(table["splits"].iloc[0]) for table in tables)
    weighted = joined[[*columns, "stability"]].mul(joined["splits"], axis=0)
    means = weighted.groupby(joined["gene"].to_numpy()).sum() / max(1, splits)
    return rank_genes(means.index, means[columns].to_numpy(), means["stability"].to_numpy(), names=names, splits=splits)
