"""From a study's held-out predictions to its estimates, its test and its verdict."""

from dataclasses import replace
from math import factorial, prod

import pandas as pd

from cage_torch.learners.baselines import COVARIATES_ONLY
from cage_torch.learners.learner import Entry, Role
from cage_torch.significance import FEWEST_PERMUTATIONS, LEVEL, p_value
from cage_torch.study.estimates import estimate, gain_name, reference_of
from cage_torch.study.intervals import Estimate
from cage_torch.study.record import CohortSummary, PermutationTest, Verdict
from cage_torch.study.result import Study
from cage_torch.wording import plural


def conclude(study: Study) -> Study:
    found = estimate(study.outcome, study.entries, study.held_out, study.metrics)
    study = replace(study, tables={**study.tables, **found._asdict()}, permutation_test=_permutation_test(study))
    return replace(study, verdict=_verdict(study))


def _permutation_test(study: Study) -> PermutationTest | None:
    """Each permutation is one repeat of the splits, so it is compared with one repeat of the true labels."""
    if "permutations" not in study.tables:
        return None
    rows, metric = study.main.rows(study.metrics), study.outcome.ranking
    observed, null = rows[metric][rows["repeat"] == 0].mean(), study.tables["permutations"][metric].to_numpy()
    return None if pd.isna(observed) else PermutationTest(float(observed), len(null), p_value(observed, null))


def _estimate(study: Study, entry: Entry, metric: str) -> Estimate:
    row = entry.rows(study.estimates).set_index("metric").loc[metric]
    return Estimate(*row[list(Estimate._fields)])


def _verdict(study: Study) -> Verdict:
    outcome, test, account = study.outcome, study.permutation_test, study.account
    ranking, loss = _estimate(study, study.main, outcome.ranking), _estimate(study, study.main, outcome.loss)
    gain = _estimate(study, study.main, gain_name(outcome))
    adjusted = reference_of(study.entries) == COVARIATES_ONLY
    baseline = "the covariates alone" if adjusted else "no genes"
    beyond = ", beyond the covariates" if adjusted else ""

    clear = bool(gain.low > 0 if adjusted else ranking.low > outcome.chance)
    better = test.p_value <= LEVEL if test and test.permutations >= FEWEST_PERMUTATIONS else clear
    if pd.isna(ranking.estimate):
        headline = "No verdict: no test set held more than one class"
    elif not better and _too_few(study.cohort):
        headline = "No verdict: too few patients for any result to be told from chance"
    elif not better:
        headline = f"The genes do no better than chance{beyond}" if adjusted else "No better than chance"
    elif gain.estimate <= 0:
        headline = f"Ranks patients better than chance, but its probabilities are no better than with {baseline}"
    else:
        headline = f"Better than chance{beyond}" + ("" if clear else ", though by an uncertain margin")

    ranking_title, loss_title = outcome.metrics[outcome.ranking].title, outcome.metrics[outcome.loss].title.lower()
    who = "the validation cohort" if study.plan.scheme == "external" else "held-out patients"
    ranked = "" if pd.isna(ranking.estimate) else f"{ranking_title} is {_with_interval(ranking, 2)} and "
    details = [
        f"On {who}, {account.subject} {ranked}{loss_title} is {_with_interval(loss, 3)}, against "
        f"{loss.estimate + gain.estimate:.3f} with {baseline}."
    ]
    if test:
        shuffled = "expression rows (labels and covariates stayed together)" if adjusted else "labels"
        tested = f", for the first repeat's {ranking_title} of {test.statistic:.2f}" if study.plan.repeats > 1 else ""
        details.append(
            f"In {plural(test.permutations, 'permutation')} of the {shuffled}, p = {test.p_value:.3g}{tested}."
        )
    if not better and not pd.isna(ranking.estimate):
        details.append(f"With {plural(study.cohort.patients, 'patient')}, a weak signal cannot be ruled out.")
    details += [_against(study, entry) for entry in study.entries if entry.role == Role.RIVAL]
    details += failed_fits(study)
    convincing = better if account.headline is None else account.convincing
    return Verdict(bool(better), account.headline or headline, account.findings + details, bool(convincing))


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
    figures = [
        f"{outcome.metrics[name].title} {_estimate(study, rival, name).estimate:.{digits}f} against "
        f"{_estimate(study, study.main, name).estimate:.{digits}f}"
        for name, digits in ((outcome.ranking, 2), (outcome.loss, 3))
    ]
    return f"The rival '{rival.title}' {finding} ({figures[0]}; {figures[1].lower()})."


def _too_few(cohort: CohortSummary) -> bool:
    """Whether the scored samples' labels can be dealt in too few ways for any p-value to reach the level."""
    counts = (cohort.validation_classes or cohort.classes).values()
    return sum(counts) < 100 and factorial(sum(counts)) // prod(map(factorial, counts)) <= 1 / LEVEL


def _with_interval(found: Estimate, digits: int) -> str:
    return f"{found.estimate:.{digits}f} (95% interval {found.low:.{digits}f} to {found.high:.{digits}f})"
