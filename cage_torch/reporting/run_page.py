"""One study's report."""

import json

from cage_torch.drawing.charts import null_picture
from cage_torch.drawing.picture import Picture
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.learner import Role
from cage_torch.reporting.methods_text import methods_paragraph
from cage_torch.reporting.pages import fill
from cage_torch.reporting.tables import comparisons_listing, estimates_table, genes_listing
from cage_torch.reporting.text import cohort_facts
from cage_torch.study.result import Study


def render(study: Study) -> str:
    listings = [
        *study.experiment.listings(study),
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
    pictures = study.outcome.figures({entry.title: entry.rows(study.predictions) for entry in (study.main, *others)})
    if study.permutation_test:
        metric = study.outcome.ranking
        reading = (
            "The bars are what the whole procedure scores when there is nothing to find. The line, from one "
            "repeat of the splits, should lie to their right."
        )
        null = study.tables["permutations"][metric].to_numpy()
        axis = f"Held-out {study.outcome.metrics[metric].title}"
        pictures.append(null_picture("Permutation test", reading, null, study.permutation_test.statistic, axis))
    return pictures + study.experiment.figures(study)
