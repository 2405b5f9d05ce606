"""The figures that every classifier gets, from its held-out predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cage_torch.drawing.charts import diagonal
from cage_torch.drawing.picture import BLUE, Picture, legend, look, picture, short
from cage_torch.outcomes.classes.metrics import call_weights

MOST_CURVES = 8
FALSE_RATES = np.linspace(0, 1, 201)


def classifier_pictures(
    by_model: Mapping[str, pd.DataFrame], classes: list[str], prevalence: Mapping[str, float]
) -> list[Picture]:
    """`prevalence` is empty unless the probabilities are restated for a population."""
    predictions = next(iter(by_model.values()))
    shown = classes[1:] if len(classes) == 2 else classes
    how = "The further a curve bows towards the top left, the better the ranking; the diagonal is chance."
    if predictions["split"].nunique() > 1:
        how = f"Curves are averaged over the splits. {how}"
    if "batch" in predictions:
        how = f"Only samples of one batch are compared. {how}"

    pictures = []
    if len(classes) > 2 or len(by_model) == 1:
        by_class = {name: _roc_curve(predictions, [name]) for name in shown[:MOST_CURVES]}
        against = "Each class is set against the rest. " if len(classes) > 2 else ""
        pictures.append(picture("ROC curve", against + how, lambda axes: _roc(axes, by_class)))
    if len(by_model) > 1:
        curves = {title: _roc_curve(rows, shown) for title, rows in by_model.items()}
        mean = "Each curve is a mean over the classes. " if len(classes) > 2 else ""
        reading = f"All the models met the same splits. {mean}{how}"
        pictures.append(picture("ROC curves compared", reading, lambda axes: _roc(axes, curves)))
    calibration = picture(
        "Calibration",
        "Predictions are grouped by probability. Points on the diagonal mean that a probability of 0.8 comes "
        "true 80% of the time." + " Samples are weighted to stand for the population." * bool(prevalence),
        lambda axes: _calibration(axes, predictions, shown[:MOST_CURVES], prevalence),
    )
    confusion = picture(
        "Confusion matrix",
        "Each row shows what became of one true class, as a share and as samples. A sample that was tested "
        "several times counts once in all. The diagonal is right."
        + " Each counts as much as its batch holds of other classes."
        * ("batch" in predictions),
        lambda axes: _confusion(axes, predictions, classes),
    )
    return [*pictures, calibration, confusion]


def _roc_curve(predictions: pd.DataFrame, classes: list[str]) -> np.ndarray | None:
    """The mean sensitivity at each of `FALSE_RATES`, over these classes and the splits that can define it."""
    curves = []
    splits = predictions.groupby([name for name in ("split", "batch") if name in predictions]).indices.values()
    for name in classes:
        scores, truth = predictions[f"probability_{name}"].to_numpy(), (predictions["label"] == name).to_numpy()
        for rows in splits:
            members = truth[rows]
            if members.all() or not members.any():
                continue
            levels = np.unique(-scores[rows], return_inverse=True)[1]
            false = np.append(0, np.bincount(levels, ~members).cumsum()) / (~members).sum()
            true = np.append(0, np.bincount(levels, members).cumsum()) / members.sum()
            curves.append(np.interp(FALSE_RATES, false, true))
    return np.mean(curves, 0) if curves else None


def _roc(axes: Axes, curves: Mapping[str, np.ndarray | None]) -> None:
    handles, names = [], []
    for number, (name, curve) in enumerate(curves.items()):
        if curve is not None:
            handles += axes.plot(np.append(0, FALSE_RATES), np.append(0, curve), linewidth=2, **look(number))
            names.append(name)
    diagonal(axes, "1 − specificity", "Sensitivity")
    legend(axes, handles, names, loc="lower right")


def _calibration(axes: Axes, predictions: pd.DataFrame, shown: list[str], prevalence: Mapping[str, float]) -> None:
    said = predictions[[f"probability_{name}" for name in shown]].to_numpy().ravel()
    happened = (predictions["label"].to_numpy()[:, None] == np.array(shown, object)).ravel()
    groups = int(np.clip(predictions["sample"].nunique() // 15, 3, 10))
    edges = (
        np.unique(np.quantile(said, np.linspace(0, 1, groups + 1)))
        if len(shown) == 1
        else np.linspace(0, 1, groups + 1)
    )
    weights = np.ones(len(predictions))
    if prevalence:
        labels = predictions["label"]
        weights = (labels.map(prevalence) / labels.map(labels.value_counts())).to_numpy(float)
    weighted = pd.DataFrame({"said": said, "happened": happened, "all": 1.0}).mul(weights.repeat(len(shown)), axis=0)
    totals = weighted.groupby(np.digitize(said, edges[1:-1])).sum()
    means = totals.div(totals["all"], axis=0)
    axes.plot(means["said"], means["happened"], marker="o", color=BLUE)
    diagonal(
        axes,
        f"Predicted probability of {short(shown[0], 18) if len(shown) == 1 else 'a class'}",
        "Observed share",
    )


def _confusion(axes: Axes, predictions: pd.DataFrame, classes: list[str]) -> None:
    weights = 1 / predictions.groupby("sample")["sample"].transform("size").to_numpy()
    if "batch" in predictions:
        labels = pd.Index(classes).get_indexer(predictions["label"])
        weights = weights * call_weights(labels, pd.factorize(predictions["batch"])[0])
    counts, order = np.zeros((len(classes), len(classes))), pd.Index(classes)
    np.add.at(
        counts,
        (order.get_indexer(predictions["label"]), order.get_indexer(predictions["prediction"])),
        weights,
    )
    shares = counts / counts.sum(1, keepdims=True).clip(1e-9)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for row, column in np.ndindex(*counts.shape) if len(classes) <= MOST_CURVES else ():
        text = f"{shares[row, column]:.0%}" + (f"\n{counts[row, column].round(1):g}" if len(classes) <= 5 else "")
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=9)
    places, names = np.arange(len(classes)) + 0.5, [short(name, 14) for name in classes]
    axes.set_xticks(places, names, rotation=0 if len(classes) < 4 else 45)
    axes.set_yticks(places, names)
    axes.set(xlabel="Predicted", ylabel="True", ylim=(len(classes), 0))
    axes.spines[:].set_visible(False)
