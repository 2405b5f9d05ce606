"""The level at which every test is judged, and the p-value of a permutation test."""

import numpy as np

LEVEL = 0.05
NORMAL_QUANTILE = 1.96  # of a two-sided interval at that level
FEWEST_PERMUTATIONS = round(1 / LEVEL) - 1  # with fewer, no p-value can reach it


def p_value(observed: float, null: np.ndarray) -> float:
    """(b + 1)/(B + 1), where b counts the null values that are at least the observed one, or undefined."""
    smaller = null < observed - 1e-12
    return float((1 + (~smaller).sum()) / (1 + len(null)))
