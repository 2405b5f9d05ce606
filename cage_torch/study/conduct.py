"""One study, from a dataset, learners and a plan to its result."""

import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch import __version__
from cage_torch.cohort.sketch import Sketch
from cage_torch.console import Console
from cage_torch.device import Compute
from cage_torch.errors import InputError
from cage_torch.learners.experiment import Account, Context, Experiment, Findings
from cage_torch.learners.learner import Entry, Fit
from cage_torch.learners.linear import LinearPredictor
from cage_torch.model.alignment import require_enough
from cage_torch.model.covariate_check import check_covariates
from cage_torch.model.covariates import column_names
from cage_torch.model.handling import Handling
from cage_torch.model.model import Model
from cage_torch.model.scale import Scale, surveyed
from cage_torch.naming import option
from cage_torch.outcomes.classes.decision import Decision
from cage_torch.outcomes.outcome import Outcome
from cage_torch.study.components import sample_components
from cage_torch.study.contenders import assemble, reference_contender, require_suitable
from cage_torch.study.cross_validation import cross_validate
from cage_torch.study.dataset import Dataset
from cage_torch.study.decisions import Aligned, Decider, describe_moves
from cage_torch.study.evaluator import Evaluator
from cage_torch.study.exchange import Exchange
from cage_torch.study.gene_ranking import with_scores, with_symbols
from cage_torch.study.model_tables import model_tables
from cage_torch.study.plan import Plan
from cage_torch.study.record import Audience, PermutationTest, Provenance, Verdict
from cage_torch.study.result import Study
from cage_torch.study.score_test import score_genes, score_predictions
from cage_torch.study.splits import permuted_within, settle
from cage_torch.study.summary import summarise
from cage_torch.study.technical import Technical, technical_features
from cage_torch.study.verdict import conclude, failed_fits
from cage_torch.study.within_batches import without_batches
from cage_torch.wording import series


def conduct(
    dataset: Dataset,
    experiment: Experiment,
    plan: Plan,
    *,
    rivals: Sequence[Experiment] = (),
    decision: Decision | None = None,
    seed: int = 0,
    compute: Compute,
    console: Audience | None = None,
    handling: Handling | None = None,
    checks_validation: bool = False,
) -> Study:
    """Evaluate the experiment's models, its rivals and the baselines on the same splits, then fit to everyone."""
    started, console = time.perf_counter(), console or Audience()
    require_suitable(experiment, rivals, dataset, plan)
    reference = reference_contender(dataset)
    decider = Decider(decision or Decision(), experiment.weighs_classes_equally)
    decider.check(dataset.outcome)
    evaluator = Evaluator(dataset, seed, compute, reference, handling, decider)
    technical = technical_features(dataset, evaluator.tables.survey, evaluator.tables.transform)
    cohort = summarise(dataset, evaluator.tables.transform, technical, aligned=evaluator.handling.align)
    console.understood(cohort, dataset.outcome, str(compute))
    if evaluator.handling.align:
        require_enough(int(dataset.validation.sum()), evaluator.handling)
    plan, internal = _announce_plans(plan, dataset, console)

    context = _context(evaluator, console)
    contenders = assemble(experiment, rivals, context, reference, technical)
    is_first_shard = plan.shard == 0  # It does what is done only once.
    has_final = is_first_shard and experiment.saves_model

    @cache
    def fit_to_everyone() -> tuple[Fit | None, Outcome, Model | None]:
        final = evaluator.fitter.fit_whole(contenders[0]) if has_final else None
        outcome = evaluator.decide_whole(contenders[0]) if is_first_shard else dataset.outcome
        about = {"settings": asdict(experiment), "seed": seed}
        return final, outcome, _model(evaluator, final, outcome, contenders[0].entry, about)

    if is_first_shard and checks_validation:  # A cohort that will be refused need not wait for the splits.
        _check_validation(evaluator, fit_to_everyone()[2], console)
    entries, held_out, tables = cross_validate(evaluator, contenders, plan, internal, console, with_whole=has_final)
    final, outcome, model = fit_to_everyone()
    aligned = _aligned_cohorts(evaluator)
    cohort = replace(cohort, notes=cohort.notes + _alignment_notes(aligned, console))
    findings = experiment.explore(context, final) if is_first_shard else Findings(Account())
    if model is not None:
        tables |= model_tables(model, dataset, evaluator.tables.shared()) | experiment.tables_of(model)
    study = Study(
        experiment=experiment,
        outcome=outcome,
        cohort=cohort,
        plan=plan,
        seed=seed,
        entries=entries,
        account=replace(
            findings.account,
            methods=findings.account.methods + _rivals_text(rivals),
            findings=[*findings.account.findings, *_one_sided(evaluator, model)],
        ),
        final_fit={} if final is None else final.details | {"unconverged": final.unconverged},
        verdict=Verdict(False, f"No verdict: this is shard {plan.shard} of {plan.shards}"),
        provenance=_provenance(compute),
        tables=tables | dict(findings.tables),
        model=model,
        calls=f"{decider.describe(outcome)} {describe_moves(aligned)}".strip(),
        held_out=held_out,
    )
    if is_first_shard:
        study = _with_components(_with_score_test(study, evaluator, technical), evaluator)
    study.provenance.timings["fitting"] = round(time.perf_counter() - started, 3)
    if study.is_shard:
        return study
    for sentence in failed_fits(study):
        console.warn(sentence)
    return conclude(study)


