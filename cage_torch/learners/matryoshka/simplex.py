"""The simplex method on a dense tableau, in Numba. It proves nothing: the caller checks what it finds.

A tableau gives each basic variable, a row, in terms of the others, its columns. The last column holds the basic
variables' values, and the last row the others' reduced costs. `rows` and `columns` name the variables.
"""

import numpy as np
from numpy import ndarray

from cage_torch.engine.jit import entry_point, helper

TOLERANCE = 1e-10
LEAST_PIVOT = 1e-9


@entry_point
def solve(
    matrix: ndarray, costs: ndarray, used: ndarray, tight: ndarray, most: int
) -> tuple[bool, ndarray, ndarray, ndarray]:
    """Minimise costs·x subject to x·matrix ≥ 1 and x ≥ 0, in at most so many pivots, for costs of 0 or more.

    It starts from the vertex where the variables `used` meet the constraints that are `tight`, which must be feasible
    if there are any. Variables are numbered through x and then through the constraints' slacks. It returns whether
    there is a feasible point, and for each variable its value, its reduced cost and whether it is basic. With no
    feasible point, the slacks' reduced costs are a mix of the constraints that shows it.
    """
    count, constraints = matrix.shape
    tableau = np.empty((constraints + 1, count + 1))
    rows, columns = np.arange(count, count + constraints), np.arange(0, count)
    for i in range(constraints + 1):
        for j in range(count):
            tableau[i, j] = matrix[j, i] if i < constraints else costs[j]
        tableau[i, count] = -1
    if len(used):
        _exchange(tableau, rows, columns, tight, used)
        # The primal method is the dual one on the dual program.
        dual = _dual_of(tableau)
        _dual_steps(dual, columns, rows, most)
        tableau = _dual_of(dual)
    stuck = _dual_steps(tableau, rows, columns, most)

    values, reduced = np.zeros(count + constraints), np.zeros(count + constraints)
    basic = np.zeros(count + constraints, np.bool_)
    for i in range(constraints):
        values[rows[i]], basic[rows[i]] = max(tableau[i, count], 0.0), True
    for j in range(count):
        reduced[columns[j]] = max(tableau[constraints, j] if stuck < 0 else -tableau[stuck, j], 0.0)
    if stuck >= 0:
        reduced[rows[stuck]] = 1
    return stuck < 0, values, reduced, basic


@entry_point
def worth_of(table: ndarray, prices: ndarray, wanted: ndarray) -> ndarray:
    """The wanted rows' inner products with `prices`. BLAS would read the others too, and in threads of its own."""
    worth = np.zeros(len(table))
    for k in range(len(table)):
        if wanted[k]:
            row, total = table[k], 0.0
            for i in range(len(prices)):
                total += row[i] * prices[i]
            worth[k] = total
    return worth


@helper
def _dual_of(tableau: ndarray) -> ndarray:
    height, width = tableau.shape
    dual = np.empty((width, height))
    for j in range(width):
        for i in range(height):
            dual[j, i] = tableau[i, j] if i == height - 1 or j == width - 1 else -tableau[i, j]
    return dual


@helper
def _dual_steps(tableau: ndarray, rows: ndarray, columns: ndarray, most: int) -> int:
    """With no reduced cost below zero, pivot until no value is. Return any row that shows that it cannot be, or -1."""
    for _ in range(most):
        row = _furthest_below_zero(tableau)
        if row < 0:
            break
        column = _cheapest_to_enter(tableau[row], tableau[-1])
        if column < 0:
            return row
        _pivot(tableau, rows, columns, row, column)
    return -1


@helper
def _exchange(tableau: ndarray, rows: ndarray, columns: ndarray, leaving: ndarray, entering: ndarray) -> None:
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
