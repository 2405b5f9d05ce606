"""Each cohort of a family of three or more, predicted from the others pooled and from each of them alone."""

from itertools import combinations

import numpy as np

from benchmarks.corpus import Corpus
from benchmarks.measure import Options, header, row
from benchmarks.transfer import families
from cage_torch import Study, evaluate

METRICS = ["log_loss", "balanced_accuracy", "auc"]


def figures(study: Study) -> np.ndarray:
    return study.main.rows(study.metrics)[METRICS].mean().to_numpy(float)


def run(options: Options) -> None:
    corpus, rows = Corpus.from_options(options), []
    header("Family", *(f"{metric}, {way}" for metric in METRICS for way in ("single", "pooled")))
    large = {family: names for family, names in families(corpus).items() if len(names) >= 3}
    for family, names in list(large.items())[:: 4 if options.quick else 1]:
        tasks = {name: corpus.shipped(name) for name in names}
        frames = {name: task.expression.assign(label=task.samples["label"]) for name, task in tasks.items()}

        def study(chosen: dict) -> Study:
            return evaluate(chosen, "label", permutations=0, device=options.device)

        # Of two cohorts, each is predicted from the other alone.
        pairs = [{name: frames[name] for name in pair} for pair in combinations(names, 2)]
        single = np.mean([figures(study(pair)) for pair in pairs], axis=0)
        rows.append(np.column_stack([single, figures(study(frames))]).ravel())
        row(family, *(f"{value:.3f}" for value in rows[-1]))
    row("Mean", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))
