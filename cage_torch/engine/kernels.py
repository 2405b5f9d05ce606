"""Numba's versions of the primitives in `vectors`, for one problem on one CPU core.

Importing this module registers them. Vectors are float32 and numbers are float64. `project` and `combine`
take rows four at a time, so a matrix is padded with rows of zeros.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numpy import float32, int32, ndarray

from cage_torch.engine import losses, vectors
from cage_torch.engine.jit import INNER, helper, prefetch

LOG_2 = np.log(2)
AHEAD = 2  # rows
LOGISTIC, COX = losses.Logistic.number, losses.Cox.number


def primitive(kernel: Callable[..., Any]) -> None:
    """Compiled code that calls the namesake of `kernel` in `vectors` gets `kernel`."""
    options = INNER | {"forceinline": True}  # Or returning a vector would cost two counts of its references.
    overload(getattr(vectors, kernel.__name__), jit_options=options, strict=False)(lambda *types: kernel)


@primitive
def filled(like: ndarray, value: float) -> ndarray:
    out = np.empty(len(like), float32)
    for i in range(len(out)):
        out[i] = value
    return out


@primitive
def blank_history(matrix: ndarray, like: ndarray, count: int) -> tuple[ndarray, ndarray]:
    return np.empty((count, len(like)), float32), np.empty(count, float32)


@primitive
def put(numbers: ndarray, place: int, value: float) -> None:
    numbers[place] = value


@primitive
def dot(left: ndarray, right: ndarray) -> float:
    total = float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return np.float64(total)


@primitive
def weighted_square(weights: ndarray, vector: ndarray) -> float:
    total = float32(0)
    for i in range(len(vector)):
        total += weights[i] * vector[i] * vector[i]
    return np.float64(total)


@primitive
def multiply(out: ndarray, left: ndarray, right: ndarray) -> ndarray:
    for i in range(len(out)):
        out[i] = left[i] * right[i]
    return out


@primitive
def add_product(out: ndarray, left: ndarray, right: ndarray) -> ndarray:
    for i in range(len(out)):
        out[i] += left[i] * right[i]
    return out


@primitive
def add_multiple(out: ndarray, factor: float, vector: ndarray) -> ndarray:
    for i in range(len(out)):
        out[i] += float32(factor) * vector[i]
    return out


@primitive
def write_row(matrix: ndarray, number: int, base: ndarray, factor: float, vector: ndarray) -> ndarray:
    out = matrix[number]
    for i in range(len(out)):
        out[i] = base[i] + float32(factor) * vector[i]
    return out


@primitive
def project(out: ndarray, vector: ndarray, matrix: ndarray) -> ndarray:
    for k in range(0, len(matrix), 4):
        first, second, third, fourth = matrix[k], matrix[k + 1], matrix[k + 2], matrix[k + 3]
        a = b = c = d = float32(0)
        for i in range(len(vector)):
            a += first[i] * vector[i]
            b += second[i] * vector[i]
            c += third[i] * vector[i]
            d += fourth[i] * vector[i]
        out[k], out[k + 1], out[k + 2], out[k + 3] = a, b, c, d
    return out


@primitive
def combine(out: ndarray, amounts: ndarray, matrix: ndarray) -> ndarray:
    for i in range(len(out)):
        out[i] = 0
    # Last row first: those that `project` has just read are still in the cache.
    for k in range(len(matrix) - 4, -1, -4):
        first, second, third, fourth = matrix[k], matrix[k + 1], matrix[k + 2], matrix[k + 3]
        a, b, c, d = amounts[k], amounts[k + 1], amounts[k + 2], amounts[k + 3]
        for i in range(len(out)):
            out[i] += a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
    return out


@primitive
def add_low_rank(out: ndarray, vector: ndarray, matrix: ndarray, strengths: ndarray, count: int) -> ndarray:
    for k in range(0, count, 4):
        # Rows come in pairs. An odd pair at the end is read twice, and counted once.
        j, counted = min(k + 2, count - 2), float32(k + 2 < count)
        first, second, third, fourth = matrix[k], matrix[k + 1], matrix[j], matrix[j + 1]
        a = b = c = d = float32(0)
        for i in range(len(vector)):
            a += first[i] * vector[i]
            b += second[i] * vector[i]
            c += third[i] * vector[i]
            d += fourth[i] * vector[i]
        a, b = a * strengths[k], b * strengths[k + 1]
        c, d = c * strengths[j] * counted, d * strengths[j + 1] * counted
        for i in range(len(out)):
            out[i] += a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
    return out


@helper
def exp(x: float32) -> float32:
    """To float32's precision within ±60, and held there. Unlike the C library's, it vectorises."""
    x = float32(60) if x > float32(60) else float32(-60) if x < float32(-60) else x
    twos = np.rint(x * float32(1 / LOG_2))
    rest = x - twos * float32(LOG_2)
    series = float32(1 / 720)
    series = series * rest + float32(1 / 120)
    series = series * rest + float32(1 / 24)
    series = series * rest + float32(1 / 6)
    series = series * rest + float32(1 / 2)
    series = series * rest + float32(1)
    series = series * rest + float32(1)
    return series * int32(int32(twos + float32(127)) << 23).view(float32)


@primitive
def loss_derivatives(
    first: ndarray, second: ndarray, loss: int, scores: ndarray, labels: ndarray, weights: ndarray
) -> tuple[ndarray, ndarray]:
    if loss == LOGISTIC:
        for i in range(len(scores)):
            # The chance of the wrong class keeps its digits however small it is, as a slight penalty needs.
            sign = float32(1) - float32(2) * labels[i]
            wrong = float32(1) / (float32(1) + exp(-sign * scores[i]))
            first[i] = sign * wrong * weights[i]
            second[i] = wrong * (float32(1) - wrong) * weights[i]
    elif loss == COX:
        _cox_derivatives(first, second, scores, labels, weights)
    else:
        for i in range(len(scores)):
            first[i], second[i] = (scores[i] - labels[i]) * weights[i], weights[i]
    return first, second


@primitive
def loss_curvature(
    loss: int, movement: ndarray, second: ndarray, scores: ndarray, labels: ndarray, weights: ndarray
) -> float:
    total = float32(0)
    for i in range(len(movement)):
        total += second[i] * movement[i] * movement[i]
    if loss != COX:
        return np.float64(total)
    risks, moved = _risks(scores, weights), np.empty(len(scores), float32)
    for i in range(len(scores)):
        moved[i] = risks[i] * movement[i]
    totals, sums = _risk_set_sums(risks, labels, weights), _risk_set_sums(moved, labels, weights)
    of_means = 0.0
    for i in range(len(scores)):
        if labels[i] * weights[i] > 0:
            of_means += (sums[i] / totals[i]) ** 2
    return np.float64(total) - of_means


@helper
def _risks(scores: ndarray, weights: ndarray) -> ndarray:
    """NaN for a score past the range of `exp`, which leaves that problem to Newton's method."""
    risks = np.empty(len(scores), float32)
    for i in range(len(scores)):
        risks[i] = exp(scores[i]) * weights[i] if abs(scores[i]) < float32(60) else float32(np.nan)
    return risks


