"""Quantiles of each row, without its missing values. NumPy sorts several times faster than either library selects."""

import numpy as np


def quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """[shares, rows], interpolated. NaN for a row with no value."""
    ordered, last = _ordered(values)
    places = np.outer(shares, last)
    below, above = (ordered[np.arange(len(ordered)), each(places).astype(int)] for each in (np.floor, np.ceil))
    return (below + (above - below) * (places % 1)).astype(values.dtype)


def low_medians(values: np.ndarray) -> np.ndarray:
    """[rows]. Of two middle values, it is the lower."""
    ordered, last = _ordered(values)
    return ordered[np.arange(len(ordered)), last // 2]


def _ordered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order, with NaN at the end, and the place of each one's last value."""
    ordered = np.array(values, order="C")
    ordered.sort()
    last, gapped = np.full(len(ordered), ordered.shape[1] - 1), np.isnan(ordered[:, -1])
    last[gapped] -= np.isnan(ordered[gapped]).sum(1)
    return ordered, last.clip(0)
