"""`evaluate`: a whole study in one call. The command `cage_torch.run` calls it too."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.device import Compute
from cage_torch.errors import InputError, listed, pick, require_count
from cage_torch.learners.experiment import Experiment
from cage_torch.learners.registry import EXPERIMENTS
from cage_torch.learners.rivals.experiment import EstimatorExperiment
from cage_torch.model.handling import Handling, Prevalence
from cage_torch.naming import option
from cage_torch.outcomes.classes.decision import Decision
from cage_torch.outcomes.question import Question
from cage_torch.outcomes.registry import kind_asked_for, require_own_settings
from cage_torch.study.conduct import conduct
from cage_torch.study.dataset import define_dataset
from cage_torch.study.inputs import Column, Inputs, is_pair, split_pair
from cage_torch.study.plan import Plan
from cage_torch.study.record import Audience
from cage_torch.study.result import Study


def evaluate(
    data: Cohort | pd.DataFrame | Sequence[Cohort | pd.DataFrame] | Mapping[str, Cohort | pd.DataFrame],
    label: Column | None = None,
    *,
    experiment: str | Experiment = "classify",
    model: Mapping[str, Any] | None = None,
    compare: Sequence[str] | Mapping[str, Any] | None = None,
    repeats: int | None = None,
    permutations: int | None = None,
    seed: int = 0,
    samples: pd.DataFrame | Sequence[pd.DataFrame] | None = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    label_pattern: str | None = None,
    time: Column | None = None,
    event: Column | None = None,
    event_value: Any = None,
    horizons: float | Sequence[float] | None = None,
    where: Mapping[str, Any] | None = None,
    patient: Column | None = None,
    group: Column | None = None,
    batch: Column | None = None,
    cohort: Column | None = None,
    covariates: str | Sequence[str] | pd.Series | pd.DataFrame | None = None,
    transform: str = "auto",
    sensitivity: float | None = None,
    specificity: float | None = None,
    threshold: float | None = None,
    prevalence: Prevalence = None,
    scheme: str | None = None,
    folds: int | None = None,
    test_fraction: float | None = None,
    validation: Cohort | pd.DataFrame | Mapping[str, Any] | None = None,
    validation_label: Column | None = None,
    validation_time: Column | None = None,
    validation_event: Column | None = None,
    align: bool = False,
    decision_prevalence: Prevalence = None,
    allow_other_scale: bool = False,
    device: str = "auto",
    memory_gb: float | None = None,
    shard: int = 0,
    shards: int = 1,
    console: Audience | None = None,
) -> Study:
    """Find out how well a method predicts held-out patients, test that against chance, and fit it to everyone.

    A seed gives the same figures as the command `cage_torch.run`, whose settings have the same names. An
    argument that stands for a column may be its name, a Series that is joined by sample ID, or an array
    in the samples' order.

    Args:
        data: a `Cohort`, or a DataFrame of samples × genes whose other columns are annotations. Raw counts
            and intensities are welcome. A list or dict of these is several cohorts, as for `cohort`.
        label: the column to predict. It may be left out if only one could be meant. For survival, it may be a
            structured array or a DataFrame of (event, time), in place of `event` and `time`.
        experiment: "classify", "survival", "regression", "panel", "averaging", "cage" or "matryoshka".
        model: the experiment's own settings, such as `{"subset_size": 20}`.
        compare: rivals, which meet the same splits and the same transform. Either a list of names, such as
            "elastic_net", "random_forest" or another experiment's, or a dict of scikit-learn
            estimators, or for survival of scikit-survival's.
        permutations: how often to refit everything on shuffled labels, or 0 for no test. By default, a quicker and
            steadier test is made, which fits nothing.
        repeats, scheme, folds, test_fraction: the plan, where it is not the experiment's usual one.
            `folds` is for the scheme "cv", and `test_fraction` for "holdout".
        seed: draws the splits and the subsets.
        samples: further annotations, indexed by sample ID. For several cohorts, one table or a list.
        classes: the classes to keep.
        positive: the positive class. With more than two, it is set against the rest.
        label_pattern: a regular expression that picks the class out of longer text.
        time, event: for survival, the length of each follow-up, and whether it ended in the event.
        event_value: the value, or values, of `event` that mean the event, where that is not plain.
        horizons: the times at which survival is predicted. By default, the quartiles of the events' times.
        where: keep only the samples with these values, such as `{"sex": "F"}`.
        patient, group: columns whose samples stay on one side of every split. Patients are recognised by default.
        batch: columns that describe processing, or "none". By default they are recognised by their names.
        cohort: the column that names each sample's cohort. They are aligned, and each is left out in turn.
        covariates: columns that enter every model, and a baseline that has them alone.
        transform: "auto", "none", "log2", "asinh" or "counts".
        sensitivity, specificity, threshold: one of them sets where the positive class is called. By default,
            "classify" and "panel" weigh the classes equally, and the other experiments call the most probable one.
        prevalence: the positive class's share, or each class's, where the test will be used. Probabilities and
            predictive values are restated for it. With `align`, it is the validation cohort's case mix instead.
        validation: a second cohort to test on in place of cross-validation, or `{column: value}` for some
            samples of `data`.
        validation_label, validation_time, validation_event: its outcome, if that is not found as in `data`.
        align: bring the validation cohort onto the training scale, without its labels.
        decision_prevalence: the share where the test will be used, with or without `align`.
        allow_other_scale: warn of a validation cohort that fails the checks, in place of stopping.
        device: "auto", "cpu", "cuda" or "cuda:N".
        memory_gb: the working memory of one chunk.
        shard, shards: run only a share of the repeats and permutations, to be saved and merged.
        console: hears of the progress. By default nothing is printed.

    Returns:
        A `Study`, with the `verdict`, `estimates`, `predictions`, `genes` and `model`.

    Example:
        >>> from cage_torch import evaluate, make_synthetic
        >>> cohort = make_synthetic(60, 300, effect=2)
        >>> study = evaluate(cohort.to_frame(), cohort.samples["label"], repeats=1, permutations=19)
        >>> study.verdict.headline
        'Better than chance'
    """
    chosen, rivals = _experiment(experiment, model), _rivals(compare)
    asked = {
        "scheme": scheme,
        "repeats": repeats,
        "folds": folds,
        "test_fraction": test_fraction,
        "permutations": permutations,
    }
    given = {name: value for name, value in asked.items() if value is not None}
    plan = Plan(**{**chosen.plan, **given}, shard=shard, shards=shards)
    plan.check()
    require_count("seed", seed, 0, 2**63 - 1)
    compute = Compute.choose(device, memory_gb)

    if not align:  # As in `Model.predict`.
        decision_prevalence, prevalence = (prevalence if decision_prevalence is None else decision_prevalence), None
    decision = Decision(sensitivity, specificity, threshold, prevalence=decision_prevalence)
    handling = Handling(align, prevalence, allow_other_scale=allow_other_scale, prefix="validation.")
    if align and validation is None:
        raise InputError(
            f"{handling.option('align')} is for a validation cohort. Give one in {option('validation.path')}."
        )
    inputs = Inputs(data, samples, validation)
    if is_pair(label) and time is None and event is None:
        label, (event, time) = None, split_pair(label)
    if is_pair(validation_label):
        validation_label, (validation_event, validation_time) = None, split_pair(validation_label)
    question = Question(
        label=inputs.column(label, "label"),
        time=inputs.column(time, "time"),
        event=inputs.column(event, "event"),
        event_value=event_value,
        horizons=horizons,
        label_pattern=label_pattern,
        classes=listed(classes) or None,
        positive=None if positive is None else str(positive),
        where=dict(where or {}),
        patient=inputs.column(patient, "patient"),
        group=inputs.column(group, "group"),
        batch=inputs.columns(batch, "batch") or None,
        cohort=inputs.cohort_column(cohort),
        covariates=inputs.columns(covariates, "covariates") or None,
        transform=transform,
    )
    kind = kind_asked_for(inputs.cohort, question) if chosen.takes_any_outcome else chosen.outcome_type
    require_own_settings(kind, question)
    in_validation = {"label": validation_label, "time": validation_time, "event": validation_event}
    question = inputs.with_outcome_columns(kind, question, in_validation)
    stacked, parts = inputs.stacked()
    study = conduct(
        define_dataset(stacked, question, parts, kind),
        chosen,
        plan,
        rivals=rivals,
        decision=decision,
        seed=int(seed),
        compute=compute,
        console=console,
        handling=handling,
        checks_validation=inputs.second is not None,
    )
    settings = {
        "seed": seed,
        "device": device,
        "memory_gb": memory_gb,
        "model": asdict(chosen),
        "compare": [rival.name for rival in rivals],
        "evaluation": asdict(plan),
        "decision": asdict(decision),
        "data": asdict(question),
        "validation": {"align": align, "prevalence": prevalence, "allow_other_scale": allow_other_scale},
    }
    digests = {stacked.name: stacked.origin.get("sha256") or _sha256(stacked.values)}
    return replace(study, provenance=replace(study.provenance, settings=settings, input_sha256=digests))


def _experiment(wanted: str | Experiment, settings: Mapping[str, Any] | None) -> Experiment:
    chosen = wanted if isinstance(wanted, Experiment) else EXPERIMENTS[pick(wanted, EXPERIMENTS, "experiment")]()
    if not isinstance(settings, Mapping | None):
        raise InputError("`model` takes the experiment's settings, as a dict. Your own classifier goes in `compare`.")
    known, what = [each.name for each in fields(chosen)], f"setting of the experiment {chosen.name} named"
    return replace(chosen, **{pick(name, known, what): value for name, value in (settings or {}).items()})


def _rivals(compare: object) -> list[Experiment]:
    if isinstance(compare, Mapping):
        return [_rival(each, str(name)) for name, each in compare.items()]
    return [_rival(each, type(each).__name__) for each in listed(compare) if each != "none"]


def _rival(wanted: Any, name: str) -> Experiment:
    if isinstance(wanted, str):
        return EXPERIMENTS[pick(wanted, EXPERIMENTS, "rival")]()
    if isinstance(wanted, Experiment):
        return wanted
    if isinstance(wanted, type) or not hasattr(wanted, "fit"):
        raise InputError(
            f"The rival '{name}' in {option('compare')} must be a name, or a scikit-learn estimator such as "
            f"LogisticRegression(), not {wanted!r}."
        )
    return EstimatorExperiment(name, wanted)


def _sha256(values: np.ndarray) -> str:
    digest = hashlib.sha256()
    for row in values:
        digest.update(row.tobytes())
    return digest.hexdigest()
