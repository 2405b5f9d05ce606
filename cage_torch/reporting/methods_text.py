"""The methods paragraph, built from what ran."""

from collections.abc import Mapping

from cage_torch.learners.baselines import TECHNICAL_ONLY
from cage_torch.study.result import Study
from cage_torch.wording import plural, series


def methods_paragraph(study: Study) -> str:
    versions = study.provenance.versions
    software = (
        f"The analysis used cage_torch {versions['cage_torch']} on PyTorch {versions['torch']}, with random seed "
        f"{study.seed}."
    )
    return " ".join(
        [*_cohort(study), *study.account.methods, *filter(None, [study.calls]), *_evaluation(study), software]
    )


def _counts(counts: Mapping[str, int]) -> str:
    return series([f"{count} {name}" for name, count in counts.items()])


def _cohort(study: Study) -> list[str]:
    cohort = study.cohort
    counts = _counts(cohort.classes)
    if cohort.validation_classes:
        counts += f" for training; {_counts(cohort.validation_classes)} for validation"
    sentences = [
        f"We analysed {plural(cohort.genes, 'gene')} in {plural(cohort.samples, 'sample')} from "
        f"{plural(cohort.patients, 'patient')} of the cohort {cohort.name} ({counts}).",
        *study.outcome.methods_text,
    ]
    if cohort.transform_formula:
        sentences.append(f"Values were transformed by {cohort.transform_formula}.")
    if cohort.cohorts:
        sentences.append(
            "Each training cohort was transformed on its own, and each gene given its mean and SD in the largest one, "
            "allowing for their different outcomes."
        )
    if cohort.cohorts or cohort.validation_aligned:
        sentences.append(
            "A tested cohort was aligned without its labels: each gene was given its training mean and SD, and the "
            "predictions allowed for its case mix."
        )
    if cohort.missing_values:
        sentences.append("Missing values were replaced by the gene's mean in the training set.")
    return sentences


def _evaluation(study: Study) -> list[str]:
    plan, cohort = study.plan, study.cohort
    repeats = f"{plan.repeats} repeats of " if plan.repeats > 1 else ""
    design = {
        "external": "on the validation cohort",
        "cohorts": f"on each of {len(cohort.cohorts)} cohorts in turn, after training on the others",
        "holdout": f"on {plural(plan.repeats, 'stratified split')} that each held out {plan.test_fraction:.0%} of the "
        "samples",
        "cv": f"by {repeats}stratified {plan.folds}-fold cross-validation",
    }[plan.scheme]
    together = f"each patient and each {cohort.group}" if cohort.group else "each patient"
    widened = "" if plan.scheme == "external" else ", widened for the reuse of patients in training"
    sentences = [
        f"Performance was measured {design}, with {together} kept on one side and every step of fitting confined to "
        "the training samples. Metrics were computed within each test set and averaged, and 95% intervals came from "
        f"a bootstrap of patients{widened}."
    ]
    return sentences + _design_checks(study) + _test(study)


def _design_checks(study: Study) -> list[str]:
    sentences = []
    if study.cohort.tied_batches:
        sentences.append(
            f"As the outcome was tied to {series(study.cohort.tied_batches)}, genes were centred on each batch's "
            "training mean, predictions allowed for the batch, and samples were compared only within batches."
        )
    if TECHNICAL_ONLY in study.entries:
        sentences.append("A technical baseline saw only each sample's depth, zeros, missing share and median.")
    return sentences


def _test(study: Study) -> list[str]:
    test, sentences = study.permutation_test, []
    if test is not None:
        what = {
            "genes": "The genes' association with the outcome was tested, with no model, by the best of four score "
            "statistics under",
            "predictions": "The validation predictions were tested against",
            "refits": "The whole procedure was tested by repeating it on",
        }[test.kind]
        sentences.append(f"{what} {test.permutations:,} permutations that respected patients and batches.")
    return [*sentences, "Genes' q-values are Benjamini and Hochberg's, from permutations pooled over the genes."]