def _check_validation(evaluator: Evaluator, model: Model | None, console: Console) -> None:
    """As `predict` would. A method with no model to save has only each sample's scale checked."""
    dataset, handling, transform = evaluator.dataset, evaluator.handling, evaluator.tables.transform
    raw, ids = (
        dataset.cohort.expression[torch.tensor(dataset.validation)],
        dataset.cohort.samples.index[dataset.validation],
    )
    if model is not None:
        covariates = None if dataset.covariates is None else dataset.covariates[dataset.validation]
        annotations = dataset.cohort.samples[dataset.validation]
        check_covariates(annotations, model.covariates, model.covariate_ranges, handling, console)
        model.check(raw, covariates, ids, handling, console)
    elif not handling.align:
        reference = dataset.cohorts.reference(dataset.training)
        training, _ = surveyed(dataset.cohort.expression, reference, dataset.strata[reference])
        scale = Scale.of(training, transform(training), transform)
        if finding := scale.finding(raw, transform(raw), transform, ids, handling):
            finding.report(console, handling)


def _one_sided(evaluator: Evaluator, model: Model | None) -> list[str]:
    """A sentence if the asked rate is reached only by calling everyone alike, which the splits' mean would hide."""
    dataset = evaluator.dataset
    if model is None or not evaluator.decider.decision.is_learned:
        return []
    predicted = model.predict_matrix(dataset.cohort.expression, dataset.covariates, evaluator.compute)
    calls = model.outcome.tabulate(predicted[dataset.training])["prediction"].unique()
    if len(calls) > 1:
        return []
    return [
        f"To reach the asked rate, the saved model calls every training patient '{calls[0]}', so it is of no use as a "
        "test. Ask for a lower rate or, of a small panel, for more genes."
    ]


def _aligned_cohorts(evaluator: Evaluator) -> dict[str, Aligned]:
    """Those that were aligned to be tested, by name."""
    names = [f"cohort '{name}'" for name in evaluator.dataset.cohorts.names] + ["validation cohort"]
    return {f"the {names[number]}": aligned for number, aligned in sorted(evaluator.aligned.items())}


def _alignment_notes(cohorts: Mapping[str, Aligned], console: Console) -> list[str]:
    notes = []
    for name, aligned in cohorts.items():
        notes.append(f"{name[0].upper()}{name[1:]} was aligned to the training scale, without its labels. {aligned}")
        console.say(notes[-1])
    return notes


def _announce_plans(asked: Plan, dataset: Dataset, console: Console) -> tuple[Plan, Plan | None]:
    """The plan as it runs and, if that is to test on a validation cohort, the plan within the training cohort."""
    plan, internal = settle(asked, dataset), None
    if plan.scheme == "cv" and plan.folds < asked.folds:
        console.say(
            f"Using {plan.folds} folds, since with more, some would hold only one {dataset.outcome.words.stratum}."
        )
    if dataset.validation.any():
        plan, internal = replace(plan, scheme="external", repeats=1), plan
    if plan.shards > max(plan.repeats, plan.permutations or 0):
        shards = option("evaluation.shards", plan.shards)
        raise InputError(f"{shards} is more than there are repeats or permutations to share.")
    return plan, internal