@helper
def _risk_set_sums(values: ndarray, labels: ndarray, weights: ndarray) -> ndarray:
    """As in `losses.RiskSets`."""
    sums, before, tied, first = np.empty(len(values)), 0.0, 0.0, 0
    for i in range(len(values)):
        tied += values[i]
        share = labels[i] * weights[i]
        if share == 0 or share == 1:
            for j in range(first, i + 1):
                sums[j] = before + labels[j] * tied
            before, tied, first = before + tied, 0.0, i + 1
    return sums


@helper
def _cox_derivatives(first: ndarray, second: ndarray, scores: ndarray, labels: ndarray, weights: ndarray) -> None:
    risks = _risks(scores, weights)
    totals = _risk_set_sums(risks, labels, weights)
    earlier, last = 0.0, len(scores) - 1  # the hazard of the events before a run of ties, and the run's end
    while last >= 0:
        start, whole, shared = last, 0.0, 0.0
        while start > 0 and 0 < labels[start - 1] * weights[start - 1] < 1:
            start -= 1
        event = labels[last] * weights[last] > 0
        if event:
            for j in range(start, last + 1):
                whole, shared = whole + 1 / totals[j], shared + labels[j] / totals[j]
        for j in range(start, last + 1):
            second[j] = risks[j] * (earlier + shared)
            first[j] = risks[j] * (earlier + shared) - event
        earlier, last = earlier + whole, start - 1


