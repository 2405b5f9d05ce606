"""A HiGHS linear program that grows by dense columns and is solved again from its last basis."""

import time
from typing import Any

import highspy
import numpy as np
from numpy.typing import ArrayLike

INFINITY = highspy.kHighsInf


class Undecided(Exception):
    """HiGHS ran out of time or precision. Nothing follows about the problem."""


class Program:
    """Minimise cost·x subject to lower ≤ A·x ≤ upper."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike, deadline: float = np.inf, **options: Any) -> None:
        self.highs: Any = highspy.Highs()
        self.deadline = deadline
        options = {"output_flag": False, "presolve": "off", **options}
        for name, value in options.items():
            self.highs.setOptionValue(name, value)
        low, high = (np.array(bound, float) for bound in np.broadcast_arrays(lower, upper))
        none = np.empty(0, np.int32)
        self.highs.addRows(len(low), low, high, 0, none, none, np.empty(0))

    def add_columns(self, columns: np.ndarray, cost: ArrayLike, lower: float = 0, upper: float = INFINITY) -> None:
        """Append the rows of `columns`, which is [new variables, constraints]."""
        count = len(columns)
        column, row = columns.nonzero()
        starts = np.searchsorted(column, np.arange(count)).astype(np.int32)
        bounds = (np.full(count, value, float) for value in (cost, lower, upper))
        self.highs.addCols(count, *bounds, len(row), starts, row.astype(np.int32), columns[column, row])

    def set_costs(self, columns: np.ndarray, cost: np.ndarray) -> None:
        self.highs.changeColsCost(len(columns), columns.astype(np.int32), cost)

    def set_upper(self, columns: np.ndarray, upper: ArrayLike) -> None:
        """Bound these variables between zero and `upper`."""
        count = len(columns)
        self.highs.changeColsBounds(count, columns.astype(np.int32), np.zeros(count), np.full(count, upper, float))

    def solve(self) -> np.ndarray | None:
        """The optimum, or None if there is provably no feasible point."""
        for _ in range(2):
            if (remaining := self.deadline - time.monotonic()) <= 0:
                break
            self.highs.setOptionValue("time_limit", self.highs.getRunTime() + remaining)
            self.highs.run()
            status = self.highs.getModelStatus()
            if status == highspy.HighsModelStatus.kOptimal:
                return np.array(self.highs.getSolution().col_value)
            if status == highspy.HighsModelStatus.kInfeasible:
                return None
            if status == highspy.HighsModelStatus.kTimeLimit:
                break
            self.highs.clearSolver()  # A stale basis is the usual cause, so try once without it.
        raise Undecided
