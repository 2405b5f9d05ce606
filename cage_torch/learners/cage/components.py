"""The principal components that CAGE's study shows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cage_torch.learners.cage.orderings import orderings
from cage_torch.learners.experiment import Context

COMPONENTS_SHOWN = 20


def component_tables(context: Context, probes: np.ndarray | None) -> dict[str, pd.DataFrame]:
    """The training cohort's covariance components, with every sample projected on the first two.

    A shift between cohorts need not lie along those, so the pooled cohorts' own components come too.
    They are only looked at: no model sees them.
    """
    table = context.table().of_genes(probes)

    def components(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unlabelled = replace(context.training, samples=samples, targets=np.zeros_like(samples))
        found = orderings(table, [unlabelled], ["covariance_pcs"], COMPONENTS_SHOWN)
        values, explained = (each[0, 0].cpu().numpy() for each in (found.values, found.explained))
        return values, explained[explained > 0]

    values, explained = components(context.training.samples)
    scores = context.roster.assign(PC1=values[0], PC2=values[1])
    if len(context.training.samples) < len(scores):
        pooled, _ = components(np.arange(len(scores)))
        scores = scores.assign(pooled_PC1=pooled[0], pooled_PC2=pooled[1])
    scree = pd.DataFrame({"component": np.arange(len(explained)) + 1, "explained_variance_ratio": explained})
    return {"components": scree, "scores": scores}
