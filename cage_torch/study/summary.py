"""A dataset as the study understood it."""

import numpy as np

from cage_torch.model.covariates import encode
from cage_torch.model.transform import Transform
from cage_torch.study.batches import UNKNOWN, confounded_strata, exceptions
from cage_torch.study.dataset import Dataset
from cage_torch.study.record import CohortSummary
from cage_torch.study.technical import Technical


def summarise(dataset: Dataset, transform: Transform, technical: Technical | None, *, aligned: bool) -> CohortSummary:
    cohort, batches, scored = dataset.cohort, dataset.batches, dataset.scored
    external = dataset.targets[dataset.validation]
    sizes = dataset.cohorts.sizes
    names = dataset.outcome.stratum_names
    has_gaps = cohort.expression.sum().isnan()
    unknown = {
        name: int(np.isnan(encode(cohort.samples, {name: levels})).any(1).sum())
        for name, levels in dataset.encoding.items()
    }
    return CohortSummary(
        name=cohort.name,
        source=cohort.origin.get("source", ""),
        samples=len(cohort.samples),
        genes=len(cohort.genes),
        patients=int(dataset.patients.max()) + 1,
        groups=int(dataset.groups.max()) + 1,
        group=dataset.question.group,
        classes=dataset.outcome.count(dataset.targets[dataset.training]),
        validation_classes=dataset.outcome.count(external) if len(external) else None,
        covariates={name: "numeric" if levels is None else "categorical" for name, levels in dataset.encoding.items()},
        missing_covariates={name: count for name, count in unknown.items() if count},
        missing_values=int(cohort.expression.isnan().count_nonzero()) if has_gaps else 0,
        batches={
            str(name): int(count) for name, count in batches.levels.mask(batches.levels == UNKNOWN).nunique().items()
        },
        tied_batches=batches.tied,
        batch_exceptions=exceptions(dataset.strata[scored], dataset.batch_numbers[scored]),
        unknown_batches=int((batches.levels[batches.tied] == UNKNOWN).any(axis=1).sum()),
        confounded=[names[each] for each in confounded_strata(dataset.strata[scored], dataset.batch_numbers[scored])],
        tied_technical=[] if technical is None else technical.tied,
        predicting_columns=dataset.predicting_columns,
        notes=list(cohort.notes),
        transform=str(transform),
        transform_formula=transform.formula,
        cohorts=sizes,
        reference_cohort=max(sizes, key=sizes.__getitem__, default=None),
        validation_aligned=aligned,
    )
