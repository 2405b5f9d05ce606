"""What can be told of a sample without looking at any one gene: its depth, zeros, missing share and overall level."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.profiles import moments
from cage_torch.model.transform import Survey, Transform
from cage_torch.quantiles import quantiles
from cage_torch.study.association import STRICT_LEVEL, Associations, centred_within
from cage_torch.study.dataset import Dataset

FEWEST_GENES = 100  # with fewer, a sample's overall level is biology
SURVEYED_GENES = 2000
# A few true markers move every measure a little. To be technical, zeros and missing values must change by this share
# of the genes for one SD of the outcome, and the median gene must move with the depth or the level.
LEAST_SHARE, LEAST_GENES, LEAST_TYPICAL_Z = 0.003, 2, 0.5


class Technical(NamedTuple):
    features: pd.DataFrame  # a row for each sample, from that sample alone
    tied: list[str]  # the measures that go with the outcome, in the samples that are scored


def technical_features(dataset: Dataset, survey: Survey, transform: Transform) -> Technical | None:
    genes = len(dataset.cohort.genes)
    if genes < FEWEST_GENES:
        return None
    few = dataset.cohort.values.take(np.sort(np.random.default_rng(0).permutation(genes)[:SURVEYED_GENES]), 1)
    measures = {"zeros": survey.zeros, "missing values": np.isnan(few).mean(1)}
    least_share = dict.fromkeys(measures, max(LEAST_SHARE, LEAST_GENES / genes))
    if transform.kind != "none":  # A sum of logs is no depth.
        few, measures["depth"] = np.arcsinh(few), np.log(survey.depth.clip(1))
    measures["overall level"] = quantiles(few, 0.5)[0]
    features = pd.DataFrame(measures, dtype=float).fillna(0)
    features = features[[name for name, column in features.items() if column.std() > least_share.get(name, 1e-5)]]
    if features.empty:
        return None

    scored, batches = dataset.scored, dataset.blocks[dataset.scored]
    contrasts = dataset.outcome.contrasts(dataset.targets[scored])
    associations, standard = Associations(contrasts, batches), _standardised(centred_within(contrasts, batches))
    z = _standardised(few[scored]).T @ standard / len(scored) ** 0.5
    median_gene_moves = np.abs(np.median(z[z.any(1)] if z.any() else z, 0)).max() >= LEAST_TYPICAL_Z
    tied = []
    for name, column in features.iloc[scored].items():
        if name not in least_share:
            is_large = median_gene_moves
        else:
            is_large = np.abs(column.to_numpy() @ standard).max() / len(scored) >= least_share[name]
        if is_large and associations.of_numbers(column.to_numpy()[:, None]).p_value <= STRICT_LEVEL:
            tied.append(str(name))
    return Technical(features, tied)


def _standardised(columns: np.ndarray) -> np.ndarray:
    """With zero for what is missing or constant."""
    mean, sd = moments(columns)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num((columns - mean) / sd, posinf=0, neginf=0)
