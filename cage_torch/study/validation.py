"""Joining a validation cohort to the training cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, folded, some
from cage_torch.naming import option
from cage_torch.study.dataset import Parts


def append_validation(cohort: Cohort, second: Cohort, label: str, its_label: str) -> tuple[Cohort, Parts]:
    """Both cohorts, on the genes that both have, and which samples are the second's."""
    if second.samples.shape[1] == 0 and its_label not in second.genes:
        raise InputError(
            f"The validation cohort, {second.name}, has no labels. Give its sample sheet in "
            f"{option('validation.samples')}."
        )
    second, its_label = second.with_column(its_label, "label column in the validation cohort named")
    position = second.find_genes(cohort.genes)
    shared = position >= 0
    if shared.mean() < 0.5:
        raise InputError(
            f"Only {shared.sum():,} of the {len(shared):,} training genes ({some(cohort.genes, 3)}) are in "
            f"{second.name} ({some(second.genes, 3)}). Both must use the same kind of gene ID."
        )
    notes = [f"Validation cohort: {note}" for note in second.notes]
    if not shared.all():
        notes.append(
            f"Left out {(~shared).sum():,} genes that the validation cohort lacks: {some(cohort.genes[~shared], 5)}."
        )
        cohort = cohort.take_genes(np.flatnonzero(shared))
    second = second.take_genes(position[shared])

    spelling = {folded(name): name for name in cohort.samples}
    annotations = second.samples.rename(columns=lambda name: spelling.get(folded(name), name))
    annotations[label] = second.samples[its_label]
    annotations = annotations.rename(
        index=lambda name: f"{name} (validation)" if name in cohort.samples.index else name
    )
    both = replace(
        cohort,
        values=np.concatenate([cohort.values, second.values]),
        samples=pd.concat([cohort.samples.astype(object), annotations.astype(object)]),
    )
    is_second = np.arange(len(both.samples)) >= len(cohort.samples)
    return both.noting(*notes), Parts(
        is_second, is_second.astype(int), cohort.samples.index.append(second.samples.index)
    )
