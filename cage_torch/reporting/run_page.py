"""One study's report."""

import json

import pandas as pd

from cage_torch.drawing.charts import component_names, forest_picture, null_picture, scatter_picture
from cage_torch.drawing.picture import Picture
from cage_torch.learners.baselines import NO_GENES, TECHNICAL_ONLY
from cage_torch.learners.learner import Role
from cage_torch.reporting.methods_text import methods_paragraph
from cage_torch.reporting.model_parts import heat_map, odds_ratios_listing
from cage_torch.reporting.pages import fill
from cage_torch.reporting.tables import cohorts_listing, comparisons_listing, estimates_table, genes_listing
from cage_torch.reporting.text import cohort_facts
from cage_torch.study.record import PermutationTest
from cage_torch.study.result import Study

COLOURINGS = {
    "label": (
        "Scores by {stratum}",
        "Each point is a sample. If {strata} lie apart here, they differ in the strongest patterns of expression.",
    ),
    "batch": ("Scores by batch", "The same points. If batches lie apart, the processing has left its mark."),
    "part": ("Scores by cohort", "The same points. If the cohorts lie apart, there is a batch effect between them."),
}


def render(study: Study) -> str:
    listings = [
        cohorts_listing(study),
        *study.experiment.listings(study),
        odds_ratios_listing(study),
        *study.outcome.listings(study.main.rows(study.predictions)),
        study.outcome.worst_predicted(study.main.rows(study.predictions)),
        genes_listing(study),
    ]
    return fill(
        "run.html",
        title=study.experiment.title,
        study=study,
        estimates=estimates_table(study.estimates, study.entries, study.outcome),
        understood=cohort_facts(study.cohort, study.outcome),
        compared=comparisons_listing(study),
        pictures=_pictures(study),
        listings=[each for each in listings if each is not None],
        methods=methods_paragraph(study),
        settings=json.dumps(study.provenance.settings, indent=2, ensure_ascii=False, default=str),
    )


def _pictures(study: Study) -> list[Picture]:
    others = [entry for entry in study.entries if entry.role in (Role.RIVAL, Role.BASELINE) and entry != NO_GENES]
    if not study.cohort.tied_technical:
        others = [entry for entry in others if entry != TECHNICAL_ONLY]
    pictures = study.outcome.figures({entry.title: entry.rows(study.predictions) for entry in (study.main, *others)})
    if "cohorts" in study.tables:
        pictures.insert(0, _cohorts_picture(study))
    if study.permutation_test:
        pictures.append(_test_picture(study, study.permutation_test))
    return study.experiment.figures(study) + pictures + heat_map(study) + _component_pictures(study)


def _cohorts_picture(study: Study) -> Picture:
    outcome, cohorts = study.outcome, study.tables["cohorts"]
    entry = next((entry for entry in study.entries if entry.role == Role.INTERNAL), study.main)
    rows = pd.concat([cohorts.astype({"cohort": str}), entry.rows(study.estimates).assign(cohort="Mean")])
    reading = (
        "Each line is a cohort's 95% interval, from a model that was trained on the others. A result that holds up "
        "lies to the right of the dotted line, which is chance, in every cohort."
    )
    ranking = rows[rows["metric"] == outcome.ranking].set_index("cohort")
    return forest_picture("Each cohort", reading, ranking, outcome.metrics[outcome.ranking].title, outcome.chance)


def _test_picture(study: Study, test: PermutationTest) -> Picture:
    reading, axis = {
        "genes": ("how strongly the genes go with a shuffled outcome", "Evidence of association (−log₁₀ p)"),
        "predictions": ("how well the predictions fit a shuffled outcome", "Correlation with the outcome"),
        "refits": (
            "what one repeat of the whole procedure scores when there is nothing to find",
            f"Held-out {study.outcome.metrics[study.outcome.ranking].title}",
        ),
    }[test.kind]
    reading = f"The bars show {reading}. The line should lie to their right."
    return null_picture(
        "Permutation test", reading, study.tables["permutations"].iloc[:, 1].to_numpy(), test.statistic, axis
    )


def _component_pictures(study: Study) -> list[Picture]:
    samples, pictures = study.tables["sample_components"], []
    for column, (title, reading) in COLOURINGS.items():
        if column in samples and samples[column].nunique() > 1:
            order = study.outcome.stratum_names if column == "label" else sorted(samples[column].unique())
            title, reading = (text.format(**study.outcome.words._asdict()) for text in (title, reading))
            axes = component_names(study.component_shares)
            pictures.append(scatter_picture(title, reading, samples[["PC1", "PC2"]], samples[column], order, axes))
    return pictures
