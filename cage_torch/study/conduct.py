"""One study, from a dataset, learners and a plan to its result."""

import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch import __version__
from cage_torch.console import Console
from cage_torch.device import Compute
from cage_torch.errors import InputError, some
from cage_torch.learners.baselines import NO_GENES, NullModel
from cage_torch.learners.experiment import Account, Context, Experiment, Findings
from cage_torch.learners.learner import Contender, Entry, Fit, Role
from cage_torch.learners.linear import LinearPredictor
from cage_torch.model.covariates import column_names
from cage_torch.model.model import Model
from cage_torch.model.scale import Scale
from cage_torch.naming import option
from cage_torch.study.dataset import Dataset
from cage_torch.study.evaluator import Evaluator
from cage_torch.study.genes import GeneTally
from cage_torch.study.held_out import HeldOut
from cage_torch.study.plan import Plan
from cage_torch.study.record import Audience, CohortSummary, Provenance, Verdict
from cage_torch.study.result import Study
from cage_torch.study.splits import settle, splits_of
from cage_torch.study.verdict import conclude, failed_fits
from cage_torch.wording import series


def conduct(
    dataset: Dataset,
    experiment: Experiment,
    plan: Plan,
    *,
    rivals: Sequence[Experiment] = (),
    seed: int = 0,
    compute: Compute,
    console: Audience | None = None,
    allow_other_scale: bool | None = None,
) -> Study:
    """Evaluate the experiment's models, its rivals and the baselines on the same splits, then fit to everyone."""
    started, console = time.perf_counter(), console or Audience()
    for each in (experiment, *rivals):
        _require_suitable(each, dataset, plan, is_rival=each is not experiment)
    evaluator = Evaluator(dataset, seed, compute)
    cohort = _summarise(evaluator)
    console.understood(cohort, dataset.outcome, str(compute))
    if allow_other_scale is not None:
        _check_validation_scale(evaluator, console, allow_other_scale)
    plan = _announce_plan(plan, dataset, console)

    context = _context(evaluator, seed, console)
    contenders = _contenders(experiment, rivals, context)
    entries, tables, held_out = _cross_validate(evaluator, contenders, plan, seed, console)

    final, findings = None, Findings(Account())
    if plan.shard == 0:  # Of several shards, the first does what is done only once.
        final = evaluator.fit_whole(contenders[0]) if experiment.saves_model else None
        findings = experiment.explore(context, final)
    study = Study(
        experiment=experiment,
        outcome=dataset.outcome,
        cohort=cohort,
        plan=plan,
        seed=seed,
        entries=entries,
        account=replace(findings.account, methods=findings.account.methods + _rivals_text(rivals)),
        final_fit={} if final is None else final.details | {"unconverged": final.unconverged},
        verdict=Verdict(False, f"No verdict: this is shard {plan.shard} of {plan.shards}"),
        provenance=_provenance(compute, time.perf_counter() - started),
        tables=tables | dict(findings.tables),
        model=_model(evaluator, final, entries[0], {"settings": asdict(experiment), "seed": seed}),
        held_out=held_out,
    )
    if study.is_shard:
        return study
    for sentence in failed_fits(study):
        console.warn(sentence)
    return conclude(study)


def _require_suitable(experiment: Experiment, dataset: Dataset, plan: Plan, *, is_rival: bool) -> None:
    names, who = dataset.outcome.stratum_names, f"The rival {experiment.name}" if is_rival else "This experiment"
    recommended = option("experiment", "classify")
    if experiment.two_classes_only and len(names) > 2:
        raise InputError(
            f"{who} compares two classes, but '{dataset.outcome.label}' has {len(names)}: {some(names)}. Choose two "
            f"with {option('data.classes', ['A', 'B'])}, set one against the rest with {option('data.positive')}, "
            f"or use {recommended}."
        )
    if is_rival:
        return
    if dataset.covariates is not None and not experiment.takes_covariates:
        raise InputError(f"{who} does not use covariates. Drop {option('data.covariates')}, or use {recommended}.")
    if plan.shards > 1 and not experiment.can_be_sharded:
        raise InputError(f"{option('experiment', experiment.name)} is one sequence of steps, so it cannot be sharded.")


def _summarise(evaluator: Evaluator) -> CohortSummary:
    dataset, cohort = evaluator.dataset, evaluator.dataset.cohort
    external = dataset.targets[dataset.validation]
    has_gaps = cohort.expression.sum().isnan()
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
        missing_values=int(cohort.expression.isnan().count_nonzero()) if has_gaps else 0,
        notes=list(cohort.notes),
        transform=str(evaluator.transform),
        transform_formula=evaluator.transform.formula,
    )


def _check_validation_scale(evaluator: Evaluator, console: Console, allowed: bool) -> None:
    dataset, expression = evaluator.dataset, evaluator.dataset.cohort.expression
    if dataset.validation.any():
        pass


def _announce_plan(asked: Plan, dataset: Dataset, console: Console) -> Plan:
    plan = settle(asked, dataset)
    if plan.scheme == "cv" and plan.folds < asked.folds:
        console.say(f"Using {plan.folds} folds, since with more, some would hold only one class.")
    if plan.shards > max(plan.repeats, plan.permutations or 0):
        shards = option("evaluation.shards", plan.shards)
        raise InputError(f"{shards} is more than there are repeats or permutations to share.")
    return plan


