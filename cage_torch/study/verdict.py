"""From a study's held-out predictions to its estimates, its test and its verdict."""

from dataclasses import replace
from math import factorial, prod
from typing import NamedTuple

import pandas as pd

from cage_torch.learners.baselines import NO_GENES, TECHNICAL_ONLY
from cage_torch.learners.learner import Entry, Role
from cage_torch.naming import option
from cage_torch.outcomes.outcome import Metric
from cage_torch.significance import FEWEST_PERMUTATIONS, LEVEL
from cage_torch.study.batches import FEWEST_EXCEPTIONS
from cage_torch.study.cohorts import disagreement
from cage_torch.study.estimates import RUNS_BACKWARDS, estimate, estimate_each_cohort, gain_name, reference_of
from cage_torch.study.intervals import Estimate
from cage_torch.study.record import CohortSummary, PermutationTest, Verdict
from cage_torch.study.result import Study
from cage_torch.wording import plural, series

AGREEMENT = 0.05  # by how much the held-out ranking must exceed chance to bear a test out
NEARLY = 0.75  # of the way to an interval that excludes chance
ABOUT_AS_WELL = 0.85  # of the genes' margin over chance
COMPELLING = 0.001  # the p-value that it takes to be believed beside a technical baseline that does as well
FEW_GENES = 250  # A matrix of no more is likely to be someone's selection.


class _Judgement(NamedTuple):
    better: bool
    headline: str
    reasons: tuple[str, ...] = ()
    is_design_flaw: bool = False  # It then overrules an experiment's own headline too.
    has_figures: bool = True


def conclude(study: Study) -> Study:
    found = estimate(study.outcome, study.entries, study.held_out, study.metrics, by_cohort=bool(study.cohort.cohorts))
    study = replace(study, tables={**study.tables, **found._asdict()})
    if study.cohort.cohorts:
        study = _with_each_cohort(study)
    if study.plan.permutations:
        study = replace(study, permutation_test=_refitting_test(study))
    judged, account = _judge(study), study.account
    details = [*account.findings, *judged.reasons]
    if judged.has_figures:
        details += [*_figures(study), *_test_sentence(study), *failed_fits(study)]
        details += [_against(study, entry) for entry in study.entries if entry.role == Role.RIVAL]
        details += _few_genes(study)
    if account.headline is None or judged.is_design_flaw:
        verdict = Verdict(judged.better, judged.headline, details, judged.better and not judged.is_design_flaw)
    elif account.convincing and not judged.better:
        held_out = "could not test that" if judged.headline.startswith("No verdict") else "do not bear that out"
        verdict = Verdict(False, f"{account.headline}, but held-out predictions {held_out}", details, False)
    else:
        verdict = Verdict(judged.better, account.headline, details, account.convincing)
    return replace(study, verdict=verdict)


def _with_each_cohort(study: Study) -> Study:
    """The table `cohorts`. Beside a validation cohort, they were left out in turn for the internal estimate."""
    roles = [entry.role for entry in study.entries]
    if study.plan.scheme == "external" and Role.INTERNAL not in roles:
        return study
    held_out = study.held_out[roles.index(Role.INTERNAL) if Role.INTERNAL in roles else 0]
    assert held_out is not None
    table = estimate_each_cohort(study.outcome, list(study.cohort.cohorts), held_out)
    return replace(study, tables={**study.tables, "cohorts": table})


def _refitting_test(study: Study) -> PermutationTest | None:
    """Each permutation is one repeat of the splits, so it is compared with one repeat of the true labels."""
    rows, metric = study.main.rows(study.metrics), study.outcome.ranking
    observed, null = rows[metric][rows["repeat"] == 0].mean(), study.tables["permutations"][metric].to_numpy()
    return None if pd.isna(observed) else PermutationTest.of("refits", observed, null)


def _estimate(study: Study, entry: Entry, metric: str) -> Estimate:
    row = entry.rows(study.estimates).set_index("metric").loc[metric]
    return Estimate(*row[list(Estimate._fields)])


