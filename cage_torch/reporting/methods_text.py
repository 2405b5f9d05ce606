"""The methods paragraph, built from the settings that ran."""

from typing import Any

from cage_torch.reporting.wording import CAGE_METHODS, plural


def methods_paragraph(facts: dict[str, Any]) -> str:
    study = {"averaging": _averaging, "classify": _classify, "cage": _cage, "matryoshka": _matryoshka}[facts["study"]]
    software = (
        f"The analysis used cage_torch {facts['versions']['cage_torch']} on PyTorch "
        f"{facts['versions']['torch']}, with random seed {facts['settings']['seed']}."
    )
    return " ".join(
        [*_cohort(facts["cohort"]), *study(facts, facts["settings"]["model"]), *_evaluation(facts), software]
    )


def _series(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _cohort(cohort: dict[str, Any]) -> list[str]:
    def counts(classes: dict[str, int]) -> str:
        return _series([f"{count} {name}" for name, count in classes.items()])

    classes = counts(cohort["classes"])
    if cohort["validation_classes"]:
        classes += f" for training; {counts(cohort['validation_classes'])} for validation"
    sentences = [
        f"We analysed {plural(cohort['genes'], 'gene')} in {plural(cohort['samples'], 'sample')} from "
        f"{plural(cohort['patients'], 'patient')} of the cohort {cohort['name']} ({classes})."
    ]
    if cohort["positive"] is not None:
        sentences.append(f"The positive class was {cohort['positive']}.")
    if not cohort["transform"].startswith("none"):
        sentences.append(f"Values were transformed by {cohort['transform'].rpartition(', for')[0]}.")
    if cohort["missing_values"]:
        sentences.append("Missing values were replaced by the gene's mean in the training set.")
    return sentences


def _averaging(facts: dict[str, Any], model: dict[str, Any]) -> list[str]:
    weights = {
        "equal": "equal weights",
        "aic": "Akaike weights",
        "cv": "the weights that minimised five-fold cross-validated log-loss within the training set",
    }[model["weighting"].lower()]
    penalty = (
        f"with a ridge penalty of {model['l2']:g}"
        if model["l2"]
        else "without a penalty (or at a ridge of 0.001 where separated)"
    )
    return [
        f"Following Rahardiantoro et al. (2019), we fitted {plural(model['n_candidates'], 'logistic regression')} "
        f"{penalty} on random subsets of {_series([str(size) for size in facts['sizes']])} standardised genes, and "
        f"averaged their probabilities with {weights}.",
        f"The subset size of the final model, {facts['main']['subset_size']}, was fixed in advance.",
    ]


def _classify(facts: dict[str, Any], model: dict[str, Any]) -> list[str]:
    sentences = [
        "We averaged ridge logistic regressions on subsets of standardised, winsorised genes. In each fold of "
        f"{plural(model['inner_repeats'], 'five-fold partition')} of the training set, genes were screened by a t "
        f"statistic, and {model['n_candidates']} subsets each were drawn in proportion to ridge and to reweighted "
        "ridge coefficients. The two kinds were weighted, and their mean score was calibrated, on out-of-fold "
        "predictions."
    ]
    if facts["cohort"]["positive"] is None:
        sentences.append("Each class was fitted against the rest, and the scores were combined by a softmax.")
    if facts["cohort"]["covariates"]:
        sentences.append(f"Every regression also included {_series(list(facts['cohort']['covariates']))}.")
    return sentences


def _cage(facts: dict[str, Any], model: dict[str, Any]) -> list[str]:
    fit = facts["final_fit"]
    methods = [CAGE_METHODS[fit["method"]]] if model["method"] not in (None, "auto") else list(CAGE_METHODS.values())
    sizes = f"M = {model['n_features']}" if model["n_features"] else f"M = 1 to {model['max_features']}"
    sentences = [
        f"Following Thompson's CAGE (2023), we fitted unpenalised logistic regressions on the first {sizes} features, "
        f"from {plural(facts['probes'], 'probe')}, among {_series(methods)}. Features were ranked by the training loss "
        "of a one-predictor logistic regression."
    ]
    if "cv_log_loss" in fit:
        sentences.append(
            f"The final model ({CAGE_METHODS[fit['method']]}, M = {fit['n_features']}) was chosen among the fits "
            "that were "
            f"not separated, by {model['inner_folds']}-fold cross-validation within the training set, with ranking and "
            "principal components redone in each fold."
        )
    return sentences


def _matryoshka(facts: dict[str, Any], model: dict[str, Any]) -> list[str]:
    minimal = ", and reduced until no gene could be dropped" if model["minimal"] else ""
    return [
        "Following Shinmura's Method2 (2019), we removed disjoint gene sets that each separate the classes, one after "
        f"another. Each was found by reweighted L1 linear programming on standardised genes{minimal}.",
        f"The mean size of the first {model['first_sets']} sets was compared with that under {model['shuffles']} "
        "shuffles of the labels, and their majority vote was taken as a classifier.",
    ]


def _evaluation(facts: dict[str, Any]) -> list[str]:
    plan, cohort = facts["plan"], facts["cohort"]
    repeats = f"{plan['repeats']} repeats of " if plan["repeats"] > 1 else ""
    design = {
        "external": "on the validation cohort",
        "holdout": f"on {plural(plan['repeats'], 'stratified split')} "
        f"that each held out {plan['test_fraction']:.0%} of the samples",
        "cv": f"by {repeats}stratified {plan['folds']}-fold cross-validation",
    }[plan["scheme"]]
    together = f"each patient and each {cohort['group']}" if cohort["group"] else "each patient"
    sentences = [
        f"Performance was measured {design}, with {together} kept on one side and every step of fitting confined to "
        "the training samples. Metrics were computed within each test set and averaged, and 95% intervals came from "
        "a bootstrap of patients"
        + ("." if plan["scheme"] == "external" else ", widened for the reuse of patients in training.")
    ]
    if test := facts.get("permutation_test"):
        what = "expression profiles against labels and covariates" if cohort["covariates"] else "labels"
        sentences.append(
            f"The AUC was tested by repeating the whole procedure on {test['permutations']} permutations of the {what}."
        )
    return sentences
