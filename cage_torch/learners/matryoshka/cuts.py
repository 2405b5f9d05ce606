"""The fewest rows to give up so that one direction makes the rest positive, by cuts.

Rows with a convex combination of zero cannot all be positive, so one of them must go. The smallest set
that hits every such conflict is the answer, and hitting only those found so far bounds it from below.
No big-M constant is involved, so no tolerance on one can fake or cut off an optimum.
"""

import math
from collections.abc import Iterator

import highspy
import numpy as np

from cage_torch.learners.matryoshka.linear_program import INFINITY, Program, Undecided


def narrow_down(rows: np.ndarray, deadline: float) -> Iterator[tuple[int, np.ndarray]]:
    """Yield a lower bound and a mask of consistent rows, again and again, until the deadline."""
    count, dimensions = rows.shape
    everyone, rng = np.arange(count), np.random.default_rng(0)
    target = np.append(np.zeros(dimensions), 1)
    conflicts = Program(target, target, deadline, primal_feasibility_tolerance=1e-9)
    conflicts.add_columns(np.column_stack([rows, np.ones(count)]), 0)
    master = Program([], [], deadline, presolve="on", mip_rel_gap=0.0, mip_abs_gap=0.99)
    master.add_columns(np.empty((count, 0)), 1, upper=1)
    known: set[bytes] = set()
    blame, lower, whole_numbers = np.zeros(count), 0, False

    def conflict(dropped: np.ndarray, cost: np.ndarray) -> np.ndarray | None:
        conflicts.set_costs(everyone, cost)
        conflicts.set_upper(everyone, np.where(dropped, 0, INFINITY))
        mixture = conflicts.solve()
        return None if mixture is None else np.flatnonzero(mixture > 1e-13)

    while True:
        share = master.solve()
        assert share is not None
        if whole_numbers:
            lower = max(lower, math.ceil(master.highs.getInfo().mip_dual_bound - 1e-6))
        else:
            lower = max(lower, math.ceil(share.sum() - 1e-6))
        violated = 0
        for _ in range(4):
            # Drop rows until the rest agree, and note each conflict on the way.
            dropped = share > 0.5 if whole_numbers else share > 0.99
            while (members := conflict(dropped, share + 0.05 * rng.random(count))) is not None:
                if share[members].sum() < 0.99 and members.tobytes() not in known:
                    known.add(members.tobytes())
                    master.highs.addRow(1, INFINITY, len(members), members.astype(np.int32), np.ones(len(members)))
                    violated += 1
                blame[members] += 1
                suspicion = share[members] + blame[members] / blame.max() * rng.random(len(members))
                dropped[members[suspicion.argmax()]] = True
            yield lower, ~dropped
        if violated == 0 and whole_numbers:
            raise Undecided
        if violated == 0:
            whole_numbers = True
            integer = np.full(count, highspy.HighsVarType.kInteger.value, np.uint8)
            master.highs.changeColsIntegrality(count, everyone.astype(np.int32), integer)