def _baseline(cohort: CohortSummary) -> str:
    known = ["the covariates"] * bool(cohort.covariates) + ["the batch"] * bool(cohort.tied_batches)
    return f"{series(known)} alone" if known else "no genes"


def _judge(study: Study) -> _Judgement:
    cohort, outcome, test = study.cohort, study.outcome, study.permutation_test
    ranking, gain = _estimate(study, study.main, outcome.ranking), _estimate(study, study.main, gain_name(outcome))
    # The ranking to beat is that of chance or, if there are covariates, theirs.
    rival_ranking = _estimate(study, reference_of(study.entries), outcome.ranking).estimate
    if cohort.covariates:
        clear, agrees = gain.low > 0, gain.estimate > 0 or ranking.estimate > max(rival_ranking, outcome.chance)
    else:
        clear = ranking.low > outcome.chance
        # A model whose loss is no better than the null model's must rank nearly well enough to convince alone.
        needed = AGREEMENT if gain.estimate > 0 else max(AGREEMENT, NEARLY * (ranking.estimate - ranking.low))
        agrees = clear or ranking.estimate >= outcome.chance + needed
    significant = test.p_value <= LEVEL if test and test.permutations >= FEWEST_PERMUTATIONS else clear
    better = bool(significant and agrees)

    if flaw := _confounded(study, better, ranking) or _technical(study, better, ranking):
        return flaw
    if study.plan.scheme == "cohorts" and (split := disagreement(study.tables["cohorts"], outcome)):
        return _Judgement(better, split.headline, (split.advice,), is_design_flaw=True)
    if pd.isna(ranking.estimate):
        return _Judgement(False, f"No verdict: no test set held more than one {outcome.words.stratum}")
    if not better and _too_few(cohort):
        return _Judgement(False, "No verdict: too few patients for any result to be told from chance")

    scope = " within batches" * bool(cohort.tied_batches) + ", beyond the covariates" * bool(cohort.covariates)
    if significant and not better:
        reason = "The test suggests an association, but this model's held-out figures do not bear that out."
        return _Judgement(False, f"No better than chance{scope}, in held-out patients", (reason,))
    if not better:
        headline = f"The genes do no better than chance{scope}" if scope else "No better than chance"
        return _Judgement(False, headline, (_what_is_left_open(study, ranking),))
    explained = [name for name, metric in outcome.metrics.items() if metric.scale == "explained"]
    if gain.estimate <= 0 or any(_estimate(study, study.main, name).estimate <= 0 for name in explained):
        predictions = f"its {outcome.words.predictions} are no better than with {_baseline(cohort)}"
        return _Judgement(True, f"Ranks patients better than chance{scope}, but {predictions}")
    return _Judgement(True, f"Better than chance{scope}" + ("" if clear else ", though by an uncertain margin"))


def _what_is_left_open(study: Study, ranking: Estimate) -> str:
    """Cross-validation of noise often falls below chance, but a cohort of its own seldom does so clearly."""
    if study.plan.scheme == "external" and ranking.high < study.outcome.chance:
        return RUNS_BACKWARDS
    assert study.held_out[0] is not None
    return f"With {plural(len(set(study.held_out[0].patient)), 'patient')}, a weak signal cannot be ruled out."


