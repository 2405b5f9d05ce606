"""One run's report."""

import json

import pandas as pd

from cage_torch.evaluation.rows import often_misclassified, rows_of, set_errors
from cage_torch.io.results import Results
from cage_torch.reporting.classifier_figures import classifier_pictures, null_picture
from cage_torch.reporting.methods_text import methods_paragraph
from cage_torch.reporting.pages import fill
from cage_torch.reporting.study_figures import study_pictures
from cage_torch.reporting.text import cohort_facts
from cage_torch.reporting.wording import worded

TITLES = {
    "averaging": "Random-subset model averaging",
    "classify": "Guided-subset classification",
    "cage": "CAGE feature selection",
    "matryoshka": "Matryoshka gene sets",
}
TOP_GENES, FIRST_SETS = 15, 10


def render(results: Results) -> str:
    facts, tables = results.facts, results.tables
    predictions = rows_of(tables["predictions"], facts["main"])
    pictures = list(classifier_pictures(predictions, list(facts["cohort"]["classes"])))
    if test := facts.get("permutation_test"):
        reading = (
            "The bars are what the whole procedure scores when there is nothing to find. The line, from one "
            "repeat of the splits, should lie to their right."
        )
        pictures.append(
            null_picture(
                "Permutation test",
                reading,
                tables["permutations"]["auc"].to_numpy(),
                test["auc"],
                "Held-out AUC",
            )
        )
    own = study_pictures(results)
    genes = tables["genes"]
    sets = tables.get("sets", pd.DataFrame()).head(FIRST_SETS)
    return fill(
        "run.html",
        title=TITLES[facts["study"]],
        facts=facts,
        estimates=worded(tables["estimates"], "interval"),
        understood=cohort_facts(facts["cohort"]),
        pictures=pictures + own if facts["study"] == "averaging" else own + pictures,
        mistakes=often_misclassified(predictions).to_dict("records"),
        genes=genes[genes["contribution"] > 0].head(TOP_GENES).to_dict("records"),
        sets=sets.to_dict("records"),
        set_errors=set_errors(tables["metrics"]),
        methods=methods_paragraph(facts),
        settings=json.dumps(facts["settings"], indent=2, ensure_ascii=False),
    )
