"""Scoring a saved model on a new cohort that has labels."""

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import find_patients, patient_columns
from cage_torch.console import Console
from cage_torch.errors import some
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.learner import Entry
from cage_torch.model.model import Model
from cage_torch.study.estimates import estimate
from cage_torch.study.held_out import HeldOut

ENTRIES = (Entry("model", "Model"), NO_GENES)


def score_new_cohort(
    model: Model, cohort: Cohort, column: str, predicted: np.ndarray, console: Console
) -> pd.DataFrame | None:
    """The estimates of `ENTRIES`, or None if no sample can be scored."""
    outcome, ids = model.outcome, cohort.samples.index
    cohort, _, targets, known = outcome.observe_again(cohort, column)
    if not known.all():
        console.say(
            f"Not scored, as their '{column}' is missing or not {some(outcome.stratum_names)}: {some(ids[~known])}."
        )
    if not known.any():
        return None
    seen = model.was_trained_on(cohort)[known]
    if seen.any():
        console.warn(
            f"The model was trained on {seen.sum():,} of these {len(seen):,} samples, so these scores flatter it."
        )

    named = [cohort.samples[name] for name in patient_columns(cohort.samples)]
    patients = find_patients(cohort.values, ids, *named)
    tested = HeldOut(np.zeros(known.sum(), int), patients[known], targets[known], predicted[known])
    null = np.tile(outcome.null_prediction(np.array(model.training_counts)), (known.sum(), 1))
    return estimate(outcome, ENTRIES, [tested, tested._replace(predicted=null)]).estimates.drop(columns="sd")
