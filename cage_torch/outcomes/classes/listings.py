"""The tables that every classifier gets, from its held-out predictions."""

import numpy as np
import pandas as pd

from cage_torch.outcomes.classes.metrics import call_weights
from cage_torch.wording import Listing

MOST_MISTAKES_LISTED = 10


def weights_of(predictions: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """What each held-out call counts for, so that a tied batch earns no credit."""
    return call_weights(labels, pd.factorize(predictions["batch"])[0] if "batch" in predictions else None)


def each_class(predictions: pd.DataFrame, classes: list[str], prevalence: tuple[float, ...] | None) -> Listing:
    """Each class's rates and predictive values against the rest."""
    truth, called = (pd.Index(classes).get_indexer(predictions[column]) for column in ("label", "prediction"))
    shares = np.bincount(truth, minlength=len(classes)) / len(truth) if prevalence is None else np.array(prevalence)
    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (truth, called), weights_of(predictions, truth))
    confusion *= (shares / confusion.sum(1).clip(1e-300))[:, None]
    found, present, calls = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    cleared = confusion.sum() - present - calls + found
    with np.errstate(invalid="ignore", divide="ignore"):
        figures = {
            "Share": shares,
            "Sensitivity": found / present,
            "Specificity": cleared / (confusion.sum() - present),
            "PPV": found / calls,
            "NPV": cleared / (confusion.sum() - calls),
        }
    rows = pd.DataFrame(figures).map(lambda value: f"{value:.2f}" if np.isfinite(value) else "undefined")
    rows.insert(0, "Class", classes)
    reading = "From all the held-out calls. PPV and NPV hold where the classes have these shares."
    return Listing("Each class against the rest", reading, rows)


def mistakes(predictions: pd.DataFrame, classes: list[str], prevalence: tuple[float, ...] | None) -> Listing:
    """Whatever the threshold, the classes are weighed equally here, or the list would just be the rare class."""
    truth = pd.Index(classes).get_indexer(predictions["label"])
    shares = np.bincount(truth, minlength=len(classes)).clip(0.5) if prevalence is None else np.array(prevalence)
    evidence = predictions[[f"probability_{name}" for name in classes]].to_numpy() / shares
    evidence /= evidence.sum(1, keepdims=True)
    tests = predictions.assign(wrong=evidence.argmax(1) != truth, right=evidence[np.arange(len(truth)), truth])
    samples = tests.groupby(["sample", "label"], as_index=False).agg(
        wrong=("wrong", "sum"), tested=("wrong", "size"), share=("wrong", "mean"), right=("right", "mean")
    )
    samples = samples[samples["wrong"] > 0].sort_values(["share", "right"], ascending=[False, True])
    # Each class's worst comes before any class's second worst.
    turn = samples.groupby("label").cumcount().to_numpy()
    worst = samples.iloc[np.sort(turn.argsort(kind="stable")[:MOST_MISTAKES_LISTED])]
    rows = {
        "Sample": worst["sample"],
        "True class": worst["label"],
        "Wrong": worst["wrong"].astype(str) + " of " + worst["tested"].astype(str),
        "Mean probability of its true class": worst["right"].map("{:.2f}".format),
    }
    reading = (
        "The worst of each class, judged as if the classes were equally common. A sample that is wrong every time, "
        "and confidently, may be mislabelled or unusual."
    )
    if worst.empty:
        reading = "With the classes weighed equally, no held-out sample was misclassified."
    return Listing("Samples most often misclassified", reading, pd.DataFrame(rows))
