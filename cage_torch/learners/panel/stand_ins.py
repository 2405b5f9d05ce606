"""For each gene of a panel, the others that could best take its place."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.learners.training import Table

EACH = 3


def stand_ins(
    table: Table, samples: np.ndarray, panel: Tensor, allowed: Sequence[int] | None, names: pd.Index
) -> pd.DataFrame:
    """The allowed genes outside the panel that are most correlated with each of its own, either way."""
    compute, columns = table.compute, table.compute.tensor(samples)
    others = np.setdiff1d(np.arange(len(names)) if allowed is None else allowed, panel.tolist())

    def standardised(genes: Tensor) -> Tensor:
        values = table.values[genes].index_select(1, columns).double()
        _, sd = centre_(values[None], missing=table.missing)
        return values * inverse_of(sd).mT / (len(samples) - 1) ** 0.5

    own = standardised(panel)
    parts = compute.in_chunks(
        lambda part: own @ standardised(compute.tensor(others[part])).mT, len(others), 24 * table.values.shape[1]
    )
    correlations = torch.cat([own[:, :0], *parts], 1).cpu().numpy()
    nearest = np.argsort(-np.abs(correlations), axis=1, kind="stable")[:, :EACH]
    return pd.DataFrame(
        {
            "gene": names[panel.tolist()].repeat(nearest.shape[1]),
            "stand_in": names[others[nearest.ravel()]],
            "correlation": np.take_along_axis(correlations, nearest, 1).ravel(),
        }
    )
