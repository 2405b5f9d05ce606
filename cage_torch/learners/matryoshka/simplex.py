"""The simplex method on a dense tableau, in Numba. It proves nothing: the caller checks what it finds.

A tableau gives each basic variable, a row, in terms of the others, its columns. The last column holds the basic
variables' values, and the last row the others' reduced costs. `rows` and `columns` name the variables.
"""

import numpy as np
from numpy import ndarray

from cage_torch.engine.jit import entry_point, helper

OPTIMAL, UNFINISHED = -1, -2
TOLERANCE = 1e-10
LEAST_PIVOT = 1e-9


@entry_point
def dual_steps(tableau: ndarray, rows: ndarray, columns: ndarray, most: int) -> int:
    """With no reduced cost below zero, pivot until no value is. Return a row that shows that this cannot be, if any."""
    for _ in range(most):
        row = _furthest_below_zero(tableau)
        if row < 0:
            return OPTIMAL
        column = _cheapest_to_enter(tableau[row], tableau[-1])
        if column < 0:
            return row
        _pivot(tableau, rows, columns, row, column)
    return UNFINISHED


@entry_point
def exchange(tableau: ndarray, rows: ndarray, columns: ndarray, leaving: ndarray, entering: ndarray) -> None:
    """Make these columns basic in place of these rows, as far as they can be paired."""
    waiting = np.ones(len(leaving), np.bool_)
    for column in entering:
        best, size = -1, LEAST_PIVOT
        for k in range(len(leaving)):
            if waiting[k] and abs(tableau[leaving[k], column]) > size:
                best, size = k, abs(tableau[leaving[k], column])
        if best >= 0:
            waiting[best] = False
            _pivot(tableau, rows, columns, leaving[best], column)


@helper
def _furthest_below_zero(tableau: ndarray) -> int:
    """By the steepest edge."""
    best, steepest, width = -1, 0.0, tableau.shape[1] - 1
    for i in range(len(tableau) - 1):
        row = tableau[i]
        if row[width] < -TOLERANCE:
            length = 1.0
            for j in range(width):
                length += row[j] * row[j]
            if row[width] * row[width] > steepest * length:
                best, steepest = i, row[width] * row[width] / length
    return best


@helper
def _cheapest_to_enter(row: ndarray, costs: ndarray) -> int:
    """Of the columns that keep all costs within the tolerance, the one with the largest pivot, as Harris has it."""
    limit = np.inf
    for j in range(len(row) - 1):
        if row[j] > LEAST_PIVOT:
            limit = min(limit, (max(costs[j], 0.0) + TOLERANCE) / row[j])
    best, size = -1, LEAST_PIVOT
    for j in range(len(row) - 1):
        if row[j] > size and costs[j] <= limit * row[j]:
            best, size = j, row[j]
    return best


@helper
def _pivot(tableau: ndarray, rows: ndarray, columns: ndarray, row: int, column: int) -> None:
    inverse, solved = 1 / tableau[row, column], np.empty(tableau.shape[1])
    for j in range(len(solved)):
        solved[j] = -inverse * tableau[row, j]
    solved[column] = inverse
    for i in range(len(tableau)):
        other, factor = tableau[i], tableau[i, column]
        other[column] = 0
        for j in range(len(solved)):
            other[j] += factor * solved[j]
    for j in range(len(solved)):
        tableau[row, j] = solved[j]
    rows[row], columns[column] = columns[column], rows[row]
