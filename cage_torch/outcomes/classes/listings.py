"""The tables that every classifier gets, from its held-out predictions."""

import numpy as np
import pandas as pd

from cage_torch.wording import Listing

MOST_MISTAKES_LISTED = 10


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
