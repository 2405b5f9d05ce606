"""The largest set of rows that one direction makes positive, by visiting every vertex.

Exact, and quick in few dimensions however much the classes overlap, which is where integer
programming is slowest. The best open cell of the rows' arrangement has an edge on which independent
rows, one fewer than the dimensions, are zero. Fixing all but one of them leaves a plane, in which a
sort by angle tries each remaining row as the last.
"""

import itertools
import math
import time

import numpy as np

from cage_torch.learners.matryoshka.linear_program import Undecided

TIE = 1e-9
MOST_WORK = 2e7
ROWS_AT_ONCE = 200_000


def whiten(rows: np.ndarray) -> np.ndarray:
    """The same rows, at unit length, in an orthonormal basis of the space that they span."""
    left, singular, _ = np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True), full_matrices=False)
    basis = left[:, singular > TIE * singular[0]]
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def is_affordable(rows: np.ndarray) -> bool:
    count, dimensions = rows.shape
    return dimensions <= 5 and math.comb(count, max(0, dimensions - 2)) * count <= MOST_WORK


def largest_consistent(rows: np.ndarray, deadline: float) -> np.ndarray:
    """A mask of the most `rows`, as `whiten` gives them, that can all be made positive."""
    count, dimensions = rows.shape
    if dimensions == count:
        return np.ones(count, bool)
    if dimensions == 1:
        return max(rows[:, 0] > 0, rows[:, 0] < 0, key=np.sum)
    best, seen = np.zeros(count, bool), set()
    anchors = itertools.combinations(range(count), dimensions - 2)
    while batch := list(itertools.islice(anchors, max(1, ROWS_AT_ONCE // count))):
        planes = np.linalg.qr(rows[np.array(batch, int)].mT, mode="complete").Q[:, :, -2:]
        flat = rows @ planes
        wrong = _strictly_wrong(flat).ravel()
        hopeful = np.flatnonzero(wrong < count - best.sum())
        for place in hopeful[wrong[hopeful].argsort(kind="stable")]:
            if time.monotonic() > deadline:
                raise Undecided
            if wrong[place] >= count - best.sum():
                break
            side, plane, last = np.unravel_index(place, (2, len(batch), count))
            x, y = flat[plane, last] / np.hypot(*flat[plane, last])
            heights = flat[plane] @ [-y, x] * (1 - 2 * side)
            kept, level = heights > TIE, np.abs(heights) <= TIE
            key = kept.tobytes(), level.tobytes()
            if key not in seen and not level.all():
                seen.add(key)
                # A slight tilt settles the rows on the hyperplane: the same problem, one dimension down.
                kept[level] = largest_consistent(whiten(rows[level])[:, : dimensions - 1], deadline)
                best = max(best, kept, key=np.sum)
        if time.monotonic() > deadline:
            raise Undecided
    return best


def _strictly_wrong(flat: np.ndarray) -> np.ndarray:
    """For points [planes, rows, 2]: how many lie right, and left, of the line through each, [2, planes, rows]."""
    planes, count, _ = flat.shape
    real = np.hypot(flat[..., 0], flat[..., 1]) > TIE
    # Each plane's angles are shifted to a range of their own, so that one search serves them all.
    angles = np.arctan2(flat[..., 1], flat[..., 0]) + 16 * np.arange(planes)[:, None]
    twice = np.sort(np.concatenate([angles[real], angles[real] + 2 * np.pi]))
    margin = 1e-7  # too wide only makes more candidates

    def between(start: float) -> np.ndarray:
        return np.searchsorted(twice, angles + (start + np.pi - margin)) - np.searchsorted(
            twice, angles + (start + margin)
        )

    return np.where(real, [between(np.pi), between(0)], count)
