"""Revised IP-OLDF (Shinmura): the hyperplane with the minimum number of misclassifications."""

import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from cage_torch.learners.matryoshka import cuts, vertices
from cage_torch.learners.matryoshka.discriminants import revised_lp_oldf
from cage_torch.learners.matryoshka.linear_program import Undecided
from cage_torch.learners.matryoshka.separability import Hyperplane, WideSeparator

# A hyperplane is still sought this long after the deadline, so that the last answer is not lost.
GRACE_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Misclassifications:
    """The true minimum lies between `lower_bound` and `mnm`, and equals `mnm` if `proven`."""

    mnm: int  # recounted from the hyperplane; a case on it is an error
    lower_bound: int
    coef: np.ndarray  # the positive class has X·coef + intercept > 0
    intercept: float

    @property
    def proven(self) -> bool:
        return self.lower_bound >= self.mnm

    @property
    def separable(self) -> bool | None:
        """None if time ran out before that was decided."""
        return True if self.mnm == 0 else False if self.lower_bound > 0 else None


def rip(table: np.ndarray, signs: np.ndarray, time_limit: float, device: torch.device) -> Misclassifications:
    """Solve for float64 [genes, samples] and signs of ±1."""
    deadline = time.monotonic() + time_limit
    # Medians make the problem the same in any units, and keep an outlier from crushing the rest.
    centre = np.median(table, 1)
    deviations = np.abs(table - centre[:, None])
    scale = np.median(deviations, 1)
    scale = np.where(scale > 0, scale, np.where(deviations.any(1), deviations.mean(1), 1))
    standard = (table - centre[:, None]) / scale[:, None]
    best = Hyperplane(np.empty(0, np.int64), np.empty(0), 1.0 if signs.sum() >= 0 else -1.0)
    lower, upper = 0, best.errors(table, signs)

    def consider(plane: Hyperplane | None) -> None:
        nonlocal best, upper
        if plane is None:
            return
        plane = plane.on_raw_scale(centre, scale)
        errors = plane.errors(table, signs)
        if errors < upper:
            best, upper = plane, errors

    def separate(kept: np.ndarray, until: float) -> Hyperplane | None:
        if abs(signs[kept].sum()) == kept.sum():
            return None
        return WideSeparator(torch.from_numpy(standard[:, kept]).to(device), signs[kept], until).solve()

    with suppress(Undecided):
        consider(separate(np.ones(len(signs), bool), deadline))
    with suppress(Undecided):
        if upper > 0:
            if len(table) < len(signs):
                consider(revised_lp_oldf(standard, signs, deadline))
            rows = vertices.whiten(np.vstack([standard * signs, signs]).T)
            if vertices.is_affordable(rows):
                # One conflict is quickly found, and stands if the visit of all vertices runs out of time.
                lower = int(not next(cuts.narrow_down(rows, deadline))[1].all())
                kept = vertices.largest_consistent(rows, deadline)
                lower = int((~kept).sum())
                consider(separate(kept, deadline + GRACE_SECONDS) if lower < upper else None)
            else:
                for bound, kept in cuts.narrow_down(rows, deadline):
                    lower = max(bound, int(not kept.all()))
                    consider(separate(kept, deadline + GRACE_SECONDS) if (~kept).sum() < upper else None)
                    if lower >= upper:
                        break
    coef = np.zeros(len(table))
    coef[best.genes] = best.coef
    return Misclassifications(upper, min(lower, upper), coef, best.intercept)
