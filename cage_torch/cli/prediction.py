"""Predictions for a new cohort from a saved model, scored where it has labels."""

import re
from dataclasses import replace
from pathlib import Path

from cage_torch.cli.settings import PredictSettings
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.gene_ids import match_genes
from cage_torch.console import Console
from cage_torch.device import Compute
from cage_torch.errors import InputError, folded
from cage_torch.io import hdf5
from cage_torch.io.outputs import Output, claim
from cage_torch.io.paths import user_path
from cage_torch.io.source import read_file
from cage_torch.io.tables import ENDINGS, columns_of, write_table
from cage_torch.model.file import load_model, write_model
from cage_torch.model.handling import Handling
from cage_torch.model.model import Model
from cage_torch.outcomes.classes.decision import Decision
from cage_torch.outcomes.classes.labels import guess_label
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.registry import OUTCOMES
from cage_torch.reporting.tables import estimates_table
from cage_torch.reporting.text import intervals_text, outline
from cage_torch.study.folder import MODEL
from cage_torch.study.scoring import ENTRIES, score_new_cohort

_OF_REASONS = re.compile(r"score|against|baseline|(reason|pull)_\d+|pull_of_the_rest")


def predict(settings: PredictSettings, console: Console) -> None:
    if not settings.model:
        raise InputError("Name the saved model with model=RUN/model.h5.")
    source, out = user_path(settings.model), user_path(settings.out)
    source = source / MODEL if source.is_dir() else source
    inputs = [source, settings.data.path, settings.data.samples, settings.data.gene_map]
    claim([Output(out, "a table of predictions", _is_predictions)], inputs)
    if out.suffix.lower() not in ENDINGS:
        raise InputError(f"Predictions are written as text, so out must end in .csv or .tsv, unlike {out}.")

    handling, decision = _asked(settings)
    if settings.save_aligned is not None:
        if not settings.align:
            raise InputError("save_aligned names a file for the aligned model, so it needs align=true.")
        claim([hdf5.output(user_path(settings.save_aligned), "model")], inputs)

    compute, model = Compute.choose(settings.device), load_model(source)
    cohort = read_file(settings.data, model.genes)
    for name in model.covariates:
        cohort, _ = cohort.with_column(name, "covariate column")
    cohort, label = _label_column(cohort, model, settings)
    scores_out = out.with_name(f"{out.stem}_metrics.csv")
    if label is not None:
        claim([Output(scores_out, "the scores of predictions", _is_scores)], inputs)
    _introduce(cohort, model, compute, settings, console)

    used, predicted = model.predict_cohort(cohort, handling, compute, console, decision)
    table = used.tabulate(cohort, predicted, settings.reasons)
    if isinstance(used.outcome, Classes):
        console.say(used.outcome.calls_text)
    table.insert(0, "sample", cohort.samples.index)
    # Files that differ only in their ending share the name of their scores.
    were_its_scores = [ending for ending in ENDINGS if out.with_suffix(ending).is_file()] == [out.suffix]
    write_table(table, out)
    if were_its_scores and scores_out.is_file() and _is_scores(scores_out):
        scores_out.unlink()
        console.say(f"Removed {scores_out}, which scored the predictions that {out} held before.")
    console.say(f"Predicted {used.outcome.summarise(table)}. Wrote {out}")
    if settings.save_aligned is not None:
        write_model(used, settings.save_aligned)
        console.say(f"Wrote {settings.save_aligned}, which predicts further patients from this source without align.")

    if label is None:
        return
    as_called = replace(model, outcome=used.outcome)
    estimates = score_new_cohort(as_called, cohort, label, predicted, console, handling.prevalence)
    if estimates is not None:
        write_table(estimates, scores_out)
        console.say(f"\n{intervals_text(estimates_table(estimates, ENTRIES, model.outcome))}\nWrote {scores_out}")


def _asked(settings: PredictSettings) -> tuple[Handling, Decision]:
    """`prevalence` is the case mix for `align` and, without that, stands for `decision.prevalence`."""
    mix, decision = settings.prevalence, settings.decision
    if mix is not None and not settings.align:
        if decision.prevalence not in (None, mix):
            raise InputError("Without align=true, prevalence and decision.prevalence are one setting. Give only one.")
        mix, decision = None, replace(decision, prevalence=mix)
    return Handling(settings.align, mix, settings.allow_missing_genes, settings.allow_other_scale), decision


def _is_predictions(path: Path) -> bool:
    columns = columns_of(path)
    if columns[-1:] == ["pull_of_the_rest"]:
        columns = [name for name in columns if not _OF_REASONS.fullmatch(name)]
    return columns[:1] == ["sample"] and any(kind.is_tabulated(columns[1:]) for kind in OUTCOMES.values())


def _is_scores(path: Path) -> bool:
    return columns_of(path) == ["model", "metric", "estimate", "low", "high"]


def _introduce(cohort: Cohort, model: Model, compute: Compute, settings: PredictSettings, console: Console) -> None:
    console.say(outline(cohort))
    console.say(f"Model: {model.about.get('method')}, for {model.outcome.subject}")
    console.say(f"Transform: {model.transform}\nDevice: {compute}")
    if note := match_genes(model.genes, cohort.genes).note:
        console.say(note)
    if "alignment" in model.about:
        console.say(f"This is an aligned model. {model.about['alignment']}")
    if settings.allow_missing_genes:
        absent, needed = (model.needed & (cohort.find_genes(model.genes) < 0)).sum(), model.needed.sum()
        if absent:
            console.say(f"{absent:,} of the model's {needed:,} genes are missing; their training means stand in.")


def _label_column(cohort: Cohort, model: Model, settings: PredictSettings) -> tuple[Cohort, str | None]:
    """The one that is named, else the one that the model was trained on, else one that holds its classes."""
    if settings.data.label is not None:
        return cohort.with_column(settings.data.label, "label column")
    present, columns = {folded(name): str(name) for name in cohort.samples}, model.outcome.columns
    if columns and all(folded(name) in present for name in columns):
        return cohort, present[folded(columns[0])]
    if not model.classes:
        return cohort, None
    try:
        name = guess_label(cohort.samples.drop(columns=list(model.covariates), errors="ignore"))
    except InputError:
        return cohort, None
    named = settings.data.samples is not None or name.casefold() in ("label", "class")
    return cohort, name if named else None
