"""The figures that every classifier gets, from its held-out predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cage_torch.reporting.drawing import BLUE, GREY, ORANGE, Picture, legend, look, picture, short

MOST_CURVES = 8


def classifier_pictures(predictions: pd.DataFrame, classes: list[str]) -> Iterator[Picture]:
    shown = classes[1:] if len(classes) == 2 else classes[:MOST_CURVES]
    averaged = "Curves are averaged over the splits. " if predictions["split"].nunique() > 1 else ""
    against = "Each class is set against the rest. " if len(classes) > 2 else ""
    yield picture(
        "ROC curve",
        f"{against}{averaged}The further a curve bows towards the top left, the better the ranking; the diagonal "
        "is chance.",
        lambda axes: _roc(axes, predictions, shown),
    )
    yield picture(
        "Calibration",
        "Predictions are grouped by probability. Points on the diagonal mean that a probability of 0.8 comes "
        "true 80% of the time.",
        lambda axes: _calibration(axes, predictions, shown),
    )
    yield picture(
        "Confusion matrix",
        "Each row shows what became of one true class, as a share and as samples. A sample that was tested "
        "several times counts once in all. The diagonal is right.",
        lambda axes: _confusion(axes, predictions, classes),
    )


def _diagonal(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)


def _roc(axes: Axes, predictions: pd.DataFrame, shown: list[str]) -> None:
    grid, handles, names = np.linspace(0, 1, 201), [], []
    splits = list(predictions.groupby("split").indices.values())
    for number, name in enumerate(shown):
        scores, truth = (
            predictions[f"probability_{name}"].to_numpy(),
            (predictions["label"] == name).to_numpy(),
        )
        curves = []
        for rows in (rows for rows in splits if 0 < truth[rows].sum() < len(rows)):
            levels = np.unique(-scores[rows], return_inverse=True)[1]
            false, true = (
                np.append(0, np.bincount(levels, side).cumsum()) / side.sum() for side in (~truth[rows], truth[rows])
            )
            curves.append(np.interp(grid, false, true))
        if curves:
            handles += axes.plot(np.append(0, grid), np.append(0, np.mean(curves, 0)), linewidth=2, **look(number))
            names.append(name)
    _diagonal(axes, "1 − specificity", "Sensitivity")
    legend(axes, handles, names, loc="lower right")


def _calibration(axes: Axes, predictions: pd.DataFrame, shown: list[str]) -> None:
    said = predictions[[f"probability_{name}" for name in shown]].to_numpy().ravel()
    happened = (predictions["label"].to_numpy()[:, None] == np.array(shown, object)).ravel()
    groups = int(np.clip(predictions["sample"].nunique() // 15, 3, 10))
    edges = (
        np.unique(np.quantile(said, np.linspace(0, 1, groups + 1)))
        if len(shown) == 1
        else np.linspace(0, 1, groups + 1)
    )
    means = pd.DataFrame({"said": said, "happened": happened}).groupby(np.digitize(said, edges[1:-1])).mean()
    axes.plot(means["said"], means["happened"], marker="o", color=BLUE)
    _diagonal(
        axes,
        f"Predicted probability of {short(shown[0], 18) if len(shown) == 1 else 'a class'}",
        "Observed share",
    )


def _confusion(axes: Axes, predictions: pd.DataFrame, classes: list[str]) -> None:
    weights = 1 / predictions.groupby("sample")["sample"].transform("size").to_numpy()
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


def null_picture(title: str, reading: str, null: np.ndarray, observed: float, axis: str) -> Picture:
    def draw(axes: Axes) -> None:
        bars: Any = axes.hist(null[np.isfinite(null)], bins=12, color=GREY, rwidth=0.92)[2]
        line = axes.axvline(observed, color=ORANGE, linewidth=2.5)
        axes.set(xlabel=axis, ylabel="Shuffles")
        legend(
            axes,
            [bars[0], line],
            ["Shuffled labels", "True labels"],
            ncols=2,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
        )

    return picture(title, reading, draw)
