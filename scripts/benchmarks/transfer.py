"""A model in another lab: alignment beside z-scoring and ComBat, on every ordered pair of a family's cohorts."""

import warnings
from itertools import permutations

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, log_loss

from benchmarks.corpus import Corpus, Task
from benchmarks.measure import Options, header, row
from cage_torch import GuidedSubsetClassifier, InputError, Model

ALIKE = 0.1  # two cohorts' shares of a class differ by at most this


def families(corpus: Corpus) -> dict[str, list[str]]:
    names = pd.Series(corpus.names("transfer"))
    return {str(family): list(members) for family, members in names.groupby(names.str.split("/").str[1])}


def z_scored(new: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    return ((new - new.mean()) / new.std()).fillna(0) * training.std() + training.mean()


def combat(new: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Parametric ComBat (Johnson 2007), with the training cohort as the reference batch."""
    centre, sd = training.mean(), training.std(ddof=0)
    varying = (sd > 0) & (new.std() > 0)
    standard = ((new - centre) / sd).loc[:, varying]
    count, mean, variance = len(new), standard.mean(), standard.var()
    shape = 2 + variance.mean() ** 2 / variance.var()
    rate = variance.mean() * (shape - 1)
    location, spread = mean, variance
    for _ in range(30):
        location = (count * mean.var() * mean + spread * mean.mean()) / (count * mean.var() + spread)
        spread = (((standard - location) ** 2).sum() / 2 + rate) / (count / 2 + shape - 1)
    return ((standard - location) / np.sqrt(spread)).reindex(columns=new.columns, fill_value=0) * sd + centre


def fitted(expression: pd.DataFrame, task: Task, options: Options) -> Model:
    return GuidedSubsetClassifier(0, options.device).fit(expression, task.class_numbers()).model_


def unchecked(model: Model, expression: pd.DataFrame) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        return model.predict(expression, allow_other_scale=True)


def stops(model: Model, expression: pd.DataFrame) -> bool:
    try:
        model.predict(expression)
    except InputError:
        return True
    return False


def measure(corpus: Corpus, family: str, names: list[str], options: Options) -> list[dict]:
    """Alignment gets the files as they are. The others get them logged, as the peers did."""
    shipped, prepared = ({name: read(name) for name in names} for read in (corpus.shipped, corpus.prepared))
    model = {name: fitted(task.expression, task, options) for name, task in shipped.items()}
    of_logs = {name: fitted(task.expression, task, options) for name, task in prepared.items()}
    rows = []
    for train, test in permutations(names, 2):
        y, old, new = shipped[test].class_numbers(), prepared[train].expression, prepared[test].expression
        predictions = {
            "Unaligned": unchecked(of_logs[train], new),
            "Z-scored": unchecked(of_logs[train], z_scored(new, old)),
            "ComBat": unchecked(of_logs[train], combat(new, old)),
            "Aligned": model[train].predict(shipped[test].expression, align=True),
            "Aligned, mix given": model[train].predict(shipped[test].expression, align=True, prevalence=y.mean()),
        }
        pair = {
            "family": family,
            "alike": abs(y.mean() - shipped[train].class_numbers().mean()) <= ALIKE,
            "stops": stops(model[train], shipped[test].expression),
        }
        for method, table in predictions.items():
            loss, accuracy = log_loss(y, table["probability_1"]), balanced_accuracy_score(y, list(table["prediction"]))
            rows.append(pair | {"method": method, "log_loss": loss, "balanced_accuracy": accuracy})
    return rows


def run(options: Options) -> None:
    corpus = Corpus.from_options(options)
    chosen = list(families(corpus).items())[:: 4 if options.quick else 1]
    pairs = pd.DataFrame([each for family, names in chosen for each in measure(corpus, family, names, options)])
    peers = corpus.peers("transfer").assign(method="Elastic net, z-scored")
    everything = pd.concat([peers[peers["family"].isin(pairs["family"])], pairs])

    def by_family(table: pd.DataFrame, metric: str) -> pd.DataFrame:
        return table.pivot_table(metric, "family", "method", sort=False).reindex(columns=everything["method"].unique())

    losses = by_family(everything, "log_loss")
    header("Log-loss", *losses.columns)
    lines = dict(losses.iterrows()) | {
        "Mean": losses.mean(),
        "Mean where the mixes are alike": by_family(pairs[pairs["alike"]], "log_loss").mean(),
        "Mean balanced accuracy": by_family(everything, "balanced_accuracy").mean(),
    }
    for name, values in lines.items():
        row(name, *("" if np.isnan(value) else f"{value:.3f}" for value in values))
    stopped = pairs[pairs["method"] == "Unaligned"]["stops"]
    print(f"\nWithout alignment, {stopped.sum()} of {len(stopped)} pairs are stopped.")
