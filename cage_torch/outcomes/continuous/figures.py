"""The figures that every regression gets, from its held-out predictions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cage_torch.drawing.picture import BLUE, GREY, ORANGE, Picture, picture, short

MOST_DRAWN = 1500


def regression_pictures(samples: pd.DataFrame, name: str, coverage: float) -> list[Picture]:
    """`samples` has each one's mean over the times that it was held out."""
    drawn = samples.sort_values("prediction")[:: -(-len(samples) // MOST_DRAWN)]
    scatter = picture(
        "Predicted against observed",
        "Each point is a held-out sample. The closer they lie to the diagonal, the better. A weak model rightly "
        "keeps its predictions near the mean.",
        lambda axes: _scatter(axes, drawn, short(name, 26)),
    )
    intervals = picture(
        "Prediction intervals",
        f"Samples in order of their prediction, which is the line. The band should hold {coverage:.0%} of the observed "
        "values, all along its length; crosses lie outside it.",
        lambda axes: _intervals(axes, drawn, short(name, 26)),
    )
    return [scatter, intervals]


def _scatter(axes: Axes, samples: pd.DataFrame, name: str) -> None:
    both = samples[["observed", "prediction"]].to_numpy()
    axes.plot([both.min(), both.max()], [both.min(), both.max()], color=GREY, linewidth=0.8, linestyle=":")
    axes.scatter(samples["observed"], samples["prediction"], s=16, c=BLUE, alpha=0.8)
    axes.set(xlabel=f"Observed {name}", ylabel=f"Predicted {name}")


def _intervals(axes: Axes, samples: pd.DataFrame, name: str) -> None:
    places, observed = np.arange(1, len(samples) + 1), samples["observed"].to_numpy()
    inside = samples["observed"].between(samples["low"], samples["high"]).to_numpy()
    axes.fill_between(places, samples["low"], samples["high"], color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(places, samples["prediction"], color=BLUE)
    axes.scatter(places[inside], observed[inside], s=10, c=GREY)
    axes.scatter(places[~inside], observed[~inside], s=24, c=ORANGE, marker="x")
    axes.set(xlabel="Samples, by their prediction", ylabel=name)
