"""The table that each split is fitted and tested on."""

from collections.abc import Sequence

import torch

from cage_torch.device import Compute
from cage_torch.learners.training import Table
from cage_torch.model.handling import Handling
from cage_torch.model.transform import Transform, survey
from cage_torch.study.aligning import align_tested, pooled_table
from cage_torch.study.dataset import Dataset
from cage_torch.study.splits import Split
from cage_torch.study.within_batches import centred_by_batch


class Tables:
    """The matrix moves to the device once, unless cohorts are pooled.

    Cohorts are aligned on the host, as values are transformed, so that every device gets the same digits.
    """

    def __init__(self, dataset: Dataset, whole: Split, handling: Handling, compute: Compute) -> None:
        self.dataset, self.whole, self.handling, self.compute = dataset, whole, handling, compute
        self.survey = survey(dataset.cohort.expression, self.compute)
        self.transform = self.transform_of(whole)
        self._shared: dict[Transform, Table] = {}

    def transform_of(self, split: Split) -> Transform:
        samples = self.dataset.cohorts.reference(split.train)
        strata = self.dataset.strata[split.target_from[samples]]
        return Transform.decide(self.dataset.question.transform, self.survey, samples, strata)

    def is_aligned(self, split: Split) -> bool:
        """Whether the samples that it tests are."""
        if len(split.test) == 0:
            return False
        if self.dataset.validation[split.test].all():
            return self.handling.align
        cohorts = self.dataset.cohorts
        return bool(cohorts.names) and cohorts.numbers[split.test[0]] not in cohorts.numbers[split.train]

    @property
    def differ_by_split(self) -> bool:
        return self.dataset.corrects_batches or bool(self.dataset.cohorts.names)

    def shared(self, transform: Transform | None = None) -> Table:
        """Every sample under one transform: by default, that of the whole training cohort."""
        transform = transform or self.transform
        if transform not in self._shared:
            self._shared.clear()
            self._shared[transform] = self._on_device([self.whole], transform)
        return self._shared[transform]

    def of(self, splits: Sequence[Split], transform: Transform) -> Table:
        """If tables `differ_by_split`, this has a version for each."""
        dataset = self.dataset
        table = self._on_device(splits, transform) if dataset.cohorts.names else self.shared(transform)
        if dataset.corrects_batches:
            return centred_by_batch(table, dataset.batch_numbers, [split.train for split in splits])
        return table

    def _on_device(self, splits: Sequence[Split], transform: Transform) -> Table:
        dataset, versions = self.dataset, []
        if not dataset.cohorts.names and not self.is_aligned(splits[0]):
            return Table.of(dataset.cohort.expression, transform, self.compute)
        for split in splits:
            if dataset.cohorts.names:
                table = pooled_table(dataset, self.survey, split, transform, self.compute.host)
            else:
                table = Table.of(dataset.cohort.expression, transform, self.compute.host)
            if self.is_aligned(split):
                align_tested(table, dataset, split)
            versions.append(table.values)
        values = versions[0] if len(versions) == 1 else torch.cat(versions, 1)
        return Table(values.to(self.compute.device), self.compute, transform, len(versions))
