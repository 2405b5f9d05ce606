"""Charts that several studies share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cage_torch.drawing.picture import BLUE, COLOURS, GREY, MARKERS, ORANGE, Picture, legend, picture, short

COMPONENTS_DRAWN = 20
MOST_IN_LEGEND = 12
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}


def null_picture(title: str, reading: str, null: np.ndarray, observed: float, axis: str) -> Picture:
    """A statistic under the true labels, beside its histogram under shuffled ones."""

    def draw(axes: Axes) -> None:
        bars: Any = axes.hist(null[np.isfinite(null)], bins=12, color=GREY, rwidth=0.92)[2]
        line = axes.axvline(observed, color=ORANGE, linewidth=2.5)
        axes.set(xlabel=axis, ylabel="Shuffles")
        legend(axes, [bars[0], line], ["Shuffled labels", "True labels"], ncols=2, **ABOVE)

    return picture(title, reading, draw)


def forest_picture(title: str, reading: str, rows: pd.DataFrame, axis: str, chance: float) -> Picture:
    """Each row's `estimate`, from `low` to `high`. The last row sums up the others."""

    def draw(axes: Axes) -> None:
        places = np.arange(len(rows))
        axes.axvline(chance, color=GREY, linestyle=":")
        axes.hlines(places, rows["low"], rows["high"], color=[BLUE] * (len(rows) - 1) + [ORANGE])
        axes.plot(rows["estimate"].iloc[:-1], places[:-1], "s", color=BLUE, clip_on=False)
        axes.plot(rows["estimate"].iloc[-1:], places[-1:], "D", color=ORANGE, clip_on=False)
        # Cohorts' names often differ only at the end.
        axes.set_yticks(places, [name if len(name) <= 22 else f"{short(name, 14)}{name[-8:]}" for name in rows.index])
        axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))

    return picture(title, reading, draw, height=max(3.5, 0.6 + 0.22 * len(rows)))


def diagonal(axes: Axes, across: str, up: str) -> None:
    """The frame of a chart of one share against another."""
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)


def scree_picture(shares: pd.Series) -> Picture:
    def draw(axes: Axes) -> None:
        first = shares.to_numpy()[:COMPONENTS_DRAWN]
        axes.bar(np.arange(len(first)) + 1, 100 * first, color=BLUE)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Principal component", ylabel="Variance explained (%)")

    reading = (
        "Each bar is one component's share of the training cohort's variance. A steep fall means that a few "
        "patterns dominate."
    )
    return picture("Scree plot", reading, draw)


def component_names(shares: Sequence[float] | pd.Series) -> list[str]:
    """Axis labels for the first two components."""
    first_two = [*shares, 0, 0][:2]
    return [f"Component {number} ({share:.0%})" for number, share in enumerate(first_two, 1)]


def scatter_picture(
    title: str, reading: str, points: pd.DataFrame, kinds: pd.Series, order: Sequence[str], axis_names: Sequence[str]
) -> Picture:
    """The two columns of `points`, with a colour and a marker for each of the `kinds` in `order`."""

    def draw(axes: Axes) -> None:
        handles = []
        for number, name in enumerate(order):
            across, up = points[kinds == name].to_numpy().T
            colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
            handles.append(axes.scatter(across, up, s=16, c=colour, marker=marker, alpha=0.8))
        axes.set(xlabel=axis_names[0], ylabel=axis_names[1])
        if len(order) > MOST_IN_LEGEND:
            return
        columns = 2 if len(order) <= 4 else 3
        legend(axes, handles, [short(name, 36 // columns) for name in order], ncols=columns, **ABOVE)

    return picture(title, reading, draw)
