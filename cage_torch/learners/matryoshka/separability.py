"""Separating hyperplanes of least L1 norm: minimise Σ|coef| subject to sign·(x·coef + intercept) ≥ 1."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.learners.matryoshka.linear_program import INFINITY, Program, Undecided

# A violated margin costs this much, so margins below its inverse, in SDs, count as none.
VIOLATION_COST = 1e8
PRICING_TOLERANCE = 1e-6
FORGOTTEN = 0.3  # the reduced cost past which a gene leaves the program, until it is worth adding again


class Hyperplane(NamedTuple):
    genes: np.ndarray
    coef: np.ndarray
    intercept: float

    def scores(self, table: np.ndarray) -> np.ndarray:
        """For [all genes, samples]."""
        return self.coef @ table[self.genes] + self.intercept

    def errors(self, table: np.ndarray, signs: np.ndarray) -> int:
        """Recount in float64. A case on the hyperplane, to within rounding, is an error."""
        rounding = 1e-15 * (np.abs(self.coef) @ np.abs(table[self.genes]) + abs(self.intercept))
        return int((~(signs * self.scores(table) > rounding)).sum())

    def on_raw_scale(self, centre: np.ndarray, scale: np.ndarray) -> "Hyperplane":
        coef = self.coef / scale[self.genes]
        return Hyperplane(self.genes, coef, float(self.intercept - coef @ centre[self.genes]))


class _Separator:
    """The program over some signed columns: the intercept, the surrender, then ±genes."""

    def __init__(self, table: np.ndarray, signs: np.ndarray, deadline: float) -> None:
        self.table, self.signs = table, signs
        self.program = Program(np.ones(len(signs)), INFINITY, deadline, simplex_strategy=0, simplex_scale_strategy=0)
        self.program.add_columns(signs[None], 0, -INFINITY)
        self.program.add_columns(np.ones((1, len(signs))), VIOLATION_COST)
        self.genes, self.directions = np.empty(0, np.int64), np.empty(0)

    def add(self, genes: np.ndarray, directions: np.ndarray) -> None:
        self.program.add_columns(self.table[genes] * directions[:, None] * self.signs, 1)
        self.genes, self.directions = np.append(self.genes, genes), np.append(self.directions, directions)

    def columns(self, genes: np.ndarray) -> np.ndarray:
        return 2 + np.flatnonzero(np.isin(self.genes, genes))

    def hyperplane(self, solution: np.ndarray | None) -> Hyperplane | None:
        """The solution's hyperplane, once it is verified to separate; None if it surrendered."""
        if solution is None:
            raise Undecided
        if solution[1] > 0.5:
            return None
        used = np.flatnonzero(solution[2:] > 1e-11 * solution[2:].max())
        used = used[self.genes[used].argsort()]
        plane = Hyperplane(self.genes[used], solution[2:][used] * self.directions[used], solution[0])
        if plane.errors(self.table, self.signs) or len(set(plane.genes)) < len(used):
            raise Undecided
        return plane


class WideSeparator(_Separator):
    """Over thousands of genes. HiGHS sees only those that the dual solution shows to be worth adding."""

    def __init__(self, table: Tensor, signs: np.ndarray, deadline: float = np.inf) -> None:
        """`table` is standardised float64 [genes, samples]; its products stay on its device."""
        super().__init__(table.cpu().numpy(), signs, deadline)
        self.device_table, self.available = table, table.new_ones(len(table))
        self.batch = min(len(table), max(20, len(signs) // 2))

    def remove(self, genes: np.ndarray) -> None:
        self.available[torch.from_numpy(genes).to(self.available.device)] = 0
        self.program.set_upper(self.columns(genes), 0)

    def solve(self) -> Hyperplane | None:
        while True:
            solution = self.program.solve()
            duals = self.program.highs.getSolution()
            prices = torch.from_numpy(np.array(duals.row_dual) * self.signs).to(self.device_table.device)
            values = torch.mm(prices[None], self.device_table.mT)[0].mul_(self.available)
            best = values.abs().topk(self.batch).indices
            genes, worth = best.cpu().numpy(), values[best].cpu().numpy()
            held = np.isin((genes + 1) * np.sign(worth), (self.genes + 1) * self.directions)
            new = (np.abs(worth) > 1 + PRICING_TOLERANCE) & ~held
            if not new.any():
                plane = self.hyperplane(solution)
                if plane is not None:
                    self._forget(np.array(duals.col_dual)[2:], plane)
                return plane
            self.add(genes[new], np.sign(worth[new]))

    def _forget(self, reduced_costs: np.ndarray, plane: Hyperplane) -> None:
        """Keep the program small: drop removed genes, and those furthest from being worth their cost."""
        gone = (self.available.cpu().numpy()[self.genes] == 0) | (reduced_costs > FORGOTTEN)
        gone &= ~np.isin(self.genes, plane.genes) & (reduced_costs != 0)
        self.program.highs.deleteCols(int(gone.sum()), (2 + np.flatnonzero(gone)).astype(np.int32))
        self.genes, self.directions = self.genes[~gone], self.directions[~gone]


class NarrowSeparator(_Separator):
    """Over a few genes, which can be reweighted, set aside and restored."""

    def __init__(self, table: np.ndarray, signs: np.ndarray, genes: np.ndarray) -> None:
        super().__init__(table, signs, np.inf)
        self.add(np.tile(genes, 2), np.repeat([1.0, -1.0], len(genes)))

    def solve(self, among: np.ndarray | None = None) -> Hyperplane | None:
        """Separate with these genes only."""
        if among is not None:
            self.program.set_upper(2 + np.arange(len(self.genes)), np.where(np.isin(self.genes, among), INFINITY, 0))
        return self.hyperplane(self.program.solve())

    def reweight(self, plane: Hyperplane) -> None:
        """Charge each gene of `plane` in inverse proportion to its coefficient, which drives small ones out."""
        size, columns = np.abs(plane.coef), self.columns(plane.genes)
        costs = 1 / (size + 0.01 * size.max())
        self.program.set_costs(columns, (costs / costs.mean())[np.searchsorted(plane.genes, self.genes[columns - 2])])
