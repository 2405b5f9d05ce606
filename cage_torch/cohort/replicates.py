"""Which samples are one patient's, by their expression alone.

Samples of one class or batch are alike too, but the other samples can predict what those share. So a set of
samples that are each other's nearest is regressed on its neighbours, and counts as one patient if

1. what is left of its members still correlates, beyond what chance gives among so many pairs, and
2. they differ from each other by far less than a typical patient differs from its neighbours.

The second condition tells replicates from a rare class, whose members differ as much as any patients do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cage_torch.cohort.profiles import SURVEYED, Profiles, spaced
from cage_torch.grouping import sets_of

FEWEST_PATIENTS = 4
MOST_REPLICATES = 16
NEIGHBOURS = 24
GENES_PER_NEIGHBOUR = 8
RIDGE = 0.02
# The chance that independent samples give one false pair in the whole cohort.
FALSE_PAIR = 1e-4
FEW_PATIENTS = 10
# So little variance among samples, as a share of the genes' own, is what measuring one sample twice gives.
TECHNICAL_SCATTER = 0.15
TYPICAL_OF = 32
CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Bar:
    """What a set of samples must reach to be one patient."""

    correlation: float
    scatter: float  # as a share of a typical patient's own variance
    technical_scatter: float  # the same, for a scatter below TECHNICAL_SCATTER


PAIR = Bar(correlation=0.65, scatter=0.4, technical_scatter=0.7)
LARGER_SET = Bar(correlation=0.55, scatter=0.35, technical_scatter=0.7)
# A handful of larger sets may well be the classes.
SET_AMONG_FEW = Bar(correlation=0.55, scatter=0.25, technical_scatter=0.35)
# Where most samples fall into small sets, the study was designed so, and a loose set is no accident, unless
# its scatter is many times the others'.
PAIR_BY_DESIGN = Bar(correlation=0.4, scatter=0.7, technical_scatter=0.7)
SET_BY_DESIGN = Bar(correlation=0.55, scatter=0.6, technical_scatter=0.7)
LARGEST_BY_DESIGN = 4
TIMES_USUAL = 2
# Standardising two cohorts apart moves a copy away from its original.
RESCALED_PAIR = Bar(correlation=0.65, scatter=0.8, technical_scatter=0.8)


@dataclass(frozen=True)
class Agreement:
    """How alike some samples are, in what their neighbours cannot predict."""

    correlation: float  # of the least alike pair
    scatter: float  # the variance among them
    freedom: int  # the genes, less what the regression used up

    def beats_chance(self, pairs: float) -> bool:
        """Whether the correlation is more than the best of so many pairs reaches, by Fisher's z."""
        needed = -NormalDist().inv_cdf(FALSE_PAIR / pairs)
        return self.freedom > 0 and self.correlation > np.tanh(needed / np.sqrt(self.freedom))

    def clears(self, bar: Bar, typical: float) -> bool:
        """`typical` is the variance that a typical patient shares with no other."""
        widest = bar.technical_scatter if self.scatter < TECHNICAL_SCATTER else bar.scatter
        return self.correlation > bar.correlation and self.scatter < widest * typical


class Likeness:
    """Who is near whom, once the factors that many samples share are turned down."""

    def __init__(self, profiles: Profiles) -> None:
        self.known = ~np.isnan(profiles.scores)
        self.scores = np.where(self.known, profiles.scores, np.float32(0))
        self.standards = profiles.standards
        self.sizes = np.bincount(self.standards)
        self._factors, self._excess = _strong_factors(self.scores)
        self.directions = self.directions_of(self.scores)
        count = min(MOST_REPLICATES + NEIGHBOURS, len(self.scores) - 1)
        self.neighbours = nearest(self.directions, self.directions, count + 1, itself_first=True)[:, 1:]

    def directions_of(self, scores: np.ndarray) -> np.ndarray:
        """Unit vectors, in which a batch or a class weighs no more than an average factor."""
        return _unit(scores - (scores @ self._factors.T * self._excess) @ self._factors)

    def unexplained(self, members: np.ndarray) -> tuple[np.ndarray, int]:
        """The members' covariance given their neighbours, and its degrees of freedom."""
        genes = self.known[members].all(0)
        by_rank = self.neighbours[members].T.ravel().tolist()
        inside = set(members.tolist())
        others = [sample for sample in dict.fromkeys(by_rank) if sample not in inside]
        rows = np.array([*members, *others[: neighbours_for(genes.sum())]])
        scores = self.scores[rows] if genes.all() else self.scores[rows][:, genes]
        standards = self.standards[rows]
        # Centring ties a cohort's samples together only so far as the regression holds them all.
        together = standards[:, None] == standards
        centring = together * together.sum(1) / np.square(self.sizes[standards])
        return residual_covariance(scores, len(members), centring)

    def own_variance(self, patients: list[np.ndarray]) -> float:
        """How much of a typical sample's profile other patients cannot predict."""
        owners = np.repeat(np.arange(len(patients)), [len(members) for members in patients])
        chosen = spaced(owners, TYPICAL_OF)
        return float(np.median([self.unexplained(patients[owner])[0].diagonal().mean() for owner in chosen]))