def _confounded(study: Study, better: bool, ranking: Estimate) -> _Judgement | None:
    cohort, words = study.cohort, study.outcome.words
    needed = FEWEST_EXCEPTIONS if better else 2 * FEWEST_EXCEPTIONS  # to say no takes more than to say yes
    if not cohort.tied_batches or (cohort.batch_exceptions >= needed and not pd.isna(ranking.estimate)):
        return None
    columns = series([f"'{name}'" for name in cohort.tied_batches])
    few = plural(cohort.batch_exceptions, "sample")
    cause = f"Only {few} can be compared with another {words.stratum} in the same batch"
    if cohort.confounded:
        cause = f"No batch holds {series(cohort.confounded)} beside another {words.stratum}"
    if "classes" in study.outcome.settings and 0 < len(cohort.confounded) < len(cohort.classes) - 1:
        cause += f" ({option('data.classes')} can leave that out)"
    reason = (
        f"{cause}, so whatever separates the {words.strata} may be the processing. It takes batches that each hold "
        f"several {words.strata}. If {columns} does not describe processing, set {option('data.batch', 'none')}."
    )
    headline = f"No verdict: '{study.outcome.label}' cannot be told apart from {columns}"
    return _Judgement(False, headline, (reason,), is_design_flaw=True, has_figures=False)


def _technical(study: Study, better: bool, ranking: Estimate) -> _Judgement | None:
    """A flaw, if each sample's depth and the like predict about as well as its genes."""
    outcome, test, tied = study.outcome, study.permutation_test, study.cohort.tied_technical
    if not tied:
        return None
    theirs = _estimate(study, TECHNICAL_ONLY, outcome.ranking).estimate
    margin = theirs - outcome.chance
    if not (margin >= AGREEMENT and margin >= ABOUT_AS_WELL * (ranking.estimate - outcome.chance)):
        return None
    reason = (
        f"The outcome goes with each sample's {series(tied)}. With no gene, such technical measures give a held-out "
        f"{outcome.metrics[outcome.ranking].title} of {theirs:.2f}."
    )
    is_beyond_them = test is not None and test.kind != "refits" and test.p_value <= COMPELLING
    if better and is_beyond_them and ranking.estimate > theirs:
        headline = "Better than chance, but technical measures alone do about as well as the genes"
        return _Judgement(True, headline, (reason,), is_design_flaw=True)
    headline = "No verdict: technical measures alone do about as well as the genes, or better"
    return _Judgement(False, headline, (reason,), is_design_flaw=True)


def _figures(study: Study) -> list[str]:
    outcome, cohort = study.outcome, study.cohort
    ranking, loss = _estimate(study, study.main, outcome.ranking), _estimate(study, study.main, outcome.loss)
    reference = reference_of(study.entries)
    ranking_title, loss_metric = outcome.metrics[outcome.ranking].title, outcome.metrics[outcome.loss]
    who = {"external": "the validation cohort", "cohorts": "held-out cohorts"}.get(
        study.plan.scheme, "held-out patients"
    )
    within = " within batches" if cohort.tied_batches else ""
    ranked = (
        ""
        if pd.isna(ranking.estimate)
        else f"{ranking_title}{within} is {_with_interval(ranking, outcome.metrics[outcome.ranking])} and "
    )
    for name in outcome.also_stated:
        stated = _with_interval(_estimate(study, study.main, name), outcome.metrics[name])
        ranked = f"{outcome.metrics[name].title}{within} is {stated}, {ranked}"
    sentences = [
        f"On {who}, {study.account.subject} {ranked}{_in_sentence(loss_metric.title)} is "
        f"{_with_interval(loss, loss_metric, 3)}, against "
        f"{loss_metric.spell(_estimate(study, reference, outcome.loss).estimate, 3)} with "
        f"{'no genes' if reference == NO_GENES else _baseline(cohort)}."
    ]
    if "cohorts" in study.tables:
        each = study.tables["cohorts"].set_index("metric").loc[outcome.ranking].sort_values("estimate")
        worst, best = each.iloc[0], each.iloc[-1]
        sentences.append(
            f"With each cohort left out in turn, {ranking_title} runs from {worst['estimate']:.2f} in "
            f"{worst['cohort']} to {best['estimate']:.2f} in {best['cohort']}."
        )
    for entry in study.entries:
        if entry.role == Role.INTERNAL and not pd.isna(_estimate(study, entry, outcome.ranking).estimate):
            internal = _with_interval(_estimate(study, entry, outcome.ranking), outcome.metrics[outcome.ranking])
            sentences.append(f"Cross-validation within the training cohort puts the {ranking_title} at {internal}.")
    return sentences


