"""The linear program behind a separating hyperplane: the cheapest mix of columns that gives every sample a margin of 1.

These programs are small and dense, and come in thousands. A plain tableau takes a tenth of HiGHS's time for them. Its
answer counts only if the prices prove it, and HiGHS solves the rest.
"""

import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cage_torch.learners.matryoshka.linear_program import INFINITY, Program, Undecided
from cage_torch.threads import stop_if_abandoned

# Giving up costs this much, so margins below its inverse, in SDs, count as none.
SURRENDER_COST = 1e8
TOLERANCE = 1e-7
ROUNDING = 1e-11  # of the prices, as a share of their sum
PIVOTS_A_VARIABLE = 10  # past this, the tableau is taken to be going round in circles
ENTRIES_A_SECOND = 5e8


class Optimum(NamedTuple):
    amounts: np.ndarray | None  # of each column, or None if no mix is worth its cost
    prices: np.ndarray  # of each sample's margin


class Basis(NamedTuple):
    """A vertex to start from."""

    columns: np.ndarray
    samples: np.ndarray  # whose margin is exactly 1 there


ORIGIN = Basis(np.empty(0, np.int64), np.empty(0, np.int64))


def cheapest_mix(
    columns: np.ndarray, costs: np.ndarray, start: Basis | None, deadline: float
) -> tuple[Optimum, Basis | None]:
    """Minimise costs·amounts subject to amounts·columns ≥ 1 and amounts ≥ 0, for [columns, samples]."""
    stop_if_abandoned()
    with suppress(ImportError):
        found, basis = _by_tableau(columns, costs, start, deadline)
        if _is_proven(found, columns, costs):
            return found, basis
    return _by_highs(columns, costs, deadline), None


def _by_tableau(
    columns: np.ndarray, costs: np.ndarray, start: Basis | None, deadline: float
) -> tuple[Optimum, Basis | None]:
    from cage_torch.learners.matryoshka import simplex

    count, samples = columns.shape
    # The tableau cannot be stopped, so it gets only as many pivots as there is surely time for.
    in_time = max(0, deadline - time.monotonic()) * ENTRIES_A_SECOND / columns.size
    most = int(min(PIVOTS_A_VARIABLE * (count + samples), in_time))
    feasible, values, reduced, basic = simplex.solve(columns, costs, *(start or ORIGIN), most)
    prices = reduced[count:]
    if not feasible:
        return Optimum(None, prices * SURRENDER_COST / max(prices.sum(), 1e-300)), None
    return Optimum(values[:count], prices), Basis(np.flatnonzero(basic[:count]), np.flatnonzero(~basic[count:]))


def _is_proven(found: Optimum, columns: np.ndarray, costs: np.ndarray) -> bool:
    """No column may be worth more than it costs, and the margins must be worth what was paid for them."""
    worth = found.prices.sum()
    allowed = costs + max(TOLERANCE, ROUNDING * worth)
    if not (columns @ found.prices <= allowed).all() or worth > SURRENDER_COST * (1 + TOLERANCE):
        return False
    if found.amounts is None:
        return bool(worth >= SURRENDER_COST * (1 - TOLERANCE))
    return bool((found.amounts @ columns).min() >= 1 - TOLERANCE and costs @ found.amounts <= worth * (1 + TOLERANCE))


def _by_highs(columns: np.ndarray, costs: np.ndarray, deadline: float) -> Optimum:
    samples = np.ones(columns.shape[1])
    program = Program(samples, INFINITY, deadline, simplex_strategy=0, simplex_scale_strategy=0)
    program.add_columns(np.vstack([columns, samples]), np.append(costs, SURRENDER_COST))
    if (solution := program.solve()) is None:
        raise Undecided
    return Optimum(None if solution[-1] > 0.5 else solution[:-1], np.array(program.highs.getSolution().row_dual))