def neighbours_for(genes: int) -> int:
    """How many neighbours a regression over so many genes can afford."""
    return min(NEIGHBOURS, genes // GENES_PER_NEIGHBOUR)


def residual_covariance(scores: np.ndarray, members: int, centring: np.ndarray | float) -> tuple[np.ndarray, int]:
    """The covariance over genes of the first rows, after a ridge regression on the rest, and its degrees of freedom.

    Centred samples sum to zero, so the rest would predict any of them. `centring` is the covariance that centring
    took away, and is given back.
    """
    samples, genes = scores.shape
    covariance = (scores @ scores.T).astype(float) / max(genes, 1) + centring
    own, cross, rest = covariance[:members, :members], covariance[members:, :members], covariance[members:, members:]
    explained = cross.T @ np.linalg.solve(rest + RIDGE * np.eye(len(rest)), cross)
    return own - explained, genes - (samples - members) - 3


def agreement(covariance: np.ndarray, freedom: int) -> Agreement:
    variance = np.maximum(covariance.diagonal(), 1e-12)
    correlation = covariance / np.sqrt(np.outer(variance, variance))
    scatter = (covariance.trace() - covariance.sum() / len(covariance)) / (len(covariance) - 1)
    return Agreement(float(correlation.min()), float(scatter), freedom)


def nearest(queries: np.ndarray, directions: np.ndarray, count: int, itself_first: bool = False) -> np.ndarray:
    """For each query, the positions of the `count` nearest directions, nearest first."""
    found = np.empty((len(queries), count), np.intp)
    step = max(1, CELLS_AT_ONCE // len(directions))
    for start in range(0, len(queries), step):
        distance = -queries[start : start + step] @ directions.T
        if itself_first:
            np.fill_diagonal(distance[:, start:], -np.inf)
        best = distance.argmin(1)[:, None] if count == 1 else np.argpartition(distance, count - 1, axis=1)[:, :count]
        ranks = np.argsort(np.take_along_axis(distance, best, 1), axis=1, kind="stable")
        found[start : start + step] = np.take_along_axis(best, ranks, 1)
    return found


def find_replicates(likeness: Likeness) -> np.ndarray:
    """For each sample, the position of the first sample of its patient."""
    samples = len(likeness.scores)
    alike = []
    for members in _closed_sets(likeness.neighbours):
        found = agreement(*likeness.unexplained(members))
        lowest = PAIR_BY_DESIGN if len(members) == 2 else LARGER_SET
        if found.correlation > lowest.correlation and found.beats_chance(samples * (samples - 1) / 2):
            alike.append((members, found))

    # A set that proves to be a class is several patients after all, which changes what is typical. So judge again.
    while alike:
        kept = _close_enough(alike, likeness)
        if len(kept) == len(alike):
            break
        alike = kept
    return _leaders([members for members, _ in alike], samples)


def _close_enough(alike: list[tuple[np.ndarray, Agreement]], likeness: Likeness) -> list[tuple[np.ndarray, Agreement]]:
    """Those of the sets that clear their bar, supposing that all of them are patients."""
    samples = len(likeness.scores)
    patients = sets_of(_leaders([members for members, _ in alike], samples))
    if len(patients) < FEWEST_PATIENTS:
        largest = max(map(len, patients))
        return [(members, found) for members, found in alike if len(members) < largest]
    few = len(patients) < FEW_PATIENTS
    in_small_sets = sum(len(members) for members in patients if 1 < len(members) <= LARGEST_BY_DESIGN)
    by_design = in_small_sets > samples / 2 and not few
    usual_scatter = np.median([found.scatter for _, found in alike])

    def bar(members: np.ndarray, found: Agreement) -> Bar:
        if by_design and len(members) <= LARGEST_BY_DESIGN and found.scatter < TIMES_USUAL * usual_scatter:
            return PAIR_BY_DESIGN if len(members) == 2 else SET_BY_DESIGN
        if len(members) > 2:
            return SET_AMONG_FEW if few else LARGER_SET
        return RESCALED_PAIR if len(set(likeness.standards[members])) > 1 else PAIR

    typical = likeness.own_variance(patients)
    return [(members, found) for members, found in alike if found.clears(bar(members, found), typical)]


def _leaders(sets: list[np.ndarray], samples: int) -> np.ndarray:
    """Closed sets are nested or apart, and come smallest first, so the last to hold a sample is its patient."""
    leaders = np.arange(samples)
    for members in sets:
        leaders[members] = members[0]
    return leaders


def _closed_sets(neighbours: np.ndarray) -> Iterator[np.ndarray]:
    """The sets in which every member is nearer to all the others than to any outsider, smallest first."""
    samples = np.arange(len(neighbours))
    for size in range(2, min(MOST_REPLICATES, len(samples) - FEWEST_PATIENTS + 1) + 1):
        circles = np.sort(np.column_stack([samples, neighbours[:, : size - 1]]), axis=1)
        led = circles[circles[:, 0] == samples]
        yield from led[(circles[led] == led[:, None]).all((1, 2))]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _strong_factors(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes [factors, genes] of more than average variance, and the share of each that is too much."""
    survey = _unit(scores[spaced(np.arange(len(scores)), SURVEYED)])  # so that one wild sample is no factor
    variance, vectors = np.linalg.eigh(survey @ survey.T)
    average = variance.sum() / min(survey.shape)
    strong = variance > max(average, 1e-6)
    axes = (vectors[:, strong] / np.sqrt(variance[strong])).T @ survey
    return axes, 1 - np.sqrt(average / variance[strong])