def _context(evaluator: Evaluator, console: Console) -> Context:
    dataset, columns = evaluator.dataset, column_names(evaluator.dataset.encoding)
    if dataset.corrects_batches:
        columns += [f"batch {number + 1}" for number in range(dataset.batch_numbers.max() + 1)]
    return Context(
        genes=dataset.cohort.genes,
        find_genes=dataset.cohort.find_genes,
        roster=dataset.roster(),
        covariates=list(dataset.encoding),
        covariate_columns=columns,
        training=evaluator.whole.training_set(dataset, dataset.model_covariates),
        permute=partial(permuted_within, dataset, dataset.training),
        table=evaluator.tables.shared,
        compute=evaluator.compute,
        seed=evaluator.seed,
        console=console,
    )


def _rivals_text(rivals: Sequence[Experiment]) -> list[str]:
    if not rivals:
        return []
    described = series([rival.description or rival.title for rival in rivals])
    return [f"On the same splits and values, and tuned within each training set, we also fitted {described}."]


def _with_score_test(study: Study, evaluator: Evaluator, technical: Technical | None) -> Study:
    """Give each gene its direction and q-value and, unless the plan has another test or none, test them all."""
    dataset, is_wanted = evaluator.dataset, study.plan.permutations is None
    is_external = dataset.validation.any()
    nuisance = technical.features[technical.tied].to_numpy() if technical is not None and technical.tied else None
    exchange = Exchange.of(dataset, dataset.training, nuisance)
    table = evaluator.tables.shared()
    if dataset.cohorts.names:  # Once aligned, its values are no longer counts.
        table = replace(table, transform=None)
    scores = score_genes(table, exchange, with_test=is_wanted and not is_external)
    genes = with_scores(study.genes, dataset.cohort.genes, scores.z, scores.q_values, dataset.outcome)
    tables = {**study.tables, "genes": with_symbols(genes, dataset.cohort.genes)}
    if not is_wanted:
        return replace(study, tables=tables)

    statistics = scores.statistics
    if is_external:
        assert study.held_out[0] is not None
        predicted = dataset.outcome.contrast_scores(study.held_out[0].predicted)
        statistics = score_predictions(predicted, Exchange.of(dataset, dataset.scored, nuisance))
    tables["permutations"] = pd.DataFrame({"permutation": np.arange(1, len(statistics)), "statistic": statistics[1:]})
    test = PermutationTest.of("predictions" if is_external else "genes", statistics[0], statistics[1:])
    return replace(study, tables=tables, permutation_test=test)


def _with_components(study: Study, evaluator: Evaluator) -> Study:
    table, shares = sample_components(evaluator.dataset, evaluator.tables.shared())
    return replace(study, tables={**study.tables, "sample_components": table}, component_shares=shares)


def _model(
    evaluator: Evaluator, final: Fit | None, outcome: Outcome, main: Entry, about: dict[str, Any]
) -> Model | None:
    if final is None or not isinstance(final.predictor, LinearPredictor):
        return None
    dataset = evaluator.dataset
    model = Model.assemble(
        without_batches(final.predictor, len(column_names(dataset.encoding))),
        expression=dataset.cohort.expression,
        training=replace(evaluator.whole.training_set(dataset, dataset.covariates), outcome=outcome),
        genes=dataset.cohort.genes,
        transform=evaluator.tables.transform,
        covariates=dataset.encoding,
        reference=dataset.cohorts.reference(dataset.training),
        about={"method": main.name, **main.setting, "fit": final.details, "cohort": dataset.cohort.name, **about},
    )
    values = evaluator.tables.shared().values.cpu().numpy().T
    return replace(model, sketch=Sketch.of(values[dataset.training] if dataset.validation.any() else values))


def _provenance(compute: Compute) -> Provenance:
    versions = {"cage_torch": __version__, "python": platform.python_version()}
    return Provenance(
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        settings={},
        device=str(compute),
        versions=versions | {module.__name__: str(module.__version__) for module in (torch, np, pd)},
        input_sha256={},
        timings={},
    )