def _test_sentence(study: Study) -> list[str]:
    test, cohort = study.permutation_test, study.cohort
    if test is None:
        return []
    count = plural(test.permutations, "permutation")
    if test.kind == "refits":
        shuffled = "expression rows (labels and covariates stayed together)" if cohort.covariates else "labels"
        title = study.outcome.metrics[study.outcome.ranking].title
        tested = f", for the first repeat's {title} of {test.statistic:.2f}" if study.plan.repeats > 1 else ""
        return [f"In {count} of the {shuffled}, p = {test.p_value:.3g}{tested}."]
    allowed = ["batches"] * bool(cohort.batches) + ["covariates"] * bool(cohort.covariates)
    allowed += ["technical measures"] * bool(cohort.tied_technical)
    allowing = f", allowing for {series(allowed)}" if allowed else ""
    return [f"For the {test.kind}' association with the outcome{allowing}, p = {test.p_value:.3g} in {count}."]


def _few_genes(study: Study) -> list[str]:
    if study.cohort.genes > FEW_GENES or study.plan.scheme == "external":
        return []
    return [
        f"The matrix has only {plural(study.cohort.genes, 'gene')}. If they were picked beforehand on these patients, "
        "these figures are optimistic: give all the genes to experiment=panel, which picks anew in each split."
    ]


def failed_fits(study: Study) -> list[str]:
    """A sentence, if the engine left any regression unfinished."""
    count = int(study.metrics["unconverged"].sum()) if "unconverged" in study.metrics else 0
    count += study.final_fit.get("unconverged") or 0
    return [f"{plural(count, 'regression')} did not converge, so these figures may be inexact."] if count else []


def _against(study: Study, rival: Entry) -> str:
    """A rival counts as beaten only if the paired interval of the loss says so, and it ranks no better."""
    outcome = study.outcome
    advantages = study.comparisons[study.comparisons["rival"] == rival.name].set_index("metric")
    loss, ranking = advantages.loc[outcome.loss], advantages.loc[outcome.ranking]
    wins, loses = loss["low"] > 0 or ranking["low"] > 0, loss["high"] < 0 or ranking["high"] < 0
    if wins and loses:
        finding = "is better by one measure and worse by the other"
    elif loses:
        finding = "does better than this model"
    elif wins:
        finding = "does worse than this model"
    elif loss["advantage"] < 0:
        finding = "does as well as this model or better"
    else:
        finding = "does as well as this model, within the margin of error"
    figures, shown = [], [(outcome.ranking, 2), (outcome.loss, 3)]
    disagree = loss["advantage"] * ranking["advantage"] < 0 and ranking["low"] <= 0 <= ranking["high"]
    for name, decimals in shown[::-1] if disagree else shown:  # What the finding rests on comes first.
        metric = outcome.metrics[name]
        theirs, ours = (metric.spell(_estimate(study, each, name).estimate, decimals) for each in (rival, study.main))
        figures.append(
            f"{_in_sentence(metric.title) if name == outcome.loss else metric.title} {theirs} against {ours}"
        )
    return f"The rival '{rival.title}' {finding} ({'; '.join(figures)})."


def _too_few(cohort: CohortSummary) -> bool:
    """Whether the scored samples' labels can be dealt in too few ways for any p-value to reach the level."""
    counts = (cohort.validation_classes or cohort.classes).values()
    return sum(counts) < 100 and factorial(sum(counts)) // prod(map(factorial, counts)) <= 1 / LEVEL


def _with_interval(found: Estimate, metric: Metric, decimals: int = 2) -> str:
    value, low, high = (metric.spell(each, decimals) for each in (found.estimate, found.low, found.high))
    return value if pd.isna(found.low) else f"{value} (95% interval {low} to {high})"


def _in_sentence(title: str) -> str:
    return title[0].lower() + title[1:]
