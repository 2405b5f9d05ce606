"""Shinmura's Method2: take one small separating gene set after another out of a cohort."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.errors import require_count
from cage_torch.learners.matryoshka.linear_program import Undecided
from cage_torch.learners.matryoshka.rip import Misclassifications, rip
from cage_torch.learners.matryoshka.separability import Hyperplane, NarrowSeparator, WideSeparator


class Found(NamedTuple):
    plane: Hyperplane  # on the genes' own scale; its genes are the set
    steps: list[np.ndarray]  # the genes that each fit after the first was given


class Search:
    """One cohort, ready to be searched under any labels. Missing values take the gene's mean."""

    def __init__(self, table: Tensor) -> None:
        standard = table.to(torch.float64, copy=True, memory_format=torch.contiguous_format)
        centre, sd = (moment[0] for moment in centre_(standard[None]))
        self.standard = standard.mul_(inverse_of(sd).unsqueeze(1))
        self.raw = torch.where(table.isnan(), centre.unsqueeze(1), table).cpu().numpy()
        self.centre, self.scale = centre.cpu().numpy(), torch.where(sd > 0, sd, 1).cpu().numpy()

    def on_host(self) -> "Search":
        """The same, for searches that run side by side on the host's cores."""
        search = copy(self)
        search.standard = self.standard.cpu()
        return search

    def sets(self, signs: np.ndarray, minimal: bool) -> Iterator[Found]:
        """Disjoint separating sets, until the remaining genes do not separate or the solvers cannot tell.

        Genes that separate alone come first, in their own order. After them, the tie between
        separating hyperplanes is broken by the least L1 norm on standardised genes, then reweighted.
        """
        wide = WideSeparator(self.standard, signs)
        high, low = wide.table[:, signs > 0], wide.table[:, signs < 0]
        alone = iter(np.flatnonzero(np.maximum(high.min(1) - low.max(1), low.min(1) - high.max(1)) > 1e-7))
        try:
            while True:
                if (gene := next(alone, None)) is not None:
                    plane = NarrowSeparator(wide.table, signs, np.array([gene])).solve()
                else:
                    plane = wide.solve()
                if plane is None:
                    return
                plane, steps = _shrink(wide.table, signs, plane, minimal)
                plane = plane.on_raw_scale(self.centre, self.scale)
                if plane.errors(self.raw, signs):
                    return
                yield Found(plane, steps)
                wide.remove(plane.genes)
        except Undecided:
            return


def _shrink(
    table: np.ndarray, signs: np.ndarray, plane: Hyperplane, minimal: bool
) -> tuple[Hyperplane, list[np.ndarray]]:
    """Refit on the genes with non-zero coefficients until nothing changes."""
    narrow, steps = NarrowSeparator(table, signs, plane.genes), [plane.genes]

    def refit(genes: np.ndarray) -> Hyperplane | None:
        try:
            return narrow.solve(genes) if len(genes) else None
        except Undecided:
            return None

    while len(steps) < 2 or len(steps[-1]) < len(steps[-2]):
        narrow.reweight(plane)
        plane = refit(plane.genes) or plane
        steps.append(plane.genes)
    if minimal:
        # A gene that one set cannot spare, no subset of it can either, so each is tried once.
        for gene in plane.genes[np.abs(plane.coef).argsort()]:
            if gene in plane.genes and (smaller := refit(plane.genes[plane.genes != gene])):
                plane = smaller
                steps.append(plane.genes)
    return plane, steps


@dataclass(frozen=True, eq=False)
class Matryoshka:
    """A cohort's genes, split into separating sets and a remainder."""

    hyperplanes: list[Hyperplane]  # each set's genes, coefficients and intercept
    remainder: np.ndarray
    remainder_fit: Misclassifications | None  # None if the search was stopped at `max_sets`
    trace: pd.DataFrame  # SM, IT, MNM, SUM, proven, genes

    @property
    def sets(self) -> list[np.ndarray]:
        return [plane.genes for plane in self.hyperplanes]

    @property
    def mnm(self) -> int | None:
        """The minimum number of misclassifications of the remaining genes; see `remainder_fit.proven`."""
        return None if self.remainder_fit is None else self.remainder_fit.mnm


def decompose(
    search: Search,
    signs: np.ndarray,
    *,
    minimal: bool,
    max_sets: int | None,
    time_limit: float,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Matryoshka:
    """Run the search to its end. `time_limit` bounds the remainder's MNM, and `progress` counts genes."""
    if max_sets is not None:
        require_count("max_sets", max_sets)
    total = len(search.raw)
    remaining, planes, trace = np.arange(total, dtype=np.int32), [], []
    for number, found in enumerate(itertools.islice(search.sets(signs, minimal), max_sets), 1):
        trace += [(number, step, 0, len(genes), True, genes) for step, genes in enumerate([remaining, *found.steps], 1)]
        planes.append(found.plane)
        remaining = np.setdiff1d(remaining, found.plane.genes, assume_unique=True)
        progress(total - len(remaining), total)
    rest = None
    if len(planes) != max_sets:
        rest = rip(search.raw[remaining], signs, time_limit, search.standard.device)
        trace.append((len(planes) + 1, 1, rest.mnm, len(remaining), rest.proven, remaining))
    table = pd.DataFrame(trace, columns=["SM", "IT", "MNM", "SUM", "proven", "genes"])
    return Matryoshka(planes, remaining.astype(np.int64), rest, table)


def stack(planes: Sequence[Hyperplane]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Genes and coefficients as [sets, largest size], padded with zeros, and the intercepts."""
    size = max(len(plane.genes) for plane in planes)
    genes, coef = (np.stack([np.pad(plane[part], (0, size - len(plane.genes))) for plane in planes]) for part in (0, 1))
    return genes, coef, np.array([plane.intercept for plane in planes])
