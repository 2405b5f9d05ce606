"""How often the default check stops held-out folds of the corpus: as they are, and with each fault put in."""

from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.corpus import Corpus
from benchmarks.measure import Options, header, row
from benchmarks.transfer import stops, unchecked
from cage_torch import GuidedSubsetClassifier, Model

SINGLES = 4  # patients of each fold who are also predicted alone
PLATE = 5  # the fewest samples that are shifted within a fold
CHANGED = 0.2  # the share of calls that a shift must change, to count as one that matters


def with_faults(new: pd.DataFrame, training: pd.DataFrame, model: Model, rng: np.random.Generator) -> dict:
    effects = model.predictor.net_coef(len(model.genes)).norm(dim=0) * model.scale.sd
    weightiest = new.columns[effects.argsort(descending=True)[:20].numpy()]
    faulty = {
        "Scrambled gene IDs": new.set_axis(rng.permutation(new.columns), axis=1),
        "The top 20 genes filled with zeros": new.assign(**dict.fromkeys(weightiest, 0.0)),
    }
    if model.transform.kind == "none":
        faulty["Every gene 1 SD higher"] = new + training.std()
        faulty["Each gene shifted at random, by 1 SD"] = new + training.std() * rng.normal(size=new.shape[1])
    if model.transform.kind == "counts" and (training % 1 == 0).to_numpy().mean() > 0.5:
        rates = new / rng.lognormal(0, 0.8, new.shape[1])
        faulty["TPM for counts"] = rates.div(rates.sum(axis=1), axis=0) * 1e6
    return faulty


def run(options: Options) -> None:
    corpus, rng = Corpus.from_options(options), np.random.default_rng(0)
    stopped = defaultdict(list)
    for name in corpus.peers("classes")["cohort"][:: 7 if options.quick else 1]:
        task = corpus.shipped(name)
        X, y = task.expression, task.class_numbers()
        for held in list(task.test_folds())[:5]:
            model = GuidedSubsetClassifier(0, options.device).fit(X[~held], y[~held]).model_
            new = X[held]
            stopped["No fault: a whole fold"].append(stops(model, new))
            for label in np.unique(y[held]):
                stopped["No fault: one class of a fold"].append(stops(model, new[y[held] == label]))
            for patient in rng.permutation(len(new))[:SINGLES]:
                stopped["No fault: one patient"].append(stops(model, new.iloc[[patient]]))
            calls = unchecked(model, new)["prediction"]
            for fault, faulty in with_faults(new, X[~held], model, rng).items():
                if "SD" not in fault or (unchecked(model, faulty)["prediction"] != calls).mean() >= CHANGED:
                    stopped[f"{fault}: a whole fold"].append(stops(model, faulty))
                    stopped[f"{fault}: one patient"].append(stops(model, faulty[:1]))
            if model.transform.kind == "none" and len(new) >= 3 * PLATE:
                plate = new[: len(new) // 3] + X[~held].std()
                if (unchecked(model, plate)["prediction"] != calls[: len(plate)]).mean() >= CHANGED:
                    stopped["A third of a fold 1 SD higher"].append(stops(model, pd.concat([plate, new[len(plate) :]])))
    header("New samples", "Tried", "Stopped")
    for case, results in stopped.items():
        row(case, len(results), f"{np.mean(results):.1%}")
