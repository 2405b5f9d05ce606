"""Noticing that new patients' covariates are not written as in training."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.console import Console
from cage_torch.errors import some
from cage_torch.model.covariates import Encoding, column_of, encode
from cage_torch.model.finding import Finding
from cage_torch.model.handling import Handling

FAR = 4.0  # times the training range, from its other end
CLEAR_OF_ZERO = 0.1  # the least value over the largest, for an amount such as age


class Range(NamedTuple):
    """A numeric covariate's training values, and the limits past which a new one is far from them."""

    low: float
    high: float
    least: float
    most: float
    is_binary: bool  # Two numbers are codes, of which there may be no third.

    @classmethod
    def of(cls, values: np.ndarray) -> "Range":
        low, high = float(values.min()), float(values.max())
        least = high - _reach(high - values)
        if low > CLEAR_OF_ZERO * high:  # A larger unit brings such amounts near zero, and not far below it.
            least = max(least, low / FAR)
        return cls(low, high, least, low + _reach(values - low), len(np.unique(values)) == 2)


def _reach(distances: np.ndarray) -> float:
    """A long tail, as of a blood marker, may go on by the same factor again."""
    width = distances.max()
    return float(width * max(FAR, width / np.median(distances[distances > 0])))


def learn_ranges(encoded: np.ndarray | None, encoding: Encoding) -> dict[str, Range]:
    """From the training samples' [samples, columns]. A constant has none, as no fit learns from it."""
    ranges, start = {}, 0
    for name, categories in encoding.items():
        if categories is None and encoded is not None:
            values = encoded[:, start][~np.isnan(encoded[:, start])]
            if len(np.unique(values)) > 1:
                ranges[name] = Range.of(values)
        start += 1 if categories is None else len(categories)
    return ranges


def check_covariates(
    annotations: pd.DataFrame,
    encoding: Encoding,
    ranges: Mapping[str, Range],
    handling: Handling,
    console: Console,
    *,
    rare: int = 0,
) -> None:
    """Stop on far values and on a column that is mostly unknown. Up to `rare` samples never count as most."""
    for name, categories in encoding.items():
        encoded, span = encode(annotations, {name: categories}), ranges.get(name)
        if categories is not None:
            unknown, usual = encoded.sum(1) == 0, some(categories)
        elif span is None:
            continue
        elif span.is_binary:
            unknown, usual = (encoded[:, 0] < span.low) | (encoded[:, 0] > span.high), f"{span.low:g} and {span.high:g}"
        else:
            unknown, usual = np.zeros(len(encoded), bool), ""
        cells, given = as_categories(column_of(annotations, name)), int((~np.isnan(encoded[:, 0])).sum())
        is_most = unknown.sum() > max(rare, given / 2)
        cause = f"The covariate '{name}' has values that training, with {usual}, never saw, {_where(cells, unknown)}."
        remedy = "Write them as in training, or leave those cells empty."
        if is_most:
            Finding(cause, remedy).report(console, handling)
        elif span is not None and (finding := _far(name, cells, encoded[:, 0], span)):
            finding.report(console, handling)
        elif unknown.any():
            console.warn(f"{cause} Their predictions are less sure. {remedy}")


def _far(name: str, cells: pd.Series, values: np.ndarray, span: Range) -> Finding | None:
    far = (values < span.least) | (values > span.most)
    if not far.any():
        return None
    return Finding(
        f"The covariate '{name}' is far outside its training range of {span.low:.4g} to {span.high:.4g}, "
        f"{_where(cells, far)}.",
        "Give it in the units of the training data, and leave a cell empty where it is not known.",
    )


def _where(cells: pd.Series, odd: np.ndarray) -> str:
    named = [f"{sample} ({value})" for sample, value in cells[odd].items()]
    return f"in {odd.sum():,} of {len(odd):,} samples: {some(named, 5)}"