def _context(evaluator: Evaluator, seed: int, console: Console) -> Context:
    dataset = evaluator.dataset
    return Context(
        genes=dataset.cohort.genes,
        find_genes=dataset.cohort.find_genes,
        roster=dataset.roster(),
        patients=dataset.patients,
        covariates=list(dataset.encoding),
        covariate_columns=column_names(dataset.encoding),
        training=evaluator.whole.training_set(dataset),
        table=evaluator.table,
        compute=evaluator.compute,
        seed=seed,
        console=console,
    )


def _contenders(experiment: Experiment, rivals: Sequence[Experiment], context: Context) -> list[Contender]:
    own = experiment.contenders(context)
    entered = []
    for rival in rivals:
        main = rival.contenders(context)[0]
        entered.append(replace(main, entry=replace(main.entry, role=Role.RIVAL), variant=None))
    null = Contender(NO_GENES, NullModel(experiment.null_details))
    taken = [each.entry.name for each in (*own, null)] + [each.variant.name for each in own if each.variant]
    for each in entered:
        if each.entry.name in taken:
            raise InputError(f"The study already has a model named '{each.entry.name}', so no rival can be so named.")
        taken.append(each.entry.name)
    return [*own, *entered, null]


def _rivals_text(rivals: Sequence[Experiment]) -> list[str]:
    if not rivals:
        return []
    described = series([rival.description or rival.title for rival in rivals])
    return [
        f"On the same splits and transformed values, and tuned within each training set, we also fitted {described}."
    ]


def _cross_validate(
    evaluator: Evaluator, contenders: Sequence[Contender], plan: Plan, seed: int, console: Console
) -> tuple[list[Entry], dict[str, pd.DataFrame], list[HeldOut | None]]:
    """This shard's entries, their tables and their held-out predictions."""
    dataset, main = evaluator.dataset, contenders[0]
    repeats = range(plan.repeats)[plan.shard :: plan.shards]
    permutations = range(1, (plan.permutations or 0) + 1)[plan.shard :: plan.shards]
    splits = [split for repeat in repeats for split in splits_of(dataset, plan, seed, repeat)]
    splits_a_repeat = len(splits_of(dataset, plan, seed, 0))
    total = len(splits) * (len(contenders) - 1) + len(permutations) * splits_a_repeat
    done, tally, scored = 0, GeneTally(dataset), {}
    null: list[tuple[int, float]] = []

    with console.progress("Fitting splits") as progress:

        def advance(count: int) -> None:
            nonlocal done
            done = min(total, done + count)
            progress(done, total)

        for contender in contenders if splits else ():
            if contender.entry == NO_GENES:
                scored[contender] = evaluator.score(contender, splits)
            else:
                scored[contender] = evaluator.score(contender, splits, advance, tally if contender is main else None)
        at_once = max(1, main.sets_at_once // splits_a_repeat)
        for start in range(0, len(permutations), at_once):
            numbers = permutations[start : start + at_once]
            shuffled = [split for number in numbers for split in splits_of(dataset, plan, seed, 0, number)]
            null += evaluator.score_permuted(main, shuffled, advance)

    entries: list[Entry] = []
    held_out: list[HeldOut | None] = []
    for contender in contenders:
        entries.append(contender.entry)
        held_out.append(scored[contender].held_out if scored else None)
        if contender.variant is not None:
            entries.append(contender.variant)
            held_out.append(None)

    tables = {"genes": tally.table()}
    if scored:
        whole_numbers = {name: "Int64" for entry in entries for name in entry.setting}
        tables["metrics"] = _table_of([row for each in scored.values() for row in each.metrics])
        predictions = pd.concat([each.predictions for each in scored.values()], ignore_index=True)
        tables["predictions"] = predictions.astype(whole_numbers)
    if null:
        by_split = pd.DataFrame(null, columns=["permutation", dataset.outcome.ranking])
        tables["permutations"] = by_split.groupby("permutation", as_index=False).mean()
    return entries, tables, held_out


def _table_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Counts stay whole numbers, though some rows lack them."""
    table = pd.DataFrame(rows)
    counts = {name for row in rows for name, value in row.items() if type(value) is int}
    counts -= {name for row in rows for name, value in row.items() if isinstance(value, float)}
    return table.astype({name: "Int64" for name in counts if table[name].dtype.kind == "f"})


def _model(evaluator: Evaluator, final: Fit | None, main: Entry, about: dict[str, Any]) -> Model | None:
    if final is None or not isinstance(final.predictor, LinearPredictor):
        return None
    dataset = evaluator.dataset
    return Model.assemble(
        final.predictor,
        expression=dataset.cohort.expression,
        training=evaluator.whole.training_set(dataset),
        genes=dataset.cohort.genes,
        transform=evaluator.transform,
        covariates=dataset.encoding,
        about={"method": main.name, **main.setting, "fit": final.details, "cohort": dataset.cohort.name, **about},
    )


def _provenance(compute: Compute, seconds: float) -> Provenance:
    versions = {"cage_torch": __version__, "python": platform.python_version()}
    return Provenance(
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        settings={},
        device=str(compute),
        versions=versions | {module.__name__: str(module.__version__) for module in (torch, np, pd)},
        input_sha256={},
        timings={"fitting": round(seconds, 3)},
    )
