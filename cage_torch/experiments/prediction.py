"""Predictions for a new cohort from a saved model, scored where it has labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.patients import find_patients, patient_columns
from cage_torch.device import Compute
from cage_torch.errors import InputError, folded, some
from cage_torch.evaluation.baselines import NO_GENES
from cage_torch.evaluation.intervals import estimate
from cage_torch.evaluation.metrics import score
from cage_torch.experiments.console import Console
from cage_torch.experiments.settings import PredictSettings
from cage_torch.io.atomic import protect
from cage_torch.io.model_file import load_model
from cage_torch.io.source import read_file
from cage_torch.io.tables import write_table
from cage_torch.methods.model import Model, prediction_table
from cage_torch.outcomes.classes.labels import guess_label, read_labels
from cage_torch.reporting.text import console_table, outline


def predict(settings: PredictSettings, console: Console) -> None:
    if not settings.model:
        raise InputError("Name the saved model with model=RUN/model.h5.")
    source, out = Path(settings.model).expanduser(), Path(settings.out).expanduser()
    source = source / "model.h5" if source.is_dir() else source
    scores_out = out.with_name(f"{out.stem}_metrics.csv")
    protect([source, settings.data.path, settings.data.samples], [out, scores_out])
    compute, model = Compute.choose(settings.device), load_model(source)
    cohort = read_file(settings.data, model.genes)
    for name in model.covariates:
        cohort = cohort.with_column(name, "covariate column")[0]
    cohort, label = _label_column(cohort, model, settings)
    console.say(outline(cohort))
    console.say(f"Model: {model.about.get('method')}, for the classes {some(model.classes)}")
    console.say(f"Transform: {model.transform}\nDevice: {compute}")
    if settings.allow_missing_genes and (absent := (model.needed & (cohort.find_genes(model.genes) < 0)).sum()):
        console.say(
            f"{absent:,} of the model's {model.needed.sum():,} genes are missing; their training means stand in."
        )

    log_proba = model.log_proba(cohort, settings.allow_missing_genes, settings.allow_other_scale, compute, console.say)
    table = prediction_table(log_proba, model.classes)
    table.insert(0, "sample", cohort.samples.index)
    write_table(table, out)
    console.say(
        f"Predicted {some(f'{count} {name}' for name, count in table['prediction'].value_counts().items())}. "
        f"Wrote {out}"
    )
    if label is not None and (estimates := _score(model, cohort, label, log_proba, console)) is not None:
        write_table(estimates, scores_out)
        console.say(f"\n{console_table(estimates, 'interval')}\nWrote {scores_out}")


def _label_column(cohort: Cohort, model: Model, settings: PredictSettings) -> tuple[Cohort, str | None]:
    """The one that is named, else the one that the model was trained on, else one that holds its classes."""
    if settings.data.label is not None:
        return cohort.with_column(settings.data.label, "label column")
    for name in cohort.samples:
        if folded(name) == folded(model.about.get("label")):
            return cohort, str(name)
    try:
        name = guess_label(cohort.samples.drop(columns=list(model.covariates), errors="ignore"))
    except InputError:
        return cohort, None
    named = settings.data.samples is not None or name.casefold() in ("label", "class")
    return cohort, name if named else None


def _score(model: Model, cohort: Cohort, column: str, log_proba: np.ndarray, console: Console) -> pd.DataFrame | None:
    classes = [str(name) for name in model.classes]
    given = read_labels(cohort.samples[column], model.about.get("label_pattern"))
    keys, known = (
        given.map(folded, na_action="ignore"),
        [folded(name) for name in read_labels(pd.Series(model.classes)).fillna("")],
    )
    labels = np.array([known.index(key) if key in known else -1 for key in keys])
    if model.about.get("against_the_rest"):
        labels[(labels < 0) & given.notna().to_numpy()] = 0
    scored = labels >= 0
    if not scored.all():
        console.say(f"Not scored, as their '{column}' is missing or not {some(classes)}: {some(given.index[~scored])}.")
    if not scored.any():
        return None
    if seen := int(model.was_trained_on(cohort)[scored].sum()):
        console.say(
            f"Warning: the model was trained on {seen:,} of these {scored.sum():,} samples, so these scores flatter it."
        )

    patients = find_patients(
        cohort.values,
        cohort.samples.index,
        *(cohort.samples[name] for name in patient_columns(cohort.samples)),
    )
    counts, labels = np.array(model.about["class_counts"]), labels[scored]
    metrics, predictions = [], []
    for name, values in (
        ("model", log_proba[scored]),
        (NO_GENES, np.tile(np.log(counts / counts.sum()), (len(labels), 1))),
    ):
        metrics.append(pd.DataFrame(score(values[None], labels)).assign(model=name, split=0))
        predictions.append(
            prediction_table(values, classes, labels).assign(model=name, split=0, patient=patients[scored])
        )
    return estimate(pd.concat(metrics), pd.concat(predictions), classes, []).drop(columns="sd")
