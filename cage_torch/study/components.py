"""The samples' two strongest patterns of expression, to be looked at. No model sees them."""

import numpy as np
import pandas as pd
import torch

from cage_torch.engine.moments import centre_
from cage_torch.engine.pca import decompose
from cage_torch.engine.selecting import largest
from cage_torch.learners.training import Table
from cage_torch.study.dataset import Dataset

MOST_SAMPLES = 600
MOST_GENES = 2000  # the most variable


def sample_components(dataset: Dataset, table: Table) -> tuple[pd.DataFrame, list[float]]:
    """A row for each sample, or for a random share of very many; and each component's share of the variance."""
    samples = np.sort(np.random.default_rng(0).permutation(len(dataset.targets))[:MOST_SAMPLES])
    genes = largest(table.sds(samples)[0], min(MOST_GENES, len(table.values)))
    values = table.values[genes][:, table.compute.tensor(samples)].double()[None]
    centre_(values, missing=table.missing)
    found = decompose(values, 2)
    scores = torch.nn.functional.pad(found.scores[0], (0, 0, 0, 1)).cpu().numpy()
    shares = found.singular[0].square() / values.square().sum().clamp(min=1e-300)

    roster, batches = dataset.roster(), dataset.batches.names
    if batches is not None:
        roster["batch"] = batches
    if dataset.cohorts.names:
        roster["part"] = np.array([*dataset.cohorts.names, "validation"])[dataset.cohorts.numbers]
    return roster.iloc[samples].assign(PC1=scores[0], PC2=scores[1]).reset_index(drop=True), shares.tolist()
