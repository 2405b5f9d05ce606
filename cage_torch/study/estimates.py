"""The tables `estimates` and `comparisons`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.learners.baselines import BATCH_ONLY, COVARIATES_ONLY, NO_GENES
from cage_torch.learners.learner import Entry, Role
from cage_torch.outcomes.outcome import Bounded, Outcome
from cage_torch.study.held_out import HeldOut
from cage_torch.study.intervals import Bootstrap, Estimate

COMPARISON_COLUMNS = ["model", "rival", "metric", "advantage", "sd", "low", "high"]

RUNS_BACKWARDS = (
    "The predictions run the wrong way, by more than chance explains. Check that this cohort's outcome is coded as in "
    "training, and not the other way round."
)


class Estimated(NamedTuple):
    estimates: pd.DataFrame
    comparisons: pd.DataFrame


def gain_name(outcome: Outcome) -> str:
    """The metric that is the reference's loss less the model's."""
    return f"{outcome.loss}_gain"


def reference_of(entries: Sequence[Entry]) -> Entry:
    """The best that can be done without the genes."""
    return next((entry for entry in entries if entry.name in (COVARIATES_ONLY.name, BATCH_ONLY.name)), NO_GENES)


def estimate(
    outcome: Outcome,
    entries: Sequence[Entry],
    held_out: Sequence[HeldOut | None],
    metrics: pd.DataFrame | None = None,
    *,
    by_cohort: bool = False,
) -> Estimated:
    """Each entry's metrics, and the first's advantage over each rival and baseline.

    An entry with no predictions, which is a mean of variants, takes its rows of `metrics` and has no interval.
    """
    assert held_out[0] is not None
    bootstrap = Bootstrap(outcome, held_out[0], by_cohort=by_cohort)
    paired = [None if entry.role == Role.INTERNAL else each for entry, each in zip(entries, held_out, strict=True)]
    models = [None if each is None else bootstrap.resample(each) for each in paired]
    main, reference = models[0], models[entries.index(reference_of(entries))]
    assert main is not None and reference is not None

    estimates, comparisons = [], []
    for entry, tested, model in zip(entries, held_out, models, strict=True):
        if entry.role == Role.INTERNAL and tested is not None:  # It has other patients, so it is paired with none.
            its_own = Bootstrap(outcome, tested, by_cohort=by_cohort)
            resampled = its_own.resample(tested)
            found = {name: its_own.estimate(resampled, name) for name in outcome.metrics}
            gain = Estimate(np.nan, np.nan)
        elif model is None:
            assert metrics is not None
            rows = entry.rows(metrics).sort_values("split")
            found = {name: Estimate.of(rows[name]) for name in outcome.metrics}
            gain = Estimate.of(reference.by_split[outcome.loss] - rows[outcome.loss].to_numpy())
        else:
            found = {name: bootstrap.estimate(model, name, constant=entry == NO_GENES) for name in outcome.metrics}
            gain = bootstrap.advantage(model, reference, outcome.loss)
        found |= _derived(outcome, found, (held_out[0] if tested is None else tested).targets)
        found[gain_name(outcome)] = gain
        estimates += [{**entry.columns, "metric": name, **each._asdict()} for name, each in found.items()]
        if model is not None and entry.role in (Role.RIVAL, Role.BASELINE):
            for name in (outcome.ranking, outcome.loss):
                comparisons.append((entries[0].name, entry.name, name, *bootstrap.advantage(main, model, name)))

    settings = list(dict.fromkeys(name for entry in entries for name in entry.setting))
    table = pd.DataFrame(estimates, columns=["model", *settings, "metric", *Estimate._fields])
    table = table.astype(dict.fromkeys(settings, "Int64"))
    return Estimated(table, pd.DataFrame(comparisons, columns=COMPARISON_COLUMNS))


def _derived(outcome: Outcome, found: Mapping[str, Estimate], targets: np.ndarray) -> dict[str, Estimate]:
    bounded = {name: Bounded(each.estimate, each.low, each.high) for name, each in found.items()}
    derived = outcome.derive(bounded, targets)
    return {name: Estimate(each.estimate, np.nan, each.low, each.high) for name, each in derived.items()}


def estimate_each_cohort(outcome: Outcome, names: Sequence[str], held_out: HeldOut) -> pd.DataFrame:
    """A row for each metric and each cohort that was left out, in the order of the splits."""
    rows = []
    for name, tested in zip(names, held_out.by_split(), strict=True):
        bootstrap = Bootstrap(outcome, tested)
        resampled = bootstrap.resample(tested)
        for metric in outcome.metrics:
            found = bootstrap.estimate(resampled, metric)._asdict()
            rows.append({"cohort": name, "samples": len(tested.targets), "metric": metric, **found})
    return pd.DataFrame(rows).drop(columns="sd")
