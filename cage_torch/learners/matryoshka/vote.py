"""The first separating sets as a classifier."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cage_torch.learners.learner import Fit, Variants
from cage_torch.learners.linear import LinearPredictor, WithMembers
from cage_torch.learners.matryoshka.experiment import SINGLE_SET
from cage_torch.learners.matryoshka.search import Search, stack
from cage_torch.learners.matryoshka.separability import Hyperplane
from cage_torch.learners.training import Table, TrainingSet


@dataclass(frozen=True)
class Vote:
    """The majority vote of a training set's first sets, with each set as a variant."""

    thread_safe = True

    first_sets: int = 5
    minimal: bool = False

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        return [self._fit_one(table, each) for each in sets]

    def _fit_one(self, table: Table, training: TrainingSet) -> Fit:
        compute, signs = table.compute, 2.0 * training.targets - 1
        search = Search(table.values[:, compute.tensor(training.samples)])
        planes = [found.plane for found in itertools.islice(search.sets(signs, self.minimal), self.first_sets)]
        details = [{"set": number, "size": len(plane.genes)} for number, plane in enumerate(planes, 1)]
        if not planes:  # The one vote then goes to the larger class.
            planes = [Hyperplane(np.zeros(1, np.int64), np.zeros(1), float(signs.mean()))]
        genes, coef, intercept = stack(planes)
        predictor = LinearPredictor(
            link="vote",
            genes=compute.tensor(genes),
            coef=compute.tensor(coef),
            fill=compute.tensor(search.centre[genes]),
            intercept=compute.tensor(intercept),
            weights=compute.tensor(np.full(len(planes), 1 / len(planes))),
        )
        variants = Variants(SINGLE_SET, WithMembers(predictor), details) if details else None
        return Fit(predictor, {"sets": len(details)}, variants)
