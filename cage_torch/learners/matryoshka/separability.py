"""Separating hyperplanes of least L1 norm: minimise Σ|coef| subject to sign·(x·coef + intercept) ≥ 1."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.learners.matryoshka.linear_program import Undecided
from cage_torch.learners.matryoshka.margins import Basis, Optimum, cheapest_mix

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
    """The program over some signed genes. Its first two columns are the intercept, with either sign."""

    def __init__(self, table: np.ndarray, signs: np.ndarray, deadline: float) -> None:
        self.table, self.signs, self.deadline = table, signs, deadline
        self.genes, self.directions = np.empty(0, np.int64), np.empty(0)
        self.columns, self.costs = np.stack([signs, -signs]).astype(float), np.zeros(2)
        self.basis: Basis | None = None

    def add(self, genes: np.ndarray, directions: np.ndarray) -> None:
        self.columns = np.concatenate([self.columns, self.table[genes] * directions[:, None] * self.signs])
        self.genes, self.directions = np.append(self.genes, genes), np.append(self.directions, directions)
        self.costs = np.append(self.costs, np.ones(len(genes)))

    def keep(self, kept: np.ndarray) -> None:
        """Drop the other signed genes. If the last optimum used one, the next is sought afresh."""
        self.genes, self.directions, kept = self.genes[kept], self.directions[kept], np.append([True, True], kept)
        self.columns, self.costs = self.columns[kept], self.costs[kept]
        if self.basis is not None and kept[self.basis.columns].all():
            self.basis = self.basis._replace(columns=kept.cumsum()[self.basis.columns] - 1)
        else:
            self.basis = None

    def optimum(self) -> Optimum:
        found, self.basis = cheapest_mix(self.columns, self.costs, self.basis, self.deadline)
        return found

    def hyperplane(self, found: Optimum) -> Hyperplane | None:
        """The optimum's hyperplane, once it is verified to separate; None if there is none."""
        if found.amounts is None:
            return None
        (up, down), amounts = found.amounts[:2], found.amounts[2:]
        used = np.flatnonzero(amounts > 1e-11 * amounts.max(initial=0))
        used = used[self.genes[used].argsort()]
        plane = Hyperplane(self.genes[used], amounts[used] * self.directions[used], up - down)
        if plane.errors(self.table, self.signs) or not np.diff(plane.genes).all():
            raise Undecided
        return plane


class WideSeparator(_Separator):
    """Over thousands of genes. The program has only those that the prices show to be worth adding."""

    def __init__(self, table: Tensor, signs: np.ndarray, deadline: float = np.inf) -> None:
        """`table` is standardised float64 [genes, samples]; its products stay on its device."""
        super().__init__(np.ascontiguousarray(table.cpu().numpy()), signs, deadline)
        self.device_table, self.available = table, np.ones(len(table), bool)
        self.batch = min(len(table), max(20, len(signs) // 2))

    def remove(self, genes: np.ndarray) -> None:
        self.available[genes] = False
        self.keep(self.available[self.genes])

    def _worth(self, prices: np.ndarray) -> np.ndarray:
        if self.device_table.is_cpu:
            with suppress(ImportError):
                from cage_torch.learners.matryoshka.simplex import worth_of

                return np.asarray(worth_of(self.table, prices, self.available))
        return (self.device_table @ torch.from_numpy(prices).to(self.device_table.device)).cpu().numpy()

    def solve(self) -> Hyperplane | None:
        while True:
            found = self.optimum()
            worth = self._worth(found.prices * self.signs)
            reduced_costs, size = 1 - worth[self.genes] * self.directions, np.abs(worth) * self.available
            size[self.genes[reduced_costs < 1]] = 0  # These are there already.
            new = np.flatnonzero(size > 1 + PRICING_TOLERANCE)
            if len(new) == 0:
                plane = self.hyperplane(found)
                self.keep(reduced_costs <= FORGOTTEN)
                return plane
            sizes = size[new].astype(np.float32)  # Duplicate genes then tie on every device.
            if len(new) > self.batch:
                new = new[sizes >= np.partition(sizes, -self.batch)[-self.batch]][: 2 * self.batch]
            self.add(new, np.sign(worth[new]))


class NarrowSeparator(_Separator):
    """Over a few genes, which can be reweighted and dropped."""

    def __init__(self, table: np.ndarray, signs: np.ndarray, genes: np.ndarray) -> None:
        super().__init__(table, signs, np.inf)
        self.add(np.tile(genes, 2), np.repeat([1.0, -1.0], len(genes)))

    def solve(self, among: np.ndarray | None = None) -> Hyperplane | None:
        """Separate with these genes only. If they do, the others are dropped for good."""
        before, plane = (self.genes, self.directions, self.columns, self.costs, self.basis), None
        if among is not None:
            self.keep((self.genes[:, None] == among).any(1))
        try:
            plane = self.hyperplane(self.optimum())
        finally:
            if plane is None:
                self.genes, self.directions, self.columns, self.costs, self.basis = before
        return plane

    def reweight(self, plane: Hyperplane) -> None:
        """Charge each gene of `plane` in inverse proportion to its coefficient, which drives small ones out."""
        size, (columns, places) = np.abs(plane.coef), np.nonzero(self.genes[:, None] == plane.genes)
        costs = 1 / (size + 0.01 * size.max())
        self.costs[2 + columns] = (costs / costs.mean())[places]
