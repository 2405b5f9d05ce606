"""What can be told of a sample without looking at any one gene: its depth, zeros, missing share and overall level."""

import warnings
from typing import NamedTuple

import numpy as np

from cage_torch.model.transform import Survey, Transform
from cage_torch.study.association import Associations
from cage_torch.study.dataset import Dataset

FEWEST_GENES = 100  # with fewer, a sample's overall level is biology
SURVEYED_GENES = 2000
STRICT_LEVEL = 0.01


class Technical(NamedTuple):
    features: np.ndarray  # [samples, features], each from that sample alone
    tied: list[str]  # the names of those that go with the outcome in the samples that are scored


def technical_features(dataset: Dataset, survey: Survey, transform: Transform) -> Technical | None:
    values = dataset.cohort.values
    if values.shape[1] < FEWEST_GENES:
        return None
    few = values[:, np.sort(np.random.default_rng(0).permutation(values.shape[1])[:SURVEYED_GENES])]
    missing = np.isnan(few).mean(1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        level = np.nan_to_num(np.nanmedian(few, 1) if missing.any() else np.median(few, 1))
    features = {"zeros": survey.zeros, "missing values": missing, "overall level": level}
    if transform.kind != "none":  # A sum of logs is no depth.
        features |= {"depth": np.log(survey.depth.clip(1)), "overall level": np.arcsinh(level)}
    # Rounding is no variation, as in the depth of TPM.
    features = {name: column for name, column in features.items() if np.ptp(column) > 1e-4}
    if not features:
        return None

    scored, stacked = dataset.scored, np.column_stack(list(features.values())).astype(float)
    associations = Associations(dataset.outcome.contrasts(dataset.targets[scored]), dataset.blocks[scored])
    p_values = {name: associations.of_numbers(column[scored, None]).p_value for name, column in features.items()}
    if min(associations.of_numbers(stacked[scored]).p_value, len(features) * min(p_values.values())) > STRICT_LEVEL:
        return Technical(stacked, [])
    return Technical(stacked, [name for name, p in p_values.items() if p <= max(STRICT_LEVEL, min(p_values.values()))])
