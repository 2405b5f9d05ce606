"""Scoring a saved model on a new cohort that has labels."""

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.column_names import describes_processing
from cage_torch.cohort.patients import find_patients, patient_columns
from cage_torch.console import Console
from cage_torch.errors import some
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.learner import Entry
from cage_torch.model.handling import Prevalence
from cage_torch.model.model import Model
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.study.association import Associations
from cage_torch.study.batches import find_batches
from cage_torch.study.estimates import RUNS_BACKWARDS, estimate
from cage_torch.study.held_out import HeldOut

ENTRIES = (Entry("model", "Model"), NO_GENES)


def score_new_cohort(
    model: Model, cohort: Cohort, column: str, predicted: np.ndarray, console: Console, prevalence: Prevalence = None
) -> pd.DataFrame | None:
    """The estimates of `ENTRIES`, or None if no sample can be scored. A given `prevalence` helps the baseline too."""
    outcome, ids = model.outcome, cohort.samples.index
    cohort, _, targets, known = outcome.observe_again(cohort, column)
    if not known.all():
        other = f" or not {some(model.classes)}" if model.classes else ""
        console.say(f"Not scored, as their '{column}' is missing{other}: {some(ids[~known])}.")
    seen = known & model.was_trained_on(cohort)
    if seen.any():
        console.say(
            f"The model was trained on {seen.sum():,} of these {known.sum():,} samples, or on their patients, so "
            f"they are not scored: {some(ids[seen])}."
        )
    known = known & ~seen
    if not known.any():
        return None

    for caveat in outcome.caveats(targets[known]):
        console.warn(caveat)
    others = cohort.samples.drop(columns=[column, *outcome.columns], errors="ignore")
    patients = find_patients(cohort.values, ids, {name: others[name] for name in patient_columns(others)}).numbers[
        known
    ]
    associations = Associations(outcome.contrasts(targets[known]), np.zeros(known.sum(), int))
    batches = find_batches(others[known], list(filter(describes_processing, others)), patients, associations)
    if batches.tied:
        console.say(f"'{column}' is tied to {some(batches.tied)}, so samples are compared only within batches.")
    one_split, no_cut = np.zeros(known.sum(), int), np.empty((known.sum(), 0))  # The outcome has the model's own.
    tested = HeldOut(one_split, patients, batches.numbers, targets[known], predicted[known], no_cut)
    null = np.tile(model.null_prediction, (known.sum(), 1))
    if isinstance(outcome, Classes) and outcome.point.prevalence is not None:
        null[:] = np.log(outcome.point.prevalence)
    elif prevalence is not None:
        null, _ = outcome.under_mix(null, np.array(model.training_counts), prevalence)
    estimates = estimate(outcome, ENTRIES, [tested, tested._replace(predicted=null)]).estimates
    if ENTRIES[0].rows(estimates).set_index("metric").loc[outcome.ranking, "high"] < outcome.chance:
        console.warn(RUNS_BACKWARDS)
    return estimates.drop(columns="sd")