@primitive
def at_least(value: float, floor: float) -> float:
    return max(value, floor)


@primitive
def copy_unless(out: ndarray, condition: bool, vector: ndarray) -> ndarray:
    if not condition:
        for i in range(len(out)):
            out[i] = vector[i]
    return out


@primitive
def any_left(finished: bool, error: float, iteration: int) -> bool:
    return not finished and error == error


@helper
def measure_rows(
    mean: ndarray, mean_square: ndarray, table: ndarray, rows: ndarray, columns: ndarray, weights: ndarray
) -> None:
    """Each row's weighted mean and mean squared deviation, with a missing value counted as the mean."""
    taken, whole, heaviest = np.empty(len(weights), table.dtype), 0.0, 0
    for i in range(len(weights)):
        whole += weights[i]
        heaviest = i if weights[i] > weights[heaviest] else heaviest
    for k in range(len(rows)):
        prefetch(table[rows[min(k + AHEAD, len(rows) - 1)]])
        values = table[rows[k]]
        if len(columns):
            _take(taken, values, columns)
            values = taken
        # That sample lies within √n SDs of the mean, so one pass of sums about it loses few of float64's digits.
        origin, total, squares = float(np.float64(values[heaviest])), 0.0, 0.0
        for i in range(len(values)):
            deviation = values[i] - origin
            weighted = weights[i] * deviation
            total, squares = total + weighted, squares + weighted * deviation
        if squares == squares and whole:
            centre, squares = origin + total / whole, max(squares - total * total / whole, 0.0)
        else:  # Testing each value is several times slower, so only rows with gaps pay for it.
            centre, squares = _moments_of_known(values, weights)
        mean[k], mean_square[k] = centre, squares / whole


@helper
def _moments_of_known(values: ndarray, weights: ndarray) -> tuple[float, float]:
    total = known = squares = 0.0
    for i in range(len(values)):
        if values[i] == values[i]:
            total, known = total + weights[i] * values[i], known + weights[i]
    centre = total / known if known else 0.0
    for i in range(len(values)):
        if values[i] == values[i]:
            squares += weights[i] * (values[i] - centre) * (values[i] - centre)
    return centre, squares


@helper
def gather_rows(
    out: ndarray, table: ndarray, rows: ndarray, columns: ndarray, samples: int, centre: ndarray, inverse_scale: ndarray
) -> None:
    """Standardise these rows into `out`, in the table's precision. A missing value becomes zero."""
    taken, moments = np.empty(samples, table.dtype), np.empty(2, table.dtype)
    for k in range(len(rows)):
        prefetch(table[rows[min(k + AHEAD, len(rows) - 1)]])
        values = table[rows[k]]
        if len(columns):
            _take(taken, values, columns)
            values = taken
        moments[0], moments[1] = centre[k], inverse_scale[k]
        shift, factor, standard = moments[0], moments[1], out[k]
        for i in range(samples):
            value = values[i]
            standard[i] = ((value if value == value else shift) - shift) * factor


@helper
def _take(out: ndarray, values: ndarray, columns: ndarray) -> None:
    for i in range(len(out)):
        out[i] = values[columns[i]]
