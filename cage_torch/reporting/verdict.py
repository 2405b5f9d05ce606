"""What a run shows, in a headline and a few sentences."""

from math import factorial, prod
from typing import Any

import pandas as pd

from cage_torch.evaluation.rows import rows_of
from cage_torch.io.results import Results
from cage_torch.reporting.wording import CAGE_METHODS, plural

LEVEL = 0.05
FEWEST_PERMUTATIONS = 19


def verdict(results: Results) -> dict[str, Any]:
    """`better_than_chance`, a `headline`, and `details`."""
    facts, estimates = results.facts, results.tables["estimates"]
    main = rows_of(estimates, facts["main"]).set_index("metric")
    auc, loss, gain = (main.loc[metric] for metric in ("auc", "log_loss", "log_loss_gain"))
    covariates = bool(facts["cohort"]["covariates"])
    baseline = "the covariates alone" if covariates else "no genes"
    test = facts.get("permutation_test")

    clear = bool(gain["low"] > 0 if covariates else auc["low"] > 0.5)
    better = test["p_value"] <= LEVEL if test and test["permutations"] >= FEWEST_PERMUTATIONS else clear
    if pd.isna(auc["estimate"]):
        headline = "No verdict: no test set held more than one class"
    elif not better and _labellings(facts["cohort"]) <= 1 / LEVEL:
        headline = "No verdict: too few patients for any result to be told from chance"
    elif not better:
        headline = (
            "The genes do no better than chance, beyond the covariates" if covariates else "No better than chance"
        )
    elif gain["estimate"] <= 0:
        headline = f"Ranks patients better than chance, but its probabilities are no better than with {baseline}"
    else:
        headline = "Better than chance, beyond the covariates" if covariates else "Better than chance"
        headline += "" if clear else ", though by an uncertain margin"

    who = "the validation cohort" if facts["plan"]["scheme"] == "external" else "held-out patients"
    ranking = "" if pd.isna(auc["estimate"]) else f"AUC is {_interval(auc, 2)} and "
    details = [
        f"On {who}, {_subject(facts)} {ranking}log-loss is {_interval(loss, 3)}, against "
        f"{loss['estimate'] + gain['estimate']:.3f} with {baseline}."
    ]
    if test:
        shuffled = "expression rows (labels and covariates stayed together)" if covariates else "labels"
        tested = f", for the first repeat's AUC of {test['auc']:.2f}" if facts["plan"]["repeats"] > 1 else ""
        details.append(
            f"In {plural(test['permutations'], 'permutation')} of the {shuffled}, p = {test['p_value']:.3g}{tested}."
        )
    if not better and not pd.isna(auc["estimate"]):
        details.append(f"With {plural(facts['cohort']['patients'], 'patient')}, a weak signal cannot be ruled out.")
    if facts["study"] == "cage":
        details.insert(0, _choice(facts))
    if facts["study"] == "matryoshka":
        headline, sentences = _sets(facts)
        details = sentences + details
    return {"better_than_chance": bool(better), "headline": headline, "details": details}


def _labellings(cohort: dict[str, Any]) -> int:
    """In how many ways the scored samples' labels could be dealt. Past 100 samples, just "enough"."""
    counts = (cohort["validation_classes"] or cohort["classes"]).values()
    return factorial(sum(counts)) // prod(map(factorial, counts)) if sum(counts) < 100 else 100


def _interval(row: Any, digits: int) -> str:
    return f"{row['estimate']:.{digits}f} (95% interval {row['low']:.{digits}f} to {row['high']:.{digits}f})"


def _subject(facts: dict[str, Any]) -> str:
    if facts["study"] == "averaging":
        return f"the {facts['main']['subset_size']}-gene ensemble's"
    if facts["study"] == "cage" and facts["plan"]["scheme"] != "external":
        return "with the choice made anew in each split, the"
    return "with the first sets voting, the" if facts["study"] == "matryoshka" else "the model's"


def _choice(facts: dict[str, Any]) -> str:
    fit = facts["final_fit"]
    how = "Cross-validation in the training cohort chose" if "cv_log_loss" in fit else "The model uses"
    text = f"{how} {CAGE_METHODS[fit['method']]} with M = {fit['n_features']}."
    if fit["status"] != "converged" or not fit.get("eligible", True):
        text += " That fit separates the classes, in the cohort or in a fold, so its probabilities are overconfident."
    elif 2 * (ruled_out := facts.get("ruled_out", 0)) > facts.get("points", 0):
        text += f" Of {facts['points']} choices, {ruled_out} were ruled out, as they separate the classes."
    return text


def _sets(facts: dict[str, Any]) -> tuple[str, list[str]]:
    found, model = facts["matryoshka"], facts["settings"]["model"]
    rest, left = found["remainder"], plural(found["remaining_genes"], "gene")
    if rest is None:
        ending = f"The search was stopped there, with {left} left."
    elif rest["proven"]:
        ending = f"The minimum number of misclassifications (MNM) of the remaining {left} is {rest['mnm']}."
    else:
        ending = (
            f"The MNM of the remaining {left} is between {rest['lower_bound']} and {rest['mnm']}, and was not "
            "proven in time."
        )
    if found["sets"] == 0:
        settled = rest is not None and rest["lower_bound"] > 0
        return (
            "No gene set separates the classes" if settled else "Undecided whether any gene set separates the classes",
            [ending],
        )
    smaller = found["p_value"] <= LEVEL
    usual = found["shuffled_mean_size"]
    if usual > facts["cohort"]["genes"] / model["first_sets"]:
        chance = f"Shuffled labels usually give fewer than {plural(model['first_sets'], 'set')}"
    else:
        chance = (
            f"The first {model['first_sets']} have {found['mean_size']:.1f} genes on average, against {usual:.1f} "
            "under shuffled labels"
        )
    return f"The separating sets are {'smaller' if smaller else 'no smaller'} than chance gives", [
        f"Found {plural(found['sets'], 'disjoint separating set')}. {ending}",
        f"{chance} (p = {found['p_value']:.3g}, {model['shuffles']} shuffles).",
    ]
